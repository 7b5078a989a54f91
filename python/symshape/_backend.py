"""The backend of `torch.compile(model, backend="symshape")`."""

import contextlib
import hashlib
import os
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.symbolic_convert import TensorifyState, tls
from torch.export import Dim
from torch.nested._internal import nested_tensor, ops, sdpa

from symshape import _compiler, _export, _jagged
from symshape._compile import compile_to_file
from symshape._graph import Split, get_example, get_name
from symshape._model import Model, load
from symshape._runtime import take_fingerprint

ARITHMETIC = {"add", "sub", "mul", "truediv", "div", "neg", "iadd", "isub", "imul", "itruediv"}


def is_only_computed_with(node: fx.Node) -> bool:
    """Whether a number only enters arithmetic with tensors, and so need not be a constant."""
    return all(
        get_name(user).rstrip("_") in ARITHMETIC
        and node not in user.kwargs.values()
        and (isinstance(get_example(user), Tensor) or is_only_computed_with(user))
        for user in node.users
    )


def specialize_floats(module: fx.GraphModule) -> None:
    """Dynamo passes floats as tensors. Have it trace again with the settings as constants."""
    names = set()
    for node in module.graph.find_nodes(op="placeholder"):
        argument = node.meta.get("grapharg")
        value = getattr(get_example(node), "item_memo", None)
        if not (argument and argument.pass_arg_as_tensor and isinstance(value, torch.SymFloat)):
            continue
        is_argument = argument.source.guard_source == torch._guards.GuardSource.LOCAL
        if not (is_argument and all(map(is_only_computed_with, node.users))):
            names.add(str(value.node._expr))
    if not all(map(TensorifyState.should_specialize, names)):
        for name in names:
            TensorifyState.specialize(name)
        raise TensorifyScalarRestartAnalysis


class Program(torch.nn.Module):
    """The graph, with parameters as its weights, and sizes read from the tensors that have them."""

    def __init__(self, graph: fx.GraphModule, values: Sequence[Any], freezes: bool) -> None:
        super().__init__()
        self.function = graph.forward
        nodes = graph.graph.find_nodes(op="placeholder")
        self.examples = [get_example(node) for node in nodes]
        self.frozen = [
            number
            for number, value in enumerate(values)
            if freezes
            and type(value) is torch.nn.Parameter
            and all(isinstance(size, int) for size in self.examples[number].shape)
        ]
        # The places of each symbolic size, as the number of a tensor and a dimension.
        self.places: dict[str, list[tuple[int, int]]] = {}
        for number, example in enumerate(self.examples):
            for dim, size in enumerate(getattr(example, "shape", ())):
                if isinstance(size, torch.SymInt):
                    self.places.setdefault(str(size), []).append((number, dim))
        self.passed = [
            number
            for number, (node, example) in enumerate(zip(nodes, self.examples, strict=True))
            if node.users or isinstance(example, Tensor)
            if number not in self.frozen
            and not (isinstance(example, torch.SymInt) and str(example) in self.places)
        ]

    def export(self, values: Sequence[Any]) -> torch.export.ExportedProgram:
        # The compiler leaves the weights out, so any values will do.
        for number in self.frozen:
            blank = torch.empty_like(values[number], memory_format=torch.contiguous_format)
            self.register_buffer(f"weight{number}", blank)
        examples, shapes = list[Any](), list[Any]()
        for number in self.passed:
            value, example = values[number], self.examples[number]
            is_size = isinstance(example, torch.SymInt)
            examples.append(example.node.hint if is_size else _export.prepare(value))
            if isinstance(examples[-1], _jagged.Jagged):
                shapes.append(examples[-1].get_dynamic_shapes())
                continue
            dims = [
                Dim.AUTO if isinstance(size, torch.SymInt) else Dim.STATIC
                for size in getattr(example, "shape", ())
            ]
            shapes.append(Dim.AUTO if is_size else dims if isinstance(value, Tensor) else None)
        with torch._guards.tracing(None):
            return _export.export(self, tuple(examples), {}, (tuple(shapes),) if shapes else None)

    def forward(self, *inputs: Any) -> Any:
        values = dict(zip(self.passed, inputs, strict=True))
        values |= {number: getattr(self, f"weight{number}") for number in self.frozen}
        sizes = {}
        for text, places in self.places.items():
            sizes[text], *others = (values[number].shape[dim] for number, dim in places)
            for other in others:
                torch._check(other == sizes[text])
        return self.function(
            *(
                values[number] if number in values else sizes.get(str(example))
                for number, example in enumerate(self.examples)
            )
        )


