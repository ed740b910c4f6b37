"""The loop that probe.cjs times. Arguments: `leak` or `healthy`, then `rows` or `deep`.

Most of a step is a wait, as for a GPU. The CPU time that is left is then small enough
for the probe's share to stand out of its noise.
"""

import gc
import json
import sys
import time
from itertools import islice
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

STEPS, STEPS_AN_EPOCH, WAIT_SECONDS = 2000, 200, 0.01


def surroundings() -> Any:
    """What else a job may have in memory. None of it is trained."""
    if "rows" in sys.argv:
        return [
            {"id": n, "text": f"row {n}", "x": torch.zeros(4)} for n in range(10**6)
        ]
    if "deep" in sys.argv:
        import torchvision

        return torchvision.models.resnet152()
    return None


def main() -> None:
    torch.set_num_threads(1)
    _held = surroundings()
    model = nn.Linear(2, 1024)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    loader = DataLoader(TensorDataset(torch.randn(STEPS_AN_EPOCH, 8, 2)), None)
    batches = (inputs for _ in range(STEPS) for (inputs,) in loader)
    kept, longest, leaks = [], 0.0, "leak" in sys.argv
    gc.collect()

    began, cpu = time.perf_counter(), time.process_time()
    last = began
    for inputs in islice(batches, STEPS):
        outputs = model(inputs)
        outputs.sum().backward()
        optimizer.step()
        if leaks:
            kept.append(outputs.detach())
        time.sleep(WAIT_SECONDS)
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    cpu = time.process_time() - cpu
    print(json.dumps({"seconds": last - began, "cpuSeconds": cpu, "longest": longest}))


if __name__ == "__main__":
    main()
