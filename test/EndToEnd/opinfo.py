"""Run PyTorch's own operator samples (OpInfo), exported with dynamic sizes.

    tools/dev python test/EndToEnd/opinfo.py [--target vulkan] [--decompose] [PATTERN ...]

Each sample runs at its own shape, and again with every size above 1 made larger. The compiled model
may refuse the larger inputs, but must not get them wrong. Exports are cached.
"""

import argparse
import collections
import contextlib
import fnmatch
import functools
import hashlib
import inspect
import io
import logging
import random
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from torch.export import Dim
from torch.utils import _pytree as pytree

import symshape
from support import CACHE, compile_file, fill_once

# Patterns of OpInfo names, by the reason that they are left out.
LEFT_OUT = {
    "random": """bernoulli cauchy exponential geometric log_normal multinomial normal* rand* uniform
        *fractional_max_pool* *with_train *_lowrank""",
    "uninitialized": "empty* new_empty* resize_*",
    "training": "*_backward* *.grad _batch_norm_with_update *ctc_loss *linear_cross_entropy*",
    "complex": "*complex angle cdouble cfloat chalf fft.*fft fft.*fft? imag istft polar stft",
    "sparse or for CUDA": """sparse.* to_sparse _segment_reduce* jiterator* *_scaled_mm* *triton*
        *_attention_forward hash_tensor *without_cudnn""",
    "matrix factorization": """cholesky* geqrf logdet lu lu_* matrix_exp norm.nuc ormqr pinverse svd
        triangular_solve linalg.[ehipqst]* linalg.cholesky* linalg.cond linalg.det linalg.l*
        linalg.matrix_[nprs]* linalg.norm*""",
    "special function": """digamma erfinv i0 igamma* lgamma mvlgamma* polygamma* signal.* gcd lcm
        nextafter frexp special.[abchilmpsz]* special.erfcx special.ndtri""",
    "statistics": "*quantile histogram* corrcoef cov mode gradient combinations",
    "prototype": "masked.*",
}
KEPT = {"nn.functional.multi_head_attention_forward"}
# Larger inputs repeat elements, which breaks the order that these need.
NOT_ENLARGED = {"bucketize", "searchsorted", "nn.functional.embedding_bag"}
# These give positions, and PyTorch does not say which among equal elements.
BREAK_TIES = {"argsort", "kthvalue", "topk"}
# How many samples of each dtype are drawn from an operator's.
DTYPES = {
    "float32": 5,
    "float64": 1,
    "float16": 1,
    "bfloat16": 1,
    "int64": 1,
    "uint8": 1,
    "bool": 1,
}
TOLERANCES = {"float64": 1e-7, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}


def matches(name, patterns):
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


@functools.cache
def get_operators():
    from torch.testing._internal.common_methods_invocations import op_db

    left_out = " ".join(LEFT_OUT.values()).split()
    return {
        op.full_name: op
        for op in op_db
        if op.full_name in KEPT or not matches(op.full_name, left_out)
    }


class Sample(torch.nn.Module):
    """Takes a sample's tensors as inputs. NumPy has no bfloat16, so that travels as float32."""

    def __init__(self, op, sample):
        super().__init__()
        self.op = op
        self.leaves, self.tree = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
        self.places = [at for at, leaf in enumerate(self.leaves) if torch.is_tensor(leaf)]
        self.dtypes = [self.leaves[at].dtype for at in self.places]
        self.inputs = [widen(self.leaves[at]).detach().contiguous().clone() for at in self.places]
        for at in self.places:
            self.leaves[at] = None

    def forward(self, *inputs):
        leaves = list(self.leaves)
        for at, dtype, tensor in zip(self.places, self.dtypes, inputs, strict=True):
            leaves[at] = tensor.bfloat16() if dtype == torch.bfloat16 else tensor
        args, kwargs = pytree.tree_unflatten(leaves, self.tree)
        results = pytree.tree_leaves(self.op(*args, **kwargs))
        return [widen(result) for result in results if result is not None]


def widen(value):
    return value.float() if getattr(value, "dtype", None) == torch.bfloat16 else value


