"""How much memory the process has in use, by the system and by PyTorch's counters."""

from __future__ import annotations

import re
import sys

import torch

RESIDENT = re.compile(rb"Rss(?:Anon|Shmem):\s*(\d+)")
STATUS_BYTES = 16_384


def host_bytes() -> int | None:
    """Without mapped files, which the system can drop. macOS tells only the peak."""
    if sys.platform == "linux":
        with open("/proc/self/status", "rb", buffering=0) as file:
            return (
                1024 * sum(map(int, RESIDENT.findall(file.read(STATUS_BYTES)))) or None
            )
    elif sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    else:
        return None


def gpu_bytes() -> int | None:
    if not torch.cuda.is_initialized():
        return None
    devices = range(torch.cuda.device_count())
    stats = filter(None, map(torch.cuda.memory_stats_as_nested_dict, devices))
    return sum(int(each["allocated_bytes"]["all"]["current"]) for each in stats)


def read_gauges() -> dict[str, int]:
    """By memory. One that cannot be read is left out."""
    levels = {}
    for memory, read in (("gpu", gpu_bytes), ("host", host_bytes)):
        try:
            level = read()
        except (OSError, RuntimeError):
            continue
        if level is not None:
            levels[memory] = level
    return levels
