"""Time symshape-simplify on programs of two sizes, one ten times the other.

tools/dev python tools/benchmarks/scaling.py
"""

import re
import subprocess
import time
from collections.abc import Callable, Iterator

VECTOR = "tensor<?xf32>"


def make_layers(ops: int) -> Iterator[str]:
    """Each layer checks a new size against the last, and has one redundant check."""
    yield "func.func private @opaque(index) -> index"
    yield "func.func @main(%n0: index) {"
    yield "%c0 = arith.constant 0 : index\n%c8 = arith.constant 8 : index"
    for k in range(1, ops // 10 + 1):
        yield f"""
          %n{k} = func.call @opaque(%n{k - 1}) : (index) -> index
          %natural{k} = arith.cmpi sge, %n{k}, %c0 : index
          cf.assert %natural{k}, "needed"
          %shrinks{k} = arith.cmpi sle, %n{k}, %n{k - 1} : index
          cf.assert %shrinks{k}, "needed"
          %tiles{k} = arith.divui %n{k}, %c8 : index
          %covered{k} = arith.muli %tiles{k}, %c8 : index
          %edge{k} = arith.minsi %covered{k}, %n{k} : index
          %fits{k} = arith.cmpi sle, %edge{k}, %n{k - 1} : index
          cf.assert %fits{k}, "redundant"
        """
    yield "return\n}"


def make_split(terms: int) -> Iterator[str]:
    """Split by sizes that are read from data, and join the parts again."""
    yield f"func.func @main(%x: {VECTOR}, %sizes: tensor<{terms}xindex>) -> {VECTOR} {{"
    yield f"%end0 = arith.constant 0 : index\n%n = tensor.dim %x, %end0 : {VECTOR}"
    for k in range(terms):
        yield f"""
          %k{k} = arith.constant {k} : index
          %u{k} = tensor.extract %sizes[%k{k}] : tensor<{terms}xindex>
          %natural{k} = arith.cmpi sge, %u{k}, %end0 : index
          cf.assert %natural{k}, "needed"
          %end{k + 1} = arith.addi %end{k}, %u{k} overflow<nsw> : index
        """
    yield f'%whole = arith.cmpi eq, %end{terms}, %n : index\ncf.assert %whole, "needed"'
    for k in range(terms):
        yield f"""
          %fits{k} = arith.cmpi sle, %end{k + 1}, %n : index
          cf.assert %fits{k}, "redundant"
          %part{k} = tensor.extract_slice %x[%end{k}] [%u{k}] [1] : {VECTOR} to {VECTOR}
        """
    parts = ", ".join(f"%part{k}" for k in range(terms))
    yield f"""
      %y = tensor.concat dim(0) {parts} : ({", ".join([VECTOR] * terms)}) -> {VECTOR}
      %m = tensor.dim %y, %end0 : {VECTOR}
      %same = arith.cmpi eq, %m, %n : index
      cf.assert %same, "redundant"
      return %y : {VECTOR}
    }}"""


def measure(make: Callable[[int], Iterator[str]], size: int) -> float:
    """Return the pass's own seconds, and fail unless it removes just the redundant checks."""
    program = "\n".join(make(size))
    times = []
    deadline = time.perf_counter() + 3
    while time.perf_counter() < deadline:
        command = ["shape-opt", "--symshape-simplify", "--mlir-timing", "--mlir-disable-threading"]
        result = subprocess.run(command, input=program, capture_output=True, text=True, check=True)
        assert "redundant" not in result.stdout
        assert result.stdout.count("needed") == program.count("needed")
        times.append(float(re.findall(r"([\d.]+) \([ \d.]+%\) +SimplifyPass", result.stderr)[0]))
    return min(times)


def main() -> None:
    for make, size, unit in [(make_layers, 10_000, "ops"), (make_split, 400, "terms")]:
        small, large = measure(make, size), measure(make, size * 10)
        print(
            f"{size} {unit}: {small:.3f} s; {size * 10}: {large:.3f} s; ratio {large / small:.1f}"
        )


if __name__ == "__main__":
    main()
