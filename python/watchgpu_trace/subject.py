"""The user's model, batch and loss."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .failure import Refusal
from .sizes import SMALL
from .weights import build_lightly

Input = dict[str, Any]
ID_DTYPES = (torch.int64, torch.int32)


@functools.cache
def load_file(path: str) -> ModuleType:
    """As `import` would from the file's folder, so its `__main__` block does not run."""
    name = os.path.splitext(os.path.basename(path))[0]
    name = f"traced_{name}" if name in sys.modules else name
    loader = SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    sys.path.insert(0, os.path.dirname(path))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    sys.argv = [path]
    loader.exec_module(module)
    return module


def load_function(place: dict[str, str]) -> Callable[..., Any]:
    function: object = getattr(load_file(place["path"]), place["name"], None)
    if not callable(function):
        raise Refusal(f"{place['path']} has no function or class {place['name']}.")
    return function


def tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, (list, tuple)):
        return [tensor for part in value for tensor in tensors_in(part)]
    if value is None or isinstance(value, (int, float)):
        return []
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, Mapping):
        value = vars(value)
    return tensors_in(list(value.values())) if isinstance(value, Mapping) else []


def mean_of_outputs(outputs: object) -> Tensor:
    means = [x.mean() for x in tensors_in(outputs) if x.requires_grad]
    if not means:
        raise Refusal("No output of the model needs a gradient, so nothing is trained.")
    return functools.reduce(torch.add, means)


def described_batch(inputs: list[Input]) -> Callable[[int], Any]:
    def make(size: int) -> Any:
        tensors = [
            torch.empty(
                size, *x["shape"], dtype=getattr(torch, x["dtype"]), device="meta"
            )
            for x in inputs
        ]
        names = [x["name"] for x in inputs]
        return dict(zip(names, tensors)) if all(names) else tensors

    return make


class Subject:
    def __init__(
        self,
        model: torch.nn.Module,
        make_batch: Callable[[int], Any],
        compute_loss: Callable[..., Any] | None = None,
    ) -> None:
        self.model, self.name = model, type(model).__name__
        self.make_batch, self.compute_loss = make_batch, compute_loss
        self.batches: dict[int, Any] = {}
        self.has_loss = False
        # The number of tokens in the inputs as they were given, if they have any.
        self.length: int | None = None
        self.has_windows = True
        self.is_from_config = False
        # More fields for the trace.
        self.facts: dict[str, Any] = {}

    def batch(self, size: int) -> Any:
        """A tuple of arguments or a dict of them. Only the tensors' shapes and types count."""
        if size not in self.batches:
            batch = self.make_batch(size)
            if isinstance(batch, Mapping):
                self.batches[size] = dict(batch)
            else:
                is_several = isinstance(batch, (list, tuple))
                self.batches[size] = tuple(batch) if is_several else (batch,)
        return self.batches[size]

    def shape_at(self, x: Tensor, length: int | None) -> list[int]:
        """The sequence follows the batch dimension. A mask may have it more than once."""
        # A config's images and sounds keep their size, even one that equals the length.
        if length is None or (self.is_from_config and x.is_floating_point()):
            return list(x.shape)
        last = 1 if x.is_floating_point() else x.dim()
        return [
            length if size == self.length and 0 < i <= last else size
            for i, size in enumerate(x.shape)
        ]

    def forward(self, batch: Any) -> tuple[Tensor, object]:
        """Returns the loss, and what a training loop would hold beside it."""
        call = self.model
        if self.compute_loss:
            call = functools.partial(self.compute_loss, self.model)
        outputs = call(**batch) if isinstance(batch, dict) else call(*batch)
        found = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        loss = next(iter(tensors_in(found)), None)
        self.has_loss = loss is not None and loss.dim() == 0 and loss.requires_grad
        if self.has_loss:
            return loss, outputs
        if self.compute_loss:
            raise Refusal(
                "The loss function must return a scalar that needs a gradient."
            )
        return mean_of_outputs(outputs), outputs


def subject_of_files(request: dict[str, Any]) -> Subject:
    make_batch = request["batch"] and load_function(request["batch"])
    compute_loss = request["loss"] and load_function(request["loss"])
    model = build_lightly(load_function(request["build"]))
    if not isinstance(model, torch.nn.Module):
        name, kind = request["build"]["name"], type(model).__name__
        raise Refusal(f"{name}() must return an nn.Module; it returned {kind}.")
    # A module that was put in eval mode on purpose, inside a training one, stays so.
    model = model if model.training else model.train()
    subject = Subject(
        model, make_batch or described_batch(request["inputs"]), compute_loss
    )
    inputs = [x for x in tensors_in(subject.batch(SMALL)) if x.dim() > 1]
    ids = [x.size(1) for x in inputs if x.dim() == 2 and x.dtype in ID_DTYPES]
    given = request.get("sequenceLength")
    if given and all(x.size(1) != given for x in inputs):
        raise Refusal(f"No input has {given}, the sequence length, as its first size.")
    subject.length = given or next((n for n in ids if n > 1), None)
    return subject
