"""Each workload is compiled once, and runs all its cases on one loaded model."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np
import pytest

import hazard
import hazards
import symshape
import zoo
from support import CACHE, ROOT, assert_matches

# These need sizes that depend on data.
UNSUPPORTED = {
    "custom_op",
    "detection_filter",
    "jagged_pad",
    "jagged_pool",
    "length_from_data",
    "masked_rows",
    "moe",
}
NAMES = sorted({*zoo.WORKLOADS, *hazards.SUITE.builders} - UNSUPPORTED)


def get_fixture(name):
    """Export a workload, unless the same sources have done so before."""
    sources = (zoo.__file__, hazard.__file__, hazards.__file__, ROOT / "tools/requirements.txt")
    digest = hashlib.sha256(b"".join(Path(source).read_bytes() for source in sources))
    folder = CACHE / "fixtures" / digest.hexdigest()[:16] / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=folder.parent))
        if name in zoo.WORKLOADS:
            zoo.write_workload(zoo.WORKLOADS[name], staging)
        else:
            hazards.SUITE.build(name).write(staging)
        staging.rename(folder)
    return folder


def load_arrays(case, stem):
    return [np.load(path) for path in sorted(case.glob(f"{stem}*.npy"))]


def may_refuse(case, inputs, refusal):
    is_below_two = any(size < 2 for array in inputs for size in array.shape)
    return (
        (case / "may-refuse").exists()
        or case.name.startswith("edge-")
        or (case.parent.name in zoo.WORKLOADS and is_below_two and "minimum of 2" in str(refusal))
    )


@pytest.mark.parametrize("name", NAMES)
def test_matches_eager(name, target):
    fixture = get_fixture(name)
    model = target.compile(fixture / "model.pt2")
    cases = sorted(path for path in fixture.iterdir() if path.is_dir())
    assert cases
    for case in cases:
        inputs, expected = load_arrays(case, "input"), load_arrays(case, "expected")
        try:
            outputs = model(*inputs)
        except symshape.RefusedError as refusal:
            assert not expected or may_refuse(case, inputs, refusal), case
        else:
            assert_matches(outputs, expected)
