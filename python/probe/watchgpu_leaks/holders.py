"""The largest holders when a job dies for want of memory."""

from __future__ import annotations

from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any

from .findings import LONGEST_NAME, clip, line_to_json
from .objects import ATTRIBUTE, ITEM, MEMBER, TENSOR
from .routes import Place, name_of
from .survey import take_survey
from .undisturbed import undisturbed
from .user_code import Line, UserModules

SHORTAGES = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "ALLOC_FAILED",
)
LONGEST_CHAIN = 10
MOST_HOLDERS = 5
LEAST_SHARE = 0.01
# Parts that have this share of a variable say more than its name does.
MAIN_PART_SHARE = 0.5


def holders_at_failure(error: BaseException | None) -> list[dict[str, Any]] | None:
    """None unless memory ran out. The traceback has kept the frames as they were then."""
    frames = frames_of_shortage(error)
    if not frames:
        return None
    with undisturbed():
        survey = take_survey(list(frames), UserModules().names(), 0, None)
    lines = {f.f_code: Line(f.f_code.co_filename, n) for f, n in frames.items()}
    children: dict[int, list[Place]] = {}
    for place in survey.places.values():
        if place.parent is not None:
            children.setdefault(place.parent.path, []).append(place)
    variables = [p for p in survey.places.values() if p.parent and not p.parent.parent]

    holders = []
    for memory in ("gpu", "host"):
        least = max(1, LEAST_SHARE * survey.total.bytes_in(memory))
        parts = [
            part
            for each in variables
            for part in parts_of(each, memory, least, children)
        ]
        parts.sort(key=lambda place: -bytes_of(place, memory))
        holders += [describe(place, memory, lines) for place in parts[:MOST_HOLDERS]]
    return holders


def frames_of_shortage(error: BaseException | None) -> dict[FrameType, int]:
    """With their lines, from the outermost in. A trainer may have wrapped the error in its own."""
    frames: dict[FrameType, int] = {}
    for _ in range(LONGEST_CHAIN):
        if error is None:
            break
        frames.update(walk_tb(error.__traceback__))
        texts = [text for text in error.args if type(text) is str]
        if isinstance(error, MemoryError) or any(
            s in t for s in SHORTAGES for t in texts
        ):
            return frames
        error = error.__cause__ or error.__context__
    return {}


def bytes_of(place: Place, memory: str) -> float:
    return place.amount.bytes_in(memory) if place.amount else 0


def parts_of(
    place: Place, memory: str, least: float, children: dict[int, list[Place]]
) -> list[Place]:
    """The place, or the few named parts that make up most of it. A model's layers stay together."""
    whole = bytes_of(place, memory)
    if whole < least:
        return []
    large = [c for c in children.get(place.path, []) if bytes_of(c, memory) >= least]
    named = [child for child in large if child.how in (ATTRIBUTE, ITEM)]
    layers = [child for child in large if child.how == MEMBER]
    if len(named) > MOST_HOLDERS or place.form == TENSOR:
        return [place]
    parts = named + (large if len(large) == 1 and not named and not layers else [])
    if sum(bytes_of(child, memory) for child in parts) < MAIN_PART_SHARE * whole:
        return [place]
    return [part for each in parts for part in parts_of(each, memory, least, children)]


def describe(place: Place, memory: str, lines: dict[CodeType, Line]) -> dict[str, Any]:
    return {
        "memory": memory,
        "holder": clip(name_of(place), LONGEST_NAME),
        "bytes": round(bytes_of(place, memory)),
        "holdsGraph": bool(place.amount and place.amount.nodes),
        "frameAt": line_to_json(lines.get(place.lineage()[0].key)),
    }
