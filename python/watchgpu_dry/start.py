"""Waits for the script to import torch."""

from __future__ import annotations

import os
from types import ModuleType

from watchgpu_confine.patching import after_import

from . import answer
from .collector import rest_collector


def start() -> None:
    if os.environ.get("LOCAL_RANK", "0") not in ("0", "-1"):
        # The first rank stands for all.
        os._exit(0)
    rest_collector()
    after_import("torch", pretend)


def pretend(torch: ModuleType) -> None:
    if torch.__version__ < "2.4":
        answer.fail(f"It needs torch 2.4 or later; found {torch.__version__}.")
    answer.tell(stage="building")
    # It inspects torch's functions as it loads, and every optimizer loads it.
    __import__("torch._dynamo")
    from watchgpu_trace.cuda import emulate_cuda

    from . import (
        cuda_module,
        distributed,
        frameworks,
        kernels,
        loaders,
        placement,
        training,
        unsupported,
    )

    emulate_cuda()
    parts = (cuda_module, placement, training, loaders, distributed, unsupported)
    for part in (*parts, frameworks, kernels):
        part.install()
