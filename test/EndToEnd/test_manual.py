"""The examples of the README and the docs run in order, and their links lead somewhere."""

import doctest
import re
import subprocess

import numpy as np
import pytest
import torch

import symshape
from support import BUILD, ROOT, compile_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Other commands install, build or time things. test/Package does those that use CMake.
RUNS_OUR_TOOL = re.compile(r"(\w+=\S+ )*(build/bin/)?(shape-|mlir-opt)")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(command):
    return subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def run_session(text):
    """A command is followed by what it prints, in which `...` stands for anything."""
    for command, promised in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        result = run(command)
        assert result.returncode == 0, result.stdout
        is_kept = doctest.OutputChecker().check_output(promised, result.stdout, doctest.ELLIPSIS)
        assert is_kept, f"{command}\n{result.stdout}"


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """The files and variables that a page takes its reader to have."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "build").symlink_to(BUILD)
    model, ids = torch.nn.Embedding(9, 4), torch.ones(2, 5, dtype=torch.int64)
    program = torch.export.export(model, (ids,))
    compile_file(program, tmp_path)
    for name in ("ids.npy", "x.npy"):
        np.save(name, ids)
    return {"torch": torch, "symshape": symshape, "model": model, "ids": ids, "x": ids}


@each_page
def test_examples(page, reader):
    sources = [path for path in (ROOT / "docs/examples").rglob("*") if path.is_file()]
    examples = "".join(b"".join(path.read_bytes() for path in sources).decode("latin-1").split())
    for language, text in BLOCK.findall(page.read_text()):
        # test/Python runs that tutorial.
        if language == "python" and page.name != "python.md":
            exec(text, reader)
        elif language == "console":
            run_session(text)
        elif language == "sh":
            for command in filter(RUNS_OUR_TOOL.match, text.replace("\\\n", "").splitlines()):
                result = run(command)
                assert result.returncode == 0, f"{command}\n{result.stdout}"
        elif language in ("c", "cpp", "mlir"):
            assert "".join(text.split()) in examples, "an excerpt must come from docs/examples"


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
