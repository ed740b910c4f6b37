"""Chooses the sequence lengths to record at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

# Attention kernels pad a length to a multiple of this, and sizes grow evenly only between such.
ALIGNMENT = 32
# Odd multiples are seldom the size of anything else in a model.
MULTIPLES = (3, 5, 7, 11)
SHORTEST_RANGE = 4 * ALIGNMENT


@dataclass(frozen=True)
class LengthRange:
    """Lengths over which a model runs the same ops."""

    least: int
    most: int | None

    def probes(self, own: int | None, may_be_limit: bool) -> list[int]:
        """Four, or none if there is no room. They reach to `own`, in case that the ops change on the way."""
        lengths = self.shortest_probes()
        if may_be_limit and own and self.least + SHORTEST_RANGE <= own + 1:
            # The user's model may have room for no more tokens than it was given.
            lengths = LengthRange(
                self.least, min(own, self.most or own)
            ).shortest_probes()
        if lengths and own and lengths[-1] + ALIGNMENT <= own <= (self.most or own):
            lengths[2] = own - own % ALIGNMENT
        return lengths

    def shortest_probes(self) -> list[int]:
        for unit in (ALIGNMENT, 8, 2):
            start = (self.least - 1) // unit + (self.least > 1)
            for multiples in (MULTIPLES, (1, 2, 3, 4)):
                lengths = [unit * (start + multiple) for multiple in multiples]
                if self.most is None or lengths[-1] <= self.most:
                    return lengths
        return []


def ranges_between(windows: Sequence[int], longest: int | None) -> list[LengthRange]:
    """Attention needs a mask from its window on. Under a very short one, that mask is of no account."""
    starts = [1]
    for window in sorted(windows):
        has_room = longest is None or longest - window >= SHORTEST_RANGE
        if window - starts[-1] >= SHORTEST_RANGE and has_room:
            starts.append(window)
    ends = [*(start - 1 for start in starts[1:]), longest]
    return [LengthRange(least, most) for least, most in zip(starts, ends)]
