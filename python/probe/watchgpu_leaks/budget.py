"""Holds a kind of work to an allowance, and then to a share of the job's time."""

from __future__ import annotations

import time


class Budget:
    def __init__(self, allowance: float, share: float) -> None:
        self.allowance, self.share = allowance, share
        self.balance, self.settled_at = allowance, time.perf_counter()

    @property
    def credit(self) -> float:
        """In seconds. It saves up to no more than the allowance."""
        now = time.perf_counter()
        earned = self.share * (now - self.settled_at)
        self.balance, self.settled_at = min(self.allowance, self.balance + earned), now
        return self.balance

    @property
    def is_overdrawn(self) -> bool:
        return self.credit <= 0

    def spend(self, seconds: float) -> None:
        self.balance = self.credit - seconds

    def top_up(self, seconds: float) -> None:
        self.balance = max(self.credit, seconds)
