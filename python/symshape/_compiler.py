"""Calls shape-compile."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from symshape._runtime import BUILD, Model, StrPath, load

if TYPE_CHECKING:
    from torch.export import ExportedProgram


class CompileError(RuntimeError):
    """The message holds the compiler's diagnostics."""


def compile(
    program: "ExportedProgram | StrPath",
    target: str = "cpu",
    *,
    derive_guards: bool = False,
    flags: Sequence[str] = (),
    output: StrPath | None = None,
    threads: int = 0,
) -> Model:
    """Compile an exported program, or a .pt2 or MLIR file.

    `flags` are further options of shape-compile, and `output` keeps the .symx file.
    """
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(program, str | os.PathLike):
            source = Path(program).absolute()
        else:
            import torch

            source = Path(scratch, "model.pt2")
            torch.export.save(program, source)
        compiled = Path(output or Path(scratch, "model.symx")).absolute()
        flags = [f"--target={target}", *(["--derive-guards"] if derive_guards else []), *flags]
        result = subprocess.run(
            [BUILD / "bin" / "shape-compile", source, *flags, "-o", compiled],
            stderr=subprocess.PIPE,
            errors="replace",
            check=False,
        )
        if result.returncode != 0:
            raise CompileError(result.stderr.strip())
        return load(compiled, threads=threads)
