"""Compile a dynamic-shape program once, and run it at any shape."""

from symshape._compile import CompileError, CompileOptions, compile, compile_to_file
from symshape._model import Counters, Model, load, load_plugin
from symshape._runtime import RefusedError

__all__ = [
    "CompileError",
    "CompileOptions",
    "Counters",
    "Model",
    "RefusedError",
    "compile",
    "compile_to_file",
    "load",
    "load_plugin",
]
