"""What kind of holder a place is. The cure depends on it."""

from __future__ import annotations

import dis
from collections import deque
from itertools import takewhile
from types import CodeType
from typing import Any

from . import objects
from .growers import Track
from .objects import ARRAY, MAPPING, TENSOR

# A new value is usually built from the old on the same line, or just above it.
LINES_ABOVE = 2
COMPARISON_INSTRUCTIONS = 9


def kind_of(track: Track, found: list[Any]) -> str:
    """`found` has the objects on the way to the holder, and the holder."""
    place, holder = track.place, found[-1]
    lineage = [objects.ancestry_of(value) for value in found]
    if track.is_chain:
        return "graph"
    if type(place.key) is str and "hook" in place.key.lower():
        return "hooks"
    if any(name.endswith("Metric") for names in lineage[-3:] for name in names):
        return "metric"
    if place.form in (TENSOR, ARRAY):
        return "concatenation"
    if any("_lru_cache_wrapper" in names for names in lineage):
        return "memo"
    if holds_exceptions(holder):
        return "exceptions"
    if place.form == MAPPING and not track.grows_within:
        return "mapping"
    return "links" if place.links else "list"


def holds_exceptions(holder: object, depth: int = 2) -> bool:
    layout = objects.layout_of(holder)
    if layout.form not in (objects.SEQUENCE, MAPPING) or depth == 0:
        return issubclass(type(holder), BaseException)
    newest = objects.newest_in(holder, layout, 4)
    return any(holds_exceptions(item, depth - 1) for item in newest)


def is_bounded(holder: Any) -> bool:
    return (
        issubclass(type(holder), deque)
        and vars(deque)["maxlen"].__get__(holder) is not None
    )


def builds_on_itself(code: CodeType, line: int, variable: str) -> bool:
    """Tells `seen = cat([seen, new])` from a batch that is larger than the last."""
    is_read, current = False, code.co_firstlineno
    starts = dict(dis.findlinestarts(code))
    for instruction in dis.get_instructions(code):
        current = starts.get(instruction.offset) or current
        operation, operand = instruction.opname, instruction.argval
        names = operand if type(operand) is tuple else (operand,)
        if operation.startswith("STORE") and current == line and is_read:
            if variable in names or operation == "STORE_SUBSCR":
                return True
        elif "LOAD" in operation and variable in names:
            is_read = is_read or current >= line - LINES_ABOVE
    return False


def compares_length(code: CodeType, variable: str) -> bool:
    """As a buffer's code does, in `if len(self.items) < self.capacity`."""
    instructions = list(dis.get_instructions(code))
    for start, instruction in enumerate(instructions):
        if instruction.argval == "len":
            following = instructions[start + 1 : start + 1 + COMPARISON_INSTRUCTIONS]
            argument = takewhile(lambda each: "CALL" not in each.opname, following)
            is_compared = any(each.opname == "COMPARE_OP" for each in following)
            if is_compared and any(each.argval == variable for each in argument):
                return True
    return False
