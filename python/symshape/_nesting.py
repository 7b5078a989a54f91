"""Between a program's own arguments and results, and the flat lists that the runtime takes."""

import json
import sys
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from symshape._runtime import RefusedError

# Its children are values, offsets and lengths, and its context is the ragged dimension.
JAGGED = "symshape.jagged"
VALUES, OFFSETS, LENGTHS = range(3)
BUILTINS: dict[str, Any] = {
    "builtins.tuple": tuple,
    "builtins.list": list,
    "builtins.dict": dict,
    "collections.OrderedDict": OrderedDict,
}
# The kinds of leaf that are not constants.
VARIABLE = ("tensor", "number")


def read_constant(leaf: dict[str, Any]) -> Any:
    ((tag, value),) = leaf.items()
    # Infinities and integers past 64 bits are strings.
    if tag in ("as_float", "as_int"):
        return float(value) if tag == "as_float" else int(value)
    return None if tag == "as_none" else value


class Tree:
    """A container as PyTorch's pytree records it, or a leaf."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self.spec = spec
        self.type: str | None = spec["type"]
        self.children = [Tree(child) for child in spec["children_spec"]]
        try:
            self.context = json.loads(spec["context"])
        except (TypeError, ValueError):
            self.context = None
        # A dataclass lists its fields, and then those that are None.
        keys = self.context
        if isinstance(keys, list) and keys and isinstance(keys[0], list):
            keys = keys[0]
        self.keys = keys if isinstance(keys, list) and len(keys) == len(self.children) else None

    @cached_property
    def registered(self) -> Any:
        """PyTorch's record of this one level; None if this process lacks its class."""
        pytree = sys.modules.get("torch.utils._pytree")
        leaf: dict[str, Any] = {"type": None, "context": None, "children_spec": []}
        level = self.spec | {"children_spec": [leaf] * len(self.children)}
        try:
            return pytree and pytree.treespec_loads(json.dumps([1, level]))
        except NotImplementedError:
            return None

    def split(self, value: Any, path: str) -> Sequence[Any]:
        if self.type == JAGGED:
            return self.split_jagged(value, path)
        if self.keys is not None and isinstance(value, Mapping):
            if value.keys() == set(self.keys):
                return [value[key] for key in self.keys]
        elif self.keys is None and isinstance(value, tuple | list):
            if len(value) == len(self.children):
                return value
        elif self.type not in BUILTINS and self.registered is not None:
            try:
                return list(self.registered.flatten_up_to(value))
            except ValueError as error:
                raise RefusedError(f"{path} is not like the example: {error}") from None
        wanted = f"{len(self.children)} items" if self.keys is None else f"the keys {self.keys}"
        raise RefusedError(f"{path} must be a {self.type} with {wanted}, as in the example")

    def split_jagged(self, value: Any, path: str) -> Sequence[Any]:
        if getattr(value, "_ragged_idx", None) == self.context:
            return value._values, value._offsets, value._lengths
        if isinstance(value, tuple) and len(value) in (2, 3):
            return (*value, None)[:3]
        raise RefusedError(f"{path} must be a jagged tensor, ragged in dimension {self.context}")

    def flatten(self, value: Any, path: str, leaves: list[tuple[str, Any]]) -> None:
        if self.type is None:
            leaves.append((path, value))
            return
        items = self.split(value, path)
        for key, child, item in zip(
            self.keys or range(len(items)), self.children, items, strict=True
        ):
            child.flatten(item, f"{path}[{key!r}]", leaves)

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        if self.type is None:
            return next(leaves)
        items = [child.unflatten(leaves) for child in self.children]
        if self.type == JAGGED:
            torch = sys.modules.get("torch")
            if torch and isinstance(items[0], torch.Tensor):
                return torch.nested.nested_tensor_from_jagged(*items, jagged_dim=self.context)
            return tuple(items)
        if self.type not in BUILTINS and self.registered is not None:
            return self.registered.unflatten(items)
        if self.keys is None:
            return BUILTINS.get(self.type, tuple)(items)
        return BUILTINS.get(self.type, dict)(zip(self.keys, items, strict=True))

    def mark_rows(self, role: int = VALUES) -> Iterator[int]:
        """For each leaf, its position in a jagged tensor; VALUES if it is in none."""
        if self.type is None:
            yield role
        for position, child in enumerate(self.children):
            yield from child.mark_rows(position if self.type == JAGGED else VALUES)


