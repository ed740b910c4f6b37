"""Weighs objects. Each object and each storage counts once, for whoever is weighed first."""

from __future__ import annotations

import sys
from typing import Any

from . import graphs, objects, tensors
from .amount import Amount
from .objects import ARRAY, ATOM, IGNORED, MAPPING, SEQUENCE, TENSOR, Layout

# A longer container is weighed by a sample, so that a data set costs no more than a batch.
LONGEST = {SEQUENCE: 16, MAPPING: 64}
SAMPLE_ITEMS = 16
FEWEST_SAMPLE_ITEMS = 3
# Work is counted in references and graph nodes, so that two surveys give up at the same place.
SAMPLE_WORK = 1500
ITEM_WORK = 3000
DEEPEST_SAMPLE = 4
# Passing over this many items costs as much as weighing one.
SKIPS_A_WORK = 200
# Rows of one batch share its storage. A tensor and its base are only aliases.
FEWEST_SHARERS = 5


def is_long(value: object, layout: Layout) -> bool:
    return layout.form in LONGEST and objects.size_of(value) > LONGEST[layout.form]


def sample_of(value: object, layout: Layout) -> list[tuple[Any, Any]]:
    """At a power of two apart, so that a list that grows keeps most of its sample."""
    length = objects.size_of(value)
    if layout.container is not list and layout.container is not tuple:
        length = min(length, objects.FURTHEST_IN_ORDER)
    stride = 1 << max(0, (length // SAMPLE_ITEMS).bit_length() - 1)
    return objects.items_of(value, layout, stride)


class Scales:
    def __init__(self) -> None:
        # The objects too, since the id of one that has died is given out again.
        self.seen: dict[int, Any] = {}
        self.storages: set[int] = set()
        self.work = 0
        self.sample_depth = 0

    def is_new(self, value: object) -> bool:
        if id(value) in self.seen:
            return False
        self.seen[id(value)] = value
        return True

    def add_tensor(self, tensor: Any, amount: Amount) -> int:
        """Returns the size of its storage, whoever bears that."""
        storage = tensors.storage_of(tensor)
        if storage is None:
            return 0
        size: int = storage.nbytes()
        if storage._cdata in self.storages:
            return size
        sharers = tensors.sharers_of(tensor, storage) if self.sample_depth else 1
        if sharers < FEWEST_SHARERS:
            sharers = 1
            self.storages.add(storage._cdata)
            amount.unshown += max(0, size - tensors.shown_bytes(tensor))
        if tensors.memory_of(storage) == "gpu":
            amount.gpu += size / sharers
        else:
            amount.host += size / sharers
            amount.shared += storage.is_shared() * size / sharers
        return size

    def add_array(self, array: Any, amount: Amount) -> None:
        base = objects.array_field(array, "base")
        size = objects.size_of(array)
        if base is None or (
            # Beside the sharers, this function and the call refer to it.
            self.sample_depth
            and sys.getrefcount(base) - 2 >= FEWEST_SHARERS
            and id(base) not in self.seen
        ):
            amount.host += size
            return
        held = self.weigh(base, follows_graphs=False)
        held.unshown = max(0, held.total - size)
        amount.add(held)

    def weigh(self, root: Any, follows_graphs: bool = True) -> Amount:
        amount, stack, limit = Amount(), [root], self.work + ITEM_WORK
        while stack and self.work < limit:
            value = stack.pop()
            self.work += 1
            layout = objects.layout_of(value)
            if layout.form == IGNORED or not self.is_new(value):
                continue
            if layout.form == ATOM:
                amount.host += layout.container.__sizeof__(value)
                continue
            if layout.form == ARRAY:
                self.add_array(value, amount)
                continue
            if layout.form == TENSOR:
                self.add_tensor(value, amount)
                if follows_graphs:
                    walk = graphs.Walk(tensors.graph_of(value), self)
                    amount.add(walk.go(limit - self.work))
            elif is_long(value, layout):
                amount.add(self.weigh_items(value, layout))
            elif layout.form in LONGEST:
                for key, item in objects.items_of(value, layout):
                    stack += (key, item) if layout.form == MAPPING else (item,)
            for _, pairs in objects.fields_of(value, layout):
                stack += (child for _, child in pairs)
        return amount

    def weigh_items(self, value: Any, layout: Layout) -> Amount:
        """The first item bears what all of them share, so only the others are multiplied."""
        if self.sample_depth >= DEEPEST_SAMPLE:
            return Amount()
        weights: list[Amount] = []
        limit = self.work + SAMPLE_WORK
        self.sample_depth += 1
        if layout.container is not list:
            self.work += (
                min(objects.size_of(value), objects.FURTHEST_IN_ORDER) // SKIPS_A_WORK
            )
        for key, item in sample_of(value, layout):
            weights.append(self.weigh(item))
            if layout.form == MAPPING:
                weights[-1].add(self.weigh(key))
            if self.work >= limit and len(weights) >= FEWEST_SAMPLE_ITEMS:
                break
        self.sample_depth -= 1
        amount, *others = weights or [Amount()]
        for weight in others:
            amount.add(weight, (objects.size_of(value) - 1) / len(others))
        return amount
