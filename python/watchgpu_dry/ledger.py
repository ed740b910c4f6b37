"""Which CPU storages stand for GPU memory, and the order in which they came and went."""

from __future__ import annotations

import json
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from watchgpu_trace.failure import users_line

# As in lib/estimate/models/trace/dry-run/format.ts.
ALLOCATE, FREE, CALL, EMPTY_CACHE, BEGIN = range(5)
PHASES = ["load", "forward", "backward", "optimizer", "validation"]


def key_of(tensor: Tensor) -> int | None:
    try:
        key: int = torch._C._storage_address(tensor)
    except (RuntimeError, NotImplementedError):
        # A sparse tensor has no storage.
        return None
    return key


class Table:
    """Numbers distinct rows."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}

    def add(self, row: Any) -> int:
        return self.numbers.setdefault(row, len(self.numbers))

    def rows(self) -> list[Any]:
        return list(self.numbers)


class Ledger:
    def __init__(self) -> None:
        self.events: list[tuple[int, int]] = []
        # The bytes, use and site of each.
        self.allocations: list[list[Any]] = []
        self.sites, self.calls, self.tensors = Table(), Table(), Table()
        # By storage: its place in `allocations`.
        self.live: dict[int, int] = {}
        # Storages, on the host too, whose values were not computed or come from such.
        self.blank: set[int] = set()
        self.watched: dict[int, object] = {}
        self.live_bytes = self.peak_bytes = 0
        self.phase = "load"
        self.lock = threading.RLock()

    def holds(self, tensor: Tensor) -> bool:
        return key_of(tensor) in self.live

    def allocate(self, storage: Any, op: str, use: str | None = None) -> None:
        key, size = storage._cdata, storage.nbytes()
        if key in self.live:
            return
        use = use or ("optimizer" if self.phase == "optimizer" else "activations")
        self.watch(storage)
        with self.lock:
            self.live[key] = number = len(self.allocations)
            self.allocations.append([size, use, self.sites.add((op, users_line()))])
            self.events.append((ALLOCATE, number))
            self.live_bytes += size
            self.peak_bytes = max(self.peak_bytes, self.live_bytes)

    def mark_blank(self, storage: Any) -> None:
        self.watch(storage)
        self.blank.add(storage._cdata)

    def watch(self, storage: Any) -> None:
        key = storage._cdata
        if key not in self.watched:
            self.watched[key] = weakref.ref(storage, lambda _: self.on_freed(key))

    def on_freed(self, key: int) -> None:
        del self.watched[key]
        self.blank.discard(key)
        self.free(key)

    def free(self, key: int | None) -> None:
        if key in self.live:
            number = self.live.pop(key)
            self.events.append((FREE, number))
            self.live_bytes -= self.allocations[number][0]

    def label(self, tensors: Iterable[object], use: str) -> None:
        for tensor in tensors:
            key = key_of(tensor) if isinstance(tensor, Tensor) else None
            if key in self.live:
                self.allocations[self.live[key]][1] = use

    def describe(self, tensor: Tensor) -> int:
        return self.tensors.add((str(tensor.dtype).partition(".")[2], *tensor.shape))

    def call(self, call: dict[str, Any]) -> None:
        self.events.append((CALL, self.calls.add(json.dumps(call))))

    def empty_cache(self) -> None:
        self.events.append((EMPTY_CACHE, 0))

    def begin(self, phase: str) -> None:
        if phase != self.phase:
            self.phase = phase
            self.events.append((BEGIN, PHASES.index(phase)))

    def recording(self) -> dict[str, Any]:
        kinds = Table()
        with self.lock:
            events = [
                (
                    event,
                    kinds.add(tuple(self.allocations[n])) if event == ALLOCATE else n,
                )
                for event, n in list(self.events)
            ]
            return {
                "sites": self.sites.rows(),
                "allocations": kinds.rows(),
                "tensors": self.tensors.rows(),
                "calls": [json.loads(call) for call in self.calls.rows()],
                "events": [number for event in events for number in event],
            }


LEDGER = Ledger()
