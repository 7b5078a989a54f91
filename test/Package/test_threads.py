"""The runtime under ThreadSanitizer."""

import re

import torch
from projects import C_COMPILER, build
from torch.export import Dim

from support import ROOT, call, compile_file, export

CALLS = 100_000
SANITIZE = ["-fsanitize=thread", "-gline-tables-only", "-O1"]


def gather(table, order, count):
    rows = count.item()
    torch._check(rows >= 0)
    torch._check(rows <= order.shape[0])
    return (table * 2)[order[:rows]]


def test_eight_threads_share_a_model(tmp_path):
    flags = f"-DCMAKE_CXX_FLAGS={' '.join(SANITIZE)}"
    libraries = build(ROOT, "threads", "-DSYMSHAPE_BUILD_COMPILER=OFF", flags) / "lib"
    program = tmp_path / "threads"
    built = call(
        *(C_COMPILER, *SANITIZE, f"-I{ROOT}/include", ROOT / "test/Package/threads.c"),
        *(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lSymShapeRuntime", "-o", program),
    )
    assert built.returncode == 0, built.stderr

    rows = {0: Dim("rows")}
    example = torch.ones(5, 64), torch.arange(5), torch.tensor(3)
    model = compile_file(export(gather, example, [rows, rows, None]), tmp_path)
    result = call(program, model, CALLS)
    assert (result.returncode, result.stderr) == (0, "")
    *memory, right, refused = map(int, re.findall(r"\d+", result.stdout))
    assert right + refused == CALLS
    assert refused > CALLS / 10
    assert memory[-1] < 1.1 * memory[1]
