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


class Loaders:
    def __init__(self) -> None:
        self.training: set[int] = set()
        # The iterators that gave a batch since the last pass, the latest one last.
        self.fetched: dict[int, dict[str, Any]] = {}
        self.evaluating: set[int] = set()
        self.latest: int | None = None

    def is_on_other_data(self) -> bool:
        return self.latest is not None and self.latest not in self.training

    def before_inference(self, module: torch.nn.Module) -> None:
        is_new = self.is_on_other_data() and self.latest not in self.evaluating
        if is_new and self.latest is not None and not module.training:
            trained = {id(x) for x in COURSE.trained()}
            if COURSE.peaks or any(id(x) in trained for x in module.parameters()):
                self.evaluating.add(self.latest)

    def before_backward(self) -> None:
        if self.latest is not None and self.latest not in self.training:
            facts = self.fetched[self.latest]
            if not self.training:
                if facts.pop("isShort"):
                    note("short-batch")
                COURSE.facts.update(facts)
            self.training.add(self.latest)
            self.evaluating.discard(self.latest)
            COURSE.can_reach_validation = True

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

    def after_batch(self, key: int, facts: dict[str, Any], batch: Any) -> None:
        self.latest = key
        if key not in self.fetched:
            self.fetched[key] = {**facts, "batchBytes": bytes_of(batch)}


LOADERS = Loaders()


def bytes_of(batch: Any) -> int:
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, (list, tuple)):
        return sum(map(bytes_of, batch))
    return batch.numel() * batch.element_size() if isinstance(batch, Tensor) else 0


def facts_of(loader: Any) -> dict[str, Any]:
    facts = {"workers": loader.num_workers, "pinMemory": bool(loader.pin_memory), "isShort": False}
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
        if loader.worker_init_fn or isinstance(loader.dataset, dataloader.IterableDataset):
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
        LOADERS.before_batch(key, iterator._num_yielded)
        # What is written for workers cannot use the GPU, and is faster unwatched.
        with torch._C._DisableTorchDispatch() if facts["workers"] else contextlib.nullcontext():
            batch = original(iterator)
        LOADERS.after_batch(key, facts, batch)
        return batch
