"""The tutorial's examples run in order, and print what their comments say."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tutorial(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    (tmp_path / "tutorial.py").write_text(script := "\n".join(blocks))
    printed = subprocess.check_output([sys.executable, "tutorial.py"], cwd=tmp_path, text=True)
    promised = re.findall(r"^ *# Prints: (.*)", script, re.MULTILINE)
    assert promised and printed.splitlines() == promised


def test_the_stubs_match_the_extension_modules(tmp_path):
    modules = ("symshape._runtime", "symshape._compiler", "symshape.prover")
    for name in modules:
        stub = (ROOT / "python" / name.replace(".", "/")).with_suffix(".pyi").read_text()
        module = __import__(name, fromlist=[""])
        owners = [module, *(each for each in vars(module).values() if isinstance(each, type))]
        actual = {key for owner in owners for key in vars(owner)}
        declared = set(re.findall(r"^ *(?:def |class |(?=\w+: list))(\w+)", stub, re.MULTILINE))
        assert {key for key in actual if not key.startswith("_")} <= declared <= actual