def enlarge(tensor):
    for dim, size in enumerate(tensor.shape):
        if size > 1:
            tensor = tensor.index_select(dim, torch.arange(size + 3) * 7 // 5 % size)
    return tensor


def write_case(module, inputs, path):
    results = module(*(tensor.clone() for tensor in inputs))
    arrays = {f"input{at:03}": tensor.numpy() for at, tensor in enumerate(inputs)}
    for at, result in enumerate(results):
        arrays[f"output{at:03}"] = result.numpy() if torch.is_tensor(result) else np.array(result)
    np.savez(path, **arrays)


def write_sample(op, sample, stem, decompose):
    """Write nothing but a `.skipped` file if PyTorch cannot run, export or save the sample."""
    try:
        module = Sample(op, sample)
        write_case(module, module.inputs, f"{stem}.own.npz")
        sizes = tuple(dict.fromkeys(range(tensor.ndim), Dim.AUTO) for tensor in module.inputs)
        inputs = tuple(tensor.clone() for tensor in module.inputs)
        program = torch.export.export(module, inputs, dynamic_shapes=(sizes,) if sizes else None)
        torch.export.save(program.run_decompositions() if decompose else program, f"{stem}.pt2")
    except Exception as error:
        Path(f"{stem}.pt2").unlink(missing_ok=True)
        Path(f"{stem}.skipped").write_text(str(error))
        return
    try:
        write_case(module, [enlarge(tensor) for tensor in module.inputs], f"{stem}.larger.npz")
    except (RuntimeError, ValueError, IndexError, AssertionError):
        Path(f"{stem}.larger.npz").unlink(missing_ok=True)


def get_programs(name, dtype, count, decompose=False):
    """Return the .pt2 files of `count` samples, and how many PyTorch could not export."""
    parts = (Sample.__init__, Sample.forward, widen, enlarge, write_case, write_sample)
    recipe = torch.__version__ + "".join(map(inspect.getsource, parts))
    folder = CACHE / "opinfo" / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    folder /= f"{name}-{dtype}-{count}{'-decomposed' * decompose}"

    def fill(staging):
        op = get_operators()[name]
        if getattr(torch, dtype) in op.supported_dtypes("cpu"):
            samples = list(op.sample_inputs("cpu", getattr(torch, dtype)))
            order = random.Random(name + dtype).sample(range(len(samples)), len(samples))
            with torch.no_grad(), contextlib.redirect_stderr(io.StringIO()):
                for number in order[:count]:
                    write_sample(op, samples[number], staging / str(number), decompose)

    fill_once(folder, fill)
    return sorted(folder.glob("*.pt2")), len(list(folder.glob("*.skipped")))


def load_case(path):
    with np.load(path) as case:
        return [
            [case[key] for key in sorted(case) if key.startswith(kind)] for kind in ("in", "out")
        ]


def get_name(program):
    return program.parent.name.removesuffix("-decomposed").rsplit("-", 2)[0]


def point_at_equal_elements(source, ours, theirs):
    for axis in range(source.ndim):
        kept = [
            each if each.ndim == source.ndim else np.expand_dims(each, axis)
            for each in (ours, theirs)
        ]
        with contextlib.suppress(IndexError, ValueError):
            if np.array_equal(*(np.take_along_axis(source, each, axis) for each in kept)):
                return True
    return False


def compute_exactly(program, dtype, inputs):
    """Run the sample that a program came from in float64; nothing if PyTorch cannot."""
    op = get_operators()[get_name(program)]
    module = Sample(op, list(op.sample_inputs("cpu", getattr(torch, dtype)))[int(program.stem)])
    module.dtypes = [None] * len(inputs)
    tensors = [
        torch.tensor(array.astype(float) if array.dtype.kind == "f" else array) for array in inputs
    ]
    try:
        return [np.asarray(result) for result in module(*tensors)]
    except RuntimeError:
        return None


def compare(model, program, case, dtype):
    """Return what differs from eager PyTorch, if anything does."""
    inputs, expected = load_case(program.with_suffix(f".{case}.npz"))
    actual = [np.asarray(result) for result in model.run(*inputs)]
    if len(actual) != len(expected):
        return f"{len(actual)} outputs, not {len(expected)}"
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"{ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        agrees = ours == theirs
        if theirs.dtype.kind == "f":
            tolerance = max(TOLERANCES[theirs.dtype.name], TOLERANCES.get(dtype, 0))
            agrees = np.isclose(ours, theirs, tolerance, tolerance, equal_nan=True)
        elif get_name(program) in BREAK_TIES and number == len(actual) - 1:
            agrees |= point_at_equal_elements(inputs[0], ours, theirs)
        # Eager rounds too. Ours is right if it is about as near to the exact result.
        if not agrees.all() and theirs.dtype.kind == "f" and dtype in TOLERANCES:
            exact = (compute_exactly(program, dtype, inputs) or expected)[number]
            slack = np.nan_to_num(np.abs(theirs - exact), posinf=0).max()
            agrees |= np.isclose(ours, exact, tolerance, tolerance + 2 * slack)
        if not agrees.all():
            return f"{ours[~agrees][:3]}, not {theirs[~agrees][:3]}, at the {case} shape"
    return None


def check(program, dtype, *flags):
    """Return `passed`, `training`, `failed`, `crashed` or `wrong`, and the details."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            model = symshape.load(compile_file(program, Path(scratch), *flags), threads=1)
        difference = compare(model, program, "own", dtype)
    except symshape.CompileError as error:
        return "training" if "in eval mode" in str(error) else "failed", str(error)
    except (symshape.RefusedError, RuntimeError, subprocess.SubprocessError) as error:
        return "failed", str(error)
    except AssertionError as error:
        return "crashed", str(error)
    enlarges = get_name(program) not in NOT_ENLARGED
    if not difference and enlarges and program.with_suffix(".larger.npz").exists():
        with contextlib.suppress(symshape.RefusedError):
            difference = compare(model, program, "larger", dtype)
    return ("wrong", difference) if difference else ("passed", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="OpInfo names, with wildcards")
    parser.add_argument("--target", default="cpu", choices=["cpu", "vulkan", "cuda", "none"])
    parser.add_argument("--dtype", action="append", choices=DTYPES)
    parser.add_argument("--samples", type=int, help="how many of each operator and dtype")
    parser.add_argument("--decompose", action="store_true", help="call run_decompositions()")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)

    totals = collections.Counter()
    names = [name for name in get_operators() if matches(name, options.patterns)]
    for dtype in options.dtype or DTYPES:
        for name in names:
            count = options.samples or DTYPES[dtype]
            programs, skipped = get_programs(name, dtype, count, options.decompose)
            totals["not exportable"] += skipped
            for program in programs if options.target != "none" else []:
                verdict, details = check(program, dtype, f"--target={options.target}")
                totals[verdict] += 1
                if verdict not in ("passed", "training"):
                    first_line = details.partition("\n")[0].rpartition("error: ")[2]
                    print(f"{verdict} {name} {dtype} {program.stem}: {first_line:.200}", flush=True)
    ran = totals.total() - totals["not exportable"] - totals["training"]
    print(f"{len(names)} operators: {dict(totals)}; {totals['passed'] / max(ran, 1):.1%} passed")
    sys.exit(1 if totals["wrong"] or totals["crashed"] or totals["passed"] < 0.95 * ran else 0)


if __name__ == "__main__":
    main()
