"""Projects outside the tree, built against what `cmake --install` gives."""

import shutil

import pytest
from projects import WORK, build, install

from support import ROOT, call

EXAMPLES = ROOT / "docs/examples"
NO_LLVM = ["-DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON"]


def build_program(component, library, sources, prefix, *options):
    project = WORK / f"{component}-project"
    project.mkdir(exist_ok=True)
    files = " ".join(f'"{source}"' for source in sources)
    (project / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(Program C)
        find_package(SymShape 0.1 REQUIRED COMPONENTS {component})
        add_executable(program {files})
        target_link_libraries(program PRIVATE {library})""")
    return build(project, component, f"-DCMAKE_PREFIX_PATH={prefix}", *options) / "program"


def test_a_toy_dialect_gets_a_check_removed():
    prefix = install("analysis", "Prover", "Analysis")
    folder = build(EXAMPLES / "toy", "toy", f"-DCMAKE_PREFIX_PATH={prefix}")
    result = call(folder / "toy-opt", EXAMPLES / "toy/tile.mlir", "--symshape-simplify")
    assert "the tiles hold every element" not in result.stdout
    assert "there is no padding" in result.stdout, result.stderr


def test_the_prover_alone():
    prefix = install("prover", "Prover")
    program = build_program(
        "Prover", "SymShape::ProverC", [EXAMPLES / "prove.c"], prefix, NO_LLVM[1]
    )
    assert call(program).stdout.splitlines()[:3] == ["no mask is needed", "seq", "unknown"]
    assert "MLIR" not in call("ldd", program).stdout
    assert call(prefix / "bin/shape-prove", "n + 1 > 0").stdout == "true\n"
    with pytest.raises(AssertionError, match="The component Runtime is not installed"):
        build_program("Runtime", "SymShape::Runtime", [], prefix)


def test_the_runtime_alone(tmp_path):
    prefix, tests = install("runtime", "Runtime"), ROOT / "test/Runtime"
    program = build_program("Runtime", "SymShape::Runtime", [tests / "c-api.c"], prefix, *NO_LLVM)
    call("shape-compile", tests / "c-api.mlir", "-o", tmp_path / "model.symx")
    assert call(program, tmp_path / "model.symx").stdout.startswith("float32[4]: 2 4 1 2\n")


def test_the_compiler_links_from_its_static_libraries(tmp_path):
    sources = [ROOT / "test/CAPI/compiler.c", ROOT / "lib/CAPI/Compiler.cpp"]
    libraries = "SymShape::Pipelines SymShape::Runtime"
    program = build_program("Runtime Compiler", libraries, sources, install("static"))
    assert call(program, tmp_path / "model.symx").stdout.startswith("last: 16\n")


def test_everything_works_after_a_move(tmp_path):
    prefix = shutil.move(install("whole"), tmp_path / "un dossier déplacé")
    libraries = "SymShape::CompilerC SymShape::Runtime"
    program = build_program("Compiler Runtime", libraries, [ROOT / "test/CAPI/compiler.c"], prefix)
    assert call(program, tmp_path / "model.symx").stdout.startswith("last: 16\n")

    source, model = EXAMPLES / "attention.mlir", tmp_path / "attention.symx"
    assert call(prefix / "bin/shape-compile", source, "-o", model).returncode == 0
    assert "the general version" in call(prefix / "bin/shape-run", model, "--describe").stdout
    (plugin,) = prefix.glob("lib*/SymShapePlugin.so")
    assert call("mlir-opt-22", source, f"--load-dialect-plugin={plugin}").returncode == 0