def is_from_torch(node: fx.Node) -> bool:
    """Whether the node's text, and PyTorch's version, say all about what it does."""
    if node.op == "get_attr":
        return isinstance(getattr(node.graph.owning_module, str(node.target), None), fx.GraphModule)
    package = (getattr(node.target, "__module__", None) or "torch").partition(".")[0]
    return node.op != "call_module" and (
        node.op != "call_function"
        or package in ("torch", "_operator", "math", "builtins", "symshape")
    )


def find_cache_entry(graph: fx.GraphModule, *settings: Any) -> Path | None:
    """Return where the compiled graph is kept; None if the key could not tell it from others."""
    parts = [each for each in graph.modules() if isinstance(each, fx.GraphModule)]
    if not all(is_from_torch(node) for part in parts for node in part.graph.nodes):
        return None
    package = Path(_compiler.__file__).parent
    libraries = [
        line.rstrip("\n").split(maxsplit=5)[-1]
        for line in Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
        if line.endswith("libSymShapeCompilerC.so")
    ]
    ours = [file.stat() for file in (*map(Path, libraries[:1]), *sorted(package.glob("*.py")))]
    context = torch._guards.TracingContext.try_get()
    shapes = context and context.fake_mode and context.fake_mode.shape_env
    key = (
        graph.print_readable(print_output=False, include_stride=True, include_device=True),
        shapes and (shapes.format_guards(), shapes.var_to_range),
        settings,
        [(status.st_size, status.st_mtime_ns) for status in ours],
        torch.__version__,
        torch.backends.cpu.get_cpu_capability(),
        torch.get_default_dtype(),
        [torch.is_autocast_enabled(x) and torch.get_autocast_dtype(x) for x in ("cpu", "cuda")],
    )
    caches = os.environ.get("XDG_CACHE_HOME") or f"{Path.home()}/.cache"
    folder = Path(os.environ.get("SYMSHAPE_CACHE") or f"{caches}/symshape", "graphs")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.symx"


class Runner:
    """Loads the model for each set of parameters that it meets, and again when they change."""

    def __init__(self, path: Path, program: Program, values: Sequence[Any], **options: Any) -> None:
        # The file may be deleted while it is in use.
        self.descriptor, self.options = os.open(path, os.O_RDONLY), options
        weakref.finalize(self, os.close, self.descriptor)
        self.frozen, self.passed = program.frozen, program.passed
        self.loaded: dict[tuple[int, ...], tuple[int, Model]] = {}
        self.has_state = self.get_model(values).has_state

    def get_model(self, inputs: Sequence[Any]) -> Model:
        weights = tuple([inputs[number] for number in self.frozen])
        identity, fingerprint = tuple(map(id, weights)), take_fingerprint(weights)
        known, model = self.loaded.get(identity, (None, None))
        if model and known == fingerprint:
            return model
        if not self.loaded.pop(identity, None):
            for weight in weights:
                weakref.finalize(weight, self.loaded.pop, identity, None)
        named = {
            f"weight{number}": weight.detach().cpu().contiguous()
            for number, weight in zip(self.frozen, weights, strict=True)
        }
        model = load(f"/proc/self/fd/{self.descriptor}", weights=named, **self.options)
        self.loaded[identity] = fingerprint, model
        return model

    def __call__(self, *inputs: Any) -> Any:
        return self.get_model(inputs)(*[inputs[number] for number in self.passed])


