"""Seeded random programs with dynamic shapes, and sizes to run them at."""

import random
import re
from dataclasses import dataclass, replace

import torch

# X and Y are earlier values, W is a weight, D and E are dimensions of X, and `<a|b>` is a choice.
# Data is small quarters, so these give exactly the same in any order.
EXACT = """
    X * 0.5 + 1 ; X + Y ; X * Y.clamp(-1, 1) ; X.maximum(Y) ; X.abs() - Y ; X.relu()
    X + torch.arange(X.shape[-1]) ; X * (X.shape[D] % 3) ; X.<tril|triu>(<0|1|-2>)
    X.transpose(D, E) ; X.movedim(D, E) ; X.unsqueeze(D) ; X.flatten(D) ; X.flatten(0, D)
    X.reshape(X.shape[::-1]) ; X.unflatten(D, (<2|4|5>, -1)) ; X.flip(D) ; X.roll(<1|-3>, D)
    X[None].expand(3, *X.shape) ; X.expand_as(Y) ; X.repeat_interleave(2, D) ; X.tile(2)
    X.unfold(D, <2|3>, <1|2>) ; X.diagonal(<0|1>, D, E) ; X.select(D, <0|-1|2>)
    X.movedim(D, 0)[<1:|:-1|::2|1::3|:1|-3:|2:5>] ; X[..., <1:|:-2|::2|:17>]
    X.narrow(D, X.shape[D] // 2, X.shape[D] // 3) ; X.split([1, X.shape[D] - 1], D)[1]
    torch.cat([X, Y], D) ; torch.cat([X, -X, X * 2], D) ; torch.stack([X, Y], D)
    F.pad(X, (<0|1|3>, <0|2|17|-1>), value=<0|1>) ; F.pad(X, (1, 2), "<reflect|replicate>")
    X.clone().slice_scatter(X.narrow(D, 0, 1) * 2, D, 0, 1) ; X.clone().add_(Y)
    X.sum(D, keepdim=<True|False>) ; X + X.sum() / 64 ; X.<amax|amin>(D, keepdim=True) ; X.cumsum(D)
    X @ Y ; X @ Y.mT ; X.mT @ Y ; X @ W[: X.shape[-1], :<1|9|70>] ; X @ W[0, : X.shape[-1]]
    F.linear(X, W[:<33|70>, : X.shape[-1]]).relu()
    F.conv1d(X, W[:<4|20>, : 3 * X.shape[-2]].unflatten(1, (-1, 3)), padding=<0|1>, stride=<1|2>)
    F.conv2d(X[:, None], W[:17, :9].reshape(17, 1, 3, 3), padding=<0|1|2>, stride=<1|2>)
    F.conv2d(X, W[:17, :9].reshape(17, 1, 3, 3), padding=1, groups=17)
    F.max_pool1d(X, <2|3>, <1|2>) ; F.max_pool2d(X, 3, 2, 1)
    X[torch.arange(X.shape[0]) * 7 % X.shape[0]] ; X.index_select(D, torch.tensor([2, 0]))
    X.index_add(D, torch.arange(X.shape[D]) // 2, X)
    X.chunk(2, D)[-1] ; X.split(4, D)[0] ; X.repeat(2, *[1] * X.dim()) ; X.diff(dim=D)
    X.flatten()[: X.numel() // 4 * 4].view(-1, 4) ; X.narrow(D, 0, 1).squeeze(D)
    F.pad(X, (0, -X.shape[-1] % <4|8>)).unflatten(-1, (-1, 4)) ; F.pad(X, (2, 1), "circular")
    X.clone().select_scatter(X.amax(D), D, <0|-1>) ; assigned(X, D, <0|1>, <1|2>) ; X.sum((D, E))
    X.scatter_add(D, (torch.arange(X.numel()) % X.shape[D]).view(X.shape), X) ; X.cummax(D)[0]
    X.index_put((torch.arange(X.shape[0]) // 3,), X, True) ; X.index_fill(D, torch.tensor([1]), 3)
    torch.einsum("...ij,...ik->...jk", X, Y)
    F.conv_transpose1d(X, W[: X.shape[-2], :12].unflatten(1, (4, 3)), stride=<1|2>, padding=<0|1>)
    F.conv2d(X, W[:20, : X.shape[-3] * 2].unflatten(1, (-1, 1, 2)), dilation=<1|2>)
    F.interpolate(X, scale_factor=<2|0.5>) ; F.unfold(X, 2, padding=<0|1>)
    checked(X, X.shape[D] <!= 16|% 3 != 2|!= 1>)
    X.rot90(1, (D, E)) ; X.diag_embed(<0|1>)
    F.linear(X, W[: X.shape[-1], : X.shape[-1]], W[0, 0]) + X ; F.adaptive_max_pool1d(X, 3)
"""
ROUNDING = """
    X.<tanh|sigmoid|sin>() ; F.<gelu|silu>(X) ; X.<softmax|log_softmax>(D) ; X - X.mean(D, True)
    (X.abs() + 1).<log|sqrt|rsqrt>() ; X / (Y.abs() + 1) ; F.layer_norm(X, X.shape[-1:], eps=0.1)
    F.scaled_dot_product_attention(X, Y, Y, is_causal=<True|False>) ; F.avg_pool1d(X, 2)
    X.logsumexp(D) ; X.var(D, correction=0) ; F.rms_norm(X, X.shape[-1:], eps=0.1) ; F.glu(X, D)
    X.masked_fill(torch.ones_like(X).triu(1) > 0, -torch.inf).softmax(-1)
    F.scaled_dot_product_attention(X, Y, Y, W[: X.shape[-2], : Y.shape[-2]] <!= 0|* 2>)
    F.adaptive_avg_pool1d(X, <1|3>) ; F.interpolate(X, X.shape[-1] + 3, mode="linear")
    F.group_norm(X, 1, eps=0.1)
"""
# These take only values that no rounding has touched.
JUMPING = """
    torch.where(X > 0, X, Y) ; X.floor() ; X.long().float() ; X.half().float() ; (X == Y).float()
    X.<argmax|argmin>(D).float() ; X.max(D)[0] ; X.sort(D)[0] ; X.topk(<1|3>, D)[0]
    X[X > 0.5] ; X[X.flatten(1).sum(1) > 0] ; (X > 1).nonzero().float() ; X.unique()
    X.gather(D, X.abs().long() % <2|X.shape[D]>) ; X.flatten()[: (X > 0).sum().item()]
    (X.long() <//|%> <3|-2>).float() ; (X.int() * Y.long() ^ 5).float() ; X.bfloat16().float()
    X.double().sum(D).float() ; (X > 0).<any|all|sum|cumsum>(D).float()
    W[X.long().clamp(-9, 9), :5] ; X.masked_scatter(X > 0, -X) ; X.masked_fill(Y > 0, 2)
    X.repeat_interleave(torch.arange(X.shape[D]) % 3, D)
    torch.cond(X.sum() > 0, lambda x: x * 2, lambda x: x - 1, [X.contiguous()])
    X.argsort(dim=D, stable=True).float() ; X.abs().long().flatten().bincount().float()
"""
KINDS = {
    template.strip(): kind
    for kind in (EXACT, ROUNDING, JUMPING)
    for template in re.split(r"[;\n]", kind)
    if template.strip()
}
NUM_INPUTS = 3
EXAMPLE = (7, 13)
EDGES = [0, 0, 1, 1, 1, 2, 3, 5, 6, 7, 8, 12, 15, 16, 17, 31, 32, 33, 48, 49, 64, 65]
MAX_ELEMENTS = 50_000
WEIGHT = torch.randint(-2, 3, (70, 70), generator=torch.Generator().manual_seed(0)) / 2


