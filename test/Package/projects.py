"""Installs the build, and builds other CMake projects with the same tools."""

import re
import shutil
import subprocess

from support import BUILD

# The compiler cache needs the same paths in each run.
WORK = BUILD / "test/Package"
CACHE = (BUILD / "CMakeCache.txt").read_text()
C_COMPILER = re.search(r"^CMAKE_C_COMPILER:\w+=(.+)", CACHE, re.MULTILINE)[1]
SHARED = r"^CMAKE_(?:C|CXX)_COMPILER(?:_LAUNCHER)?:.*|^CMAKE_\w+_LINKER_FLAGS:.+=.+"


def cmake(*arguments):
    result = subprocess.run(["cmake", *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def install(name, *components):
    prefix = WORK / f"{name}-prefix"
    shutil.rmtree(prefix, ignore_errors=True)
    for choice in [("--component", component) for component in components] or [()]:
        cmake("--install", BUILD, "--prefix", prefix, *choice)
    return prefix


def build(source, name, *options):
    folder = WORK / name
    tools = re.findall(SHARED, CACHE, re.MULTILINE)
    settings = [f"-D{tool}" for tool in tools]
    cmake("--fresh", "-S", source, "-B", folder, "-G", "Ninja", *settings, *options)
    cmake("--build", folder)
    return folder
