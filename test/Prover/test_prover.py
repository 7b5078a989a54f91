"""shape-prove against Z3. Run as a script for a longer comparison:

tools/dev python test/Prover/test_prover.py 1000000
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

from oracle import ask_prover, find_examples

BOUNDS = [(0, None), (1, None), (2, 9), (None, None), (-4, 4), (0, 2**63 - 1), (-(2**63), 0)]
BATCH = 5000


def make_question(rng):
    names = "abc"[: rng.randint(1, 3)]
    # Reused subterms make the query bear on the facts.
    pool = list(names)

    def integer(depth):
        if depth == 0 or rng.random() < 0.2:
            if rng.random() < 0.75:
                return rng.choice(pool)
            return f"({rng.choice([-3, -1, 0, 1, 1, 2, 3, 4, 8, 2**62])})"
        left, right = integer(depth - 1), integer(depth - 1)
        constant = rng.choice([2, 2, 3, 4, 6, 8, -2, -3])
        forms = [f"({left} {op} {right})" for op in ("+", "+", "-", "*", "//", "%")]
        forms += [f"({left} {op} {constant})" for op in ("+", "*", "//", "//", "%")]
        forms += [f"min({left}, {right})", f"max({left}, {right})", f"abs({left})"]
        forms += [f"({left} if {rng.choice(names)} > {constant} else {right})"]
        pool.append(rng.choice(forms))
        return pool[-1]

    def condition(depth):
        if rng.random() < 0.15:
            return f"({condition(1)}) {rng.choice(['and', 'or'])} ({condition(1)})"
        relation = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{integer(depth)} {relation} {integer(rng.randint(0, 1))}"

    return {
        "id": 0,
        "symbols": {name: rng.choice(BOUNDS) for name in names},
        "facts": [condition(1) for _ in range(rng.randint(0, 3))],
        "query": condition(2),
    }


def compare(count, seed):
    """Count Z3's verdicts on the opposite of each answer. None may be sat."""
    rng = random.Random(seed)
    questions = [make_question(rng) for _ in range(count)]
    opposites = [
        (question, answer == "false")
        for question, answer in zip(questions, ask_prover(questions), strict=True)
        if answer != "unknown"
    ]
    verdicts = find_examples(opposites, 50)
    assert "sat" not in verdicts, opposites[verdicts.index("sat")]
    return Counter(verdicts, asked=count)


def test_random_questions():
    assert compare(3000, seed=0)["unsat"] > 1000


def test_families():
    lines = Path(__file__).with_name("questions.jsonl").read_text().splitlines()
    questions = list(map(json.loads, lines))
    pairs = Counter(zip((q["truth"] for q in questions), ask_prover(questions), strict=True))
    assert all(answer in (truth, "unknown") for truth, answer in pairs)
    decided = pairs["true", "true"] + pairs["false", "false"]
    assert decided >= 0.98 * sum(q["truth"] != "open" for q in questions)


if __name__ == "__main__":
    total = Counter()
    for batch in range(int(sys.argv[1]) // BATCH):
        total += compare(BATCH, seed=batch + 1)
        print(dict(total), flush=True)
