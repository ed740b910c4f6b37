"""Weighs autograd graphs, which hold tensors that Python has no other way to see."""

from __future__ import annotations

import heapq
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from . import objects, tensors
from .amount import Amount

if TYPE_CHECKING:
    from .scales import Scales

# Leaves are numbered so, to run first in backward.
LEAF_NUMBER = 2**64 - 1
MARK_KEY = "watchgpu"
# A longer chain is weighed by its newest whole steps.
CHAIN_WORK = 1000
MOST_CHAIN_WORK = 12_000

# PyTorch 2.5 shows what a node has saved only by unpacking it, which may run the job's code.
CAN_SEE_SAVED = hasattr(torch._C._autograd.SavedTensor, "data")

saved_names: dict[str, list[str]] = {}


def number_of(node: Any) -> int:
    """Nodes are numbered as they are made. PyTorch tells the number since 2.1."""
    read = getattr(type(node), "_sequence_nr", None)
    return 0 if read is None else int(read(node))


def saved_in(node: Any) -> Iterator[Any]:
    """By the raw fields: the others would run a checkpointed forward pass again."""
    if tensors.is_context(node):
        yield from objects.attributes_of(node, objects.layout_of(node)).values()
    name = type(node).__name__
    if name == "AccumulateGrad":
        yield node.variable
    if name not in saved_names:
        saved_names[name] = [n for n in dir(type(node)) if n.startswith("_raw_saved_")]
    for field in saved_names[name]:
        try:
            saved = getattr(node, field)
        except RuntimeError:
            # Backward has freed them.
            continue
        for each in saved if type(saved) is tuple else (saved,):
            yield getattr(each, "data", None)


class Walk:
    """From the newest node back."""

    def __init__(self, top: Any, scales: Scales) -> None:
        self.scales = scales
        self.amount = Amount()
        self.frontier: list[tuple[int, int, Any]] = []
        self.reach(top)

    def reach(self, node: Any) -> None:
        if node is not None and self.scales.is_new(node):
            heapq.heappush(self.frontier, (-number_of(node), id(node), node))

    def go(self, work: int, down_to: float = -1) -> Amount:
        """All that has been walked so far. It stops before the node of number `down_to`."""
        scales, amount, limit = self.scales, self.amount, self.scales.work + work
        while self.frontier and scales.work < limit and -self.frontier[0][0] > down_to:
            negated, _, node = heapq.heappop(self.frontier)
            scales.work += 1
            amount.nodes += -negated != LEAF_NUMBER
            for saved in saved_in(node):
                if saved is not None:
                    held = scales.weigh(saved, follows_graphs=False)
                    held.saved, held.unshown = held.gpu + held.host, 0
                    amount.add(held)
            for parent, _ in node.next_functions:
                self.reach(parent)
        return amount

    @property
    def position(self) -> int:
        """The number of the newest node that is still to be walked."""
        return max((-n for n, _, _ in self.frontier if -n != LEAF_NUMBER), default=0)


class Token:
    """It lives as long as the node that it is left on."""


class Mark(NamedTuple):
    """What a variable's graph was at the last survey."""

    token: weakref.ref[Token]
    number: int
    step: int
    amount: Amount

    @property
    def is_alive(self) -> bool:
        return self.token() is not None


def mark(node: Any, step: int, amount: Amount) -> Mark:
    token = node.metadata.setdefault(MARK_KEY, Token())
    return Mark(weakref.ref(token), number_of(node), step, amount)


def weigh_chain(top: Any, earlier: Mark | None, step: int, scales: Scales) -> Amount:
    """Of a variable whose graph may reach back through earlier steps."""
    walk, number = Walk(top, scales), number_of(top)
    if earlier is None or number < earlier.number or not number:
        return walk.go(CHAIN_WORK)
    if number == earlier.number:
        return earlier.amount

    fresh = number - earlier.number
    per_step = fresh / max(1, step - earlier.step)
    began = scales.work
    # The newest step shares tensors with variables, so it is no sample of the others.
    newest = Amount().add(walk.go(MOST_CHAIN_WORK // 2, number - per_step))
    steps = 0
    while walk.frontier and (steps == 0 or scales.work - began < CHAIN_WORK):
        steps += 1
        walk.go(MOST_CHAIN_WORK // 2, number - (steps + 1) * per_step)
    if not walk.frontier:
        return walk.amount
    walked = max(1, number - per_step - walk.position)
    return Amount().add(earlier.amount).add(walk.amount.minus(newest), fresh / walked)
