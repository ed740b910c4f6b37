"""Runs one task of calibrate.cjs, which is its argument, and prints the result as JSON."""

import gc
import json
import random
import sys
import time
from typing import Any

import frameworks
import torch
from subjects import DEVICE, Job, trainer
from torch import nn
from torch.utils.data import DataLoader

STEPS = 3
IS_REAL = DEVICE == "cuda"


def train(job: Job, size: int, count: int = 1) -> nn.Module:
    """For `count` epochs under a real trainer, or a few steps in a plain loop."""
    if job["trainer"] != "pytorch":
        return getattr(frameworks, job["trainer"])({**job, "batchSize": size}, count)
    model, step = trainer(job)
    for _ in range(STEPS):
        # A loop holds the last step's outputs while it makes the next.
        _outputs = step(size)
    return model


def peaks(job: Job, count: int = 1) -> dict[str, Any]:
    model = train(job, job["batchSize"], count)
    return {
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "allocatedBytes": torch.cuda.max_memory_allocated() if IS_REAL else None,
        "reservedBytes": torch.cuda.max_memory_reserved() if IS_REAL else None,
        "lastReservedBytes": torch.cuda.memory_reserved() if IS_REAL else None,
    }


def largest_batch(job: Job, cap: int, limit: int) -> dict[str, Any]:
    """By bisection below `limit`, with the allocator held to `cap` bytes."""
    if IS_REAL:
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(cap / total)
    fits, fails = 0, limit
    while fails - fits > 1:
        size = (fits + fails) // 2
        try:
            train(job, size)
            fits = size
        except torch.cuda.OutOfMemoryError:
            fails = size
        gc.collect()
        torch.cuda.empty_cache()
    # If nothing failed, the search found its own limit and not the card's.
    return {"maxBatchSize": fits if fails < limit else None}


def epochs(
    job: Job, count: int, seconds: float, leak: int, varies: str | None = None
) -> dict[str, Any]:
    """Keeps `leak` bytes at each step, and draws the size that `varies` anew. The probe counts epochs by the loader."""
    _, step = trainer(job)
    loader, kept = DataLoader(range(4)), []
    for _ in range(count):
        for _ in loader:
            eighths = random.randint(2, 8)
            changes = {varies: job[varies] * eighths // 8} if varies else {}
            step(job["batchSize"], **changes)
            kept.append(torch.empty(leak, dtype=torch.uint8, device=DEVICE))
            time.sleep(seconds / len(loader))
    return {}


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    task = json.loads(sys.argv[1])
    tasks: dict[str, Any] = {"peaks": peaks, "batch": largest_batch, "epochs": epochs}
    result = tasks[task.pop("task")](**task)
    answer = json.dumps({**result, "torchVersion": str(torch.__version__)})
    print(f"\n{answer}", flush=True)
    # So that the driver's list of processes is read while the cache is still held.
    time.sleep(1.5)


if __name__ == "__main__":
    main()
