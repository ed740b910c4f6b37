"""Follows the script's steps, and ends it once more of them would show nothing new."""

from __future__ import annotations

import math
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from . import answer
from .findings import FINDINGS, note
from .ledger import LEDGER, key_of

# The first step has no optimizer state yet, and the second settles around it.
LEAST_STEPS = 3
MOST_STEPS = 12
STEADY_GROWTH = 1.002
# After a step of this many passes, two more show all that a second step would.
LONG_ACCUMULATION = 4
MOST_PASSES_A_STEP = 1024
# A loader's wrapper may have fetched this far ahead.
PASSES_AHEAD = 2
MOST_REPEATS = 16
VALIDATION_WAIT_SECONDS = 30
ON_THE_CPU = "It trains on the CPU: none of its optimizer's weights is on the GPU."


def elements_of(weight: Any) -> int:
    """bitsandbytes packs several into one."""
    shape = getattr(getattr(weight, "quant_state", None), "shape", None)
    return int(math.prod(shape or weight.shape))


class Course:
    def __init__(self) -> None:
        self.modules: weakref.WeakValueDictionary[int, Any] = (
            weakref.WeakValueDictionary()
        )
        self.optimizers: weakref.WeakValueDictionary[int, Any] = (
            weakref.WeakValueDictionary()
        )
        # By optimizer.
        self.steps: dict[int, int] = {}
        # The highest that memory had been, at each step.
        self.peaks: list[int] = []
        self.passes = self.passes_a_step = self.passes_left = self.host_steps = 0
        self.is_steady = self.has_validated = False
        # Whether there is a way to bring a validation pass forward.
        self.can_reach_validation = False
        self.facts: dict[str, Any] = {
            "gpus": 1,
            "workers": 0,
            "pinMemory": False,
            "batchBytes": 0,
        }
        # By module: its calls since the memory in use before one last rose, and that memory.
        self.repeats: dict[int, tuple[int, int]] = {}
        # What the batch size may be, the likeliest first.
        self.batch_sizes: list[int] = []
        self.pid = os.getpid()

    def weights_of(self, optimizer: Any) -> list[torch.Tensor]:
        groups = getattr(optimizer, "param_groups", [])
        return [x for group in groups for x in group["params"] if LEDGER.holds(x)]

    def trained(self) -> Iterator[torch.Tensor]:
        for optimizer in list(self.optimizers.values()):
            yield from self.weights_of(optimizer)

    def after_backward(self) -> None:
        self.passes += 1
        LEDGER.label((x.grad for x in self.trained() if x.is_leaf), "gradients")
        answer.tell(stage="training", steps=len(self.peaks), passes=self.passes)
        if self.is_steady:
            self.passes_left -= 1
            if self.passes_left < 0:
                self.finish()
        elif self.passes > MOST_PASSES_A_STEP:
            answer.fail(
                f"It ran {MOST_PASSES_A_STEP} backward passes with no step of a torch.optim optimizer."
            )
        elif (
            self.passes == 2
            and self.passes_a_step >= LONG_ACCUMULATION
            and not self.is_waiting(1)
        ):
            self.settle()

    def after_step(self, optimizer: Any) -> None:
        if not self.weights_of(optimizer):
            self.host_steps += 1
            if not self.steps and self.host_steps >= MOST_STEPS:
                answer.fail(ON_THE_CPU)
            return
        if not self.steps:
            self.pid = os.getpid()
        self.optimizers[id(optimizer)] = optimizer
        self.steps[id(optimizer)] = self.steps.get(id(optimizer), 0) + 1
        states = list(optimizer.state.values())
        LEDGER.label(
            (x for each in states if isinstance(each, dict) for x in each.values()),
            "optimizer",
        )
        self.count_weights()
        self.passes_a_step, self.passes = self.passes or self.passes_a_step, 0
        steps = max(self.steps.values())
        self.peaks[steps - 1 :] = [LEDGER.peak_bytes]
        if self.is_steady or steps < LEAST_STEPS:
            return
        is_growing = self.peaks[-1] > STEADY_GROWTH * self.peaks[-2]
        is_level = len(set(self.steps.values())) == 1 or steps > LEAST_STEPS
        if steps >= MOST_STEPS:
            if is_growing:
                note("growing")
            if self.is_waiting(1):
                note("idle-optimizer")
            self.settle()
        elif is_level and not is_growing and not self.is_waiting(2):
            self.settle()

    def is_waiting(self, steps: int) -> bool:
        """For an optimizer that steps seldom, as a generator's may. A wrapper shares its weights with one that steps."""
        optimizers = list(self.optimizers.items())
        done = {
            id(x)
            for key, each in optimizers
            if self.steps.get(key, 0) >= steps
            for x in self.weights_of(each)
        }
        return any(id(x) not in done for x in self.trained())

    def count_weights(self) -> None:
        modules = [vars(module) for module in list(self.modules.values())]
        weights = [
            x
            for each in modules
            for x in each.get("_parameters", {}).values()
            if x is not None
        ]
        buffers = [x for each in modules for x in each.get("_buffers", {}).values()]
        trained = list(self.trained())
        LEDGER.label([*weights, *buffers, *trained], "weights")

        def count(tensors: list[torch.Tensor]) -> int:
            distinct = {
                (key_of(x), x.storage_offset()): elements_of(x)
                for x in tensors
                if LEDGER.holds(x)
            }
            return sum(distinct.values())

        self.facts["parameters"] = count(weights + trained)
        self.facts["trainableParameters"] = count(
            [x for x in trained if x.requires_grad]
        )

    def settle(self) -> None:
        self.is_steady = True
        if self.has_validated or not self.can_reach_validation:
            self.finish()
        answer.tell(stage="validating")
        self.passes_left = self.passes_a_step + PASSES_AHEAD
        timer = threading.Timer(VALIDATION_WAIT_SECONDS, self.finish)
        timer.daemon = True
        timer.start()

    def before_inference(self, module: Any) -> None:
        """A sampler may call its model a thousand times, with nothing new to show."""
        # A loader's transforms are modules too.
        if not self.is_steady or next(module.parameters(), None) is None:
            return
        count, most = self.repeats.get(id(module), (0, 0))
        count = 0 if LEDGER.live_bytes > most else count + 1
        self.repeats[id(module)] = count, max(most, LEDGER.live_bytes)
        if count >= MOST_REPEATS:
            self.finish()

    def finish_if_steady(self) -> None:
        # A loader's worker inherits all this.
        if self.is_steady and os.getpid() == self.pid:
            self.finish()

    def finish(self) -> NoReturn:
        # The timer's thread may get here too.
        with LEDGER.lock:
            answer.stop(**self.result())

    def result(self) -> dict[str, Any]:
        return {"run": self.run(), "batchSizes": self.batch_sizes}

    def run(self) -> dict[str, Any]:
        if not self.has_validated:
            note("no-validation")
        if not self.is_steady and len(self.peaks) < 2:
            note("one-step")
        return {
            **self.facts,
            "torchVersion": str(torch.__version__),
            "cudnnBenchmark": bool(torch.backends.cudnn.benchmark),
            "allocatorConfig": os.environ.get("PYTORCH_CUDA_ALLOC_CONF")
            or os.environ.get("PYTORCH_ALLOC_CONF", ""),
            "steps": len(self.peaks),
            "findings": FINDINGS,
            **LEDGER.recording(),
        }


COURSE = Course()
