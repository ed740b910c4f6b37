"""Reads tensors through the base class, so that no override runs, and nothing syncs.

Callers hold `undisturbed()`.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

BASE = torch.Tensor.__mro__[1]
PARAMETER = torch.nn.Parameter
# A device that is not listed is an accelerator. None: its tensors take no memory here.
MEMORY_OF_DEVICE = {"cpu": "host", "meta": None, "xla": None, "lazy": None}

next_node_number = getattr(torch._C._autograd, "_get_sequence_nr", int)
count_storage_users = getattr(torch._C, "_storage_Use_Count", None)


def is_tensor(value: object) -> bool:
    return issubclass(type(value), BASE)


def field(tensor: Any, name: str) -> Any:
    return getattr(BASE, name).__get__(tensor)


def storage_of(tensor: Any) -> Any:
    """None for a tensor that has no memory of its own, as a sparse one or a wrapper."""
    kind = type(tensor)
    if kind is not torch.Tensor and kind is not PARAMETER:
        dispatch = type.__getattribute__(kind, "__torch_dispatch__")
        if dispatch is not torch.Tensor.__torch_dispatch__:
            return None
    try:
        storage = BASE.untyped_storage(tensor)
    except RuntimeError:
        return None
    return storage if memory_of(storage) else None


def memory_of(storage: Any) -> str | None:
    return MEMORY_OF_DEVICE.get(storage.device.type, "gpu")


def stored_bytes(tensor: Any) -> int:
    storage = storage_of(tensor)
    return 0 if storage is None else int(storage.nbytes())


def shown_bytes(tensor: Any) -> int:
    return int(BASE.numel(tensor) * BASE.element_size(tensor))


def sharers_of(tensor: Any, storage: Any) -> int:
    """How many tensors use the storage. One user is the Python object that we hold."""
    if count_storage_users is not None:
        return int(count_storage_users(storage._cdata)) - 1
    base = field(tensor, "_base")
    return (
        1 if base is None or not hasattr(BASE, "_use_count") else BASE._use_count(base)
    )


def weakly(storage: Any) -> Any:
    """While this lives, no other storage gets the same `_cdata`; the memory is still freed."""
    return StorageWeakRef(storage)


def graph_of(tensor: Any) -> Any:
    """A view is not asked: after a change to its base, that would make it a new node."""
    base = field(tensor, "_base")
    return field(tensor if base is None else base, "grad_fn")


def attachments_of(tensor: Any) -> list[tuple[str, Any]]:
    hooks = ("_backward_hooks", field(tensor, "_backward_hooks"))
    # Reading the gradient of any other tensor prints a warning.
    is_leaf = field(tensor, "_base") is None and field(tensor, "grad_fn") is None
    return [hooks, ("grad", field(tensor, "grad"))] if is_leaf else [hooks]


def is_context(value: object) -> bool:
    """The `ctx` of a custom autograd function."""
    return issubclass(type(value), torch._C._FunctionBase)


def is_module_type(kind: type) -> bool:
    return issubclass(kind, torch.nn.Module)
