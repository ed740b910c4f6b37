"""What only a real GPU can run is refused by name, or stood in for."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
from watchgpu_confine.patching import after_import

from . import answer
from .findings import note
from .patching import Function, around, returning

# The module, the path of a function in it, and what the user calls it.
REFUSED = [
    ("torch.cuda", "CUDAGraph.__new__", "A CUDA graph"),
    ("torch.cuda", "make_graphed_callables", "A CUDA graph"),
    ("torch.distributed.fsdp", "FullyShardedDataParallel.__init__", "FSDP"),
    ("torch.distributed.fsdp._fully_shard._fsdp_state", "FSDPState.init", "FSDP"),
    ("torch.distributed._composable.fsdp._fsdp_state", "FSDPState.init", "FSDP"),
    ("torch.distributed.tensor.parallel", "parallelize_module", "Tensor parallelism"),
    ("torch.distributed.optim", "ZeroRedundancyOptimizer.__init__", "ZeRO"),
    (
        "torch.utils.cpp_extension",
        "_jit_compile",
        "An extension that is compiled as it loads",
    ),
    ("deepspeed", "initialize", "DeepSpeed"),
    ("accelerate.utils.dataclasses", "DeepSpeedPlugin.__post_init__", "DeepSpeed"),
    (
        "accelerate.utils.dataclasses",
        "FullyShardedDataParallelPlugin.__post_init__",
        "FSDP",
    ),
    ("transformers.integrations.deepspeed", "HfDeepSpeedConfig.__init__", "DeepSpeed"),
    ("bitsandbytes.nn", "Linear8bitLt.__init__", "bitsandbytes' int8"),
    ("flash_attn.flash_attn_interface", "FlashAttnFunc.forward", "flash-attn"),
    ("flash_attn.flash_attn_interface", "FlashAttnVarlenFunc.forward", "flash-attn"),
    ("flash_attn.flash_attn_interface", "FlashAttnQKVPackedFunc.forward", "flash-attn"),
    ("xformers.ops", "memory_efficient_attention", "xFormers"),
    ("triton.runtime.jit", "KernelInterface.__getitem__", "A Triton kernel"),
]


def refuse(path: str, name: str, module: ModuleType) -> None:
    *owners, function = path.split(".")
    found: Any = module
    for owner in owners:
        found = getattr(found, owner, None)
    if found is not None:
        setattr(
            found, function, lambda *_args, **_kwargs: answer.stop(unsupported=name)
        )


def uncompiled(model: Any = None, **options: Any) -> Any:
    if model is None:
        return functools.partial(uncompiled, **options)
    if isinstance(model, torch.nn.Module):
        note("compiled")
        return model

    # Libraries decorate functions that the job never calls.
    @functools.wraps(model)
    def run(*args: Any, **kwargs: Any) -> Any:
        note("compiled")
        return model(*args, **kwargs)

    return run


def sdpa_for_flash(
    original: Function, model: Any, attn_implementation: Any, *args: Any, **kwargs: Any
) -> Any:
    if "flash" in str(attn_implementation):
        note("flash-attn")
        attn_implementation = "sdpa"
    return original(model, attn_implementation, *args, **kwargs)


def patch_transformers(module: ModuleType) -> None:
    around(module.PreTrainedModel, "_check_and_adjust_attn_implementation")(
        sdpa_for_flash
    )


def patch_bitsandbytes(module: ModuleType) -> None:
    """Its kernels are ops with meta kernels, which are skipped like any other."""
    if not hasattr(torch.ops.bitsandbytes, "optimizer_update_32bit"):
        for path in (
            "nn.Linear4bit.__init__",
            "optim.optimizer.Optimizer8bit.__init__",
        ):
            refuse(path, "bitsandbytes before 0.47", module)

    def paged(*shape: int, dtype: Any = torch.float32, device: Any = None) -> Any:
        note("paged")
        tensor = torch.empty(shape, dtype=dtype)
        tensor.is_paged, tensor.page_deviceid = True, 0
        return tensor

    module.functional.get_paged = paged
    module.functional.prefetch_tensor = module.functional.fill = returning()


def install() -> None:
    for module, path, name in REFUSED:
        after_import(module, functools.partial(refuse, path, name))
    after_import("bitsandbytes", patch_bitsandbytes)
    torch.compile = uncompiled
    after_import("transformers.modeling_utils", patch_transformers)