class Unspecified(Exception):
    """PyTorch departs from an operator's own rule, because an operand is empty or nearly so."""


def checked(x, condition):
    torch._check(condition)
    return x + 1


def assigned(x, dim, start, step):
    result = x.clone()
    result.movedim(dim, 0)[start::step] *= 2
    return result


def is_special(step, operands):
    if "attention" in step:
        # It does not broadcast then, and adds zero times the operands' sums to its zeros.
        return any(x.numel() == 0 for x in operands) and (
            len({x.shape[:-2] for x in operands}) > 1
            or not all(x.isfinite().all() for x in operands)
        )
    if "group_norm" in step:
        # It refuses a single value, for the sake of training.
        return operands[0].numel() < 2
    if re.search("conv|pool|reflect|replicate|interpolate|F.unfold", step):
        # It refuses some empty channels and planes, with or without a batch.
        return 0 in (*operands[0].shape[-3:-1], *operands[0].shape[1:-1])
    return "index_select" in step and operands[0].numel() == 0


def evaluate(step, values):
    operands = {f"v{number}": values[number] for number in get_operands(step)}
    if not torch.compiler.is_exporting() and is_special(step, list(operands.values())):
        raise Unspecified
    weight = WEIGHT.to(values[0].dtype)
    names = {"torch": torch, "F": torch.nn.functional, "W": weight}
    return eval(step, names | {"assigned": assigned, "checked": checked}, operands)


