"""One process stands for each rank of DDP. Its collectives reach no one."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from watchgpu_confine.patching import after_import

from . import answer
from .course import COURSE
from .findings import note
from .ledger import LEDGER
from .patching import around, returning
from .placement import GPU

MIB = 2**20


def init_process_group(original: Any, *args: Any, **kwargs: Any) -> None:
    # Importing it registers the backend.
    from torch.testing._internal.distributed import fake_pg  # noqa: F401

    given = args[3] if len(args) > 3 else kwargs.get("world_size", -1)
    size = given if given > 0 else int(os.environ.get("WORLD_SIZE", "1"))
    COURSE.facts["gpus"] = size
    original("fake", rank=0, world_size=size, store=dist.HashStore())


def new_group(original: Any, ranks: Any = None, *_args: Any, **_kwargs: Any) -> Any:
    return original(ranks)


def wrap_model(
    self: Any, module: nn.Module, device_ids: Any = None, *_args: Any, **options: Any
) -> None:
    """The real reducer fails on a group that is not real. Its buckets are a copy of the gradients."""
    nn.Module.__init__(self)
    self.module, self.device_ids, self.device = module, device_ids, GPU
    self.process_group, self.require_backward_grad_sync = dist.group.WORLD, True
    self.find_unused_parameters = options.get("find_unused_parameters", False)
    self.broadcast_buffers = options.get("broadcast_buffers", True)
    sizes = [0]
    for weight in module.parameters():
        if sizes[-1] >= (options.get("bucket_cap_mb") or 25) * MIB:
            sizes.append(0)
        sizes[-1] += weight.numel() * weight.element_size() * weight.requires_grad
    if options.get("gradient_as_bucket_view"):
        note("bucket-views")
    self.buckets = [torch.empty(size, dtype=torch.uint8, device=GPU) for size in sizes]
    LEDGER.label(self.buckets, "gradients")


def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
    def move(x: Any) -> Any:
        return x.to(GPU) if isinstance(x, torch.Tensor) else x

    return self.module(
        *map(move, args), **{name: move(x) for name, x in kwargs.items()}
    )


def forward_on_one(self: Any, *args: Any, **kwargs: Any) -> Any:
    if len(self.device_ids) > 1:
        answer.stop(unsupported="DataParallel over several GPUs")
    return forward(self, *args, **kwargs)


def believe_in(count: int) -> None:
    answer.REQUEST["gpus"] = max(answer.REQUEST["gpus"], count)


def launch_first_rank(launch: Any, *args: Any) -> Any:
    """In place of torchrun's rendezvous, which would open ports and wait for other hosts."""
    config = launch._config
    each, size = config.nproc_per_node, config.nproc_per_node * config.max_nodes
    ranks = {
        "RANK": 0,
        "LOCAL_RANK": 0,
        "GROUP_RANK": 0,
        "WORLD_SIZE": size,
        "LOCAL_WORLD_SIZE": each,
    }
    os.environ.update({name: str(value) for name, value in ranks.items()})
    os.environ.update(
        MASTER_ADDR="127.0.0.1", MASTER_PORT="29500", TORCHELASTIC_RUN_ID="none"
    )
    if callable(launch._entrypoint):
        believe_in(each)
        return {0: launch._entrypoint(*args)}
    words = [str(word).replace("${local_rank}", "0") for word in args]
    sys.exit(subprocess.call([launch._entrypoint, *words]))


def patch_launcher(module: ModuleType) -> None:
    module.elastic_launch.__call__ = launch_first_rank


def spawn_first_rank(
    fn: Any, args: Any = (), nprocs: int = 1, *_args: Any, **_kwargs: Any
) -> None:
    believe_in(nprocs)
    fn(0, *args)


def install() -> None:
    believe_in(int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    nn.DataParallel.forward = forward_on_one
    nn.SyncBatchNorm.forward = nn.modules.batchnorm._BatchNorm.forward
    torch.multiprocessing.spawn = torch.multiprocessing.start_processes = (
        spawn_first_rank
    )
    if not dist.is_available():
        return
    for module in (dist, dist.distributed_c10d):
        around(module, "init_process_group")(init_process_group)
        around(module, "new_group")(new_group)
        module.barrier = module.monitored_barrier = module.broadcast_object_list = (
            returning()
        )
    dist.is_nccl_available = returning(True)
    ddp = nn.parallel.DistributedDataParallel
    ddp.__init__, ddp.forward, ddp.train = wrap_model, forward, nn.Module.train
    ddp.no_sync = ddp.join = lambda *_args, **_kwargs: contextlib.nullcontext()
    ddp.register_comm_hook = ddp._set_static_graph = returning()
    after_import("torch.distributed.launcher.api", patch_launcher)
