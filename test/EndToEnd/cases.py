"""Checks a loaded model against saved cases. It needs no compiler, so GPU machines run it too."""

import re

import numpy as np

import symshape


def assert_matches(actual, expected):
    """`actual` is one result or several."""
    actual = actual if isinstance(actual, tuple | list) else [actual]
    assert len(actual) == len(expected)
    for number, pair in enumerate(zip(actual, expected, strict=True)):
        ours, theirs = map(np.asarray, pair)
        label = f"output {number}"
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), label
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, err_msg=label)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=label)


def load_arrays(case, stem):
    return [np.load(path) for path in sorted(case.glob(f"{stem}*.npy"))]


def may_refuse(case, inputs, refusal, flags):
    is_from_zoo = (case.parent / "cases.json").exists()
    if flags or not is_from_zoo:
        return (case / "may-refuse").exists()
    is_below_two = any(size < 2 for array in inputs for size in array.shape)
    return case.name.startswith("edge-") or (is_below_two and "minimum of 2" in str(refusal))


def run_cases(model, fixture, flags=()):
    """`flags` are those that the model was compiled with, apart from its target."""
    cases = [path for path in fixture.iterdir() if path.is_dir()]
    assert cases
    for case in sorted(cases, key=lambda path: int(path.name.partition("-")[2])):
        inputs, expected = load_arrays(case, "input"), load_arrays(case, "expected")
        try:
            outputs = model.run(*inputs)
        except symshape.RefusedError as refusal:
            assert not expected or may_refuse(case, inputs, refusal, flags), (case, refusal)
            assert not re.search(r"\bs\d+\b|L\['", str(refusal))
        else:
            assert_matches(outputs, expected)
