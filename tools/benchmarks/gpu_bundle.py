"""Compile the GPU benchmark into a folder that needs no compiler."""

import argparse
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from gpu_workloads import TARGETS, Workload, get_workloads
from models import summarize

import symshape

HERE = Path(__file__).resolve().parent


def compile_for_targets(source: Path, stem: Path, *flags: str) -> None:
    for target in TARGETS:
        output = f"{stem}.{target}.symx"
        command = ["shape-compile", str(source), f"--target={target}", *flags, "-o", output]
        subprocess.run(command, check=True)


def compile_for_iree(workload: Workload, output: Path, card: str) -> None:
    aot = importlib.import_module("iree.turbine.aot")
    module = workload.make_module()
    aot.externalize_module_parameters(module)
    # IREE lacks some of PyTorch's operators, and its own attention does not compile for Vulkan.
    program = workload.export(module).run_decompositions()
    importlib.import_module("iree.compiler").compile_str(
        str(aot.export(program).mlir_module),
        target_backends=["vulkan-spirv"],
        extra_args=[f"--iree-vulkan-target={card}"],
        output_file=str(output),
    )


def prepare(options: argparse.Namespace) -> None:
    folder: Path = options.folder
    tests, package = HERE.parents[1] / "test/EndToEnd", Path(symshape.__file__).parent
    unused = shutil.ignore_patterns("_compiler.*", "prover.*", "__pycache__")
    shutil.copytree(package, folder / "python/symshape", ignore=unused, dirs_exist_ok=True)
    for script in (
        *HERE.glob("gpu*.py"),
        HERE / "measuring.py",
        HERE / "models.py",
        tests / "cases.py",
    ):
        shutil.copy(script, folder / "python")
    (folder / "lib").mkdir(exist_ok=True)
    for library in ("libSymShapeRuntime.so", "librows_above.so"):
        shutil.copy(package.parents[1] / "lib" / library, folder / "lib")

    sys.path.append(str(tests))
    conformance = importlib.import_module("test_conformance")
    checks = conformance.NAMES if options.checks is None else options.checks
    for name in checks:
        fixture, copy = conformance.get_fixture(name), folder / "checks" / name
        shutil.copytree(fixture, copy, ignore=shutil.ignore_patterns("*.pt2"), dirs_exist_ok=True)
        compile_for_targets(fixture / "model.pt2", copy)

    for model in options.models:
        for workload in get_workloads(model, options.tiny):
            with tempfile.TemporaryDirectory() as scratch:
                source = Path(scratch, "model.pt2")
                torch.export.save(workload.export(workload.make_module()), source)
                flag = f"--external-weights={os.devnull}"
                compile_for_targets(source, folder / workload.name, flag)
            if options.iree and model != "matmul":
                try:
                    compile_for_iree(workload, folder / f"{model}.vmfb", options.iree)
                except Exception as error:
                    print(f"IREE cannot compile {model}: {summarize(error)}")
    contents = {"tiny": options.tiny, "models": options.models, "checks": checks}
    (folder / "contents.json").write_text(json.dumps(contents))
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    print(f"{folder} holds {size / 2**20:.1f} MiB; run {folder / 'python/gpu.py'} run")
