"""Leaks until the allocator refuses: under a limit on the address space, or with `cuda`, on a GPU."""

import resource
import sys

import torch
from torch import nn

IS_CUDA = "cuda" in sys.argv
LIMIT_BYTES = 2**30

torch.set_num_threads(1)
torch.set_default_device("cuda" if IS_CUDA else "cpu")
model = nn.Sequential(nn.Linear(64, 4096), nn.ReLU(), nn.Linear(4096, 2048))
optimizer = torch.optim.SGD(model.parameters(), 0.01)


class Log:
    def __init__(self):
        self.name, self.outputs = "run", []


def train(log):
    while True:
        outputs = model(torch.randn(16, 64))
        outputs.square().mean().backward()
        optimizer.step()
        log.outputs.append(outputs.detach().repeat(128, 1))  # dies keeps


if IS_CUDA:
    torch.cuda.set_per_process_memory_fraction(
        LIMIT_BYTES / torch.cuda.mem_get_info()[1]
    )
else:
    with open("/proc/self/statm") as sizes:
        mapped = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(
        resource.RLIMIT_AS, (mapped + LIMIT_BYTES, resource.RLIM_INFINITY)
    )
train(Log())
