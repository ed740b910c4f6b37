"""One training pass, at one precision and batch size."""

from __future__ import annotations

import functools
import gc
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.utils.checkpoint
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_map_only

from .backward import Backward
from .blocks import Repeats, blocks_of, mark_block
from .hugging_face import output_layer, predicts_next_token
from .linears import describe_linear, linears_of, make_opaque
from .recorder import Recorder, Step
from .sizes import Point
from .stand_ins import NoLayerDropped
from .subject import Subject, tensors_in
from .variant import Variant
from .weights import make_fake, restored

HALVES = (torch.float16, torch.bfloat16)
CHECKPOINT_OPTIONS = {
    "use_reentrant",
    "preserve_rng_state",
    "context_fn",
    "determinism_check",
    "debug",
    "early_stop",
}


@dataclass
class Recording:
    facts: dict[str, Any]
    point: Point
    # Each forward op's name, and the user's line that ran it.
    ops: list[tuple[str, str | None]]
    # No block was passed over.
    is_whole: bool

    def weights(self) -> set[int]:
        return {*self.facts["parameters"], *self.facts["buffers"]}

    def line_of(self, number: int) -> str | None:
        """The user's line that made a tensor in the forward pass."""
        steps = (step for step in self.facts["steps"] if "node" not in step)
        pairs = zip(steps, self.ops)
        return next(
            (at for op, (_, at) in pairs if number in op.get("makes", [])), None
        )


@functools.cache
def mark_checkpoints() -> None:
    """A checkpointed part runs plainly between two marks. Call this before the user's imports."""
    original = torch.utils.checkpoint.checkpoint

    def checkpoint(part: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        modes = _get_current_dispatch_mode_stack()
        recorders = [mode for mode in modes if isinstance(mode, Recorder)]
        if not recorders:
            return original(part, *args, **kwargs)
        for recorder in recorders:
            recorder.write({"checkpoint": "start", "frees": []})
        result = part(
            *args, **{k: kwargs[k] for k in kwargs.keys() - CHECKPOINT_OPTIONS}
        )
        for recorder in recorders:
            recorder.write({"checkpoint": "end", "frees": []})
        return result

    torch.utils.checkpoint.checkpoint = checkpoint


def has_half_weights(model: torch.nn.Module) -> bool:
    return any(weight.dtype in HALVES for weight in model.parameters())


def dtype_under(variant: Variant, keeps_fp32: bool) -> Callable[[Tensor], torch.dtype]:
    changed = HALVES if keeps_fp32 else (*HALVES, torch.float32)
    return lambda x: variant.weight_dtype if x.dtype in changed else x.dtype


def interleave(
    ops: list[Step], recorder: Recorder, nodes: list[tuple[int, Step]]
) -> list[Step]:
    """Puts each node after the ops that it was made for, in the reverse of the order they ran."""
    steps: list[Step] = []
    waiting = deque(reversed(nodes))
    leaves: list[Step] = []
    made: set[int] = set()

    def place_next() -> None:
        sequence, node = waiting.popleft()
        linear = recorder.linear_steps.get(sequence)
        if linear is not None:
            # That step is its own node.
            place = next(i for i in reversed(range(len(steps))) if steps[i] is linear)
            steps[place:place] = leaves
            leaves.clear()
            return
        leaves.append(node)
        if sequence >= 0:
            steps.extend(leaves)
            leaves.clear()

    for op, count in zip(ops, recorder.node_counts):
        # An op's own node is made just before it runs. A mark has none.
        newest = count - (2 if "makes" in op else 1)
        # An op in place makes its node first, and then the copy that the node saves.
        while waiting and waiting[0][0] <= newest and made >= {*waiting[0][1]["saves"]}:
            place_next()
        steps.append(op)
        made.update(op.get("makes", []))
    while waiting:
        place_next()
    return steps + leaves


@functools.lru_cache(maxsize=1)
def parts_of(model: torch.nn.Module) -> tuple[dict[str, torch.nn.Module], ...]:
    return linears_of(model), blocks_of(model)


def instrument(
    subject: Subject, recorder: Recorder, variant: Variant, repeats: Repeats | None
) -> list[Step]:
    """Returns the linear modules. `restored` undoes it."""
    model = subject.model
    linears, blocks = parts_of(model)
    last = next(reversed(linears.values()), None)
    head = output_layer(model) or last
    described = []
    for number, (path, module) in enumerate(linears.items()):
        described.append(describe_linear(recorder, path, module))
        if module is head:
            is_causal = predicts_next_token(model) and not subject.compute_loss
            described[-1]["head"] = "next-token" if is_causal else "other"
        make_opaque(
            recorder, number, module, variant.is_quantized and module is not head
        )
    for path, module in blocks.items():
        mark_block(recorder, path, module)
        if repeats:
            repeats.skip(module)
    return described


def run_pass(
    subject: Subject, batch: Any, variant: Variant, point: Point, skips: bool
) -> Recording:
    recorder, model, autocast = Recorder(), subject.model, variant.autocast_dtype
    for tensor in [*model.parameters(), *model.buffers()]:
        recorder.number_of(tensor)
    paths = {
        recorder.number_of(weight): name.rpartition(".")[0]
        for name, weight in model.named_parameters()
    }
    repeats = Repeats()
    linears = instrument(subject, recorder, variant, repeats if skips else None)
    inputs = [recorder.declare(x) for x in tensors_in(batch)]
    ops, backward = recorder.ops, Backward(recorder)
    with recorder:
        saving = torch.autograd.graph.saved_tensors_hooks(
            recorder.pack, recorder.unpack
        )
        casting = torch.autocast("cpu", autocast, enabled=autocast is not None)
        with saving, casting, NoLayerDropped():
            loss, _outputs = subject.forward(batch)
        made_in_forward = list(recorder.holders)
        seed = backward.run(loss)
    recorder.is_paused = True
    backward.add_inner_gradients(list(model.parameters()))
    for leaf in backward.leaves:
        leaf.grad = None
    for _, node in backward.nodes:
        node["saves"] = sorted(set(node["saves"]).intersection(made_in_forward))
    facts = {
        "tensors": recorder.tensors,
        "parameters": recorder.parameters,
        "paths": [paths.get(number, "") for number in recorder.parameters],
        "frozen": recorder.frozen,
        "buffers": recorder.buffers,
        "inputs": inputs,
        "linears": linears,
        "steps": interleave(ops, recorder, backward.nodes),
        "kept": [number for number in made_in_forward if recorder.holders[number]],
        "seed": seed,
    }
    named = [(op.get("op", ""), at) for op, at in zip(ops, recorder.lines)]
    return Recording(facts, point, named, is_whole=repeats.count == 0)


def record(
    subject: Subject, mode: FakeTensorMode, variant: Variant, point: Point, skips: bool
) -> Recording:
    # Weights that were left in float32 beside half ones, such as adapters, stay so.
    is_mixed = variant.weight_dtype in HALVES and has_half_weights(subject.model)
    input_dtype = dtype_under(variant, False)
    batch = subject.batch(point.batch)
    random.seed(0)
    # When the collector runs must not decide when a tensor is freed.
    gc.disable()
    try:
        with restored(subject.model), mode:
            make_fake(subject.model, dtype_under(variant, is_mixed))
            batch = tree_map_only(
                Tensor,
                lambda x: torch.empty(
                    subject.shape_at(x, point.length), dtype=input_dtype(x)
                ),
                batch,
            )
            return run_pass(subject, batch, variant, point, skips)
    finally:
        gc.enable()
