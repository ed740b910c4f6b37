"""Lets code that was written for a GPU and real data run with neither."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def names_gpu(value: object) -> bool:
    return isinstance(value, (str, torch.device)) and str(value).startswith("cuda")


class WithoutGpu(TorchFunctionMode):
    """Leaves a tensor where it is when it is sent to another device."""

    def __torch_function__(
        self, func: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to and len(args) > 1 and names_gpu(args[1]):
            args = (args[0], args[0].device, *args[2:])
        if names_gpu(kwargs.get("device")):
            kwargs["device"] = args[0].device if func is torch.Tensor.to else "cpu"
        return func(*args, **kwargs)


class NoLayerDropped(TorchFunctionMode):
    """LayerDrop skips a layer `if torch.rand([]) < p`. Memory peaks when none is skipped."""

    def __torch_function__(
        self, func: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.rand and result.dim() == 0:
            return torch.tensor(1.0, dtype=result.dtype)
        return result


def mask_as_with_real_tensors() -> None:
    """transformers builds a full mask for fake tensors even where no padding mask is given."""
    masking: Any = sys.modules.get("transformers.masking_utils")
    if masking:
        masking.is_tracing = lambda mask=None: mask is not None
        masking.find_packed_sequence_indices = lambda _positions: None


def mask_as_with_flash_attention() -> None:
    """FlashAttention applies a window itself, and so never takes a mask."""
    masking: Any = sys.modules.get("transformers.masking_utils")
    if masking:
        masking._ignore_causal_mask_sdpa = lambda *_args, **_options: True
        masking._ignore_bidirectional_mask_sdpa = lambda *_args, **_options: True
