"""Hand-written Linalg, with no importer involved."""

import numpy as np
import pytest
import torch

import symshape
from support import ROOT, assert_matches, call

ATTENTION = ROOT / "docs/examples/attention.mlir"


def test_attention(target):
    model = target.compile(ATTENTION)
    for queries, keys, width in [(5, 7, 3), (0, 4, 4), (3, 0, 2), (2, 3, 0), (67, 130, 33)]:
        q, k, v = torch.randn(queries, width), torch.randn(keys, width), torch.randn(keys, 9)
        assert_matches(model(q, k, v), [(q @ k.T).softmax(1) @ v])
    with pytest.raises(symshape.RefusedError, match=r"'q' dimension 1 is 3 and .*'k' .* is 4"):
        model(torch.ones(2, 3), torch.ones(2, 4), torch.ones(2, 4))


VIEW = """
func.func @main(%x: tensor<?x?xi32>, %rows: index, %scale: i32) -> (tensor<?x?xi32>, index) {
  %y = symshape.view %x[%rows, -1] : tensor<?x?xi32> to tensor<?x?xi32>
  %columns = symshape.sym_size %y, 1 : tensor<?x?xi32>
  %scales = tensor.splat %scale[%rows, %columns] : tensor<?x?xi32>
  %z = arith.muli %y, %scales : tensor<?x?xi32>
  %square = arith.muli %rows, %rows overflow<nsw> : index
  return %z, %square : tensor<?x?xi32>, index
}
"""


@pytest.mark.parametrize("through_upstream", [False, True])
def test_view_and_scalars(target, tmp_path, through_upstream):
    program = VIEW
    if through_upstream:
        (tmp_path / "view.mlir").write_text(VIEW)
        program = call("shape-compile", tmp_path / "view.mlir", "--emit=linalg").stdout
    model = target.compile(program)
    x = np.arange(24, dtype=np.int32).reshape(4, 6)
    assert_matches(model(x, 3, np.int32(-2)), [x.reshape(3, 8) * -2, 9])
    for rows, reason in [(5, "element count"), (0, "ambiguous"), (-3, "negative")]:
        with pytest.raises(symshape.RefusedError, match=f"'arg1' is {rows}.*{reason}"):
            model(x, rows, np.int32(1))
    with pytest.raises(symshape.RefusedError, match="overflows 64 bits"):
        model(x[:0], 2**40, np.int32(1))


def test_convolution_and_constants(target):
    model = target.compile("""
      func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
        %zero = arith.constant 0.0 : f32
        %taps = arith.constant dense<[1.0, -2.0, 0.5]> : tensor<3xf32>
        %n = symshape.sym_size %x, 0 : tensor<?xf32>
        %padded = tensor.pad %x low[1] high[1] {
        ^bb0(%i: index):
          tensor.yield %zero : f32
        } : tensor<?xf32> to tensor<?xf32>
        %init = tensor.generate %n {
        ^bb0(%i: index):
          %e = tensor.extract %x[%i] : tensor<?xf32>
          tensor.yield %e : f32
        } : tensor<?xf32>
        %y = linalg.conv_1d ins(%padded, %taps : tensor<?xf32>, tensor<3xf32>)
            outs(%init : tensor<?xf32>) -> tensor<?xf32>
        return %y : tensor<?xf32>
      }""")
    for size in (1, 16, 1000):
        x = torch.randn(1, 1, size)
        expected = x + torch.conv1d(x, torch.tensor([[[1, -2, 0.5]]]), padding=1)
        assert_matches(model(x[0, 0]), [expected[0, 0]])


def test_a_guard_against_a_large_limit_does_not_overflow(target):
    model = target.compile("""
    func.func @main(%n: index) -> index {
      %least = arith.constant -9223372036854775800 : index
      %fits = arith.cmpi sge, %n, %least : index
      symshape.guard %fits, "it is too small"
      return %n : index
    }""")
    assert model(100) == (100,)


def test_a_position_whose_dividend_passes_32_bits(target):
    model = target.compile("""
    func.func @main(%x: tensor<90001xi32>) -> tensor<70001xi32> {
      %size = arith.constant 90001 : index
      %y = tensor.generate {
      ^bb0(%i: index):
        %square = arith.muli %i, %i : index
        %position = arith.remsi %square, %size : index
        %element = tensor.extract %x[%position] : tensor<90001xi32>
        tensor.yield %element : i32
      } : tensor<70001xi32>
      return %y : tensor<70001xi32>
    }""")
    x = np.arange(90001, dtype=np.int32)
    assert_matches(model(x), [x[np.arange(70001) ** 2 % 90001]])


