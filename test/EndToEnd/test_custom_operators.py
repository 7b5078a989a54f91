"""Operators that come from a plugin or from MLIR."""

import pytest
import torch
from torch import Tensor
from torch.export import Dim

import symshape
import zoo
from support import BUILD, assert_matches, call, compile_file, export

PLUGIN = BUILD / "lib/librows_above.so"


@torch.library.custom_op("tests::twice_over", mutates_args=())
def twice_over(x: Tensor, shift: int) -> Tensor:
    return torch.cat([x, x]) + shift


@twice_over.register_fake
def _(x, shift):
    return x.new_empty(2 * x.shape[0])


def repeat(x):
    return (twice_over(x * 2, x.shape[0]).sum(0),)


def implement(operands):
    return f"""
    func.func @"tests::twice_over"(%x: tensor<?xi64>, %shift: i64) -> tensor<?xi64> {{
      %both = tensor.concat dim(0) {", ".join(operands)}
          : ({", ".join("tensor<?xi64>" for _ in operands)}) -> tensor<?xi64>
      %n = symshape.sym_size %both, 0 : tensor<?xi64>
      %shifts = tensor.splat %shift[%n] : tensor<?xi64>
      %y = arith.addi %both, %shifts : tensor<?xi64>
      return %y : tensor<?xi64>
    }}"""


@pytest.fixture(scope="module")
def program():
    return export(repeat, [torch.arange(4)], [{0: Dim("n")}])


def test_an_implementation_in_mlir(program, target):
    source = target.folder / "operators.mlir"
    source.write_text(implement(["%x", "%x"]))
    assert_matches(target.compile(program, source)(torch.arange(7)), repeat(torch.arange(7)))
    source.write_text(implement(["%x", "%x", "%x"]))
    with pytest.raises(symshape.RefusedError, match="must give the sizes that it declares"):
        target.compile(program, source)(torch.arange(7))


def test_a_missing_implementation_is_an_error_at_load(program, tmp_path):
    result = call("shape-run", compile_file(program, tmp_path), "--plugin", PLUGIN, "--describe")
    assert result.returncode == 1
    assert "no implementation is registered for the operator tests::twice_over" in result.stderr


def test_a_bad_plugin_is_an_error(tmp_path):
    with pytest.raises(RuntimeError, match=r"cannot load the plugin.*absent.so"):
        symshape.load_plugin(tmp_path / "absent.so")
    with pytest.raises(RuntimeError, match="symshapeRegisterOperators"):
        symshape.load_plugin(BUILD / "lib/libSymShapeRuntime.so")


def test_results_are_checked_against_the_declaration(target):
    symshape.load_plugin(PLUGIN)
    model = target.compile("""
    func.func @main(%x: tensor<?x?xf32>, %n: index) -> tensor<?x?xf32> {
      %limit = arith.constant 0.5 : f64
      %rows = symshape.custom_call "zoo::rows_above"(%x, %limit) names ["x", "threshold"]
          sizes [-1, %n] : (tensor<?x?xf32>, f64) -> tensor<?x?xf32>
      return %rows : tensor<?x?xf32>
    }""")
    with pytest.raises(RuntimeError, match=r"as float32\[3, 2\], but declares float32\[\?, 5\]"):
        model(torch.ones(3, 2), 5)
    with pytest.raises(symshape.RefusedError, match="refuses its arguments: the rows are empty"):
        model(torch.ones(3, 0), 0)
    x = torch.randn(30, 5)
    assert_matches(model(x, 5), [zoo.rows_above(x, 0.5)])


def test_an_operator_that_only_mutates_is_an_error():
    @torch.library.custom_op("tests::clear", mutates_args=("x",))
    def clear(x: Tensor) -> None:
        x.zero_()

    with pytest.raises(symshape.CompileError, match="must return its results"):
        symshape.compile(export(lambda x: (clear(x), x + 1), [torch.ones(3)]))
