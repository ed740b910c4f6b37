"""torch.cuda and torch.accelerator, as they answer on the GPU that was named."""

from __future__ import annotations

import collections
import contextlib
import time
from types import SimpleNamespace
from typing import Any

import torch

from .answer import REQUEST
from .ledger import LEDGER
from .patching import around, returning
from .placement import GPU, is_gpu

FIRST_BF16 = 8
IDLE = """
    init _lazy_init _lazy_call set_device set_device_index set_device_idx set_stream synchronize ipc_collect
    manual_seed manual_seed_all seed seed_all set_rng_state set_rng_state_all set_sync_debug_mode
    reset_peak_memory_stats reset_max_memory_allocated reset_max_memory_cached
    reset_accumulated_memory_stats set_per_process_memory_fraction
"""
AUTOCAST_STATE = (
    "is_autocast_enabled set_autocast_enabled get_autocast_dtype set_autocast_dtype"
)


class Scope(contextlib.nullcontext):  # type: ignore[type-arg]
    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        super().__init__()


class Event:
    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        self.record()

    def record(self, _stream: Any = None) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return 1000 * (end.seconds - self.seconds)

    wait = synchronize = returning()
    query = returning(True)


class Stream(Scope):
    device, cuda_stream = GPU, 0
    wait_stream = wait_event = synchronize = returning()
    query, is_capturing = returning(True), returning(False)

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


def patch_generator() -> None:
    real = torch.Generator

    class AnyGenerator(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real)

    class Generator(real, metaclass=AnyGenerator):  # type: ignore[misc,valid-type]
        device = GPU

        def __new__(cls, device: Any = "cpu") -> Any:
            return real.__new__(cls) if is_gpu(device) else real(device)

        def __init__(self, device: Any = "cpu") -> None:
            pass

    torch.Generator = Generator


def patch_device() -> None:
    """A build without CUDA has no meaning for `torch.device(0)`."""
    real = torch.device
    with contextlib.suppress(RuntimeError):
        if real(0).type == "cuda":
            return

    class AnyDevice(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            is_index = len(args) == 1 and type(args[0]) is int
            return real("cuda", *args) if is_index else real(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real)

        # torch looks annotations up in tables of types.
        def __eq__(cls, other: object) -> bool:
            return other is real or other is cls

        def __hash__(cls) -> int:
            return hash(real)

    torch.device = AnyDevice("device", (), {"__module__": "torch"})


def patch_autocast() -> None:
    """The emulation runs on the CPU's autocast, so questions about CUDA's go there."""

    def on_cpu(original: Any, *args: Any, **kwargs: Any) -> Any:
        args = (*args, *kwargs.values())
        return original(
            "cpu", *(args[1:] if args and isinstance(args[0], str) else args)
        )

    for name in AUTOCAST_STATE.split():
        around(torch, name)(on_cpu)
    torch.get_autocast_gpu_dtype = lambda: torch.get_autocast_dtype("cpu")
    torch.set_autocast_dtype("cpu", torch.float16)


def answers() -> dict[str, Any]:
    gpu = REQUEST["gpu"]
    major, minor = divmod(round(10 * gpu["capability"]), 10)
    total = gpu["totalBytes"]
    properties = SimpleNamespace(
        name=gpu["name"],
        major=major,
        minor=minor,
        total_memory=total,
        multi_processor_count=gpu["multiprocessors"],
        warp_size=32,
    )

    def taken(*_args: Any, **_kwargs: Any) -> int:
        return LEDGER.live_bytes

    def room(*_args: Any, **_kwargs: Any) -> tuple[int, int]:
        return max(0, total - LEDGER.live_bytes), total

    counters = "memory_allocated max_memory_allocated memory_reserved max_memory_reserved memory_cached"
    constants = {
        **dict.fromkeys(IDLE.split()),
        **dict.fromkeys(
            ["current_device", "current_device_index", "current_device_idx"], 0
        ),
        **dict.fromkeys(["initial_seed", "utilization"], 0),
        **dict.fromkeys(["current_stream", "default_stream"], Stream()),
        "is_available": True,
        "is_initialized": True,
        "is_current_stream_capturing": False,
        "is_tf32_supported": major >= FIRST_BF16,
        "current_accelerator": torch.device("cuda"),
        "get_device_name": gpu["name"],
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
        "get_arch_list": [f"sm_{major}{minor}"],
        "get_rng_state": torch.get_rng_state(),
        "get_rng_state_all": [torch.get_rng_state()],
        "memory_stats": collections.defaultdict(int),
        "memory_summary": "",
    }
    return {
        **{name: returning(value) for name, value in constants.items()},
        **dict.fromkeys(counters.split(), taken),
        **dict.fromkeys(["mem_get_info", "get_memory_info"], room),
        **dict.fromkeys(
            ["device", "device_of", "device_index", "stream", "StreamContext"], Scope
        ),
        "is_bf16_supported": lambda including_emulation=True: (
            including_emulation or major >= FIRST_BF16
        ),
        "device_count": lambda: REQUEST["gpus"],
        "empty_cache": LEDGER.empty_cache,
        "Stream": Stream,
        "Event": Event,
    }


def install() -> None:
    modules = [
        torch.cuda,
        torch.cuda.memory,
        torch.cuda.random,
        getattr(torch, "accelerator", None),
    ]
    for name, value in answers().items():
        for module in modules:
            if hasattr(module, name):
                setattr(module, name, value)
    for name in ("range_push", "range_pop", "mark"):
        setattr(torch.cuda.nvtx, name, returning())
    torch.version.cuda = torch.version.cuda or "12.8"
    torch.backends.cuda.is_built = returning(True)
    torch.backends.mps.is_available = returning(False)
    # Both are kernels of their own, which would reach for the driver or hide their ops.
    torch.nn.RNNBase.flatten_parameters = returning()
    torch.backends.mha.set_fastpath_enabled(False)
    patch_device()
    patch_generator()
    patch_autocast()
