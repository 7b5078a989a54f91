"""Print random programs in upstream dialects, free of undefined behaviour.

random_programs.py SEED COUNT
"""

import itertools
import random
import sys

TENSOR = "tensor<?xindex>"
TOTAL = [
    *(f"arith.{op}" for op in ("addi", "addi", "subi", "muli", "minsi", "maxsi", "minui", "andi")),
    *(f"index.{op}" for op in ("add", "sub", "mul", "maxs", "maxu")),
]
DIVISIONS = [
    *(f"arith.{op}" for op in ("divsi", "divui", "remsi", "remui", "floordivsi")),
    *(f"index.{op}" for op in ("divs", "rems", "remu")),
]
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
rng = random.Random(sys.argv[1])
numbers = itertools.count()


def emit(text, suffix=""):
    name = f"%v{next(numbers)}"
    print(f"{name} = {text}{suffix}")
    return name


def constant(value):
    return emit(f"arith.constant {value} : index")


def binary(op, lhs, rhs):
    return emit(f"{op} {lhs}, {rhs}", " : index" if op.startswith("arith") else "")


def compare(predicate, lhs, rhs):
    return emit(f"arith.cmpi {predicate}, {lhs}, {rhs} : index")


def check(condition):
    print(f'cf.assert {condition}, "check {next(numbers)}"')


class Block:
    def __init__(self, values, tensors, depth):
        self.values, self.tensors, self.depth = list(values), list(tensors), depth

    def nested(self, *values):
        block = Block([*self.values, *values], self.tensors, self.depth + 1)
        block.fill(rng.randint(1, 4))
        return block

    def fill(self, length):
        steps = [self.arithmetic] * 5 + [self.division, self.small, self.affine, self.choice] * 2
        steps += [self.cast, self.call, self.tensor_op, self.tensor_op, self.implied_check]
        steps += [self.branch, self.loop] if self.depth < 2 else []
        for _ in range(length):
            self.values.append(rng.choice(steps)())

    def pick(self):
        if rng.random() < 0.25:
            return constant(rng.choice([0, 1, 2, 3, 4, 7, 8, -1, -4]))
        return rng.choice(self.values[-5:] if rng.random() < 0.7 else self.values)

    def condition(self):
        return compare(rng.choice(PREDICATES), self.pick(), self.pick())

    def arithmetic(self):
        return binary(rng.choice(TOTAL), self.pick(), self.pick())

    def division(self):
        divisor = constant(rng.choice([1, 2, 3, 4, 8]))
        if rng.random() < 0.2:
            divisor = self.pick()
            check(compare("sgt", divisor, constant(0)))
        return binary(rng.choice(DIVISIONS), self.pick(), divisor)

    def small(self):
        return binary("arith.remui", self.pick(), constant(rng.choice([1, 2, 5, 9])))

    def affine(self):
        forms = ["d0 * 4 + d1", "(d0 - d1) floordiv 3", "(d0 + 7) mod 4", "d0 ceildiv 2", "4 - d1"]
        op = rng.choice(["apply", "min", "max"])
        results = ", ".join(rng.sample(forms, 1 if op == "apply" else 2))
        operands = f"{self.small()}, {self.small()}"
        return emit(f"affine.{op} affine_map<(d0, d1) -> ({results})>({operands})")

    def choice(self):
        return emit(f"arith.select {self.condition()}, {self.pick()}, {self.pick()} : index")

    def cast(self):
        narrow = rng.choice(["i8", "i32", "i64"])
        value = emit(f"arith.index_cast {self.pick()} : index to {narrow}")
        value = emit(f"arith.{rng.choice(['addi', 'muli'])} {value}, {value} : {narrow}")
        return emit(f"arith.index_cast{rng.choice(['', 'ui'])} {value} : {narrow} to index")

    def call(self):
        return emit(f"func.call @round_up({self.pick()}) : (index) -> index")

    def implied_check(self):
        """A check, and another that may or may not follow from it."""
        value = self.pick()
        for _ in range(2):
            check(compare(rng.choice(["sge", "ne", "ne"]), value, constant(rng.randint(-2, 1))))
        return value

    def branch(self):
        result = emit(f"scf.if {self.condition()} -> index {{")
        for ending in ("} else {", "}"):
            print(f"scf.yield {self.nested().values[-1]} : index\n{ending}")
        return result

    def loop(self):
        tag = next(numbers)
        bounds = f"{self.small()} to {self.small()} step {constant(rng.randint(1, 3))}"
        carried = f"iter_args(%x{tag} = {self.pick()}) -> index"
        result = emit(f"scf.for %i{tag} = {bounds} {carried} {{")
        body = self.nested(f"%x{tag}", f"%i{tag}")
        print(f"scf.yield {rng.choice(body.values[-3:])} : index\n}}")
        return result

    def tensor_op(self):
        source = rng.choice(self.tensors)
        size = emit(f"tensor.dim {source}, {constant(0)} : {TENSOR}")
        if rng.random() < 0.4:
            filler = self.pick()
            result = emit(f"tensor.pad {source} low[{self.small()}] high[{self.small()}] {{")
            print(f"^bb0(%p{next(numbers)}: index): tensor.yield {filler} : index")
            print(f"}} : {TENSOR} to {TENSOR}")
        else:
            start = binary("arith.minsi", self.small(), size)
            length = binary("arith.subi", size, start)
            result = emit(
                f"tensor.extract_slice {source}[{start}] [{length}] [1] : {TENSOR} to {TENSOR}"
            )
        self.tensors.append(result)
        if rng.random() < 0.5:
            return emit(f"tensor.dim {result}, {constant(0)} : {TENSOR}")
        return emit(f"tensor.extract {result}[{self.valid_index(result)}] : {TENSOR}")

    def valid_index(self, tensor):
        index = self.small()
        check(compare("ult", index, emit(f"tensor.dim {tensor}, {constant(0)} : {TENSOR}")))
        return index


def print_program(number):
    print(f"func.func @program{number}(%a: index, %b: index, %c: index) -> index {{")
    block = Block(["%a", "%b", "%c"], [], 0)
    block.tensors.append(
        emit(f"tensor.generate {binary('arith.addi', block.small(), constant(5))} {{")
    )
    print(f"^bb0(%i: index): tensor.yield %i : index\n}} : {TENSOR}")
    block.fill(rng.randint(5, 25))
    digest = block.values[-1]
    for value in rng.sample(block.values, len(block.values) // 2):
        digest = binary("arith.xori", binary("arith.muli", digest, constant(1000003)), value)
    print(f"return {digest} : index\n}}")


def main():
    count = int(sys.argv[2])
    print("func.func @round_up(%n: index) -> index {")
    clamped = binary("arith.minui", "%n", constant(99))
    rounded = binary("arith.andi", binary("arith.addi", clamped, constant(7)), constant(-8))
    print(f"return {rounded} : index\n}}")
    for number in range(count):
        print_program(number)

    print("func.func @count() -> index {")
    print(f"return {constant(count)} : index\n}}")
    print("func.func @run(%n: index, %a: index, %b: index, %c: index) -> index {")
    print("%result = scf.index_switch %n -> index")
    for number in range(count):
        print(f"case {number} {{")
        result = emit(f"func.call @program{number}(%a, %b, %c) : (index, index, index) -> index")
        print(f"scf.yield {result} : index\n}}")
    print("default { scf.yield %n : index }\nreturn %result : index\n}")


main()
