"""Tells the course of each forward pass, backward pass and optimizer step, and of the script's end."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from watchgpu_confine.patching import after_import

from . import answer
from .blanks import leaves
from .collector import restore_collector
from .course import COURSE, ON_THE_CPU
from .ledger import LEDGER
from .loaders import LOADERS
from .patching import around

# Once its loop is cut short, a script takes itself for trained, and may publish the result.
OUTWARD_EVENTS = {
    "socket.getaddrinfo",
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.posix_spawn",
}


class Depth(threading.local):
    of_modules = 0


DEPTH = Depth()


def is_validating(module: Module) -> bool:
    """A frozen teacher or encoder runs without gradients too, but on a batch for training."""
    if torch.is_grad_enabled() or not COURSE.peaks:
        return False
    weights = {id(x) for x in module.parameters()}
    if weights and LOADERS.is_on_other_data():
        return True
    return not module.training and any(
        id(x) in weights and x.requires_grad for x in COURSE.trained()
    )


def call_module(original: Any, module: Module, /, *args: Any, **kwargs: Any) -> Any:
    is_outermost = DEPTH.of_modules == 0 and torch._C._current_graph_task_id() == -1
    validates = is_outermost and is_validating(module)
    if validates and (len(COURSE.peaks) > 1 or COURSE.is_steady):
        LEDGER.begin("validation")
    elif is_outermost and torch.is_grad_enabled():
        inputs = [
            x for x in leaves([args, list(kwargs.values())], Tensor, []) if x.is_cuda
        ]
        LEDGER.begin("forward")
        if inputs and not COURSE.batch_sizes:
            COURSE.batch_sizes = list(inputs[0].shape[:2])
    if is_outermost:
        restore_collector()
    if is_outermost and not torch.is_grad_enabled():
        LOADERS.before_inference(module)
        COURSE.before_inference(module)
    DEPTH.of_modules += 1
    try:
        result = original(module, *args, **kwargs)
    finally:
        DEPTH.of_modules -= 1
    COURSE.has_validated |= validates
    return result


def backward(original: Any, *args: Any, **kwargs: Any) -> Any:
    # A reentrant checkpoint runs one inside another, and autograd.grad is a part of a loss.
    if torch._C._current_graph_task_id() != -1 or not kwargs.get("accumulate_grad"):
        return original(*args, **kwargs)
    if COURSE.has_validated:
        COURSE.finish_if_steady()
    LOADERS.before_backward()
    LEDGER.begin("backward")
    result = original(*args, **kwargs)
    COURSE.after_backward()
    return result


def before_step(_optimizer: Any, args: Any, kwargs: Any) -> Any:
    """Under Lightning and L-BFGS, the passes are in a closure that the step calls."""
    LEDGER.begin("optimizer")
    closure = args[1] if len(args) > 1 else kwargs.get("closure")
    if not callable(closure):
        return None

    def passes() -> Any:
        LEDGER.begin("forward")
        loss = closure()
        LEDGER.begin("optimizer")
        return loss

    return (
        ((args[0], passes, *args[2:]), kwargs)
        if len(args) > 1
        else (args, {**kwargs, "closure": passes})
    )


def after_step(optimizer: Any, *_args: Any) -> None:
    LEDGER.begin("forward")
    COURSE.after_step(optimizer)


def remember(kind: type, method: str, instances: Any) -> None:
    @around(kind, method)
    def add(original: Any, instance: Any, /, *args: Any, **kwargs: Any) -> None:
        original(instance, *args, **kwargs)
        instances[id(instance)] = instance


def unless_steady(original: Any, *args: Any, **kwargs: Any) -> Any:
    """A checkpoint is often saved before validation, and may be many gigabytes."""
    return None if COURSE.is_steady else original(*args, **kwargs)


def patch_safetensors(module: ModuleType) -> None:
    around(module, "save_file")(unless_steady)


def on_audit(event: str, _args: Any) -> None:
    if event in OUTWARD_EVENTS:
        COURSE.finish_if_steady()


def on_exit() -> None:
    COURSE.finish_if_steady()
    if COURSE.peaks and os.getpid() == COURSE.pid:
        # Only the launcher will learn whether it ended well.
        answer.write("answer", {**COURSE.result(), "hasEnded": True})
    elif COURSE.host_steps:
        answer.fail(ON_THE_CPU)


def install() -> None:
    remember(Module, "__init__", COURSE.modules)
    remember(Module, "__setstate__", COURSE.modules)
    remember(torch.optim.Optimizer, "__init__", COURSE.optimizers)
    around(Module, "_call_impl")(call_module)
    around(torch.autograd, "_engine_run_backward")(backward)
    register_optimizer_step_pre_hook(before_step)
    register_optimizer_step_post_hook(after_step)
    around(torch, "save")(unless_steady)
    after_import("safetensors.torch", patch_safetensors)
    sys.addaudithook(on_audit)
    atexit.register(on_exit)
    # Probabilities of zero fail the checks.
    torch.distributions.Distribution.set_default_validate_args(False)
