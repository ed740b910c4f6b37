"""Says when a survey is due: soon while something stirs, and ever more seldom while nothing does."""

from __future__ import annotations

import math
import time

from .budget import Budget
from .gauges import read_gauges

MIB = 2**20
ALLOWANCE_SECONDS, SHARE_OF_TIME = 0.06, 0.001
FEWEST_STEPS_APART = 2
# From one survey to the next, the steps grow by one of these factors, or by one in between.
# So the surveys of a run are as many as the logarithm of its steps.
FINEST_RATIO, COARSEST_RATIO, CALM_RATIO = 1.1, 1.7, 4
# The allowance is spread as if this many surveys were still to come.
SURVEYS_AHEAD = 6
STIRRING_BYTES = 2 * MIB
# Memory that has risen by this, and by half of its rise so far, will not wait.
URGENT_BYTES = 32 * MIB
GAUGE_SECONDS = 0.1
# With two optimizers, the variables at hand differ. So wait a little for the same one.
STEPS_TO_WAIT_FOR_SITE = 16


class Pace:
    def __init__(self) -> None:
        self.budget = Budget(ALLOWANCE_SECONDS, SHARE_OF_TIME)
        self.step, self.next_step = 0, 0
        self.next_time = self.next_gauge = 0.0
        self.next_gauge_step = 0
        self.is_stirring = False
        self.site, self.site_seen_at = 0, -math.inf
        self.first_levels: dict[str, int] = {}
        # At any survey, so that memory which swings stirs only once.
        self.highest_levels: dict[str, int] = {}

    def is_due(self, step: int, site: int) -> bool:
        if site == self.site or step - self.site_seen_at > STEPS_TO_WAIT_FOR_SITE:
            self.site, self.site_seen_at = site, step
        if site != self.site or step < self.step + FEWEST_STEPS_APART:
            return False
        now, is_allowed = time.perf_counter(), step >= self.next_step
        if now >= self.next_time or step >= CALM_RATIO * self.step:
            return True
        if is_allowed and self.is_stirring:
            return True
        if now < self.next_gauge and step < self.next_gauge_step:
            return False
        self.next_gauge = now + GAUGE_SECONDS
        self.next_gauge_step = math.ceil(FINEST_RATIO * step)
        return any(
            level - self.highest_levels.get(memory, 0)
            >= (STIRRING_BYTES if is_allowed else self.urgent_bytes(memory))
            for memory, level in read_gauges().items()
        )

    def urgent_bytes(self, memory: str) -> float:
        risen = self.highest_levels.get(memory, 0) - self.first_levels.get(memory, 0)
        return max(URGENT_BYTES, risen / 2)

    def note(self, step: int, levels: dict[str, int], seconds: float) -> None:
        self.budget.spend(seconds)
        ratio = 1 + SURVEYS_AHEAD * seconds / max(seconds, self.budget.credit, 1e-6)
        ratio = min(COARSEST_RATIO, max(FINEST_RATIO, ratio))
        self.step, self.next_step = step, math.ceil(step * ratio)
        self.next_time = time.perf_counter() + seconds / SHARE_OF_TIME
        self.first_levels = {**levels, **self.first_levels}
        for memory, level in levels.items():
            self.highest_levels[memory] = max(level, self.highest_levels.get(memory, 0))
