"""Says when a survey is due: soon while something stirs, and ever more seldom while nothing does."""

from __future__ import annotations

import math
import time

from .budget import Budget
from .gauges import read_gauges

MIB = 2**20
ALLOWANCE_SECONDS, SHARE_OF_TIME = 0.05, 0.0005
FEWEST_STEPS_APART = 2
# From one survey to the next, the steps grow by one of these factors, or by one in between.
# So the surveys of a run are as many as the logarithm of its steps.
FINEST_RATIO, COARSEST_RATIO, CALM_RATIO = 1.1, 1.7, 4
# The allowance is spread as if this many surveys were still to come.
SURVEYS_AHEAD = 6
STIRRING_BYTES = 2 * MIB
# Memory that has risen by this, and by much of its rise so far, will not wait.
URGENT_BYTES = 32 * MIB
GAUGE_SECONDS = 0.5
# What begins late in a run is surveyed as closely as it would be from this step on.
STEPS_BEFORE_ONSET = 12
# For what grows once an epoch: this many epochs may each begin with a survey, if memory has risen.
MOST_EPOCH_SURVEYS = 6
# With two optimizers, the variables at hand differ. So wait a little for the same one.
STEPS_TO_WAIT_FOR_SITE = 16


class Pace:
    def __init__(self) -> None:
        self.budget = Budget(ALLOWANCE_SECONDS, SHARE_OF_TIME)
        self.step = self.next_step = self.next_gauge_step = 0
        self.next_time = self.next_gauge = 0.0
        # Ratios are of the steps since this one, at which the latest stir began.
        self.onset = 0
        self.is_stirring = self.is_explained = self.has_gauge_risen = False
        self.passes, self.epoch_surveys = 0, 0
        self.site = 0
        self.waiting_since: int | None = None
        self.first_levels: dict[str, int] = {}
        # At any survey, so that memory which swings stirs only once.
        self.highest_levels: dict[str, int] = {}

    def wake_step(self, step: int) -> int:
        """Nothing is due before it, unless time passes or an epoch ends."""
        if self.waiting_since is not None:
            return step + 1
        steps = [CALM_RATIO * self.step, self.next_gauge_step]
        return min([*steps, self.next_step] if self.is_stirring else steps)

    def is_due(self, step: int, passes: int, site: int) -> bool:
        if site != self.site and self.step > 0:
            self.waiting_since = self.waiting_since or step
            if step - self.waiting_since < STEPS_TO_WAIT_FOR_SITE:
                return False
        self.site, self.waiting_since = site, None
        if step < self.step + FEWEST_STEPS_APART:
            return False
        now, is_allowed = time.perf_counter(), step >= self.next_step
        is_new_epoch, self.passes = passes != self.passes, passes
        self.has_gauge_risen = False
        if (
            now >= self.next_time
            or step >= CALM_RATIO * self.step
            or (is_allowed and self.is_stirring)
        ):
            return True
        if now < self.next_gauge and step < self.next_gauge_step and not is_new_epoch:
            return False
        self.next_gauge = now + GAUGE_SECONDS
        self.next_gauge_step = math.ceil(FINEST_RATIO * step)
        is_early_epoch = is_new_epoch and self.epoch_surveys < MOST_EPOCH_SURVEYS
        is_eager = (is_allowed or is_early_epoch) and not self.is_explained
        self.has_gauge_risen = any(
            level - self.highest_levels.get(memory, 0)
            >= (STIRRING_BYTES if is_eager else self.urgent_bytes(memory))
            for memory, level in read_gauges().items()
        )
        self.epoch_surveys += self.has_gauge_risen and is_early_epoch
        return self.has_gauge_risen

    def hurry(self) -> None:
        self.next_time = 0

    def urgent_bytes(self, memory: str) -> float:
        risen = self.highest_levels.get(memory, 0) - self.first_levels.get(memory, 0)
        return max(URGENT_BYTES, 2 * risen if self.is_explained else risen / 2)

    def note_growth(self, step: int, is_stirring: bool, is_explained: bool) -> None:
        """`is_stirring`: something has just grown that is not proven. `is_explained`: a leak is."""
        is_stirring |= self.has_gauge_risen and not is_explained
        if is_stirring and not self.is_stirring:
            self.onset = max(0, step - STEPS_BEFORE_ONSET)
        self.is_stirring, self.is_explained = is_stirring, is_explained

    def note_survey(self, step: int, levels: dict[str, int], seconds: float) -> None:
        self.budget.spend(seconds)
        share = SURVEYS_AHEAD * seconds / max(seconds, self.budget.credit, 1e-6)
        ratio = min(COARSEST_RATIO, max(FINEST_RATIO, 1 + share))
        onset = self.onset if self.is_stirring else 0
        self.step, self.next_step = step, onset + math.ceil((step - onset) * ratio)
        self.next_time = time.perf_counter() + seconds / SHARE_OF_TIME
        self.first_levels = {**levels, **self.first_levels}
        for memory, level in levels.items():
            self.highest_levels[memory] = max(level, self.highest_levels.get(memory, 0))
