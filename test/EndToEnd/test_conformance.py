"""Each workload is compiled once, and runs all its cases on one loaded model."""

import hashlib
from pathlib import Path

import pytest

import hazard
import hazards
import symshape
import zoo
from cases import run_cases
from support import BUILD, CACHE, ROOT, Target, fill_once, get_section

# These declare a minimum, which --derive-guards drops.
DECLARED = {"declared_range"}
NAMES = sorted({*zoo.WORKLOADS, *hazards.SUITE.builders})


def get_fixture(name):
    """Export a workload, unless the same sources have done so before."""
    sources = (zoo.__file__, hazard.__file__, hazards.__file__, ROOT / "tools/requirements.txt")
    digest = hashlib.sha256(b"".join(Path(source).read_bytes() for source in sources))
    folder = CACHE / "fixtures" / digest.hexdigest()[:16] / name

    def fill(staging):
        if name in zoo.WORKLOADS:
            zoo.write_workload(zoo.WORKLOADS[name], staging)
        else:
            hazards.SUITE.build(name).write(staging)

    fill_once(folder, fill)
    return folder


def check_cases(name, target, *flags):
    fixture = get_fixture(name)
    symshape.load_plugin(BUILD / "lib/librows_above.so")
    model = target.compile(fixture / "model.pt2", *flags)
    run_cases(model, fixture, flags)
    return model


@pytest.mark.parametrize("name", NAMES)
def test_matches_eager(name, target):
    check_cases(name, target)


# The two hazards that are left out branch on a size in Python.
@pytest.mark.parametrize("name", sorted({*NAMES} - {"parity_branch", "unit_branch"} - DECLARED))
def test_matches_eager_with_derived_guards(name, tmp_path):
    check_cases(name, Target("--target=cpu", tmp_path), "--derive-guards")


def test_derived_guards_are_the_weakest(tmp_path):
    model = check_cases("sym_size_view", Target("--target=cpu", tmp_path), "--derive-guards")
    (guard,) = get_section(model.explain(), "guards")
    assert guard.startswith("(x.shape[0] * x.shape[1]) % 2 == 0: ")
