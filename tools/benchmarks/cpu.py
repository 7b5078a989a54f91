"""Time symshape beside PyTorch on the CPU, in one run.

    tools/dev python tools/benchmarks/cpu.py [--models llama minilm] [--lengths 7 33]

The models have the shapes of SmolLM2-135M and all-MiniLM-L6-v2, and random weights.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
import transformers

import symshape

Runner = Callable[[torch.Tensor], Any]
ROUNDS = 7
PEERS = ("eager", "torch.compile")


class Llama(torch.nn.Module):
    """Prefill, to the logits of the last token."""

    def __init__(self, **changes: int) -> None:
        super().__init__()
        config = transformers.LlamaConfig.from_dict(
            {
                "vocab_size": 49152,
                "hidden_size": 576,
                "intermediate_size": 1536,
                "num_hidden_layers": 30,
                "num_attention_heads": 9,
                "num_key_value_heads": 3,
                "tie_word_embeddings": True,
                **changes,
            }
        )
        self.model = transformers.LlamaForCausalLM(config)

    def forward(self, ids: torch.Tensor) -> Any:
        return self.model(ids, use_cache=False, logits_to_keep=1).logits


class MiniLM(torch.nn.Module):
    def __init__(self, **changes: int) -> None:
        super().__init__()
        config = transformers.BertConfig.from_dict(
            {
                "hidden_size": 384,
                "intermediate_size": 1536,
                "num_hidden_layers": 6,
                "num_attention_heads": 12,
                **changes,
            }
        )
        self.model = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> Any:
        return self.model(ids).last_hidden_state


MODELS: dict[str, Callable[[], torch.nn.Module]] = {"llama": Llama, "minilm": MiniLM}


def make_ids(length: int) -> torch.Tensor:
    return torch.randint(1000, 30000, (1, length))


def measure(runners: Mapping[str, Runner], ids: torch.Tensor) -> dict[str, float]:
    """Return median milliseconds. Runners take turns, so that noise hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(ROUNDS):
        for name, run in runners.items():
            # The last runner's threads stop spinning, and this one's caches fill.
            time.sleep(0.05)
            run(ids)
            deadline = time.perf_counter() + 0.2
            while (start := time.perf_counter()) < deadline:
                run(ids)
                times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(samples) for name, samples in times.items()}


def benchmark(name: str, lengths: list[int], threads: int) -> None:
    torch.manual_seed(0)
    module = MODELS[name]().eval()
    sizes = {1: torch.export.Dim("length", min=1, max=512)}
    program = torch.export.export(module, (make_ids(8),), dynamic_shapes=(sizes,))
    model = symshape.compile(program, threads=threads)
    runners: dict[str, Runner] = {
        "symshape": lambda ids: torch.from_numpy(model(ids)[0]),
        "eager": module,
        "torch.compile": torch.compile(module, dynamic=True),
    }

    print(f"\n| {name}: length | " + " | ".join(f"{runner}, ms" for runner in runners) + " |")
    print("|---" * (len(runners) + 1) + "|")
    rows = []
    for length in lengths:
        ids = make_ids(length)
        for run in runners.values():
            torch.testing.assert_close(run(ids), module(ids), rtol=1e-4, atol=1e-4)
        rows.append(measure(runners, ids))
        print(f"| {length} | " + " | ".join(f"{ms:.2f}" for ms in rows[-1].values()) + " |")
    ratios = [
        statistics.geometric_mean(row[peer] / row["symshape"] for row in rows) for peer in PEERS
    ]
    print("| geometric mean of the ratios | 1 | " + " | ".join(f"{r:.2f}" for r in ratios) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time symshape beside PyTorch on the CPU.")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--lengths", nargs="+", type=int, default=[7, 33, 130, 500])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    with torch.no_grad():
        for name in options.models:
            benchmark(name, options.lengths, options.threads)


if __name__ == "__main__":
    main()
