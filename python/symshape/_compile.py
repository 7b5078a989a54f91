"""Turns each kind of program into files or text for the compiler."""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

from symshape._model import Model, StrPath, load

if TYPE_CHECKING:
    from torch.export import ExportedProgram

Program: TypeAlias = "StrPath | ExportedProgram | Callable[..., Any]"


class CompileError(RuntimeError):
    """The message holds the compiler's diagnostics."""


class CompileOptions(TypedDict, total=False):
    """All but the first two are the options of shape-compile with those names."""

    kwargs: Mapping[str, Any]
    dynamic_shapes: Any
    derive_guards: bool
    cpu: str
    triple: str
    size_one: Literal["exact", "oblivious", "specialize"]
    external_weights: StrPath
    name: str | Sequence[str]
    specialize: str | Sequence[str]
    require: str | Sequence[str]
    example: str | Sequence[str]
    jagged: str | Sequence[str]


EXPORT_OPTIONS = ("kwargs", "dynamic_shapes")


def is_mlir(text: str) -> bool:
    return "{" in text and not os.path.exists(text)  # noqa: PTH110, since Path refuses long names


def make_sources(program: Any, examples: Any, folder: Path) -> Iterator[tuple[bytes, bytes | None]]:
    """Give paths, or names and contents. Messages call a version by the name of its file."""
    if isinstance(program, str) and is_mlir(program):
        yield b"<text>", program.encode()
    elif isinstance(program, str | os.PathLike):
        yield os.fsencode(Path(program).absolute()), None
    elif is_exported(program) or callable(program):
        from symshape import _export, _versions

        folder.mkdir()
        versions = (
            {folder.name: program}
            if is_exported(program)
            else _versions.export_versions(program, **examples)
        )
        for name, version in versions.items():
            _export.save(version, folder / name)
            yield os.fsencode(folder / name), None
    else:
        raise TypeError(f"cannot compile an object of type {type(program).__name__}")


def is_exported(program: Any) -> bool:
    return "torch" in sys.modules and isinstance(
        program, sys.modules["torch"].export.ExportedProgram
    )


def needs_export(program: Any) -> bool:
    return callable(program) and not is_exported(program)


def encode(values: Any) -> list[bytes]:
    is_single = isinstance(values, str | os.PathLike)
    return [os.fsencode(value) for value in ([values] if is_single else values or ())]


def compile_to_file(
    program: "Program | list[Program]",
    output: StrPath,
    args: Sequence[Any] | None = None,
    *,
    target: str = "cpu",
    **options: Unpack[CompileOptions],
) -> None:
    """Like `compile`, but write a .symx file and load nothing, so it may be for another machine."""
    from symshape import _compiler

    if unknown := options.keys() - CompileOptions.__optional_keys__:
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    programs = program if isinstance(program, list) else [program]
    examples = {key: options.get(key) for key in EXPORT_OPTIONS if key in options}
    if args is not None:
        examples["args"] = args
    if any(map(needs_export, programs)) != bool(examples):
        raise TypeError("a module or function needs example inputs, and other programs take none")
    names = CompileOptions.__optional_keys__ - {*EXPORT_OPTIONS, "derive_guards"}
    values = {name: encode(options.get(name)) for name in names} | {"target": encode(target)}

    with tempfile.TemporaryDirectory() as scratch:
        sources = [
            source
            for number, each in enumerate(programs)
            for source in make_sources(each, examples, Path(scratch, f"program {number}"))
        ]
        derive_guards = bool(options.get("derive_guards"))
        path = os.fsencode(Path(output).absolute())
        has_succeeded, printed = _compiler.compile(sources, path, derive_guards, values)
    diagnostics = printed.decode(errors="replace").strip()
    if not has_succeeded:
        raise CompileError(diagnostics)
    if diagnostics:
        warnings.warn(diagnostics, stacklevel=2)


def compile(
    program: "Program | list[Program]",
    args: Sequence[Any] | None = None,
    *,
    target: str = "cpu",
    device: str = "",
    threads: int = 0,
    **options: Unpack[CompileOptions],
) -> Model:
    """Compile a program once, for every shape, and load it.

    A program is a .pt2 or MLIR file, MLIR text, an ExportedProgram, or a module or function. In a
    list, exports are versions of one model, and MLIR may implement their custom operators.

    A module or function is exported with the example `args` and `kwargs`, size-obliviously.
    `dynamic_shapes` is that of `torch.export`; by default every dimension that can vary does.
    `target` is "cpu", "vulkan" or "cuda". `device` and `threads` are those of `load`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.symx")
        compile_to_file(program, path, args, target=target, **options)
        return load(path, weights=options.get("external_weights"), device=device, threads=threads)
