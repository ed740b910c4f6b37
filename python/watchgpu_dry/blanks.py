"""The results of an op that is not run: tensors of the right layout, on pages that are never touched."""

from __future__ import annotations

import mmap
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from watchgpu_trace.cuda.libraries import grouped_shape

META = torch.device("meta")
LEAST_MAPPED_BYTES = 65_536
# Without it Linux refuses a mapping that is larger than its RAM.
NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    size: int


# By op and arguments. None where the layout depends on values, or there is no meta kernel.
KNOWN: dict[Any, Any] = {}


def zero_storage(size: int) -> Any:
    if size < LEAST_MAPPED_BYTES:
        return torch.ops.aten.zeros([size], dtype=torch.uint8).untyped_storage()
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANON | NO_RESERVE)
    return torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()


def blank(layout: Layout) -> Tensor:
    tensor = torch.ops.aten.empty.memory_format([0], dtype=layout.dtype)
    return tensor.set_(zero_storage(layout.size), 0, layout.shape, layout.strides)


def convert(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, (list, tuple)):
        items = [convert(item, kind, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def leaves(value: Any, kind: type, found: list[Any]) -> list[Any]:
    if isinstance(value, kind):
        found.append(value)
    elif isinstance(value, (list, tuple)):
        for item in value:
            leaves(item, kind, found)
    return found


def signature(value: Any, ignores_floats: bool) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, (list, tuple)):
        return tuple([signature(item, ignores_floats) for item in value])
    if isinstance(value, float):
        return float if ignores_floats else (float, value)
    return None if isinstance(value, torch._C.Generator) else (type(value), value)


def layouts_of(op: Any, args: Any, kwargs: dict[str, Any], is_pointwise: bool) -> Any:
    """The op's result, with a Layout for each tensor."""
    key = op, signature([args, list(kwargs.items())], is_pointwise)
    if key not in KNOWN:
        try:
            KNOWN[key] = infer(op, args, kwargs)
        except Exception:  # noqa: BLE001 - the real kernel will tell what is wrong
            KNOWN[key] = None
    return KNOWN[key]


def infer(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    def on_meta(x: Tensor) -> Tensor:
        return torch.ops.aten.empty_strided(
            x.shape, x.stride(), dtype=x.dtype, device=META
        )

    name = op.overloadpacket.__name__
    options = {key: convert(value, Tensor, on_meta) for key, value in kwargs.items()}
    if any(each.name == "device" and each.kwarg_only for each in op._schema.arguments):
        options["device"] = META
    if "generator" in options:
        options["generator"] = None
    rule = RULES.get(name, op)
    result = rule(*convert(args, Tensor, on_meta), **options)
    if name in ("convolution", "convolution_backward"):
        result = in_layout_of(leaves(args, Tensor, []), result)
    return convert(result, Tensor, layout_of)


def layout_of(x: Tensor) -> Layout:
    return Layout(tuple(x.shape), x.stride(), x.dtype, x.untyped_storage().nbytes())


def in_layout_of(operands: list[Tensor], result: Any) -> Any:
    """cuDNN keeps channels-last, and the meta kernel forgets it."""
    rank = operands[0].dim()
    order = CHANNELS_LAST.get(rank)
    images = [x for x in operands if x.dim() == rank and not x.is_contiguous()]
    if not order or not any(x.is_contiguous(memory_format=order) for x in images):
        return result
    return convert(
        result,
        Tensor,
        lambda x: x.contiguous(memory_format=order) if x.dim() == rank else x,
    )


def softmax(x: Tensor, _dim: int, widens: bool) -> Tensor:
    return x.new_empty(x.shape, dtype=torch.float32 if widens else x.dtype)


def softmax_backward(gradient: Tensor, _y: Tensor, _dim: int, dtype: Any) -> Tensor:
    return gradient.new_empty(gradient.shape, dtype=dtype)


def like(x: Tensor | None, is_wanted: bool = True) -> Tensor | None:
    return torch.ops.aten.empty_like(x) if is_wanted and x is not None else None


def batch_norm(x: Tensor, *options: Any) -> Any:
    """CUDA keeps the statistics in float32."""
    channels = x.size(1) if options[4] else 0
    return like(x), *(x.new_empty(channels, dtype=torch.float32) for _ in "mv")


def batch_norm_backward(_gradient: Tensor, x: Tensor, weight: Any, *rest: Any) -> Any:
    return tuple(map(like, (x, weight, weight), rest[-1]))


# Where the meta kernel is slow, or has the CPU's limits.
RULES: dict[str, Callable[..., Any]] = {
    "_softmax": softmax,
    "_log_softmax": softmax,
    "_softmax_backward_data": softmax_backward,
    "_log_softmax_backward_data": softmax_backward,
    "native_batch_norm": batch_norm,
    "native_batch_norm_backward": batch_norm_backward,
    "_grouped_mm": lambda a, b, offsets, *_: a.new_empty(grouped_shape(a, b, offsets)),
}
