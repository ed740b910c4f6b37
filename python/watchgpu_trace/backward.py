"""Runs the backward pass, and records what each autograd node takes, makes and lets go."""

from __future__ import annotations

import functools
from typing import Any

from torch import Tensor

from .recorder import Recorder, Step, storage_key

Gradients = tuple[Any, ...]
LINEAR_EDGES = ("input", "weight")


def nodes_under(root: Any) -> list[Any]:
    found, waiting = {root: None}, [root]
    while waiting:
        for node, _ in waiting.pop().next_functions:
            if node is not None and node not in found:
                found[node] = None
                waiting.append(node)
    return list(found)


class Backward:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        # In the order that they ran, each with the number of nodes made before it.
        self.nodes: list[tuple[int, Step]] = []
        # The gradient that each output of a node receives.
        self.slots: dict[tuple[Any, int], int] = {}
        self.leaves: list[Tensor] = []

    def run(self, loss: Tensor) -> int:
        """Returns the loss's gradient."""
        for node in nodes_under(loss.grad_fn):
            node.register_prehook(functools.partial(self.before, node))
            node.register_hook(functools.partial(self.after, node))
        seed = self.slot((loss.grad_fn, loss.output_nr), loss)
        # The seed is made before any node runs.
        self.recorder.ops, self.recorder.node = [], {"first": 0}
        loss.backward()
        return seed

    def slot(self, edge: tuple[Any, int], gradient: Tensor) -> int:
        if edge not in self.slots:
            self.slots[edge] = self.recorder.describe(gradient)
        return self.slots[edge]

    def before(self, node: Any, _incoming: Gradients) -> None:
        step = {"node": node.name().split("::")[-1], "saves": [], "ops": []}
        self.recorder.node = {"first": len(self.recorder.tensors), **step}
        self.recorder.ops = step["ops"]
        # A parameter's node has no place in the sequence: it runs as soon as it can.
        self.nodes.append(
            (-1 if hasattr(node, "variable") else node._sequence_nr(), step)
        )

    def after(self, node: Any, outgoing: Gradients, incoming: Gradients) -> None:
        step = self.nodes[-1][1]
        taken = {
            self.slots[node, i]: storage_key(gradient)
            for i, gradient in enumerate(incoming)
            if gradient is not None and (node, i) in self.slots
        }
        given = [
            (self.slot(edge, gradient), gradient)
            for edge, gradient in zip(node.next_functions, outgoing)
            if edge[0] is not None and gradient is not None
        ]
        leaf = getattr(node, "variable", None)
        if leaf is not None and leaf.grad is not None:
            self.leaves.append(leaf)
            number = self.recorder.number_of(leaf)
            if number in self.recorder.parameters:
                given.append((number, leaf.grad))
        step["takes"] = list(taken)
        step["gives"] = [self.edge(to, gradient, taken) for to, gradient in given]
        linear = self.recorder.linear_steps.get(self.nodes[-1][0])
        if linear is not None and taken:
            edges = zip(LINEAR_EDGES, node.next_functions)
            slots = {
                name: self.slots[edge] for name, edge in edges if edge in self.slots
            }
            linear["gradients"] = {"output": next(iter(taken)), **slots}
        # What follows, until the next node, is autograd summing gradients.
        self.recorder.ops = []

    def edge(self, to: int, gradient: Tensor, taken: dict[int, int]) -> Step:
        edge: Step = {"to": to}
        key = storage_key(gradient)
        made = [number for op in self.nodes[-1][1]["ops"] for number in op["makes"]]
        if self.recorder.numbers.get(key) in made:
            edge["from"] = self.recorder.numbers[key]
        for slot, taken_key in taken.items():
            if taken_key == key:
                edge["from"] = slot
        if gradient._is_view():
            edge["isView"] = True
        return edge

    def add_inner_gradients(self, parameters: list[Tensor]) -> None:
        """A node that runs a backward pass of its own gives gradients without an edge."""
        reached = set(self.leaves)
        makers = {
            number: step
            for _, step in self.nodes
            for op in step["ops"]
            for number in op["makes"]
        }
        for parameter in parameters:
            if parameter.grad is not None and parameter not in reached:
                to, source = map(self.recorder.number_of, (parameter, parameter.grad))
                makers[source]["gives"].append({"to": to, "from": source})
