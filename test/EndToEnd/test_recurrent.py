"""Recurrent layers against eager PyTorch."""

import functools

import pytest
import torch
from torch import nn
from torch.export import Dim, _patches
from torch.utils import _pytree as pytree

from support import assert_matches

LAYERS = {
    "lstm": lambda: nn.LSTM(5, 12, 2, batch_first=True, bidirectional=True, proj_size=7),
    "gru": lambda: nn.GRU(5, 12, 2, bias=False),
    "rnn": lambda: nn.RNN(5, 12, nonlinearity="relu", bidirectional=True),
    "lstm_cell": lambda: nn.LSTMCell(5, 12),
    "gru_cell": lambda: nn.GRUCell(5, 12),
    "rnn_cell": lambda: nn.RNNCell(5, 12),
}


def make_input(name, first, second):
    if name.endswith("cell"):
        return torch.randn(first, 5)
    return torch.randn(3 if name == "rnn" else first, second, 5)


@functools.cache
def export_layer(name):
    layer, example = LAYERS[name]().eval(), make_input(name, 3, 4)
    sizes = dict.fromkeys(range(example.ndim - 1), Dim.DYNAMIC)
    # PyTorch fixes the length, unless these are in effect. It has none for a plain RNN.
    if name == "rnn":
        del sizes[0]
    with (
        _patches.register_lstm_while_loop_decomposition(),
        _patches.register_gru_while_loop_decomposition(),
    ):
        return layer, torch.export.export(layer, (example,), dynamic_shapes=(sizes,))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.filterwarnings("ignore:The tensor attributes")
@torch.no_grad()
def test_layer(name, target):
    layer, program = export_layer(name)
    model = target.compile(program, "--derive-guards")
    for sizes in [(3, 4), (1, 1), (19, 9)]:
        x = make_input(name, *sizes)
        assert_matches(model.run(x), pytree.tree_leaves(layer(x)))
