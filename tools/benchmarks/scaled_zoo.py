"""The test zoo's workloads at realistic sizes, timed beside eager PyTorch."""

import dataclasses
import functools
import importlib
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from measuring import print_table, time_in_turns, time_shape_run

import symshape

sys.path.append(str(Path(__file__).parents[2] / "test/EndToEnd"))
zoo: Any = importlib.import_module("zoo")
zoo.WIDTH = 512

BASE = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
}
LLAMA = {
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_hidden_layers": 12,
    "num_attention_heads": 15,
    "num_key_value_heads": 5,
    "vocab_size": 32000,
    "use_cache": False,
}
QWEN = {
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 8,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 32000,
    "tie_word_embeddings": True,
    "use_cache": False,
}
WHISPER = {
    "d_model": 384,
    "encoder_layers": 4,
    "encoder_attention_heads": 6,
    "decoder_layers": 0,
    "decoder_attention_heads": 6,
}
TEXT = [(1, 11), (3, 101)]
ROWS = [(50,), (200_000,)]
JAGGED = [(5, 90), (300, 20_000)]


def build_experts() -> torch.nn.Module:
    model: torch.nn.Module = zoo.MixtureOfExperts(8)
    for expert in model.get_submodule("experts").children():
        expert.add_module("0", torch.nn.Linear(zoo.WIDTH, 2048))
        expert.add_module("2", torch.nn.Linear(2048, zoo.WIDTH))
    return model


def make_cached(batch: int, new: int, past: int) -> tuple[torch.Tensor, ...]:
    return *zoo.tokens(batch, new), *(torch.randn(12, batch, 5, past, 64) for _ in range(2))


def wrap(wrapper: Any, architecture: str, **options: Any) -> Callable[[], torch.nn.Module]:
    return lambda: wrapper(zoo.hf(architecture, **options))


# A small and a large case, and what else differs from the zoo's workload.
SCALED: dict[str, tuple[Sequence[tuple[int, ...]], dict[str, Any]]] = {
    "llama": (TEXT, {"build": wrap(zoo.Unary, "LlamaForCausalLM", **LLAMA)}),
    "llama_kv": (
        [(1, 1, 45), (6, 19, 101)],
        {"build": wrap(zoo.Cached, "LlamaForCausalLM", **LLAMA), "make_inputs": make_cached},
    ),
    "qwen3": (TEXT, {"build": wrap(zoo.Masked, "Qwen3ForCausalLM", **QWEN)}),
    "gpt2": (TEXT, {"build": wrap(zoo.Unary, "GPT2LMHeadModel", use_cache=False)}),
    "bert": (TEXT, {"build": wrap(zoo.Masked, "BertModel", **BASE)}),
    "t5_encoder": (TEXT, {"build": wrap(zoo.Masked, "T5EncoderModel")}),
    "vit": (
        [(1,), (3,)],
        {
            "build": wrap(zoo.Unary, "ViTForImageClassification", **BASE),
            "make_inputs": lambda batch: zoo.images(batch, 224, 224),
        },
    ),
    "resnet": (
        [(1, 75, 101), (3, 310, 250)],
        {"build": wrap(zoo.Unary, "ResNetForImageClassification")},
    ),
    "whisper_encoder": (
        [(1,), (3,)],
        {
            "build": lambda: zoo.Unary(zoo.hf("WhisperModel", **WHISPER).encoder),
            "make_inputs": lambda batch: (torch.randn(batch, 80, 3000),),
        },
    ),
    "moe": ([(3,), (1100,)], {"build": build_experts}),
    "detection_filter": (ROWS, {}),
    "custom_op": (ROWS, {}),
    "size_one_specialized": ([(1, 1, 1)], {}),
    "size_one_oblivious": ([(5, 70, 70), (3000, 1100, 1100)], {}),
    "sym_size_view": ([(2, 5), (14, 700)], {}),
    "jagged_pool": (JAGGED, {}),
    "jagged_pad": (JAGGED, {}),
}


def measure(name: str, threads: int) -> Iterator[list[Any]]:
    cases, changes = SCALED[name]
    workload = dataclasses.replace(zoo.WORKLOADS[name], **changes)
    module = workload.module()
    plugin = Path(str(shutil.which("shape-run"))).parents[1] / "lib/librows_above.so"
    symshape.load_plugin(plugin)
    model = symshape.compile(workload.export(module), derive_guards=True, threads=threads)
    for case in cases:
        inputs = workload.inputs(case)
        for result, wanted in zip(model(*inputs), module(*inputs), strict=True):
            scale = float(wanted.float().abs().max()) if wanted.numel() else 1
            torch.testing.assert_close(torch.as_tensor(result), wanted, rtol=0, atol=1e-4 * scale)
        native = (
            time_shape_run(model, inputs, f"--threads={threads}", f"--plugin={plugin}")[0] / 1000
        )
        calls = {"python": model, "eager": module}
        times = time_in_turns({who: functools.partial(run, *inputs) for who, run in calls.items()})
        yield [name, ", ".join(map(str, case)), native, *times.values(), times["eager"] / native]


def report(names: Sequence[str], threads: int) -> None:
    print_table(
        ["Workload", "Sizes", "C API, ms", "Python, ms", "Eager, ms", "Eager over C API"],
        (row for name in names for row in measure(name, threads)),
    )
