"""Growth that no variable explains: a cycle, or something in a library that holds on."""

from __future__ import annotations

import gc
import math
from collections import deque
from typing import Any

from . import objects, tensors
from .climb import Climb
from .findings import Finding
from .growers import LEAST_RISES, MIB
from .origins import Origin, Origins

LEAST_GROWTH_BYTES = 16 * MIB
# With no tensor to show for it, growth must be well beyond the heap's own drift.
LEAST_NAMELESS_BYTES, LEAST_NAMELESS_RISES = 512 * MIB, 5
# The heap moves in smaller steps than this all the time.
LEAST_RISE_BYTES = MIB
RECENT_RISES = 5
# Tensors that stay alive must match the gauge's rate within this factor.
# The system's figure has overstated a leak more than twice.
RATE_TOLERANCE = 4
# For each byte by which the variables have grown or swung, the gauge may be off by this many.
# The heap keeps what it once had. The GPU's counter is exact, but our samples are not.
SLACK = {"host": 2.0, "gpu": 0.5}
# Tensors of the last steps are still in use.
STEPS_TO_DIE = 4
CYCLE_WORK = 2000
KEY = "(unexplained)"


class Orphans:
    """Of one memory: follows what its gauge shows, less what the surveys find."""

    def __init__(self, memory: str, step: int) -> None:
        self.memory = memory
        self.least_rest = self.least_found = math.inf
        self.most_found = 0.0
        self.climb = Climb(step, 0)
        self.rates: deque[float] = deque(maxlen=RECENT_RISES)
        # What was made in a few steps, and how many those were.
        self.made: list[Origin] = []
        self.made_in = 1
        # The step of the first survey after them, and what it found.
        self.baseline: tuple[int, float] | None = None
        self.searched_at_bytes = 0.0
        self.first_pass = 0
        self.found: Finding | None = None

    def note(self, step: int, level: float, found: float) -> None:
        self.least_found = min(self.least_found, found)
        self.most_found = max(self.most_found, found)
        self.least_rest = min(self.least_rest, level - found)
        rest, high = level - found - self.least_rest, self.climb.high
        gap = step - self.climb.rose_at
        self.climb.note(
            step, rest if rest >= high + LEAST_RISE_BYTES else min(rest, high)
        )
        if self.climb.rises == 0:
            self.rates.clear()
        elif self.climb.rose_at == step:
            self.rates.append((rest - high) / max(1, gap))
        if self.wants_survey(step):
            self.judge(step, found)

    @property
    def rate(self) -> float:
        """A median, since libraries load and checkpoints are saved in jumps."""
        return sorted(self.rates)[(len(self.rates) - 1) // 2] if self.rates else 0

    @property
    def growth(self) -> float:
        return min(
            self.climb.growth, self.rate * (self.climb.rose_at - self.climb.began_at)
        )

    def is_growing(
        self, least_bytes: float = LEAST_GROWTH_BYTES, rises: int = LEAST_RISES
    ) -> bool:
        slack = SLACK[self.memory] * (self.most_found - self.least_found)
        is_large = self.growth >= least_bytes + slack
        return is_large and self.climb.has_risen(rises) and not self.climb.is_level

    @property
    def needs_search(self) -> bool:
        is_due = self.climb.growth >= 2 * self.searched_at_bytes
        return not self.made and is_due and self.is_growing()

    def take(self, origins: Origins, steps: int, passes: int) -> None:
        """The first step is left out: all that a frame had before then looks new in it."""
        self.made = [
            origin
            for origin in origins.storages.values()
            if origin.line and origin.step > 0 and origin.memory == self.memory
        ]
        self.made_in, self.baseline = max(1, steps - 1), None
        self.searched_at_bytes, self.first_pass = self.climb.growth, passes

    def wants_survey(self, step: int) -> bool:
        """Two, to see how much the variables gain while the tensors get their time to die."""
        is_open = bool(self.made) and self.found is None
        return is_open and (
            not self.baseline or step >= self.baseline[0] + STEPS_TO_DIE
        )

    def poll(self, step: int) -> None:
        self.made = [origin for origin in self.made if not origin.reference.expired()]
        if self.found and not self.made:
            self.climb.clear(step, self.climb.high)
            self.rates.clear()
            self.found, self.searched_at_bytes = None, 0

    def judge(self, step: int, found: float) -> None:
        if self.baseline is None:
            self.baseline = (step, found)
            return
        # A survey only samples a long list, so it cannot say whether a tensor is in one.
        gained = max(0, found - self.baseline[1]) / (step - self.baseline[0])
        self.poll(step)
        rate = sum(origin.bytes for origin in self.made) / self.made_in - gained
        if (
            self.made
            and self.rate / RATE_TOLERANCE <= rate <= self.rate * RATE_TOLERANCE
        ):
            self.found = self.describe(max(self.made, key=lambda o: o.bytes), rate)
        else:
            self.made = []

    def describe(self, origin: Origin, rate: float) -> Finding:
        kind, holder, kept_at = "unreachable", origin.name, None
        keeper = origin.keeper and origin.keeper[0]()
        if origin.keeper and keeper is not None:
            _, holder, kept_at = origin.keeper
            if tensors.is_context(keeper):
                kind = "context"
            elif reaches_itself(keeper):
                kind = "cycle"
        facts = (
            KEY,
            kind,
            self.memory,
            holder,
            kept_at,
            origin.line,
            rate,
        )
        return Finding(*facts, kept=0, epochs=0, holds_graph=kind == "context")

    def finding(self, passes: int) -> Finding | None:
        if self.found and self.is_growing():
            kept = self.growth * min(1, self.found.rate / self.rate)
            return self.found._replace(kept=kept, epochs=passes - self.first_pass)
        is_nameless = self.searched_at_bytes > 0 and self.found is None
        if is_nameless and self.is_growing(LEAST_NAMELESS_BYTES, LEAST_NAMELESS_RISES):
            return Finding(
                KEY, "native", self.memory, None, None, None, self.rate, self.growth, 0
            )
        return None


def reaches_itself(start: object) -> bool:
    queue: list[Any] = [start]
    seen = set()
    for value in queue:
        for child in gc.get_referents(value)[:CYCLE_WORK]:
            if child is start:
                return True
            is_shared = objects.layout_of(child).form in (
                objects.IGNORED,
                objects.CLASS,
            )
            is_globals = type(child) is dict and "__spec__" in child
            if len(queue) < CYCLE_WORK and not (
                is_shared or is_globals or id(child) in seen
            ):
                seen.add(id(child))
                queue.append(child)
    return False
