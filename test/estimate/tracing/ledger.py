"""Records when each tensor storage is allocated and freed."""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten


@dataclass
class Event:
    change: int
    label: str


class Ledger(TorchDispatchMode):
    """Counts requested bytes: no allocator rounding, and nothing inside a kernel."""

    def __init__(self) -> None:
        super().__init__()
        self.events: list[Event] = []
        self.live: dict[int, Event] = {}
        # The storage that the latest op added a gradient to, and the sum's allocation.
        self.accumulation: tuple[int, Event] | None = None

    def mark(self, label: str) -> None:
        self.events.append(Event(0, f"== {label}"))

    def totals(self) -> Iterator[int]:
        total = 0
        for event in self.events:
            total += event.change
            yield total

    def live_bytes(self) -> int:
        return sum(event.change for event in self.events)

    def peak_bytes(self) -> int:
        return max(self.totals())

    def track(self, tensor: torch.Tensor, origin: str) -> None:
        storage = tensor.untyped_storage()
        if id(storage) in self.live:
            return
        dtype = str(tensor.dtype).removeprefix("torch.")
        label = f"#{len(self.events)} {origin} {dtype}{list(tensor.shape)}"
        self.live[id(storage)] = event = Event(storage.nbytes(), label)
        self.events.append(event)
        weakref.finalize(storage, self.release, id(storage), storage.nbytes())

    def release(self, key: int, size: int) -> None:
        label = self.live.pop(key).label
        if self.accumulation is not None and self.accumulation[0] == key:
            # Autograd adds in place to a gradient that nothing else holds, but never
            # under a dispatch mode. Dying with the addition shows that nothing did.
            self.accumulation[1].change = 0
            self.accumulation[1].label += " (in place)"
            self.accumulation = None
        else:
            self.events.append(Event(-size, label))

    def __torch_dispatch__(
        self, op: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = op(*args, **(kwargs or {}))
        outputs = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        # lift_fresh is torch.tensor(...), such as an optimizer's step count: host memory.
        if not outputs or op.is_view or op is aten.lift_fresh.default:
            return result
        self.accumulation = None
        if op._schema.is_mutable and any(x is args[0] for x in outputs):
            return result
        node = torch._C._current_autograd_node()
        origin = op.overloadpacket.__name__ + (f" in {node.name()}" if node else "")
        for output in outputs:
            self.track(output, origin)
        if node and op is aten.add.Tensor and not torch.is_grad_enabled():
            self.note_accumulation(args[0], result)
        return result

    def note_accumulation(self, gradient: torch.Tensor, total: torch.Tensor) -> None:
        old, new = gradient.untyped_storage(), total.untyped_storage()
        if not gradient._is_view() and old.nbytes() == new.nbytes():
            self.accumulation = (id(old), self.live[id(new)])

    def explain(self) -> None:
        """Prints each allocation and free, and the running total."""
        peak = self.peak_bytes()
        for event, total in zip(self.events, self.totals()):
            note = " <- peak" if total == peak and event.change > 0 else ""
            print(f"{total:>14} {event.change:>+13} {event.label}{note}")
