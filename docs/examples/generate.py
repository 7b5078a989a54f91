"""Generate text with SmolLM2-135M-Instruct, prefill and decode from one .symx file.

    tools/dev python docs/examples/generate.py [--target vulkan] [--prompt TEXT]

The KV cache is a buffer that the model mutates, so it stays on the device between calls.
"""

import argparse
import time
from typing import Any

import torch
import transformers

import symshape

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPACITY = 256


class Step(torch.nn.Module):
    """Append tokens at a position of the cache, and give the likeliest next token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        config = model.config
        shape = (1, config.num_key_value_heads, CAPACITY, config.head_dim)
        for layer in range(config.num_hidden_layers):
            self.register_buffer(f"keys{layer}", torch.zeros(shape))
            self.register_buffer(f"values{layer}", torch.zeros(shape))

    def forward(self, ids: torch.Tensor, start: int) -> torch.Tensor:
        end = start + ids.shape[1]
        positions = torch.arange(start, end)
        buffers = dict(self.named_buffers())

        class Cache:
            @staticmethod
            def update(keys: torch.Tensor, values: torch.Tensor, layer: int, **_: Any) -> Any:
                return [
                    buffers[f"{name}{layer}"].index_copy_(2, positions, new).narrow(2, 0, end)
                    for name, new in (("keys", keys), ("values", values))
                ]

        mask = torch.arange(end) <= positions[:, None]
        logits: torch.Tensor = self.model(
            ids,
            attention_mask=mask[None, None],
            position_ids=positions[None],
            past_key_values=Cache(),
            logits_to_keep=1,
        ).logits
        return logits.argmax(-1)


def compile_step(model: Any, target: str) -> symshape.Model:
    sizes = ({1: torch.export.Dim.DYNAMIC}, torch.export.Dim.DYNAMIC)
    example = (torch.ones(1, 4, dtype=torch.int64), 3)
    program = torch.export.export(Step(model), example, dynamic_shapes=sizes)
    return symshape.compile(
        program, target=target, derive_guards=True, specialize="ids.shape[1] == 1"
    )


def generate(step: symshape.Model, prompt: list[int], count: int) -> list[int]:
    tokens, cached = list(prompt), 0
    for _ in range(count):
        likeliest = step([tokens[cached:]], cached)
        cached = len(tokens)
        tokens.append(likeliest.item())
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate text, and compare with transformers.")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--prompt", default="The three primary colours are")
    parser.add_argument("--tokens", type=int, default=40)
    options = parser.parse_args()

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(NAME)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    step = compile_step(model, options.target)
    prompt = tokenizer(options.prompt, return_tensors="pt")

    started = time.perf_counter()
    ours = generate(step, prompt.input_ids[0].tolist(), options.tokens)
    between = time.perf_counter()
    theirs = model.generate(**prompt, max_new_tokens=options.tokens, do_sample=False)[0].tolist()
    ended = time.perf_counter()
    print(tokenizer.decode(ours))
    if ours[: len(theirs)] != theirs:
        raise SystemExit(f"transformers gives: {tokenizer.decode(theirs)}")
    print(
        f"The same tokens as transformers, in {between - started:.2f} s"
        f" against {ended - between:.2f} s."
    )


if __name__ == "__main__":
    with torch.no_grad():
        main()