def test_a_loop_must_count_up(target):
    model = target.compile("""
    func.func @main(%x: tensor<?xf32>, %step: index) -> f32 {
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %n = symshape.sym_size %x, 0 : tensor<?xf32>
      %sum = scf.for %i = %c1 to %n step %step iter_args(%partial = %zero) -> f32 {
        %element = tensor.extract %x[%i] : tensor<?xf32>
        %next = arith.addf %partial, %element : f32
        scf.yield %next : f32
      }
      return %sum : f32
    }""")
    x = np.arange(6, dtype=np.float32)
    assert model(x, 2) == 9
    for step, reason in [(0, "positive"), (-4096, "positive"), (2**63 - 1, "overflow")]:
        with pytest.raises(symshape.RefusedError, match=reason):
            model(x, step)


@pytest.mark.parametrize(("op", "quotient"), [("divsi", -3), ("floordivsi", -4), ("ceildivsi", -3)])
def test_a_quotient_must_fit(target, op, quotient):
    model = target.compile(f"""
    func.func @main(%a: index, %b: index) -> index {{
      %q = arith.{op} %a, %b : index
      return %q : index
    }}""")
    assert model(7, -2) == quotient
    with pytest.raises(symshape.RefusedError, match="64 bits"):
        model(-(2**63), -1)


def test_a_size_that_is_born_after_a_launch(target):
    model = target.compile("""
    func.func @main(%mask: tensor<?xi1>, %a: index) -> (tensor<i64>, tensor<?xi64>) {
      %found = symshape.nonzero %mask : tensor<?xi1> -> tensor<?x1xi64>
      %zero = arith.constant dense<0> : tensor<i64>
      %sum = linalg.reduce { arith.addi } ins(%found : tensor<?x1xi64>) outs(%zero : tensor<i64>)
          dimensions = [0, 1]
      %c3 = arith.constant 3 : index
      %one = arith.constant 1 : i64
      %n = arith.ori %a, %c3 : index
      %ones = tensor.splat %one[%n] : tensor<?xi64>
      %counts = symshape.scan addi %ones, 0 : tensor<?xi64>
      %triangles = symshape.scan addi %counts, 0 : tensor<?xi64>
      return %sum, %triangles : tensor<i64>, tensor<?xi64>
    }""")
    mask = np.array([False, True, False, True])
    assert_matches(model(mask, 4), [4, np.arange(1, 8).cumsum()])


def test_a_product_with_no_rows_reads_nothing(target):
    model = target.compile("""
    func.func @main(%taps: tensor<?x3xf32>, %x: tensor<?xf32>, %init: tensor<?x?xf32>)
        -> tensor<?x?xf32> {
      %y = linalg.generic {
          indexing_maps = [affine_map<(f, i, k) -> (f, k)>, affine_map<(f, i, k) -> (1000 * i + k)>,
                           affine_map<(f, i, k) -> (f, i)>],
          iterator_types = ["parallel", "parallel", "reduction"]}
          ins(%taps, %x : tensor<?x3xf32>, tensor<?xf32>) outs(%init : tensor<?x?xf32>) {
      ^bb0(%tap: f32, %element: f32, %partial: f32):
        %product = arith.mulf %tap, %element : f32
        %sum = arith.addf %partial, %product : f32
        linalg.yield %sum : f32
      } -> tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }""")
    taps, x = torch.randn(2, 3), torch.randn(4003)
    assert_matches(model(taps, x, torch.zeros(2, 5)), [taps @ x.unfold(0, 3, 1000).T])
    assert model(taps[:0], x[:1], torch.zeros(0, 10**6)).shape == (0, 10**6)


@pytest.mark.parametrize(("op", "reference"), [("maxnumf", np.fmax), ("minnumf", np.fmin)])
def test_a_reduction_that_skips_nan_gives_nan_for_nothing_else(target, op, reference):
    model = target.compile(f"""
    func.func @main(%x: tensor<?x?xf32>, %init: tensor<?xf32>) -> tensor<?xf32> {{
      %y = linalg.reduce {{ arith.{op} }} ins(%x : tensor<?x?xf32>) outs(%init : tensor<?xf32>)
          dimensions = [1]
      return %y : tensor<?xf32>
    }}""")
    for length in (3, 700):
        x = np.full((3, length), np.nan, np.float32)
        x[1, 1], x[2] = -5, np.arange(length)
        assert_matches(model(x, x[0, :3]), [reference.reduce(x, 1)])
