"""How much something keeps alive."""

from __future__ import annotations

# An autograd node with nothing saved took 390 to 750 bytes of RAM in PyTorch 2.13.
NODE_BYTES = 512


class Amount:
    __slots__ = ("gpu", "host", "nodes", "saved", "shared", "unshown")

    def __init__(self) -> None:
        self.gpu = 0.0
        self.host = 0.0
        self.nodes = 0.0
        # Of the bytes: those that a graph has saved for backward,
        self.saved = 0.0
        # those that came from a loader's worker, which the system may not count as ours,
        self.shared = 0.0
        # and those that views leave out.
        self.unshown = 0.0

    def add(self, other: Amount, times: float = 1.0) -> Amount:
        self.gpu += times * other.gpu
        self.host += times * other.host
        self.nodes += times * other.nodes
        self.saved += times * other.saved
        self.shared += times * other.shared
        self.unshown += times * other.unshown
        return self

    def minus(self, other: Amount) -> Amount:
        return Amount().add(self).add(other, -1)

    def bytes_in(self, memory: str) -> float:
        return self.gpu if memory == "gpu" else self.host + NODE_BYTES * self.nodes

    @property
    def total(self) -> float:
        return self.gpu + self.host + NODE_BYTES * self.nodes
