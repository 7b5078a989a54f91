"""Write questions.jsonl: generated questions, with the truths that Z3 proves.

    tools/dev python test/Prover/families.py

Each template is `facts |- query`. A and B become constants, and a third of the questions are
nudged, which makes most of them open. Names from i to k are indices, and the rest are sizes.
"""

import json
import random
import re
from pathlib import Path

from oracle import find_examples

FAMILIES = {
    "paged_cache": [
        "i < n |- i // A < (n + A - 1) // A",
        "i < n, j < p, b >= 1 |- j * b + i % b < p * b",
        "i < n, b >= 1 |- i // b < (n + b - 1) // b",
        "n % A != 0 |- (n + A) // A == (n + A - 1) // A",
        "n <= p * A |- (n + A - 1) // A <= p",
        "b >= 1, i % b != b - 1 |- (i + 1) // b == i // b",
        "i < n, j < h |- (i // B * h + j) * B + i % B < (n + B - 1) // B * B * h",
        "m <= A |- (n + m + A - 1) // A <= (n + A - 1) // A + 1",
        "b >= 1, n >= 1 |- n - (n - 1) // b * b <= b",
    ],
    "ring_buffer": [
        "w >= 1 |- (i + w) % w == i % w",
        "i < w, j < w |- (i + j) % w == (i + j if i + j < w else i + j - w)",
        "i < j, j < i + A |- i % A != j % A",
        "i < j, j < i + w |- i % w != j % w",
        "w >= 1 |- (i % w + 1) % w == (i + 1) % w",
        "w >= 1 |- min(n, w) + max(0, n - w) // w * w <= n",
        "i < w, s <= w |- (i - s) % w == (i - s + w) % w",
        "i < n |- max(0, i - A + 1) <= min(i, n - 1)",
        "w >= 1, n <= w |- min(n, w - i % w) + max(0, i % w + n - w) == n",
    ],
    "sharding": [
        "p >= 1, i < p |- i * (n // p) + min(i, n % p) <= n",
        "p >= 1 |- p * (n // p) + min(p, n % p) == n",
        "i < A |- (i + 1) * n // A - i * n // A <= n // A + 1",
        "p >= 1, i < p |- (i + 1) * n // p <= n",
        "p >= 1 |- (n + p - 1) // p - n // p <= 1",
        "g >= 1, h == g * r, i < h, r >= 1 |- i // r < g",
        "h % (A * B) == 0 |- h // A // B * B == h // A",
        "p >= 1, q >= p |- n // q <= n // p",
        "p >= 1, n % p == 0, i < n |- i // max(1, n // p) < p",
    ],
    "triangular": [
        "j <= i, i < n |- i * (i + 1) // 2 + j < n * (n + 1) // 2",
        "n >= 1 |- n * (n + 1) // 2 - n * (n - 1) // 2 == n",
        "n >= 1 |- n * (n + 1) // 2 + n * (n - 1) // 2 == n * n",
        "n <= m |- n * (n + 1) // 2 <= m * (m + 1) // 2",
        "n >= 0 |- n * (n + 1) * (n + 2) % 6 == 0",
        "n <= A * B |- n * n <= A * B * n",
        "n >= 0 |- n * n + m * m >= 2 * n * m",
        "n * n <= A * A |- n <= A",
        "i < n, j < n, i != k, k < n, m < n |- i * n + j != k * n + m",
    ],
    "resampling": [
        "i < m, n >= 1 |- i * n // m < n",
        "i < m, n >= 1 |- ((i + 1) * n + m - 1) // m > i * n // m",
        "i < m |- ((i + 1) * n + m - 1) // m <= n",
        "i < A * n |- i * n // (A * n) == i // A",
        "n >= B |- ((n - B) // A) * A + B <= n",
        "n >= 1 |- ((n - 1) * A + B - B) // A + 1 == n",
        "s >= 1, n >= w, i < (n - w) // s + 1, j < w |- i * s + j < n",
        "h % A == 0, w % A == 0 |- h // A * (w // A) * A * A == h * w",
        "i < n, j < A |- abs(i - j) <= max(n, A) - 1",
    ],
}
VARIANTS = 8


def instantiate(template, rng):
    for letter in "AB":
        template = template.replace(letter, str(rng.choice([2, 3, 4, 7, 8, 12, 16, 64])))
    given, query = template.split(" |- ")
    facts = re.split(r", (?![^(]*\))", given)
    if rng.random() < 1 / 3:
        query += rng.choice([" + 1", " - 1"])
    if rng.random() < 1 / 5:
        query = f"not {query}"
    names = sorted(set(re.findall(r"\b[a-z]\b", template)))
    symbols = {
        name: [0 if name in "ijk" else rng.choice([0, 1, 2]), rng.choice([None, None, 2**31 - 1])]
        for name in names
    }
    return {"symbols": symbols, "facts": facts, "query": query}


def main():
    rng = random.Random(0)
    questions = [
        {"id": f"{family}-{number}-{variant}", "family": family, **instantiate(template, rng)}
        for family, templates in FAMILIES.items()
        for number, template in enumerate(templates)
        for variant in range(VARIANTS)
    ]
    holds, fails = (find_examples([(q, way) for q in questions], 500) for way in (True, False))
    truths = {("sat", "unsat"): "true", ("unsat", "sat"): "false", ("sat", "sat"): "open"}
    with Path(__file__).with_name("questions.jsonl").open("w") as file:
        for question, verdicts in zip(questions, zip(holds, fails, strict=True), strict=True):
            if verdicts in truths:
                file.write(json.dumps(question | {"truth": truths[verdicts]}) + "\n")


if __name__ == "__main__":
    main()
