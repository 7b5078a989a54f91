"""Hand-written Linalg, with no importer involved."""

import numpy as np
import pytest
import torch

import symshape
from support import ROOT, assert_matches, call, compile_file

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


def test_scalars_at_the_ends_of_their_range(target):
    model = target.compile("""
    func.func @main(%a: index, %b: index) -> (index, tensor<2xindex>, i1) {
      %rest = arith.remsi %a, %b : index
      %quotient = arith.divsi %a, %b : index
      %init = tensor.empty() : tensor<2xindex>
      %filled = linalg.fill ins(%quotient : index) outs(%init : tensor<2xindex>) -> tensor<2xindex>
      %less = arith.cmpi slt, %a, %b : index
      return %rest, %filled, %less : index, tensor<2xindex>, i1
    }""")
    least, greatest = -(2**63), 2**63 - 1
    for a, b, quotient in [(least, 3, -(2**63 // 3)), (5, least, 0), (greatest, greatest, 1)]:
        rest, filled, less = model(a, b)
        assert (rest, filled.tolist(), less) == (a - quotient * b, [quotient] * 2, a < b)


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_the_remainder_of_the_least_integer(target, bits):
    kind = f"tensor<?xi{bits}>"
    model = target.compile(f"""
    func.func @main(%a: {kind}, %b: {kind}) -> {kind} {{
      %rest = arith.remsi %a, %b : {kind}
      return %rest : {kind}
    }}""")
    least = -(2 ** (bits - 1))
    a, b = np.array([[least, least, least, 5, -7], [3, -1, least, least, 2]], f"int{bits}")
    assert model(a, b).tolist() == [-2, 0, 0, 5, -1]


def test_an_affine_divisor_must_be_positive(target):
    model = target.compile("""
    func.func @main(%a: index, %b: index) -> index {
      %q = affine.apply affine_map<()[a, b] -> (a floordiv b)>()[%a, %b]
      return %q : index
    }""")
    assert model(-7, 2) == -4
    for a, b in [(7, 0), (-(2**63), -1)]:
        with pytest.raises(symshape.RefusedError, match="positive"):
            model(a, b)


def test_an_unsigned_loop_ends(target):
    model = target.compile("""
    func.func @main(%end: i8, %step: i8) -> i8 {
      %zero = arith.constant 0 : i8
      %one = arith.constant 1 : i8
      %count = scf.for unsigned %i = %zero to %end step %step iter_args(%n = %zero) -> i8 : i8 {
        %next = arith.addi %n, %one : i8
        scf.yield %next : i8
      }
      return %count : i8
    }""")
    assert model(np.int8(-1), np.int8(4)) == 64
    with pytest.raises(symshape.RefusedError, match="positive"):
        model(np.int8(3), np.int8(0))


def test_arithmetic_on_booleans(target):
    model = target.compile("""
    func.func @main(%a: tensor<4xi1>, %b: tensor<4xi1>)
        -> (tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>) {
      %sum = arith.addi %a, %b : tensor<4xi1>
      %greater = arith.maxsi %a, %b : tensor<4xi1>
      %less = arith.cmpi slt, %a, %b : tensor<4xi1>
      %real = arith.sitofp %a : tensor<4xi1> to tensor<4xf32>
      return %sum, %greater, %less, %real : tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>
    }""")
    a, b = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], bool)
    assert_matches(model(a, b), [a ^ b, a & b, a & ~b, -a.astype(np.float32)])


def test_integer_powers(target):
    model = target.compile("""
    func.func @main(%x: tensor<?xf32>, %n: tensor<?xi32>) -> tensor<?xf32> {
      %y = math.fpowi %x, %n : tensor<?xf32>, tensor<?xi32>
      return %y : tensor<?xf32>
    }""")
    x, n = np.float32([0.5, -2.5, 0, -8, -1]), np.int32([2, 3, 0, -2, 2**24 + 1])
    assert_matches(model(x, n), [np.float32([0.25, -15.625, 1, 1 / 64, -1])])


def test_a_table_in_a_body_and_a_softmax_of_another_type(target):
    model = target.compile("""
    func.func @main(%n: index, %init: tensor<3xf32>) -> tensor<3xf32> {
      %x = tensor.generate %n {
      ^bb0(%i: index):
        %table = arith.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>
        %element = tensor.extract %table[%i] : tensor<3xf32>
        tensor.yield %element : f32
      } : tensor<?xf32>
      %y = linalg.softmax dimension(0) ins(%x : tensor<?xf32>) outs(%init : tensor<3xf32>)
          -> tensor<3xf32>
      return %y : tensor<3xf32>
    }""")
    assert_matches(model(3, torch.ones(3)), [torch.tensor([1.0, 2, 4]).softmax(0)])
    with pytest.raises(symshape.RefusedError, match="is 2"):
        model(2, torch.ones(3))


GLOBAL = "func.func @main() { return } ml_program.global public @g"


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("func.func @main(%unused: tensor<?xcomplex<f32>>) { return }", "do not support"),
        ("func.func @main(%unused: tensor<*xf32>) { return }", "do not support"),
        ("func.func @main(%n: index {symshape.layout = {}}) { return }", "a layout needs"),
        (
            GLOBAL + "(dense<(1.0, 2.0)> : tensor<complex<f32>>) : tensor<complex<f32>>",
            "integers or floats",
        ),
        (
            GLOBAL + "(dense<1> : tensor<i8>) : tensor<i8> {symshape.weight_names = [1]}",
            "must have strings",
        ),
        (
            """func.func @main(%x: f32) -> f16 {
              %y = arith.truncf %x toward_zero : f32 to f16
              return %y : f16
            }""",
            "must round to nearest",
        ),
        (
            """func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
              %y = linalg.softmax dimension(0) ins(%x : tensor<3xi32>) outs(%x : tensor<3xi32>)
                  -> tensor<3xi32>
              return %y : tensor<3xi32>
            }""",
            "cannot be compiled",
        ),
    ],
)
def test_what_cannot_be_compiled_is_an_error(tmp_path, program, reason):
    with pytest.raises(symshape.CompileError, match=reason):
        compile_file(program, tmp_path)
