"""Follows one figure through the steps: has it kept rising, levelled off, or been let go?"""

from __future__ import annotations

import math

LEAST_PATIENCE_STEPS = 8
# Something that is filled and emptied must pass its old high by this much to count again.
CLEARANCE = 1.5
# A fall to this share of the high is a clearing, and not the noise of a sample.
CLEARED_SHARE = 0.6


class Climb:
    def __init__(self, step: int, value: float) -> None:
        self.bar = 0.0
        self.restart(step, value)

    def restart(self, step: int, value: float) -> None:
        self.base = self.high = value
        self.began_at = self.seen_at = self.rose_at = step
        self.first_rise = (step, value)
        self.rises = 0
        self.shortest_gap = math.inf
        self.longest_pause = 0

    def clear(self, step: int, value: float = 0) -> None:
        self.bar = max(self.bar, CLEARANCE * self.high)
        self.restart(step, value)

    def note(self, step: int, value: float) -> None:
        if value > self.high:
            self.rise(step, value)
        elif value < CLEARED_SHARE * self.high:
            self.clear(step, value)
        self.seen_at = step

    def rise(self, step: int, value: float) -> None:
        gap = step - self.rose_at
        # One rise after a plateau is not yet a new climb.
        rises = min(self.rises, 1) if self.is_level else self.rises
        if self.seen_at > self.rose_at:
            self.longest_pause = max(self.longest_pause, gap)
        if self.rises == 0:
            self.first_rise = (step, value)
        self.shortest_gap = min(self.shortest_gap, gap)
        self.high, self.rose_at, self.rises = value, step, rises + 1

    @property
    def is_level(self) -> bool:
        """It has stood still for twice as long as it ever did while it rose."""
        usual = max(self.shortest_gap, self.longest_pause)
        return self.seen_at - self.rose_at > max(LEAST_PATIENCE_STEPS, 2 * usual)

    def has_risen(self, times: int) -> bool:
        return self.rises >= times and self.high > self.bar

    @property
    def growth(self) -> float:
        return self.high - self.base

    @property
    def rate(self) -> float:
        """From rise to rise, which is also right for what grows once an epoch."""
        step, value = self.first_rise
        return (self.high - value) / max(1, self.rose_at - step)
