"""The way from a variable to an object: how to follow it again, and how a user would write it."""

from __future__ import annotations

import sys
import weakref
from types import FrameType
from typing import Any

from . import objects
from .amount import Amount
from .objects import ATTRIBUTE, CELL, HIDDEN, INDEX, INSTANCE, ITEM, MEMBER
from .user_code import outwards, variables_of

# Roots hang on a function's code, or on a module's name.
FRAME, MODULE = -1, -2
LONGEST_KEY = 40


class Place:
    """Where a survey found an object. It has no reference to the object."""

    __slots__ = (
        "amount",
        "form",
        "has_graph",
        "how",
        "key",
        "links",
        "parent",
        "path",
        "size",
    )

    def __init__(self, parent: Place | None, how: int, key: Any, form: int) -> None:
        self.parent, self.how, self.key, self.form = parent, how, key, form
        # The same in each survey.
        self.path: int = hash((parent and parent.path, how, key))
        self.amount: Amount | None = None
        self.size = 0
        self.has_graph = False
        # How many objects of a linked list it stands for.
        self.links = 0

    def add(self, amount: Amount) -> None:
        self.amount = (self.amount or Amount()).add(amount)

    def lineage(self) -> list[Place]:
        """From the root down."""
        places, place = [self], self.parent
        while place is not None:
            places.append(place)
            place = place.parent
        return places[::-1]


def is_literal(key: object) -> bool:
    """Python interns the names that stand in code. Any other key may be the user's data."""
    if type(key) is not str or not key.isidentifier() or len(key) > LONGEST_KEY:
        return False
    return sys.intern(f"{key}."[:-1]) is key


def spell(place: Place) -> str:
    if place.how == FRAME or place.key == "__main__":
        return ""
    if place.how == MEMBER and place.key.isdigit():
        return f"[{place.key}]"
    if place.how in (MODULE, ATTRIBUTE, MEMBER, CELL):
        return f".{place.key}"
    if place.how == ITEM:
        return f"['{place.key}']" if is_literal(place.key) else "[...]"
    return f"[{place.key}]" if place.how == INDEX else ""


def name_of(place: Place) -> str:
    """A closure's variable goes by its own name."""
    places = place.lineage()
    start = max((i for i, each in enumerate(places) if each.how == CELL), default=0)
    return "".join(map(spell, places[start:])).lstrip(".")


def family_of(place: Place) -> tuple[int, str]:
    """The same for the hooks of each layer, and for the lists of each class."""
    lineage = place.lineage()
    names = (each.key for each in reversed(lineage) if each.how in (ATTRIBUTE, MEMBER))
    literal = spell(place) if place.how == ITEM else ""
    return lineage[1].path, next(names, "") + literal


class Route:
    """Finds a place's object again, also from where its variable is out of sight."""

    def __init__(self, place: Place, frame: FrameType) -> None:
        self.places = place.lineage()
        self.anchor: tuple[int, weakref.ref[Any]] | None = None
        found = self.objects(frame)
        for depth, value in enumerate(found[:-1] if not place.links else []):
            if objects.layout_of(value).form == INSTANCE and depth > 0:
                try:
                    self.anchor = (depth, weakref.ref(value))
                except TypeError:
                    continue

    def objects(self, frame: FrameType) -> list[Any]:
        """One for each place. Those before the anchor, and those that have gone, are None."""
        root = self.places[0]
        anchored = self.anchor and self.anchor[1]()
        if self.anchor and anchored is not None:
            found = [None] * self.anchor[0] + [anchored]
        elif root.how == MODULE:
            found = [sys.modules.get(root.key)]
        else:
            frames = (each for each in outwards(frame) if each.f_code is root.key)
            owner = next(frames, None)
            found = [None, owner and variables_of(owner).get(self.places[1].key)]
        for place in self.places[len(found) :]:
            found.append(objects.child_of(found[-1], place.how, place.key))
        return found

    def target(self, frame: FrameType) -> Any:
        return self.objects(frame)[-1]

    def name_in(self, frame: FrameType) -> str | None:
        """From `self`, where that spares the user a library's plumbing."""
        own = variables_of(frame).get("self")
        for depth, value in enumerate(self.objects(frame)[:-1]):
            ways = {place.how for place in self.places[2 : depth + 1]}
            is_roundabout = depth > 3 or ways & {INDEX, ITEM, HIDDEN, CELL}
            if value is own and own is not None and is_roundabout:
                return "self" + "".join(map(spell, self.places[depth + 1 :]))
        return None

    @property
    def variable(self) -> str:
        """The last name in it."""
        names = (each.key for each in reversed(self.places) if type(each.key) is str)
        return str(next(names, ""))
