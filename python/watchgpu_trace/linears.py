"""Records a call of a linear module as one step, which the estimator fills in for each job."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor, nn

from .recorder import Recorder, Step
from .shortcuts import unseen_fake

FLOATS = (torch.float16, torch.bfloat16, torch.float32)
# transformers' own spellings of nn.Linear.
OTHER_LINEARS = ("Conv1D", "FalconLinear")


def is_linear(module: nn.Module) -> bool:
    kind = type(module)
    is_other = kind.__name__ in OTHER_LINEARS and "transformers." in kind.__module__
    if not (is_other or kind.forward is nn.Linear.forward) or "forward" in vars(module):
        return False
    # A weight that is computed, as by weight_norm, is no parameter.
    weight = module._parameters.get("weight")
    is_lazy = isinstance(weight, nn.parameter.UninitializedParameter)
    return weight is not None and weight.dtype in FLOATS and not is_lazy


def linears_of(model: nn.Module) -> dict[str, nn.Module]:
    """None where the user has frozen one: what follows it may then have no backward pass to adapt."""
    found = {path: each for path, each in model.named_modules() if is_linear(each)}
    weights = [weight for each in found.values() for weight in each.parameters()]
    return found if all(weight.requires_grad for weight in weights) else {}


def features_of(module: nn.Module) -> tuple[int, int]:
    """In and out."""
    rows, columns = module.weight.shape
    return (rows, columns) if type(module).__name__ == "Conv1D" else (columns, rows)


def describe_linear(recorder: Recorder, path: str, module: nn.Module) -> Step:
    facts = {
        "path": path,
        "features": features_of(module),
        "weight": recorder.number_of(module.weight),
    }
    if module.bias is not None:
        facts["bias"] = recorder.number_of(module.bias)
    return facts


class Opaque(torch.autograd.Function):
    """Has a linear layer's edges and its output, and saves nothing."""

    @staticmethod
    def forward(ctx: Any, width: int, dtype: torch.dtype, *inputs: Any) -> Tensor:
        ctx.layouts = [None if x is None else (x.shape, x.dtype) for x in inputs]
        return unseen_fake((inputs[0].size(0), width), dtype)

    @staticmethod
    def backward(ctx: Any, _gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [
            torch.empty(layout[0], dtype=layout[1]) if is_needed else None
            for layout, is_needed in zip(ctx.layouts, ctx.needs_input_grad[2:])
        ]
        return None, None, *gradients


def make_opaque(
    recorder: Recorder, number: int, module: nn.Module, keeps_dtype: bool
) -> None:
    """`number` is the module's place in the recording's `linears`."""
    plain, (width_in, width_out) = module.forward, features_of(module)

    @functools.wraps(plain)
    def forward(*args: Any, **kwargs: Any) -> Any:
        (x,) = (*args, *kwargs.values())
        is_autocast = torch.is_autocast_cpu_enabled()
        suits = x.dtype in FLOATS if is_autocast else x.dtype == module.weight.dtype
        if recorder.node is not None or not suits or x.shape[-1:] != (width_in,):
            # It is run again in the backward pass, or is about to fail.
            return plain(x)
        is_narrowed = is_autocast and not keeps_dtype
        dtype = torch.get_autocast_cpu_dtype() if is_narrowed else x.dtype
        rows = x if x.dim() == 2 else x.reshape(-1, width_in)
        reads = [recorder.number_of(rows)]
        y = Opaque.apply(width_out, dtype, rows, module.weight, module.bias)
        step = {
            "linear": number,
            "input": recorder.describe(rows),
            "isAutocast": is_autocast,
            "reads": reads,
            "makes": [recorder.make(y)],
            "frees": [],
        }
        recorder.write(step)
        if y.grad_fn is not None:
            recorder.linear_steps[y.grad_fn._sequence_nr()] = step
        return y if x.dim() == 2 else y.view(*x.shape[:-1], width_out)

    vars(module)["forward"] = forward
