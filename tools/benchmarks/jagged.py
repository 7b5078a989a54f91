"""Time an encoder layer on ragged rows, beside PyTorch on padded and on nested tensors.

    tools/dev python tools/benchmarks/jagged.py

The layer is exported with its attention as a custom operator, which jagged.mlir implements.
"""

import argparse
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from measuring import print_table, time_in_turns
from torch import Tensor, nn

import symshape

WIDTH, HEADS, HIDDEN = 384, 6, 1536
ROWS, MEAN, LONGEST = 64, 40, 256
Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


@torch.library.custom_op("jagged::attention", mutates_args=())
def attend(query: Tensor, key: Tensor, value: Tensor, offsets: Tensor) -> Tensor:
    raise NotImplementedError


@attend.register_fake
def _(query: Tensor, key: Tensor, value: Tensor, offsets: Tensor) -> Tensor:
    return torch.empty_like(query)


class Layer(nn.TransformerEncoderLayer):
    def __init__(self) -> None:
        super().__init__(WIDTH, HEADS, HIDDEN, dropout=0, batch_first=True)

    def encode(self, x: Tensor, attention: Attention) -> Tensor:
        weights = self.self_attn.in_proj_weight.chunk(3), self.self_attn.in_proj_bias.chunk(3)
        heads = (
            F.linear(x, *pair).unflatten(-1, (HEADS, -1)) for pair in zip(*weights, strict=True)
        )
        x = self.norm1(x + self.self_attn.out_proj(attention(*heads).flatten(-2)))
        result: Tensor = self.norm2(x + self.linear2(self.linear1(x).relu()))
        return result


class OnValues(nn.Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, values: Tensor, offsets: Tensor) -> Tensor:
        return self.layer.encode(values, lambda *heads: attend(*heads, offsets))


def attend_nested(*heads: Tensor) -> Tensor:
    query, key, value = (x.transpose(1, 2) for x in heads)
    return F.scaled_dot_product_attention(query, key, value).transpose(1, 2)


def draw_lengths() -> list[int]:
    """Return exponentially distributed lengths, scaled to the mean, with one longest row."""
    draws = torch.empty(ROWS - 1).exponential_()
    lengths = (draws * (ROWS * MEAN - LONGEST) / draws.sum()).round().clamp(1, LONGEST)
    return [LONGEST, *lengths.long().tolist()]


def compile_layer(layer: Layer, values: Tensor, offsets: Tensor) -> symshape.Model:
    sizes = ({0: torch.export.Dim("total")}, {0: torch.export.Dim("rows")})
    program = torch.export.export(OnValues(layer), (values, offsets), dynamic_shapes=sizes)
    attention = Path(__file__).with_suffix(".mlir")
    return symshape.compile([program, attention], threads=torch.get_num_threads())


def main() -> None:
    parser = argparse.ArgumentParser(description="Time an encoder layer on ragged rows.")
    parser.add_argument("--threads", type=int, default=2)
    torch.set_num_threads(parser.parse_args().threads)
    torch.manual_seed(0)
    layer, lengths = Layer().eval(), draw_lengths()
    values, offsets = torch.randn(sum(lengths), WIDTH), torch.tensor([0, *lengths]).cumsum(0)
    model = compile_layer(layer, values, offsets)

    rows = list(values.split(lengths))
    padded = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    is_padding = torch.arange(LONGEST) >= torch.tensor(lengths)[:, None]
    jagged = torch.nested.nested_tensor(rows, layout=torch.jagged)
    strided = torch.nested.nested_tensor(rows)
    runners: dict[str, Callable[[], Any]] = {
        "symshape": lambda: model(values, offsets),
        "padded": lambda: layer(padded, src_key_padding_mask=is_padding),
        "nested, jagged layout": lambda: layer.encode(jagged, attend_nested),
        "nested, strided layout": lambda: layer(strided),
    }
    ours, *theirs = (run() for run in runners.values())
    for result in (theirs[0][~is_padding], theirs[1].values(), torch.cat(theirs[2].unbind())):
        torch.testing.assert_close(ours, result, rtol=1e-4, atol=1e-4)

    print(f"{ROWS} rows, mean length {statistics.mean(lengths):.1f}, longest {max(lengths)}")
    times = time_in_turns(runners)
    print_table(
        ["Encoder layer", "ms", "Ratio"],
        ([who, time, time / times["symshape"]] for who, time in times.items()),
    )


if __name__ == "__main__":
    with torch.no_grad():
        main()
