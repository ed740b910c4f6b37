"""Records the ops of one pass, the memory that each makes, and who holds it."""

from __future__ import annotations

import weakref
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode

from .cuda.libraries import BLAS_OPS, library_call
from .failure import users_line
from .shortcuts import run_op, unseen_fake
from .subject import tensors_in

Step = dict[str, Any]

DEVICE = torch.ops.prim.device.default


def storage_key(tensor: Tensor) -> int:
    key: int = tensor.untyped_storage()._cdata
    return key


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


class Saved:
    """Stands in for a tensor that autograd saves, so that Python's hold on it ends apart."""

    def __init__(self, tensor: Tensor, number: int | None) -> None:
        self.number = number
        self.layout = tensor.shape, tensor.dtype, tensor.stride()


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        # A dtype and then a shape. Everything else names a tensor by its place here.
        self.tensors: list[list[Any]] = []
        self.parameters: list[int] = []
        self.frozen: list[int] = []
        self.buffers: list[int] = []
        # Where ops are written: the forward pass, or the backward pass of one node.
        self.ops: list[Step] = []
        self.node: Step | None = None
        # For each forward op: how many autograd nodes existed, and the user's line.
        self.node_counts: list[int] = []
        self.lines: list[str | None] = []
        self.numbers: dict[int, int] = {}
        # How many storages and saves stand for each tensor that an op made.
        self.holders: dict[int, int] = {}
        # By the sequence number of its autograd node.
        self.linear_steps: dict[int, Step] = {}
        self.is_paused = False

    def describe(self, tensor: Tensor) -> int:
        self.tensors.append([dtype_name(tensor), *tensor.shape])
        return len(self.tensors) - 1

    def declare(self, tensor: Tensor) -> int:
        number = self.describe(tensor)
        elements = tensor.untyped_storage().nbytes() // tensor.element_size()
        if elements != tensor.numel():
            self.tensors[number][1:] = [elements]
        self.attach(tensor, number)
        return number

    def make(self, tensor: Tensor) -> int:
        number = self.declare(tensor)
        self.holders[number] = 1
        return number

    def attach(self, tensor: Tensor, number: int) -> None:
        key = storage_key(tensor)
        self.numbers[key] = number
        self.hold(number)
        self.watch(tensor, key, number)

    def watch(self, tensor: Tensor, key: int, number: int) -> None:
        weakref.finalize(tensor.untyped_storage(), self.on_freed, key, number)

    def number_of(self, tensor: Tensor) -> int:
        """A tensor that no op made was there before the pass, and stays."""
        if storage_key(tensor) not in self.numbers:
            number = self.declare(tensor)
            is_trained = tensor.requires_grad and tensor.is_leaf
            is_weight = is_trained or isinstance(tensor, torch.nn.Parameter)
            (self.parameters if is_weight else self.buffers).append(number)
            if is_weight and not is_trained:
                self.frozen.append(number)
        return self.numbers[storage_key(tensor)]

    def hold(self, number: int) -> None:
        if number in self.holders:
            self.holders[number] += 1

    def on_freed(self, key: int, number: int) -> None:
        del self.numbers[key]
        self.release(number)

    def release(self, number: int) -> None:
        if number not in self.holders or self.is_paused:
            return
        self.holders[number] -= 1
        if self.node is not None and number < self.node["first"]:
            self.node["saves"].append(number)
        elif self.ops:
            self.ops[-1]["frees"].append(number)

    def pack(self, tensor: Tensor) -> Saved:
        saved = Saved(tensor, self.numbers.get(storage_key(tensor)))
        if saved.number is not None:
            self.hold(saved.number)
            weakref.finalize(saved, self.release, saved.number)
        return saved

    def unpack(self, saved: Saved) -> Tensor:
        tensor = unseen_fake(*saved.layout)
        if saved.number is not None:
            self.attach(tensor, saved.number)
        return tensor

    def __torch_dispatch__(
        self, op: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if op is DEVICE and type(args[0]) is FakeTensor:
            # Most calls are these.
            return args[0].fake_device
        if self.is_paused or op.namespace == "prim":
            return op(*args, **(kwargs or {}))
        name = op.overloadpacket.__name__
        # The argument of lift_fresh is the list that `torch.tensor` was given.
        operands = [] if name == "lift_fresh" else tensors_in([args, kwargs])
        result = run_op(op, args, kwargs or {}, operands)
        reads = [self.number_of(x) for x in operands]
        makes = []
        for output in tensors_in(result):
            if storage_key(output) in self.numbers:
                continue
            if op.is_view and reads:
                # A view of a real tensor is fake, and so in another storage.
                self.attach(output, reads[0])
            else:
                makes.append(self.make(output))
        if makes or name.rstrip("_") in BLAS_OPS:
            step = {"op": name, "reads": reads, "makes": makes, "frees": []}
            self.write({**step, **library_call(name, args, result, self.describe)})
        return result

    def write(self, step: Step) -> None:
        self.ops.append(step)
        if self.node is None:
            self.node_counts.append(torch.autograd._get_sequence_nr())
            self.lines.append(users_line())
