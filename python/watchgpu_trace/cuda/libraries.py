"""Describes the ops that call cuBLAS or cuDNN, whose workspaces the estimator adds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor

BLAS_OPS = {
    *[
        "mm",
        "addmm",
        "bmm",
        "baddbmm",
        "addbmm",
        "mv",
        "addmv",
        "dot",
        "vdot",
        "_grouped_mm",
    ]
}


def library_call(
    name: str, args: Any, result: Any, describe: Callable[[Tensor], int]
) -> dict[str, Any]:
    """`describe` gives a tensor's place in the trace's table."""
    if name.rstrip("_") in BLAS_OPS:
        return {"usesBlas": True}
    if name == "convolution":
        tensors, stride, groups = (args[0], args[1], result), args[3], args[8]
    elif name == "convolution_backward":
        tensors, stride, groups = (args[1], args[2], args[0]), args[4], args[9]
    else:
        return {}
    image = tensors[0]
    convolution = {
        "tensors": [describe(x) for x in tensors],
        "stride": max(stride),
        "groups": groups,
        "isChannelsLast": image.stride(1) == 1 and not image.is_contiguous(),
    }
    return {"convolution": convolution}


def grouped_shape(a: Tensor, b: Tensor, offsets: Tensor) -> list[int]:
    """Of the result of `_grouped_mm`."""
    groups = [offsets.size(0)] if b.dim() == 2 else []
    return [*groups, a.size(0), b.size(-1)]
