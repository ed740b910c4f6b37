"""Ends the training data once the peak is steady, so that the script goes on to validate."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import dataloader

from .course import COURSE
from .findings import note
from .patching import around

# The second batch meets the first one's outputs, and a wrapper may have fetched the third.
VALIDATION_BATCHES = 3
# Before training, the script may yet need what it computes from them.
EARLY_VALIDATION_BATCHES = 16
# Labels differ in number by this share of a batch of images.
EVEN = 0.02


class Loaders:
    """Each loader goes by its id."""

    def __init__(self) -> None:
        self.training: set[int] = set()
        self.evaluating: set[int] = set()
        self.facts: dict[int, dict[str, Any]] = {}
        self.batch_bytes: dict[int, int] = {}
        # Those that gave a batch since the last backward pass.
        self.recent: set[int] = set()
        self.latest: int | None = None

    def is_on_other_data(self) -> bool:
        return self.latest is not None and self.latest not in self.training

    def before_inference(self, module: torch.nn.Module) -> None:
        if self.latest is None or self.latest in self.training | self.evaluating:
            return
        trained = {id(x) for x in COURSE.trained()}
        if any(COURSE.peaks or id(x) in trained for x in module.parameters()):
            self.evaluating.add(self.latest)

    def before_backward(self) -> None:
        if self.latest not in self.recent or self.latest is None:
            return
        if not self.training:
            facts = dict(self.facts[self.latest])
            if facts.pop("isShort"):
                note("short-batch")
            COURSE.batch_sizes = facts.pop("batchSizes", COURSE.batch_sizes)
            COURSE.facts.update(facts)
            COURSE.can_reach_validation = True
        self.evaluating.discard(self.latest)
        self.training |= self.recent - self.evaluating
        self.recent.clear()

    def before_batch(self, key: int, count: int) -> None:
        if COURSE.is_steady and key in self.training:
            if count == 0 or COURSE.has_validated:
                COURSE.finish()
            raise StopIteration
        if key in self.evaluating:
            if count >= VALIDATION_BATCHES and COURSE.is_steady:
                COURSE.finish()
            if count >= EARLY_VALIDATION_BATCHES:
                raise StopIteration

    def after_batch(
        self, key: int, count: int, facts: dict[str, Any], batch: Any
    ) -> None:
        size = bytes_of(batch)
        first = self.facts.setdefault(key, {**facts, "batchBytes": size})["batchBytes"]
        # An epoch's last batch may be short, so each is judged once another has followed it.
        if (
            count > 0
            and key in self.training
            and abs(self.batch_bytes[key] - first) > EVEN * first
        ):
            note("uneven")
        self.batch_bytes[key], self.latest = size, key
        self.recent.add(key)


LOADERS = Loaders()


def bytes_of(batch: Any) -> int:
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, (list, tuple)):
        return sum(map(bytes_of, batch))
    return batch.numel() * batch.element_size() if isinstance(batch, Tensor) else 0


def facts_of(loader: Any) -> dict[str, Any]:
    facts = {
        "workers": loader.num_workers,
        "pinMemory": bool(loader.pin_memory),
        "isShort": False,
    }
    sampler = getattr(loader, "batch_sampler", None)
    size = getattr(loader, "batch_size", None) or getattr(sampler, "batch_size", None)
    if isinstance(size, int):
        facts["batchSizes"] = [size]
        with contextlib.suppress(TypeError, NotImplementedError):
            facts["isShort"] = len(loader.dataset) < size
    return facts


def install() -> None:
    @around(dataloader._BaseDataLoaderIter, "__init__")
    def begin(original: Any, iterator: Any, loader: Any) -> None:
        original(iterator, loader)
        iterator.watchgpu = id(loader), facts_of(loader)
        iterator._pin_memory = False

    @around(dataloader.DataLoader, "_get_iterator")
    def without_workers(original: Any, loader: Any) -> Any:
        """Workers would make many batches that are never used. A data set that may ask for its worker keeps them."""
        if loader.worker_init_fn or isinstance(
            loader.dataset, dataloader.IterableDataset
        ):
            return original(loader)
        kept = {"num_workers": loader.num_workers, "timeout": loader.timeout}
        vars(loader).update(num_workers=0, timeout=0)
        try:
            iterator = original(loader)
        finally:
            vars(loader).update(kept)
        iterator.watchgpu = id(loader), facts_of(loader)
        return iterator

    @around(dataloader._BaseDataLoaderIter, "__next__")
    def next_batch(original: Any, iterator: Any) -> Any:
        key, facts = iterator.watchgpu
        count = iterator._num_yielded
        LOADERS.before_batch(key, count)
        # What is written for workers cannot use the GPU, and is faster unwatched.
        with (
            torch._C._DisableTorchDispatch()
            if facts["workers"]
            else contextlib.nullcontext()
        ):
            batch = original(iterator)
        LOADERS.after_batch(key, count, facts, batch)
        return batch
