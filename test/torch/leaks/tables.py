"""A user's helper file."""

from functools import lru_cache

import torch

_CACHE = {}


def positions(length):
    if length not in _CACHE:
        table = torch.ones(length % 7 + 128, 1024)  # cache makes
        _CACHE[length] = table  # cache keeps
    return _CACHE[length]


@lru_cache(maxsize=None)  # noqa: UP033
def mask_for(seed):
    return torch.ones(128, 1024) * seed  # memo makes


class Meter:
    def __init__(self):
        self.values = []

    def update(self, value):
        self.values.append(value)  # meter keeps