class Untrainable(torch.autograd.Function):
    """Results require gradients as eager's do, so that training fails and does not go wrong."""

    @staticmethod
    def forward(context: Any, anchor: Tensor, run: Any, inputs: Any, needs: list[bool]) -> Any:
        results = run(*inputs)
        constant = (result for result, need in zip(results, needs, strict=True) if not need)
        context.mark_non_differentiable(*(x for x in constant if isinstance(x, Tensor)))
        return results

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise RuntimeError("symshape compiles for inference, and gives no gradients")


def build_runner(
    graph: fx.GraphModule, values: Sequence[Any], freeze: bool, **options: Any
) -> Runner:
    program = Program(graph, values, freeze)
    device, threads = options.pop("device", ""), options.pop("threads")
    with tempfile.TemporaryDirectory() as scratch:
        path = find_cache_entry(graph, program.frozen, options) or Path(scratch, "graph.symx")
        # An entry may be absent or damaged.
        with contextlib.suppress(OSError, RuntimeError):
            return Runner(path, program, values, device=device, threads=threads)
        if program.frozen:
            options["external_weights"] = os.devnull
        # Dynamo has guarded each Python branch.
        compile_to_file(program.export(values), path, derive_guards=True, **options)
        return Runner(path, program, values, device=device, threads=threads)


def compile_graph(
    module: fx.GraphModule, values: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    specialize_floats(module)
    split = Split(module)
    for node in split.inner.graph.nodes:
        if node.target is nested_tensor.nested_view_from_values_offsets_lengths:
            node.target = _jagged.from_jagged
    split.inner.recompile()

    examples = [get_example(node) for node in (*split.inputs, *split.computed)]
    devices = {example.device for example in examples if isinstance(example, Tensor)}
    settings: dict[str, Any] = {"freeze": True, "threads": torch.get_num_threads()}
    for device in devices - {torch.device("cpu")}:
        settings |= {"target": device.type, "device": str(device)}
    settings |= options or {}
    runner = build_runner(split.inner, values, **settings)
    if runner.has_state:
        # The graph writes to a parameter.
        runner = build_runner(split.inner, values, **settings | {"freeze": False})

    needs = [getattr(get_example(node), "requires_grad", False) for node in split.computed]
    anchor = torch.empty(0, requires_grad=True)

    def run_with_autograd(*inputs: Any) -> Any:
        with torch.enable_grad():
            return Untrainable.apply(anchor, runner, inputs, needs)

    def run(*inputs: Any) -> Any:
        return runner(*inputs)

    takes_tensors = any(isinstance(values[number], Tensor) for number in runner.passed)
    may_move = not takes_tensors or devices != {torch.device("cpu")}
    return split.build_outer(run_with_autograd if any(needs) else run, may_move)


def trace_attention(query: Any, key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    """PyTorch's CPU attention on jagged tensors cannot be traced, and we need only its shape."""
    translator = getattr(tls, "current_tx", None)
    backend = translator and translator.output.compiler_fn
    while wrapped := getattr(
        backend, "_torchdynamo_orig_backend", getattr(backend, "compiler_fn", None)
    ):
        backend = wrapped
    if backend is not compile_graph or not query.is_nested:
        return sdpa.jagged_scaled_dot_product_attention(query, key, value, *args, **kwargs)
    rows = query.transpose(1, 2)
    values = rows.values().new_empty(*rows.values().shape[:2], value.shape[3])
    if any(x.requires_grad for x in (query, key, value)):
        values = values + (rows.values().sum() + key.values().sum() + value.values().sum())
    return torch.nested.nested_tensor_from_jagged(values, rows.offsets(), rows.lengths()).transpose(
        1, 2
    )


ops.jagged_scaled_dot_product_attention = trace_attention  # type: ignore[attr-defined]
