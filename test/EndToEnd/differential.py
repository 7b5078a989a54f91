"""Compare random programs with eager PyTorch, and shrink those that differ.

    tools/dev python test/EndToEnd/differential.py FIRST_SEED COUNT [--targets cpu vulkan]

A program's seed also decides whether it is compiled with proofs, and with the recorded guards. It
runs at nine sizes on one loaded model, and its inputs border on pages that cannot be read.
"""

import argparse
import collections
import contextlib
import ctypes
import gc
import io
import logging
import mmap
import multiprocessing
import random
import sys
import tempfile
import warnings
from pathlib import Path

import torch
import torch._dynamo
import torch.fx.experimental._config as shape_config
from torch.export import Dim

import symshape
from programs import EXAMPLE, Unspecified, draw_program, draw_sizes
from support import call, enable_validation, export

TARGETS = {
    "cpu": ["--target=cpu"],
    "avx2": ["--cpu=x86-64-v3"],
    "baseline": ["--cpu=x86-64"],
    "vulkan": ["--target=vulkan"],
    "cuda": ["--target=cuda"],
}
DYNAMIC = [{0: Dim.AUTO, 1: Dim.AUTO}, {0: Dim.AUTO}, {0: Dim.AUTO, 2: Dim.AUTO}]
# Relative to the largest element of a result.
TOLERANCE = 1e-4
LIBC = ctypes.CDLL(None)


class Mismatch(Exception):
    """Its first argument is its kind, which shrinking keeps."""


def fence(tensor, at_end):
    """Copy a tensor to lie between two inaccessible pages, touching one."""
    if tensor.numel() == 0:
        return tensor
    inside = -(-tensor.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = torch.frombuffer(mmap.mmap(-1, inside + 2 * mmap.PAGESIZE), dtype=torch.uint8)
    for page in (0, mmap.PAGESIZE + inside):
        assert LIBC.mprotect(ctypes.c_void_p(memory.data_ptr() + page), mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (inside - tensor.nbytes if at_end else 0)
    return memory[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape).copy_(tensor)


def is_close(result, expected, tolerance):
    if result.shape != expected.shape:
        return False
    scale = 1 + (expected.nan_to_num(0, 0, 0).abs().max().item() if expected.numel() else 0)
    return torch.allclose(result.double(), expected.double(), 0, tolerance * scale, equal_nan=True)


def run_eager(program, inputs):
    """Return the results, None if PyTorch refuses the inputs, or `Unspecified`."""
    try:
        return program(*inputs)
    except Unspecified:
        return Unspecified
    except (RuntimeError, IndexError, ValueError):
        return None


def is_ill_conditioned(program, inputs, expected):
    precise = run_eager(program, [x.double() for x in inputs]) or expected
    return not all(is_close(*pair, TOLERANCE / 10) for pair in zip(expected, precise, strict=True))


def compare_at(program, source, model, sizes, expected):
    inputs = program.make_inputs(*sizes)
    try:
        results = model(*(fence(x, at_end=sum(sizes) % 3 != 0) for x in inputs))
    except symshape.RefusedError as refusal:
        # An export can assert what its example breaks: that a size from data is not broadcast.
        if sizes == EXAMPLE and run_eager(torch.export.load(source).module(), inputs):
            raise Mismatch("refused the example", refusal) from None
        return "refused, as by PyTorch" if expected is None else "refused"
    if expected is Unspecified:
        return "unspecified"
    if expected is None:
        raise Mismatch("accepted what PyTorch refuses", sizes)
    if [x.dtype for x in results] != [x.dtype for x in expected]:
        raise Mismatch("wrong dtype", sizes)
    if all(is_close(*pair, TOLERANCE) for pair in zip(results, expected, strict=True)):
        return "matched"
    if is_ill_conditioned(program, inputs, expected):
        return "ill-conditioned"
    raise Mismatch("wrong", sizes)


def save(program, path):
    """Return whether PyTorch can export the program."""
    try:
        with (
            shape_config.patch(backed_size_oblivious=True),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            torch.export.save(export(program, program.make_inputs(*EXAMPLE), DYNAMIC), path)
    except Exception:
        return False
    return True


def compare(program, all_sizes, configurations):
    """Count the outcomes, or raise a `Mismatch` that ends with the flags."""
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        source, compiled = Path(scratch, "model.pt2"), Path(scratch, "model.symx")
        if not save(program, source):
            return collections.Counter(["programs that PyTorch cannot export"])
        expected = [run_eager(program, program.make_inputs(*sizes)) for sizes in all_sizes]
        for flags in configurations:
            try:
                result = call("shape-compile", source, *flags, "-o", compiled)
                if result.returncode != 0:
                    raise Mismatch(f"compiler status {result.returncode}", result.stderr[:600])
                model = symshape.load(compiled, threads=3)
                counts.update(
                    compare_at(program, source, model, *case)
                    for case in zip(all_sizes, expected, strict=True)
                )
            except Mismatch as mismatch:
                raise Mismatch(*mismatch.args, flags) from None
    return counts + collections.Counter(["programs"])


def shrink(program, all_sizes, mismatch):
    for smaller in program.list_smaller():
        try:
            compare(smaller, all_sizes, [mismatch.args[-1]])
        except Mismatch as again:
            if again.args[0] == mismatch.args[0]:
                return shrink(smaller, all_sizes, again)
    return program, mismatch


def check_seed(seed, targets):
    rng = random.Random(seed)
    program, all_sizes = draw_program(rng), draw_sizes(rng)
    # An export records a check of an input's size as it does any guard.
    derives = seed % 3 != 0 and "checked" not in str(program)
    flags = ["--derive-guards"] * derives + ["--no-proofs"] * (seed % 4 == 0)
    try:
        return compare(program, all_sizes, [target + flags for target in targets])
    except Mismatch as mismatch:
        program, smallest = shrink(program, all_sizes, mismatch)
        raise AssertionError(f"seed {seed}: {smallest}\n{program}") from None


def work(seeds, targets, reports):
    for seed in seeds:
        try:
            reports.send(check_seed(seed, targets))
        except AssertionError as failure:
            print(failure, end="\n\n", flush=True)
            reports.send({"failures": 1})


def main():
    parser = argparse.ArgumentParser(description="Compare random programs with eager PyTorch.")
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=["cpu"])
    options = parser.parse_args()
    enable_validation()
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)
    # Programs seldom repeat an operator on the same sizes, so this cache only costs time.
    torch._dynamo.config.fake_tensor_cache_enabled = False
    # Children then share what the first export loads, and their collectors pass it over.
    save(draw_program(random.Random(0)), io.BytesIO())
    gc.freeze()

    counts, seed, end = collections.Counter(), options.first, options.first + options.count
    while seed < end:
        # A child does the work, so that a crash costs one seed. PyTorch's caches also grow.
        seeds, (ours, theirs) = range(seed, min(seed + 500, end)), multiprocessing.Pipe()
        child = multiprocessing.Process(
            target=work, args=(seeds, [TARGETS[name] for name in options.targets], theirs)
        )
        child.start()
        theirs.close()
        with contextlib.suppress(EOFError):
            while True:
                counts.update(ours.recv())
                seed += 1
        child.join()
        if child.exitcode != 0:
            print(f"seed {seed}: status {child.exitcode}\n{draw_program(random.Random(seed))}\n")
            counts["failures"] += 1
            seed += 1
        print(f"up to seed {seed}: {dict(counts)}", flush=True)
    sys.exit(counts["failures"] != 0)


if __name__ == "__main__":
    main()
