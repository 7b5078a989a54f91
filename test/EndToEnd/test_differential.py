"""A slice of differential.py."""

import collections

import pytest

import differential
from programs import Program


def test_random_programs(target):
    first = 100 * list(differential.TARGETS.values()).index([target.flag])
    counts = collections.Counter()
    for seed in range(first, first + 8):
        counts += differential.check_seed(seed, [[target.flag]])
    assert counts["matched"] > counts["refused"]


def test_a_failure_shrinks(monkeypatch):
    def fail_on_sums(program, *_):
        if "sum" in str(program):
            raise differential.Mismatch("wrong", [])

    program = Program(4, ("v0 + 1", "v3.sum(0)", "v4 * v1"), (3, 5))
    monkeypatch.setattr(differential, "compare", fail_on_sums)
    with pytest.raises(differential.Mismatch) as raised:
        fail_on_sums(program)
    smallest, _ = differential.shrink(program, [], raised.value)
    assert str(smallest) == "# width 4\nv3 = v0\nv4 = v3.sum(0)\nreturn v4"
