"""Seed the fuzzers, and run each. Use it through `tools/dev fuzz`."""

import argparse
import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "test/EndToEnd"))


def seed_expression() -> Iterator[bytes]:
    for line in (ROOT / "test/Prover/questions.jsonl").read_text().splitlines():
        question = json.loads(line)
        yield "\n".join([*question["facts"], question["query"]]).encode()
    yield b"Eq(Mod(Symbol('s0', positive=True, integer=True), Integer(8)), Max(1, Rational(1, 2)))"
    yield b"math.trunc(L['x'].size()[1] * 0.25) if a < b <= 9 else 2 ** 3 << 1"


def seed_graph() -> Iterator[bytes]:
    import torch

    from test_conformance import NAMES, get_fixture
    from test_operators import FAMILIES, export_family

    def drop_metadata(item: dict[str, object]) -> dict[str, object]:
        return {key: value for key, value in item.items() if key != "metadata"}

    def describe(name: str, data: bytes) -> object:
        if name.endswith(("archive_version", "byteorder")):
            return data.decode()
        return json.loads(data, object_hook=drop_metadata) if name.endswith(".json") else len(data)

    files: list[Path | io.BytesIO] = [get_fixture(name) / "model.pt2" for name in NAMES]
    for name in FAMILIES:
        files.append(io.BytesIO())
        torch.export.save(export_family(name), files[-1])
    for file in files:
        with zipfile.ZipFile(file) as archive:
            entries = {each: describe(each, archive.read(each)) for each in archive.namelist()}
        yield json.dumps(entries, separators=(",", ":")).encode()


def seed_npy() -> Iterator[bytes]:
    for array in (np.ones((2, 3), ">f4").T, np.ones((0, 2), bool), np.array(7)):
        for version in ((1, 0), (3, 0)):
            np.lib.format.write_array(file := io.BytesIO(), array, version)
            yield file.getvalue()


def seed_symx() -> Iterator[bytes]:
    for target in ("cpu", "vulkan", "cuda"):
        source = ROOT / "docs/examples/checks.mlir"
        yield subprocess.check_output(["shape-compile", source, f"--target={target}", "-o", "-"])


SEEDS = {"expression": seed_expression, "graph": seed_graph, "npy": seed_npy, "symx": seed_symx}


def fuzz(build: Path, target: str, seconds: int) -> bool:
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    command = [build / f"bin/fuzz-{target}", corpus, f"-max_total_time={seconds}", "-timeout=60"]
    return subprocess.run(command, cwd=build, check=False).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the instrumented build")
    parser.add_argument("targets", nargs="*", default=list(SEEDS), help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    arguments = parser.parse_intermixed_args()
    for target in arguments.targets:
        if not fuzz(arguments.build, target, arguments.seconds):
            sys.exit(f"{target} failed; its input is in {arguments.build}")


if __name__ == "__main__":
    main()
