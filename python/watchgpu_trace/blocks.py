"""Finds a model's repeated layers, and marks where each begins and ends."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any

from torch import Tensor, jit, nn
from torch.utils._pytree import tree_flatten

from .recorder import Recorder

CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


def is_layer_of_transformers(module: nn.Module) -> bool:
    return any(k.__name__ == "GradientCheckpointingLayer" for k in type(module).__mro__)


def blocks_of(module: nn.Module, path: str = "") -> dict[str, nn.Module]:
    """The outermost modules with layers of their own that a container has several of."""
    found: dict[str, nn.Module] = {}
    if isinstance(module, jit.ScriptModule):
        return found
    kinds = Counter(type(child) for child in module.children())
    for name, child in module.named_children():
        place = f"{path}.{name}" if path else name
        inner = blocks_of(child, place)
        is_repeated = (
            isinstance(module, CONTAINERS)
            and kinds[type(child)] > 1
            and any(True for part in child.children() for _ in part.parameters())
        )
        is_stage = (isinstance(child, CONTAINERS) and inner) or any(
            map(is_layer_of_transformers, inner.values())
        )
        is_block = is_layer_of_transformers(child) or (is_repeated and not is_stage)
        found.update({place: child} if is_block else inner)
    return found


def mark_block(recorder: Recorder, path: str, module: nn.Module) -> None:
    plain = module.forward

    @functools.wraps(plain)
    def forward(*args: Any, **kwargs: Any) -> Any:
        if recorder.node is not None:
            return plain(*args, **kwargs)
        recorder.write({"block": "start", "path": path, "frees": []})
        result = plain(*args, **kwargs)
        recorder.write({"block": "end", "frees": []})
        return result

    vars(module)["forward"] = forward


def shapes_in(value: object) -> tuple[Any, ...]:
    leaves, _ = tree_flatten(value)
    return tuple((x.shape, x.dtype) if isinstance(x, Tensor) else None for x in leaves)


class Repeats:
    """Passes over a block that is like an earlier one. Such a pass serves only to learn sizes."""

    def __init__(self) -> None:
        self.outputs: dict[Any, tuple[Any, ...]] = {}
        self.last: Any = None
        self.count = 0

    def skip(self, module: nn.Module) -> None:
        plain = module.forward
        kind = (type(module), *(weight.shape for weight in module.parameters()))

        @functools.wraps(plain)
        def forward(*args: Any, **kwargs: Any) -> Any:
            key = (kind, shapes_in((args, kwargs)))
            if self.outputs.get(key) == shapes_in(self.last):
                self.count += 1
            else:
                self.last = plain(*args, **kwargs)
                self.outputs[key] = shapes_in(self.last)
            return self.last

        vars(module)["forward"] = forward
