"""Plain training loops, on data that they make: `loops.py KIND --batch-size N`.

With --measure the loop runs for real, and prints the peak of its tensors.
"""

from __future__ import annotations

import argparse
import copy
import itertools
import os
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WIDTH, LENGTH = 256, 64


class Tokens(TensorDataset):
    # Like torchvision's, it is a module that runs for each sample.
    transform = nn.Identity()

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return (self.transform(self.transform(self.tensors[0][index])),)


def loader(
    batch_size: int, batches: int, **options: object
) -> DataLoader[tuple[Tensor, ...]]:
    tokens = torch.randint(1000, (batches * batch_size, LENGTH))
    return DataLoader(Tokens(tokens), batch_size, **options)


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
    )


class Network(nn.Module):
    def __init__(self, is_checkpointed: bool = False) -> None:
        super().__init__()
        self.is_checkpointed = is_checkpointed
        self.embedding, self.head = nn.Embedding(1000, WIDTH), nn.Linear(WIDTH, 1000)
        self.blocks = nn.ModuleList(mlp() for _ in range(4))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens) + torch.ones(LENGTH, WIDTH, device=tokens.device)
        for i, block in enumerate(self.blocks):
            if self.is_checkpointed:
                x = x + checkpoint(block, x, use_reentrant=i % 2 == 0)
            else:
                x = x + block(x)  # holds the most
        return functional.cross_entropy(self.head(x).flatten(0, 1), tokens.flatten())


def train(model: nn.Module, batch_size: int, is_mixed: bool = False) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    scaler = torch.amp.GradScaler(DEVICE, enabled=is_mixed)
    for (tokens,) in loader(batch_size, 5, num_workers=1, pin_memory=is_mixed):
        optimizer.zero_grad()
        with torch.autocast(DEVICE, enabled=is_mixed):
            loss = model(tokens.to(DEVICE))
        assert torch.isfinite(loss)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


def plain(batch_size: int) -> None:
    model = Network().to(DEVICE)
    average = copy.deepcopy(model).eval()
    train(model, batch_size)
    with torch.inference_mode():
        for (tokens,) in loader(2 * batch_size, 2):
            average(tokens.to(DEVICE))


def mixed(batch_size: int) -> None:
    train(Network().to(DEVICE), batch_size, is_mixed=True)


def frugal(batch_size: int) -> None:
    train(Network(is_checkpointed=True).to(DEVICE), batch_size)


def classify(model: nn.Module, shape: tuple[int, ...]) -> None:
    optimizer = torch.optim.SGD(model.to(DEVICE).parameters(), momentum=0.9)
    for _ in range(5):
        optimizer.zero_grad()
        model(torch.rand(shape).to(DEVICE)).sum().backward()
        optimizer.step()


def residual(batch_size: int) -> None:
    import torchvision

    classify(torchvision.models.resnet50(), (batch_size, 3, 96, 96))


def convolutional(batch_size: int) -> None:
    layers = [
        nn.Conv2d(16, 32, 3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 62 * 62, 10),
    ]
    classify(nn.Sequential(*layers), (batch_size, 16, 64, 64))


def adversarial(batch_size: int) -> None:
    """The generator steps once for five of the critic's."""
    generator, critic = mlp().to(DEVICE), mlp().to(DEVICE)
    makes, judges = (torch.optim.Adam(x.parameters()) for x in (generator, critic))
    random = torch.Generator(DEVICE).manual_seed(0)
    for step in itertools.count(1):
        noise = torch.randn(batch_size, WIDTH, device=DEVICE, generator=random)
        critic(generator(noise).detach()).mean().backward()
        judges.step()
        if step % 5 == 0:
            critic(generator(noise)).mean().backward()
            makes.step()


def routed(batch_size: int) -> None:
    gate, experts = nn.Linear(WIDTH, 2).cuda(), nn.ModuleList([mlp(), mlp()]).cuda()
    optimizer = torch.optim.SGD([*gate.parameters(), *experts.parameters()])
    while True:
        x = torch.randn(batch_size * LENGTH, WIDTH).cuda()
        choice = gate(x).argmax(1)
        shares = [x[choice == i] for i in range(2)]  # steered
        sum(expert(share).sum() for expert, share in zip(experts, shares)).backward()
        optimizer.step()


def parallel(batch_size: int) -> None:
    torch.distributed.init_process_group("nccl")
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    model = nn.parallel.DistributedDataParallel(Network().to(rank), device_ids=[rank])
    torch.distributed.all_reduce(torch.ones(1, device=rank))
    train(model, batch_size)


def sharded(_batch_size: int) -> None:
    from torch.distributed.fsdp import FullyShardedDataParallel

    FullyShardedDataParallel(Network())


def failing(batch_size: int) -> None:
    model = mlp().to(DEVICE)
    model(torch.rand(batch_size, WIDTH, device=DEVICE)).sum().backward()
    torch.optim.SGD(model.parameters()).step()
    raise SystemExit("the loss diverged")


def measure(work: Callable[[], None]) -> int:
    if DEVICE == "cuda":
        work()
        return int(torch.cuda.max_memory_allocated())
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = [
        x for x in profile.profiler.kineto_results.events() if x.name() == "[memory]"
    ]
    events.sort(key=lambda x: x.start_ns())
    return int(max(itertools.accumulate(x.nbytes() for x in events)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("kind")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--measure", action="store_true")
    given = parser.parse_args()
    if given.measure:
        print(measure(lambda: globals()[given.kind](given.batch_size)))
    else:
        globals()[given.kind](given.batch_size)
