"""TOSA, named Linalg ops and the shape dialect, at dynamic shapes through the whole pipeline."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import symshape
from support import ROOT, assert_matches

INPUTS = Path(__file__).parent / "Inputs"
IMAGES = [(1, 4, 4), (3, 9, 6), (2, 17, 20)]


def test_tosa_broadcasts_in_one_kernel(target):
    model = target.compile(ROOT / "docs/examples/tosa.mlir")
    assert ", 1 kernels" in model.explain()
    for left, right in [((3, 5), (3, 5)), ((3, 1), (1, 19)), ((1, 1), (2, 7)), ((0, 4), (1, 4))]:
        x, bias = torch.randn(*left, 8), torch.randn(*right, 8)
        assert_matches(model(x, bias), [(x + bias).unflatten(2, (2, 4)).transpose(1, 2)])
    with pytest.raises(symshape.RefusedError, match="only a size of 1 can be broadcast"):
        model(torch.ones(2, 3, 8), torch.ones(2, 4, 8))


def test_tosa_images(target):
    model = target.compile(INPUTS / "tosa-images.mlir")
    weight, depthwise, bias = torch.randn(4, 3, 3, 3), torch.randn(3, 3, 4, 1), torch.randn(4)
    for sizes in IMAGES:
        x = torch.randn(*sizes, 3)
        y = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), bias, padding=1).clamp(0, 6)
        expected = [
            F.conv2d(y, depthwise.permute(2, 3, 0, 1), bias, stride=2, groups=4),
            F.max_pool2d(y, 2),
            F.avg_pool2d(y, 3, 1, 1, count_include_pad=False),
            F.conv_transpose2d(x.permute(0, 3, 1, 2), weight.permute(3, 0, 1, 2), bias, 2, (1, 0)),
        ]
        assert_matches(model(x, weight, depthwise, bias), [e.permute(0, 2, 3, 1) for e in expected])


def test_tosa_sequences(target):
    model = target.compile(INPUTS / "tosa-sequences.mlir")
    for batch, length, picks in [(1, 1, 1), (2, 7, 3), (3, 40, 0)]:
        x, rows = torch.randn(batch, length, 8), torch.randint(length, (batch, picks))
        scores = x @ x.mT
        expected = [
            scores.softmax(2) @ x,
            scores.argmax(2).int(),
            x.gather(1, rows[..., None].expand(-1, -1, 8)),
            torch.where(x > 0, x.sigmoid(), -x.erf()).flip(1),
            x * 2 if length > 5 else x.tanh(),
        ]
        assert_matches(model(x, rows.int(), torch.tensor(length > 5)), expected)
    with pytest.raises(symshape.RefusedError, match="an index must lie within"):
        model(x, torch.full((3, 1), 40).int(), torch.tensor(True))


def test_tosa_shapes(target):
    model = target.compile(INPUTS / "tosa-shapes.mlir")
    for rows, columns, more in [(1, 1, 1), (5, 3, 0), (8, 21, 2)]:
        x, y = torch.randn(rows, columns), torch.randn(more, columns)
        expected = [
            x[rows // 2 :],
            F.pad(x, (0, 2, 1, 0), value=7),
            x.repeat(more, -rows % 4),
            torch.cat([x, y]),
        ]
        assert_matches(model(x, y), expected)
    with pytest.raises(symshape.RefusedError, match="joined tensors must agree"):
        model(torch.ones(2, 3), torch.ones(2, 2))


def test_tosa_integers(target):
    model = target.compile(INPUTS / "tosa-integers.mlir")
    table = torch.randint(-128, 128, (256,), dtype=torch.int8)
    for batch, rows in [(1, 1), (3, 19)]:
        x = torch.randint(-128, 128, (batch, rows, 4), dtype=torch.int8)
        sums = (x.int() - 5) @ (x.int() - 5).mT
        scaled = (((sums + 128) >> 8) + 3).clamp(-128, 127)
        assert_matches(model(x, table), [sums, table[scaled + 128]])


def test_named_linalg_ops(target):
    model = target.compile(INPUTS / "linalg-named.mlir")
    weight, bias = torch.randn(4, 3, 3, 3), torch.randn(4)
    for batch, height, width in IMAGES:
        x = torch.randn(batch, 3, height, width)
        pooled = F.max_pool2d(F.conv2d(x, weight, bias), 2)
        tokens = pooled.flatten(2)
        products = (tokens.mT @ tokens).tanh()
        largest, where = products.flatten(1).cumsum(1).max(1)
        assert_matches(model(x, weight, bias), [pooled, products.sum(2), largest, where])
    with pytest.raises(symshape.RefusedError):
        model(torch.ones(1, 3, 1, 5), weight, bias)


def test_the_shape_dialect(target):
    model = target.compile(INPUTS / "shape.mlir")
    for left, right in [((3, 5), 5), ((3, 1), 18), ((2, 4), 1), ((0, 2), 2)]:
        x, y = torch.randn(left), torch.randn(right)
        assert_matches(model(x, y), [(x + y).flatten(), torch.tensor((x + y).shape)])
    with pytest.raises(symshape.RefusedError, match=r"is 3 and .* is 2.*must be broadcastable"):
        model(torch.ones(4, 3), torch.ones(2))


def test_tosa_result_types_that_say_more_or_less(target):
    model = target.compile("""
    func.func @main(%x: tensor<?x?x?x3xf32>, %weight: tensor<2x1x1x3xf32>, %bias: tensor<2xf32>,
                    %y: tensor<?x?xf32>) -> (tensor<?x?x?x?xf32>, tensor<1x3xf32>, tensor<?xf32>) {
      %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
      %image = tosa.conv2d %x, %weight, %bias, %zero, %zero {acc_type = f32,
          dilation = array<i64: 1, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>}
          : (tensor<?x?x?x3xf32>, tensor<2x1x1x3xf32>, tensor<2xf32>, tensor<1xf32>, tensor<1xf32>)
          -> tensor<?x?x?x?xf32>
      %sums = tosa.reduce_sum %y {axis = 0 : i32} : (tensor<?x?xf32>) -> tensor<1x3xf32>
      %reversed = tosa.reverse %bias {axis = 0 : i32} : (tensor<2xf32>) -> tensor<?xf32>
      return %image, %sums, %reversed : tensor<?x?x?x?xf32>, tensor<1x3xf32>, tensor<?xf32>
    }""")
    x, weight, bias = torch.randn(2, 4, 5, 3), torch.randn(2, 1, 1, 3), torch.randn(2)
    y = torch.randn(5, 3)
    expected = [F.linear(x, weight[:, 0, 0], bias), y.sum(0, keepdim=True), bias.flip(0)]
    assert_matches(model(x, weight, bias, y), expected)
    with pytest.raises(symshape.RefusedError, match="dimension 1 is 4"):
        model(x, weight, bias, torch.ones(5, 4))
