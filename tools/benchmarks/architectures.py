"""Compile small random models of many architectures, and compare each with eager at three shapes.

    tools/dev python tools/benchmarks/architectures.py [--target vulkan] [--decompose] [NAME ...]

Every size is exported as `Dim.AUTO`. The shapes are the first three, from a list, that the exported
program itself accepts. Exports are cached.
"""

import argparse
import collections
import contextlib
import hashlib
import inspect
import io
import logging
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import Dim
from torch.utils import _pytree as pytree

import symshape

Inputs = dict[str, torch.Tensor]
# A batch size, and by how many steps the other sizes grow. The first is the one that is traced.
SHAPES = [(2, 0), (3, 1), (5, 3), (4, 2), (3, 0), (5, 0)]
TOLERANCE = 1e-4

# Each architecture takes the settings that it has a name for.
SMALL: dict[str, Any] = {
    **dict.fromkeys(["hidden_size", "d_model", "n_embd", "dim", "embedding_size"], 32),
    **dict.fromkeys(["word_embed_proj_dim", "projection_dim", "pooler_hidden_size"], 32),
    **dict.fromkeys(["intermediate_size", "ffn_dim", "d_ff", "hidden_dim", "d_inner"], 48),
    **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim", "moe_intermediate_size"], 48),
    **dict.fromkeys(["num_hidden_layers", "n_layer", "n_layers", "num_layers"], 2),
    **dict.fromkeys(["encoder_layers", "decoder_layers", "num_decoder_layers"], 2),
    **dict.fromkeys(["num_attention_heads", "n_head", "n_heads", "num_heads"], 4),
    **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 4),
    **dict.fromkeys(["head_dim", "d_kv", "d_head", "sliding_window", "patch_size"], 8),
    **dict.fromkeys(["pad_token_id", "decoder_start_token_id"], 0),
    **dict.fromkeys(["bos_token_id", "cls_token_id"], 1),
    **dict.fromkeys(["eos_token_id", "sep_token_id", "num_key_value_heads"], 2),
    "vocab_size": 96,
    "image_size": 64,
    "use_cache": False,
}


