"""The prover's Python operators."""

import operator

import pytest

from symshape.prover import Facts, maximum, minimum, symbol, where


def test_answers():
    n, signed = symbol("n"), symbol("k", min=None)
    facts = Facts(n % 8 == 0, n > 0)
    assert [facts.decide(each) for each in (n >= 8, n == 4, n >= 16)] == [True, False, None]
    assert facts.assuming(n != 8).decide(n >= 16) and facts.decide(n >= 16) is None
    assert (Facts().decide(n >= 0), Facts().decide(signed >= 0)) == (True, None)
    assert Facts().decide((abs(signed) >= signed) & ~(n < 0) | False)
    assert facts.decide(minimum(n, 3) + maximum(n, 3) == where(n > 1, n + 3, 0))
    assert facts.simplify(n + n % 8) == n
    assert (facts.range(n + 1), facts.divisor(3 * n)) == ((2, None), 24)


@pytest.mark.parametrize("name", "add sub mul floordiv mod lt le gt ge eq ne".split())  # noqa: SIM905
def test_operators_agree_with_python(name):
    apply, x = getattr(operator, name), symbol("x", min=None)
    for value, other in ((7, -3), (-7, 2), (2**70, 5), (3, 3)):
        facts = Facts(x == value)
        assert facts.decide(apply(x, other) == apply(value, other))
        assert facts.decide(apply(other, x) == apply(other, value))
        assert facts.range(-(x**2)) == (-(value**2),) * 2


def test_explanations():
    i, j, m, n = map(symbol, "ijmn")
    proof = Facts(i < m, m < 99, j < n).explain(i * n + j < m * n)
    assert proof.truth and proof.used == [i < m, j < n]
    doubt = Facts(n >= 7).explain(n // 4 * 4 == n)
    assert doubt.truth is None and repr(doubt.sufficient) == "n % 4 == 0"
    assert doubt.counterexample["n"] % 4 != 0 == doubt.example["n"] % 4


def test_mistakes():
    n = symbol("n")
    for mistake in (lambda: 0 < n < 9, lambda: n + 0.5, lambda: n & 1, lambda: Facts(n + 1)):
        with pytest.raises(TypeError):
            mistake()
    for mistake in (lambda: n**-1, lambda: symbol("m", 5, 4)):
        with pytest.raises(ValueError):
            mistake()
    assert {n + 1: "found"}[1 + n] == "found" and n != "n"
