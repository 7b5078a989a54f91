"""Compile a dynamic-shape program once, and run it at any shape."""

from symshape._compiler import CompileError, compile
from symshape._runtime import Model, RefusedError, load, load_plugin

__all__ = ["CompileError", "Model", "RefusedError", "compile", "load", "load_plugin"]
