"""Z3's opinion of shape questions."""

import ast
import json
import subprocess

PRELUDE = """
(define-fun quotient ((a Int) (b Int)) Int
  (ite (= b 0) 0 (ite (> b 0) (div a b) (div (- a) (- b)))))
(define-fun remainder ((a Int) (b Int)) Int (- a (* b (quotient a b))))
(define-fun least ((a Int) (b Int)) Int (ite (< a b) a b))
(define-fun greatest ((a Int) (b Int)) Int (ite (< a b) b a))
"""
OPERATORS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "quotient", ast.Mod: "remainder"},
    **{ast.Eq: "=", ast.NotEq: "distinct", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "-"},
}
FUNCTIONS = {"min": "least", "max": "greatest", "abs": "abs"}


def translate(node):
    match node:
        case str():
            return translate(ast.parse(node, mode="eval").body)
        case ast.Constant(value) | ast.Name(value):
            return str(value)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            head, operands = OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(op, operand):
            head, operands = OPERATORS[type(op)], [operand]
        case ast.BoolOp(op, operands):
            head = OPERATORS[type(op)]
        case ast.Call(function, operands):
            head = FUNCTIONS[function.id]
        case ast.IfExp(test, body, otherwise):
            head, operands = "ite", [test, body, otherwise]
    return f"({head} {' '.join(map(translate, operands))})"


def find_examples(problems, milliseconds):
    """For each question and outcome, say whether it can occur: sat, unsat or unknown."""
    script = [f"(set-option :timeout {milliseconds})", PRELUDE]
    for question, outcome in problems:
        conditions = [*question["facts"], ("" if outcome else "not ") + f"({question['query']})"]
        script.append("(push)")
        for name, (low, high) in question["symbols"].items():
            script.append(f"(declare-const {name} Int)")
            conditions += [] if low is None else [f"{name} >= {low}"]
            conditions += [] if high is None else [f"{name} <= {high}"]
        script += [*(f"(assert {translate(text)})" for text in conditions), "(check-sat) (pop)"]
    z3 = subprocess.run(["z3", "-in"], input="\n".join(script), text=True, capture_output=True)
    verdicts = [line for line in z3.stdout.splitlines() if not line.startswith("(error")]
    assert len(verdicts) == len(problems), z3.stdout[-999:]
    assert "(error" not in z3.stdout.replace('(error "line', "", z3.stdout.count("canceled"))
    return verdicts


def ask_prover(questions):
    lines = "".join(json.dumps(question) + "\n" for question in questions)
    printed = subprocess.check_output(["shape-prove", "-"], input=lines, text=True)
    return [json.loads(line)["answer"] for line in printed.splitlines()]
