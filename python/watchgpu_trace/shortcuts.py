"""The results of a few common ops, which fake tensors take milliseconds each to work out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import (
    FakeTensor,
    FakeTensorMode,
    in_kernel_invocation_manager,
)
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from .cuda.libraries import grouped_shape

aten = torch.ops.aten
CPU = torch.device("cpu")


def fresh(x: Any, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    empty = torch.empty(shape, dtype=dtype or x.dtype, device="meta")
    return FakeTensor(x.fake_mode, empty, x.fake_device)


def unseen_fake(
    shape: Sequence[int], dtype: torch.dtype, strides: Sequence[int] | None = None
) -> Tensor:
    """An empty tensor of the active FakeTensorMode, made without a word to any mode."""
    modes = _get_current_dispatch_mode_stack()
    mode = next(each for each in modes if isinstance(each, FakeTensorMode))
    with no_dispatch(), torch._C.DisableTorchFunction():
        empty = torch.empty(shape, dtype=dtype, device="meta")
        if strides is not None:
            empty = torch.empty_strided(shape, strides, dtype=dtype, device="meta")
        return FakeTensor(mode, empty, CPU)


def is_in_order(*tensors: Tensor) -> bool:
    """Whether a result would be contiguous. A slice of a contiguous tensor passes, and channels-last does not."""
    return all(
        all(a >= b > 0 for a, b in zip(x.stride(), x.stride()[1:])) for x in tensors
    )


def batch_norm(x: Tensor, weight: Any, _bias: Any, *rest: Any) -> Any:
    is_training = rest[2]
    if not is_training or weight is None or weight.shape != x.shape[1:2]:
        return None
    if x.dtype == torch.float64 or not is_in_order(x):
        return None
    # CUDA keeps the statistics in float32.
    return fresh(x, x.shape), *(fresh(x, weight.shape, torch.float32) for _ in "mv")


def gradients_of(tensors: Sequence[Any], wanted: Sequence[bool]) -> Any:
    pairs = zip(tensors, wanted)
    return tuple(fresh(x, x.shape) if is_wanted else None for x, is_wanted in pairs)


def batch_norm_backward(gradient: Tensor, x: Tensor, weight: Any, *rest: Any) -> Any:
    suits = weight is not None and is_in_order(gradient, x)
    return gradients_of((x, weight, weight), rest[-1]) if suits else None


def convolution_backward(
    gradient: Tensor, x: Tensor, weight: Tensor, *rest: Any
) -> Any:
    if not is_in_order(gradient, x, weight):
        return None
    bias = fresh(weight, gradient.shape[1:2]) if rest[-1][2] else None
    return *gradients_of((x, weight), rest[-1]), bias


def elementwise(a: Any, b: Any, *_options: Any) -> Any:
    is_alike = isinstance(b, Tensor) and (a.shape, a.dtype) == (b.shape, b.dtype)
    return fresh(a, a.shape) if is_alike and is_in_order(a, b) else None


def relu_in_place(x: Tensor) -> Any:
    return x if x.is_floating_point() else None


def cat(parts: Sequence[Tensor], dim: int = 0) -> Any:
    shape = list(parts[0].shape)
    if not -len(shape) <= dim < len(shape) or not is_in_order(*parts):
        return None
    dim %= len(shape)
    others = {(x.dtype, x.dim(), x.shape[:dim], x.shape[dim + 1 :]) for x in parts}
    if len(others) > 1:
        return None
    shape[dim] = sum(x.size(dim) for x in parts)
    return fresh(parts[0], shape)


def grouped_product(a: Tensor, b: Tensor, offsets: Any = None, *_rest: Any) -> Any:
    """The fake kernel takes only bfloat16, where CUDA's falls back for the other types."""
    if offsets is None or a.dim() != 2:
        return None
    return fresh(a, grouped_shape(a, b, offsets))


def view_by(op: Any) -> Callable[..., Any]:
    def run(x: Any, *args: Any) -> Any:
        with in_kernel_invocation_manager(x.fake_mode):
            view = op(x, *args)
        return FakeTensor(x.fake_mode, view, x.fake_device)

    return run


VIEWS = [
    aten.detach.default,
    aten.select.int,
    aten.slice.Tensor,
    aten.t.default,
    aten.transpose.int,
    aten.unsqueeze.default,
    aten.view.default,
    aten._unsafe_view.default,
    aten.expand.default,
]
RULES: dict[Any, Callable[..., Any]] = {
    aten.native_batch_norm.default: batch_norm,
    aten.native_batch_norm_backward.default: batch_norm_backward,
    aten.convolution_backward.default: convolution_backward,
    aten.add.Tensor: elementwise,
    aten.mul.Tensor: elementwise,
    aten.threshold_backward.default: elementwise,
    aten.relu_.default: relu_in_place,
    aten.cat.default: cat,
    aten.select_backward.default: lambda gradient, shape, *_: fresh(gradient, shape),
    aten.slice_backward.default: lambda gradient, shape, *_: fresh(gradient, shape),
    **{op: view_by(op) for op in VIEWS},
}
if hasattr(aten, "_grouped_mm"):
    RULES[aten._grouped_mm.default] = grouped_product


def run_op(op: Any, args: Any, kwargs: Any, operands: list[Tensor]) -> Any:
    rule = RULES.get(op)
    # A small constant has a value, which the fake kernels carry along.
    if rule and not kwargs and operands and all(map(is_plain_fake, operands)):
        with no_dispatch():
            result = rule(*args)
        if result is not None:
            return result
    return op(*args, **kwargs)


def is_plain_fake(x: Any) -> bool:
    return type(x) is FakeTensor and x.constant is None and x.layout == torch.strided
