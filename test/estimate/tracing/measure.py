"""Trains a subject on fake tensors, as on CUDA, and makes its fixture row."""

import functools
from typing import Any

import torch
from job import Job, Subject
from ledger import Ledger
from torch._subclasses.fake_tensor import FakeTensorMode
from watchgpu_trace.cuda import emulate_cuda
from watchgpu_trace.variant import Variant
from watchgpu_trace.weights import make_fake

STEPS = 3


def new_optimizer(name: str, model: torch.nn.Module) -> torch.optim.Optimizer:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if name == "adafactor":
        from transformers.optimization import Adafactor

        # As transformers' Trainer configures it.
        return Adafactor(weights, lr=1e-3, scale_parameter=False, relative_step=False)
    kind = {
        "sgd": torch.optim.SGD,
        "sgd-momentum": functools.partial(torch.optim.SGD, momentum=0.9),
        "adam": torch.optim.Adam,
        "adamw": torch.optim.AdamW,
        "rmsprop": torch.optim.RMSprop,
    }[name]
    return kind(weights, lr=1e-3, foreach=True)


def train(job: Job, subject: Subject, ledger: Ledger) -> dict[str, int]:
    dtype = Variant(job["precision"]).autocast_dtype
    name = job.get("optimizer")
    optimizer = new_optimizer(name, subject.model) if name else None
    figures = {}
    for step in range(STEPS if optimizer else 1):
        ledger.mark("forward")
        inputs, labels = subject.new_batch()
        with torch.autocast("cpu", dtype, enabled=dtype is not None):
            outputs = subject.forward(inputs, labels)
            loss = subject.loss(outputs, labels)
        forward_bytes = ledger.live_bytes()
        ledger.mark("backward")
        loss.backward()
        if step == 0:
            figures = {"forwardBytes": forward_bytes, "peakBytes": ledger.peak_bytes()}
        if optimizer:
            ledger.mark("optimizer")
            optimizer.step()
            optimizer.zero_grad()
            figures["stepPeakBytes"] = ledger.peak_bytes()
    ledger.mark("end")
    return figures


def measure(job: Job, subject: Subject, explain: bool = False) -> dict[str, Any]:
    """With `explain`, also prints each allocation and free, and the running total."""
    emulate_cuda()
    if subject.is_real:
        return row_of(job, subject, explain)
    with FakeTensorMode(allow_non_fake_inputs=True):
        make_fake(subject.model)
        return row_of(job, subject, explain)


def row_of(job: Job, subject: Subject, explain: bool = False) -> dict[str, Any]:
    model, ledger = subject.model.train(), Ledger()
    for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
        ledger.track(tensor, name)
    with ledger:
        figures = train(job, subject, ledger)
    if explain:
        ledger.explain()
    return {
        "job": job,
        "library": subject.library,
        "parameters": sum(weight.numel() for weight in model.parameters()),
        **figures,
    }
