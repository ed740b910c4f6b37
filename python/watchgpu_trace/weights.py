"""Builds a model without its weights' memory, and lends it fake weights."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from .shortcuts import unseen_fake


def to_meta(_module: nn.Module, _name: str, weight: nn.Parameter) -> Tensor | None:
    if weight.is_meta or type(weight) is not nn.Parameter:
        return None
    return nn.Parameter(weight.detach().to("meta"), weight.requires_grad)


def build_lightly(build: Callable[[], Any]) -> Any:
    """A layer's weights are dropped before they are filled, unless `build` reads them."""
    register = nn.modules.module.register_module_parameter_registration_hook
    with contextlib.suppress(Exception), register(to_meta):
        return build()
    return build()


def make_fake(
    model: nn.Module, dtype_of: Callable[[Tensor], torch.dtype] = lambda x: x.dtype
) -> None:
    """Under a FakeTensorMode, replaces real or meta weights. Tied weights stay tied."""
    fakes: dict[Tensor, Tensor] = {}
    for module in model.modules():
        for table in (module._parameters, module._buffers):
            for name, tensor in table.items():
                if tensor is None:
                    continue
                if tensor not in fakes:
                    fake = unseen_fake(tensor.shape, dtype_of(tensor))
                    if isinstance(tensor, nn.Parameter):
                        # This is what nn.Parameter does to a fake tensor.
                        vars(fake)["_is_param"] = True
                        fake.requires_grad = tensor.requires_grad
                    fakes[tensor] = fake
                table[name] = fakes[tensor]


@contextlib.contextmanager
def restored(model: nn.Module) -> Iterator[None]:
    """Undoes `make_fake`, and whatever a pass caches in the modules."""
    states = [(module, dict(vars(module))) for module in model.modules()]
    for module, state in states:
        for name, value in state.items():
            if isinstance(value, (dict, list)) and not name.endswith("_hooks"):
                vars(module)[name] = copy.copy(value)
    try:
        yield
    finally:
        for module, state in states:
            vars(module).clear()
            vars(module).update(state)