def text(batch: int, steps: int) -> Inputs:
    length = 7 + 13 * steps
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[1:, length // 2 + 1 :] = 0
    return {"input_ids": torch.randint(3, 96, (batch, length)), "attention_mask": mask}


def translation(batch: int, steps: int) -> Inputs:
    return text(batch, steps) | {"decoder_input_ids": torch.randint(3, 96, (batch, 5 + 4 * steps))}


def image(batch: int, steps: int) -> Inputs:
    return {"pixel_values": torch.randn(batch, 3, 64 + 32 * steps, 64 + 64 * (steps // 2))}


def video(batch: int, steps: int) -> Inputs:
    return {"pixel_values": torch.randn(batch, 4, 3, 64, 64)}


def waveform(batch: int, steps: int) -> Inputs:
    return {"input_values": torch.randn(batch, 800 + 333 * steps)}


def speech(batch: int, steps: int) -> Inputs:
    tokens = torch.randint(3, 96, (batch, 5 + 4 * steps))
    return {"input_features": torch.randn(batch, 80, 60), "decoder_input_ids": tokens}


@dataclass
class Architecture:
    """A model type of transformers, or with `timm/` in front, a model name of timm."""

    name: str
    make_inputs: Callable[[int, int], Inputs]
    settings: dict[str, Any] = field(default_factory=dict)


def group(
    names: str, make_inputs: Callable[[int, int], Inputs], **settings: Any
) -> list[Architecture]:
    return [Architecture(name, make_inputs, settings) for name in names.split()]


def timm_group(names: str, **settings: Any) -> list[Architecture]:
    return group(" ".join(f"timm/{name}" for name in names.split()), image, **settings)


STAGES: dict[str, Any] = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}
WAVES: dict[str, Any] = {"conv_dim": [16] * 3, "conv_stride": [5, 2, 2], "conv_kernel": [10, 3, 3]}
ARCHITECTURES = [
    *group("llama mistral gemma2 gemma3_text phi phi3 qwen2 qwen3 olmo2 cohere stablelm", text),
    *group("gpt2 opt gpt_neox bloom falcon mpt gpt_bigcode starcoder2 xglm", text),
    *group("gptj codegen", text, rotary_dim=4),
    *group("bert roberta distilbert albert mpnet electra modernbert convbert roformer", text),
    *group(
        "deberta-v2",
        text,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
    ),
    *group("clip_text_model", text),
    *group("t5 bart marian pegasus", translation),
    *group("vit deit beit dinov2 clip_vision_model siglip_vision_model", image),
    *group("yolos", image, image_size=[64, 64]),
    *group(
        "swin swinv2",
        image,
        embed_dim=16,
        depths=[2, 2],
        num_heads=[2, 4],
        window_size=4,
        patch_size=4,
    ),
    *group("convnextv2 poolformer", image, **STAGES, patch_size=4),
    *group("segformer", image, **STAGES, num_attention_heads=[1, 2, 3, 4]),
    *group("mobilenet_v2", image, depth_multiplier=0.25),
    *group("videomae", video, num_frames=4),
    *group("wav2vec2 hubert wavlm", waveform, **WAVES, num_conv_pos_embeddings=16),
    *group("whisper", speech, max_source_positions=30),
    *timm_group(
        "test_resnet test_efficientnet test_convnext test_byobnet test_nfnet test_mambaout"
    ),
    *timm_group("mobilenetv3_small_050 regnety_002 ghostnet_050 mobilevit_xxs edgenext_xx_small"),
    *timm_group("test_vit3", dynamic_img_size=True),
    *group("mixtral", text, num_local_experts=4),
    *group("mamba", text, state_size=4),
    *group("xlnet", text),
    *group("wav2vec2-conformer", waveform, **WAVES, num_conv_pos_embeddings=16),
    *group("focalnet", image, **STAGES, embed_dim=8, patch_size=4),
    *group("longt5", translation, local_radius=3),
    *timm_group("efficientvit_b0 xcit_nano_12_p16_224 pvt_v2_b0 repvit_m0_9"),
]


class Wrapper(torch.nn.Module):
    """Takes its inputs in order, and returns only tensors."""

    def __init__(self, model: torch.nn.Module, names: list[str] | None) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        if self.names is None:
            return [self.model(*inputs)]
        results = self.model(**dict(zip(self.names, inputs, strict=True)))
        return [leaf for leaf in pytree.tree_leaves(results.to_tuple()) if torch.is_tensor(leaf)]


def build(architecture: Architecture) -> Wrapper:
    import timm
    import transformers

    torch.manual_seed(0)
    name, settings = architecture.name, architecture.settings
    if name.startswith("timm/"):
        wrapper = Wrapper(timm.create_model(name.removeprefix("timm/"), **settings), None)
    else:
        known = transformers.AutoConfig.for_model(name).to_dict()
        small = {key: value for key, value in SMALL.items() if key in known}
        config = transformers.AutoConfig.for_model(name, **(small | settings))
        wrapper = Wrapper(
            transformers.AutoModel.from_config(config), [*architecture.make_inputs(1, 0)]
        )
    # Many biases and scales start at 0, which would hide what comes before them. A pass in training
    # mode gives batch norms statistics that keep the values near 1.
    for parameter in wrapper.parameters():
        parameter.add_(torch.randn_like(parameter) * 0.05)
    for module in wrapper.eval().modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1
    wrapper(*architecture.make_inputs(8, 0).values())
    return wrapper.eval()


def write(architecture: Architecture, folder: Path, decompose: bool) -> None:
    model = build(architecture)
    cases = [tuple(architecture.make_inputs(*shape).values()) for shape in SHAPES]
    sizes = tuple(dict.fromkeys(range(tensor.ndim), Dim.AUTO) for tensor in cases[0])
    program = torch.export.export(model, cases[0], dynamic_shapes=(sizes,))
    program = program.run_decompositions() if decompose else program
    exported, count = program.module(), 0
    for inputs in cases:
        with contextlib.suppress(AssertionError, RuntimeError, ValueError):
            if count < 3:
                exported(*inputs)
                arrays = [tensor.numpy() for tensor in (*inputs, *model(*inputs))]
                np.savez(folder / f"{count}.npz", *arrays)
                count += 1
    if count < 3:
        raise ValueError("the exported program accepts fewer than three shapes")
    torch.export.save(program, folder / "model.pt2")


def get_export(architecture: Architecture, decompose: bool) -> Path:
    """Return a folder with the program and three cases, or with the reason that there are none."""
    steps: list[Callable[..., Any]] = [build, write, Wrapper.forward, architecture.make_inputs]
    sources = [inspect.getsource(step) for step in steps]
    recipe = f"{torch.__version__}{SMALL}{SHAPES}{architecture.settings}{decompose}{sources}"
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    parent = Path(os.environ["SYMSHAPE_CACHE"], "architectures")
    folder = parent / f"{architecture.name.replace('/', '-')}-{digest}"
    if not folder.exists():
        parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=parent))
        try:
            with torch.no_grad(), contextlib.redirect_stderr(io.StringIO()):
                write(architecture, staging, decompose)
        except Exception as error:
            (staging / "reason").write_text(f"{type(error).__name__}: {error}")
        staging.rename(folder)
    return folder


def measure_error(model: symshape.Model, case: Path, num_inputs: int) -> float:
    """The largest difference from eager, relative to the largest value of its output."""
    with np.load(case) as file:
        arrays = list(file.values())
    errors = [0.0]
    for ours, theirs in zip(
        map(np.asarray, model.run(*arrays[:num_inputs])), arrays[num_inputs:], strict=True
    ):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return np.inf
        difference = np.abs(ours.astype(np.float64) - theirs).max(initial=0)
        errors.append(difference / np.abs(theirs).max(initial=1e-30))
    return float(np.max(errors))


def check(architecture: Architecture, options: argparse.Namespace) -> tuple[str, str]:
    folder = get_export(architecture, options.decompose)
    if (folder / "reason").exists():
        return "not exportable", (folder / "reason").read_text()
    try:
        start = time.perf_counter()
        model = symshape.compile(
            folder / "model.pt2", target=options.target, derive_guards=options.derive_guards
        )
        seconds = time.perf_counter() - start
        num_inputs = len(architecture.make_inputs(1, 0))
        error = np.max([measure_error(model, case, num_inputs) for case in folder.glob("*.npz")])
    except (RuntimeError, symshape.RefusedError) as failure:
        return "failed", str(failure).partition("error: ")[2] or str(failure)
    return (
        "passed" if error <= TOLERANCE else "wrong",
        f"error {error:.0e}, compiled in {seconds:.1f} s",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--target", default="cpu", choices=["cpu", "vulkan", "cuda"])
    parser.add_argument("--decompose", action="store_true", help="call run_decompositions()")
    parser.add_argument("--derive-guards", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)

    totals: collections.Counter[str] = collections.Counter()
    for architecture in ARCHITECTURES:
        if architecture.name in options.names or not options.names:
            verdict, details = check(architecture, options)
            totals[verdict] += 1
            print(f"{architecture.name:28}{verdict}: {' '.join(details.split()):.200}", flush=True)
    exportable = totals.total() - totals["not exportable"]
    print(f"{totals['passed']} of {exportable} exportable architectures passed: {dict(totals)}")
    sys.exit(1 if totals["wrong"] or totals["passed"] < 0.95 * exportable else 0)


if __name__ == "__main__":
    main()
