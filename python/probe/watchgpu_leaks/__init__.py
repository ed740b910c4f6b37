"""Finds what grows in a running job, and the lines that keep and make it.

It reads the job's objects without calling their code, and holds none of them between two calls.
"""

from .finder import Finder
from .holders import holders_at_failure

__all__ = ["Finder", "holders_at_failure"]
