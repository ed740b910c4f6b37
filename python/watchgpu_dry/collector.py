"""Imports make millions of objects that last, so the garbage collector rests until the model runs."""

from __future__ import annotations

import functools
import gc

USUAL = gc.get_threshold()
RESTING = 200_000


def rest_collector() -> None:
    gc.set_threshold(RESTING)


@functools.cache
def restore_collector() -> None:
    """From here on it decides when tensors in cycles are freed, as in a real run."""
    if gc.get_threshold()[0] == RESTING:
        gc.set_threshold(*USUAL)