def get_operands(step):
    return [int(number) for number in re.findall(r"\bv(\d+)", step)]


@dataclass(frozen=True)
class Program:
    """Step k defines the value `v{NUM_INPUTS + k}`, or is None."""

    width: int
    steps: tuple
    outputs: tuple

    def make_inputs(self, rows, columns):
        generator = torch.Generator().manual_seed(rows * 1000 + columns)
        shapes = [(rows, columns, self.width), (columns, self.width), (rows, 1, columns)]
        return tuple(torch.randint(-8, 9, shape, generator=generator) / 4 for shape in shapes)

    def __call__(self, *inputs):
        values = list(inputs)
        for step in self.steps:
            values.append(step and evaluate(step, values))
        return tuple(values[number] for number in self.outputs)

    def __str__(self):
        lines = [f"v{k} = {step}" for k, step in enumerate(self.steps, NUM_INPUTS) if step]
        returned = ", ".join(f"v{number}" for number in self.outputs)
        return "\n".join([f"# width {self.width}", *lines, f"return {returned}"])

    def prune(self):
        live, steps = set(self.outputs), list(self.steps)
        for position in reversed(range(len(steps))):
            if position + NUM_INPUTS in live:
                live.update(get_operands(steps[position]))
            else:
                steps[position] = None
        return replace(self, steps=tuple(steps))

    def list_smaller(self):
        """Programs with an earlier output, or with a step that only passes on an operand."""
        for number in range(NUM_INPUTS, max(self.outputs) + 1):
            if self.steps[number - NUM_INPUTS] and self.outputs != (number,):
                yield replace(self, outputs=(number,)).prune()
        for position, step in enumerate(self.steps):
            for operand in get_operands(step or ""):
                if step != f"v{operand}":
                    steps = (*self.steps[:position], f"v{operand}", *self.steps[position + 1 :])
                    yield replace(self, steps=steps).prune()


def draw_step(rng, template, values):
    recent = max(0, len(values) - 1 - int(rng.expovariate(0.7)))
    step = re.sub(r"<(.*?)>", lambda m: rng.choice(m[1].split("|")), template)
    words = {"X": f"v{recent}", "Y": f"v{rng.randrange(len(values))}"}
    words |= {name: str(rng.randrange(values[recent].dim())) for name in "DE"}
    return re.sub(r"\b[XYDE]\b", lambda m: words[m[0]], step)


def draw_program(rng: random.Random):
    program = Program(rng.choice([1, 4, 6, 20, 64]), (), ())
    # A step that works at two sizes seldom works by chance.
    traces = [list(program.make_inputs(*sizes)) for sizes in (EXAMPLE, (5, 9))]
    steps, rounded, length = [], set(), rng.randint(2, 10)
    while len(steps) < length:
        template = rng.choice(list(KINDS))
        step = draw_step(rng, template, traces[0])
        has_rounded = not rounded.isdisjoint(get_operands(step))
        if has_rounded and KINDS[template] is JUMPING:
            continue
        try:
            results = [evaluate(step, values) for values in traces]
        except (RuntimeError, IndexError, ValueError, Unspecified):
            continue
        if all(
            0 < x.numel() < MAX_ELEMENTS and 0 < x.dim() < 6 and x.abs().max() < 500
            for x in results
        ):
            if has_rounded or KINDS[template] is ROUNDING:
                rounded.add(len(traces[0]))
            steps.append(step)
            for values, result in zip(traces, results, strict=True):
                values.append(result)
    last = NUM_INPUTS + length - 1
    outputs = {last, rng.randint(NUM_INPUTS, last)}
    return replace(program, steps=tuple(steps), outputs=tuple(sorted(outputs))).prune()


def draw_sizes(rng: random.Random):
    """The example, edges of tiles, and at last one that grows again."""
    pairs = [(rng.choice(EDGES[:14]), rng.choice(EDGES)) for _ in range(6)]
    return [EXAMPLE, *(pair[:: rng.choice([1, -1])] for pair in pairs), (1, 1), (9, 35)]
