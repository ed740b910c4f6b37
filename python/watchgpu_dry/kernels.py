"""Sees every op. Integers, masks and small floats are computed, and the rest is skipped."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from watchgpu_trace.cuda.libraries import library_call

from .blanks import Layout, blank, convert, layouts_of, leaves, zero_storage
from .findings import FINDINGS, note, running_line
from .ledger import LEDGER, key_of
from .patching import around
from .placement import CPU, MOVE, is_gpu

MOST_COMPUTED_FLOATS = 65_536
MOST_COMPUTED_INTEGERS = 2**26
# Finite, even in float16.
FOR_INFINITY = 1e4
HALVES = (torch.float16, torch.bfloat16)

# The CPU lacks these, is slow at them, or refuses zeros.
NEVER_RUN = ("convolution", "_scaled_dot_product", "_fused_", "_amp_foreach", "multinomial", "_grouped_mm", "_assert_async")  # fmt: skip
ALIASING = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "lift_fresh"}
# These take tensors of the host beside those of the GPU.
MIXING = ("copy", "_to_copy", "index", "_index", "_foreach", "_fused", "_ctc", "_pack")
WEIGHT_FILLS = {"normal_", "uniform_"}
# From zeros these make what a script takes for divergence.
DIVIDING = {*["div", "log", "log2", "log10", "rsqrt", "reciprocal", "pow", "nll_loss_forward", "nll_loss2d_forward"]}  # fmt: skip
SIZED_BY_VALUES = {*["nonzero", "masked_select", "_unique2", "unique_dim", "unique_consecutive", "nms"]}  # fmt: skip
WITH_TEMPORARIES = ("_softmax_backward_data", "attention_backward")


class Op:
    def __init__(self, op: Any) -> None:
        self.name: str = op.overloadpacket.__name__
        is_extension = op.namespace == "bitsandbytes"
        self.is_view = (
            op.is_view
            or self.name in ALIASING
            or torch.Tag.inplace_view in op.tags
            or op.namespace in ("prim", "profiler", "c10d")
        )
        written = [
            a for a in op._schema.arguments if a.alias_info and a.alias_info.is_write
        ]
        self.out = [a.name for a in written if a.kwarg_only]
        self.is_in_place = bool(written) and (
            self.name.endswith("_") or not op._schema.returns
        )
        self.returns = bool(op._schema.returns)
        self.is_pointwise = torch.Tag.pointwise in op.tags or "_foreach" in self.name
        self.is_never_run = self.name.startswith(NEVER_RUN) or is_extension
        self.is_unfilled = "empty" in self.name or "zeros" in self.name
        self.mixes = self.name.startswith(MIXING) or is_extension


facts_of = functools.cache(Op)


def is_packed(x: Tensor) -> bool:
    """Quantized weights."""
    return x.dtype == torch.uint8 and key_of(x) in LEDGER.blank


def is_large(tensors: list[Any]) -> bool:
    """Of tensors or layouts. The first decides whether these are floats."""
    is_float = tensors[0].dtype.is_floating_point or tensors[0].dtype.is_complex
    most = MOST_COMPUTED_FLOATS if is_float else MOST_COMPUTED_INTEGERS
    if not is_float and isinstance(tensors[-1], Tensor) and is_packed(tensors[-1]):
        most = MOST_COMPUTED_FLOATS
    return any(math.prod(x.shape) > most for x in tensors)


def makes_weights(op: Op, operands: list[Tensor], kwargs: Any) -> bool:
    """On the host, a model is made and loaded for nothing, and data is worked on for real."""
    if op.is_unfilled:
        return "empty" in op.name
    large = [
        x
        for x in operands
        if x.is_floating_point() and x.numel() > MOST_COMPUTED_FLOATS
    ]
    if not large:
        return False
    if op.name in WEIGHT_FILLS:
        return bool(large[0].dim() > 1)
    if op.name == "_to_copy" and (
        large[0].dtype in HALVES or kwargs.get("dtype") in HALVES
    ):
        return True
    return any(
        isinstance(x, torch.nn.Parameter) or key_of(x) in LEDGER.blank for x in large
    )


def run(func: Any, op: Op, args: Any, kwargs: Any, operands: list[Tensor]) -> Any:
    """Returns the result, and whether it is blank."""
    if op.is_in_place or op.out:
        targets = [kwargs[name] for name in op.out] or [args[0]]
        written = leaves(targets, Tensor, [])
        is_sized = bool(written) and written[0].numel() > 0
        if op.is_never_run or (is_sized and is_large(written + operands)):
            result = targets[0] if len(targets) == 1 else tuple(targets)
            return (result if op.returns else None), True
        return func(*args, **kwargs), False
    if (
        op.is_pointwise
        and math.prod(x.numel() for x in operands) <= MOST_COMPUTED_FLOATS
    ):
        with contextlib.suppress(RuntimeError):
            return func(*args, **kwargs), False
    layouts = layouts_of(func, args, kwargs, op.is_pointwise)
    made = leaves(layouts, Layout, [])
    if not made:
        return func(*args, **kwargs), False
    if not (op.is_never_run or op.is_unfilled or is_large(made + operands)):
        # The CPU's kernel may take fewer types than CUDA's, or refuse zeros.
        with contextlib.suppress(RuntimeError):
            return func(*args, **kwargs), False
    return convert(layouts, Layout, blank), not op.is_unfilled


def note_steering(op: Op, args: Any) -> None:
    if op.name == "index":
        deciding = [x for x in args[1] if x is not None and x.dtype == torch.bool]
    else:
        deciding = leaves(args, Tensor, []) if op.name in SIZED_BY_VALUES else []
    if any(key_of(x) in LEDGER.blank for x in deciding):
        note("steered", running_line())


def record(
    op: Op, args: Any, operands: list[Tensor], outputs: list[Tensor], result: Any
) -> None:
    is_weight_copy = op.name == "_to_copy" and isinstance(args[0], torch.nn.Parameter)
    for output in outputs:
        LEDGER.allocate(
            output.untyped_storage(), op.name, "weights" if is_weight_copy else None
        )
    call = library_call(op.name, args, result, LEDGER.describe)
    if op.name.endswith(WITH_TEMPORARIES):
        call["reads"] = [LEDGER.describe(x) for x in operands[:2]]
        call["makes"] = [LEDGER.describe(x) for x in outputs[:2]]
    if call:
        is_backward = torch._C._current_graph_task_id() != -1
        LEDGER.call(
            {"op": op.name, "reads": [], "makes": [], "isBackward": is_backward, **call}
        )


def grow(x: Tensor, shape: Any) -> None:
    """Blank pages cannot be resized, and on the GPU a larger storage is a new allocation."""
    size = (x.storage_offset() + math.prod(shape)) * x.element_size()
    old, is_on_gpu = x.untyped_storage(), LEDGER.holds(x)
    if size > old.nbytes() and (is_on_gpu or not old.resizable()):
        x.set_(zero_storage(size), x.storage_offset(), shape)
        if is_on_gpu:
            LEDGER.allocate(x.untyped_storage(), "resize_")


class Kernels(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(
        self, func: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        op, kwargs = facts_of(func), kwargs or {}
        if op.name in ("resize_", "resize_as_"):
            grow(args[0], args[1].shape if op.name == "resize_as_" else args[1])
        if op.is_view:
            return func(*args, **kwargs)
        operands = leaves([args, list(kwargs.values())], Tensor, [])
        keys = [key_of(x) for x in operands]
        device = kwargs.get("device")
        if (device or CPU).type == "meta" or any(x.is_meta for x in operands):
            return func(*args, **kwargs)

        reads_gpu = any(key in LEDGER.live for key in keys)
        to_gpu = MOVE.to_gpu
        if is_gpu(device):
            to_gpu, kwargs = True, {**kwargs, "device": CPU}
        if to_gpu is None:
            # A backward formula makes its zeros on what it takes for the device of the gradient.
            to_gpu = reads_gpu or (not keys and torch._C._current_graph_task_id() != -1)
        is_sparse = None in keys
        if is_sparse and to_gpu:
            note("sparse")
        elif reads_gpu and not op.mixes and not is_sparse:
            # CUDA would refuse the mix, so such a tensor was made inside another op.
            for x, key in zip(operands, keys):
                if key not in LEDGER.live and x.dim() > 0:
                    LEDGER.allocate(x.untyped_storage(), op.name)

        if not is_sparse and (
            to_gpu
            or reads_gpu
            or op.is_never_run
            or makes_weights(op, operands, kwargs)
        ):
            result, is_blank = run(func, op, args, kwargs, operands)
        else:
            result, is_blank = func(*args, **kwargs), False
        outputs = [x for x in leaves(result, Tensor, []) if key_of(x) is not None]
        if op.name == "_pack_padded_sequence":
            # The lengths stay on the host.
            outputs.pop()
        reads_blank = not op.is_unfilled and any(key in LEDGER.blank for key in keys)
        if reads_blank and type(result) is float and result == 0:
            # The script may divide by what `item` gives, or take its logarithm.
            return 1.0
        if is_blank or reads_blank:
            for output in outputs:
                LEDGER.mark_blank(output.untyped_storage())
                if (
                    not is_blank
                    and op.name.rstrip("_") in DIVIDING
                    and output.is_floating_point()
                ):
                    torch.ops.aten.nan_to_num_(output, 0.0, FOR_INFINITY, -FOR_INFINITY)
        if reads_blank and "steered" not in FINDINGS and LEDGER.phase == "forward":
            note_steering(op, args)
        if to_gpu:
            record(
                op,
                args,
                operands,
                [x for x in outputs if key_of(x) not in keys],
                result,
            )
        return result


def install() -> None:
    Kernels().__enter__()

    @around(threading.Thread, "_bootstrap_inner")
    def in_mode(original: Any, thread: threading.Thread) -> None:
        torch._C._push_on_torch_dispatch_stack(Kernels())
        try:
            original(thread)
        finally:
            torch._C._pop_torch_dispatch_stack(None)

    # The mode sees composite ops whole under inference_mode, which takes the memory of no_grad.
    def enter(self: Any) -> None:
        self.was_enabled = torch.is_grad_enabled()
        torch._C._set_grad_enabled(self.was_enabled and not self.mode)

    torch.inference_mode.__enter__ = enter
    torch.inference_mode.__exit__ = lambda self, *_: torch._C._set_grad_enabled(
        self.was_enabled
    )

    # It draws again until every value is within bounds.
    @around(torch.nn.init, "_no_grad_trunc_normal_")
    def fill(original: Any, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        if tensor.numel() <= MOST_COMPUTED_FLOATS:
            return original(tensor, *args, **kwargs)
        with torch.no_grad():
            return tensor.normal_()