class Nesting:
    """Reads the `signature` of docs/format.md."""

    def __init__(self, signature: dict[str, Any]) -> None:
        inputs, self.result = (Tree(json.loads(signature[s])[1]) for s in ("in_spec", "out_spec"))
        positional, named = inputs.children
        self.arguments = positional.children + named.children
        self.num_positional = len(positional.children)
        names = signature["names"] or [f"arg{number}" for number in range(self.num_positional)]
        self.names = [*names[: self.num_positional], *(named.keys or [])]
        self.inputs, self.outputs = signature["inputs"], signature["outputs"]
        self.lengths = [leaf for leaf, role in enumerate(inputs.mark_rows()) if role == LENGTHS]
        # PyTorch tells ragged dimensions apart by the identity of their offsets.
        roles = list(self.result.mark_rows())
        self.returned = {
            output: given for output, given in signature["returned"] if roles[output] != VALUES
        }

        # The runtime returns every output but None.
        computed = [leaf for leaf in self.outputs if leaf != {"as_none": True}]
        self.numbers = [number for number, leaf in enumerate(computed) if leaf == "number"]
        self.takes_flat = self.is_flat(positional, self.inputs) and not (
            named.children or self.returned
        )
        self.gives_one = self.result.type is None and len(computed) == 1
        self.gives_flat = self.is_flat(self.result, self.outputs)

    @staticmethod
    def is_flat(tree: Tree, leaves: list[Any]) -> bool:
        return (
            tree.type == "builtins.tuple"
            and all(child.type is None for child in tree.children)
            and all(leaf in VARIABLE for leaf in leaves)
        )

    def flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[tuple[str, Any]]:
        """Return the path and the value of each leaf, constants included."""
        if len(args) > self.num_positional or kwargs.keys() != set(self.names[len(args) :]):
            names = [*self.names[: self.num_positional]]
            names += [f"{name}=..." for name in self.names[self.num_positional :]]
            given = ", ".join([f"{len(args)} by position", *(f"{name}=..." for name in kwargs)])
            raise RefusedError(f"the model takes ({', '.join(names)}), but got {given}")
        values = (*args, *(kwargs[name] for name in self.names[len(args) :]))
        leaves: list[tuple[str, Any]] = []
        for tree, name, value in zip(self.arguments, self.names, values, strict=True):
            tree.flatten(value, name, leaves)
        return leaves

    def select_inputs(self, leaves: list[tuple[str, Any]]) -> list[Any]:
        inputs: list[Any] = []
        for number, (kind, (path, value)) in enumerate(zip(self.inputs, leaves, strict=True)):
            if value is None and number in self.lengths:
                # Rows with no gaps have the lengths that their offsets imply.
                inputs.append(inputs[-1][1:] - inputs[-1][:-1])
            elif kind in VARIABLE:
                inputs.append(value)
            elif repr(value) != repr(constant := read_constant(kind)):
                raise RefusedError(f"{path} must be {constant!r}, which the export has baked in")
        return inputs

    def unflatten(self, results: Sequence[Any], leaves: list[tuple[str, Any]]) -> Any:
        computed = iter(results)
        outputs = [None if kind == {"as_none": True} else next(computed) for kind in self.outputs]
        for output, given in self.returned.items():
            outputs[output] = leaves[given][1]
        return self.result.unflatten(iter(outputs))
