"""Export a small Llama, compile it once for each target, and run it at many lengths."""

import sys
import time
import timeit
from functools import partial

import torch
from torch.export import Dim
from transformers import LlamaConfig, LlamaForCausalLM

import symshape

VOCABULARY = 512
TOLERANCE = 1e-4


class Logits(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = LlamaConfig.from_dict(
            {
                "vocab_size": VOCABULARY,
                "hidden_size": 64,
                "intermediate_size": 176,
                "num_hidden_layers": 2,
                "num_attention_heads": 4,
                "num_key_value_heads": 2,
            }
        )
        self.llama = LlamaForCausalLM(config)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.llama(ids, use_cache=False).logits
        return logits


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    eager = Logits().eval()
    sizes = {0: Dim("batch", min=1, max=8), 1: Dim("seq", min=1, max=512)}
    example = torch.randint(VOCABULARY, (2, 7))
    program = torch.export.export(eager, (example,), dynamic_shapes=(sizes,))

    for target in ("cpu", "vulkan"):
        start = time.perf_counter()
        model = symshape.compile(program, target=target)
        print(f"\nCompiled and loaded in {time.perf_counter() - start:.1f} s")
        print(model.explain())
        print("length  error against eager  time")
        for length in (1, 2, 7, 33, 130, 300):
            ids = torch.randint(VOCABULARY, (1, length))
            error = (model(ids) - eager(ids)).abs().max()
            seconds = min(timeit.repeat(partial(model, ids), number=1, repeat=3))
            print(f"{length:6}  {error:19.1e}  {seconds * 1000:.2f} ms")
            if not error < TOLERANCE:
                sys.exit("the result differs from eager PyTorch's")
        try:
            model(torch.randint(VOCABULARY, (1, 513)))
        except symshape.RefusedError as refusal:
            print(f"   513  refused: {refusal}")


if __name__ == "__main__":
    main()
