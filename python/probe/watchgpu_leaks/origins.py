"""Notes, line by line, where tensors and graph nodes first appear."""

from __future__ import annotations

import weakref
from bisect import bisect_right
from collections.abc import Iterator
from types import FrameType
from typing import Any

from . import graphs, objects, tensors
from .objects import ARRAY, ATOM, IGNORED, INSTANCE, MAPPING, SEQUENCE, TENSOR
from .user_code import Line, variables_of

MOST_ORIGINS = 5000
# How far to look into a variable, and into a holder's newest item.
VARIABLE_WORK, ITEM_WORK = 12, 200
NODES_SEARCHED = 50


class Origin:
    """Of one storage, which it does not keep alive."""

    def __init__(self, storage: Any, line: Line | None, step: int) -> None:
        self.reference = tensors.weakly(storage)
        self.bytes = int(storage.nbytes())
        self.memory = tensors.memory_of(storage)
        # None if it was there before we looked.
        self.line = line
        self.step = step
        self.name: str | None = None
        # The object that it became an attribute of, how that was written, and where.
        self.keeper: tuple[weakref.ref[Any], str, Line] | None = None


def tensors_in(root: object, work: int) -> Iterator[Any]:
    """The nearest first, and the newest of a container."""
    queue, seen = [root], {id(root)}
    for value in queue:
        layout = objects.layout_of(value)
        children = []
        if layout.form == TENSOR:
            yield value
        elif layout.form == ARRAY:
            children = [objects.array_field(value, "base")]
        elif layout.form in (SEQUENCE, MAPPING):
            children = objects.newest_in(value, layout, VARIABLE_WORK)
        elif layout.form > IGNORED and not layout.is_module and work > VARIABLE_WORK:
            groups = objects.fields_of(value, layout)
            children = [child for _, pairs in groups for _, child in pairs]
        for child in children:
            is_plain = objects.layout_of(child).form in (ATOM, IGNORED)
            if len(queue) < work and not is_plain and id(child) not in seen:
                seen.add(id(child))
                queue.append(child)


class Origins:
    def __init__(self) -> None:
        self.storages: dict[int, Origin] = {}
        # Nodes from each of these numbers on were made on the line beside it.
        self.node_numbers: list[int] = []
        self.node_lines: list[Line | None] = []

    def begin_line(self, line: Line | None) -> None:
        number = tensors.next_node_number()
        if self.node_numbers and self.node_numbers[-1] == number:
            self.node_lines[-1] = line
        elif len(self.node_numbers) < MOST_ORIGINS:
            self.node_numbers.append(number)
            self.node_lines.append(line)

    def look_at(
        self, frame: FrameType, result: object, line: Line | None, step: int
    ) -> None:
        """What is new in the frame, or in what it returns, was made by `line`."""
        for tensor in tensors_in(result, VARIABLE_WORK):
            self.origin_of(tensor, line, step)
        for name, value in variables_of(frame).items():
            layout = objects.layouts.get(id(type(value))) or objects.layout_of(value)
            if layout.form == INSTANCE:
                if objects.is_users(type(value)) or tensors.is_context(value):
                    self.look_at_instance(name, value, line, step)
            elif TENSOR <= layout.form <= MAPPING and not name.startswith("__"):
                for tensor in tensors_in(value, VARIABLE_WORK):
                    origin = self.origin_of(tensor, line, step)
                    if origin is not None and origin.name is None:
                        origin.name = name

    def look_at_instance(
        self, name: str, value: Any, line: Line | None, step: int
    ) -> None:
        attributes = objects.attributes_of(value, objects.layout_of(value))
        for key, child in attributes.items():
            origin = (
                self.origin_of(child, line, step) if tensors.is_tensor(child) else None
            )
            if origin is not None and origin.keeper is None and line is not None:
                try:
                    origin.keeper = (weakref.ref(value), f"{name}.{key}", line)
                except TypeError:
                    return

    def origin_of(self, tensor: Any, line: Line | None, step: int) -> Origin | None:
        storage = tensors.storage_of(tensor)
        if storage is None:
            return None
        if storage._cdata not in self.storages and len(self.storages) < MOST_ORIGINS:
            self.storages[storage._cdata] = Origin(storage, line, step)
        return self.storages.get(storage._cdata)

    def line_of_item(self, item: object, keeping: Line) -> Line | None:
        """Of its largest tensor whose origin is known."""
        found = sorted(
            tensors_in(item, ITEM_WORK), key=tensors.stored_bytes, reverse=True
        )
        for tensor in found:
            storage = tensors.storage_of(tensor)
            origin = None if storage is None else self.storages.get(storage._cdata)
            if origin is not None and origin.line is not None:
                return origin.line
            # It never was in a variable. If nothing else uses it, the keeping line made it.
            is_unseen = tensor is found[0] and origin is None and storage is not None
            if is_unseen and tensors.sharers_of(tensor, storage) == 1:
                return keeping
        return None

    def line_of_graph(self, top: Any, keeping: Line) -> Line:
        """The line before the keeping one that added to this graph."""
        nodes = [top]
        for node in nodes:
            number = graphs.number_of(node)
            place = bisect_right(self.node_numbers, number) - 1
            if place < 0 or number == graphs.LEAF_NUMBER:
                continue
            line = self.node_lines[place]
            if line is not None and line != keeping:
                return line
            if len(nodes) < NODES_SEARCHED:
                parents = [each for each, _ in node.next_functions if each is not None]
                nodes += sorted(parents, key=graphs.number_of, reverse=True)
        return keeping
