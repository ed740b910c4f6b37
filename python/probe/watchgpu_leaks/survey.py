"""Walks from the job's variables, and notes how much hangs on each place."""

from __future__ import annotations

import sys
from collections import OrderedDict, deque
from collections.abc import Iterable
from types import FrameType
from typing import Any, NamedTuple

from . import graphs, objects, tensors
from .amount import Amount
from .objects import (
    ARRAY,
    ATTRIBUTE,
    CLASS,
    FUNCTION,
    IGNORED,
    INDEX,
    INSTANCE,
    ITEM,
    MAPPING,
    MEMBER,
    SEQUENCE,
    TENSOR,
    Layout,
)
from .routes import FRAME, MODULE, Place
from .scales import Scales, is_long
from .user_code import (
    OUR_FOLDER,
    is_function,
    is_user_frame,
    namespace_of,
    variables_of,
)

# What each part may take, in objects and graph nodes. Together they bound the pause.
WALK_WORK = 7000
LIBRARY_WORK = 1000
GRAPHS_WORK = 6000
SAMPLES_WORK = 6000
CONTAINERS = (SEQUENCE, MAPPING)
PLAIN = {id(kind) for kind in (int, float, str)}


class Survey(NamedTuple):
    step: int
    # By path, those that hold anything. A place's amount includes its children's.
    places: dict[int, Place]
    marks: dict[int, graphs.Mark]
    total: Amount


def take_survey(
    frames: list[FrameType], modules: list[str], step: int, earlier: Survey | None
) -> Survey:
    """`frames` are from the outermost in. The first way to an object names it."""
    walker = Walker(step, earlier)
    functions = [
        frame
        for frame in frames
        if is_function(frame) and not frame.f_code.co_filename.startswith(OUR_FOLDER)
    ]
    walker.enter_module(modules[0])
    for frame in filter(is_user_frame, functions):
        walker.enter_frame(frame)
    for name in modules[1:]:
        walker.enter_module(name)
    walker.walk(WALK_WORK)
    for frame in functions:
        if not is_user_frame(frame):
            walker.enter_frame(frame)
    walker.walk(LIBRARY_WORK)
    walker.weigh_graphs()
    walker.weigh_long_containers()
    return walker.result()


def is_bare(container: Any, layout: Layout) -> bool:
    """Most are empty, or hold a few numbers."""
    length = layout.container.__len__(container)
    if length == 0:
        return not layout.has_dict
    return (
        type(container) is tuple
        and length <= 4
        and {*map(id, map(type, container))} <= PLAIN
    )


class Walker:
    def __init__(self, step: int, earlier: Survey | None) -> None:
        self.step = step
        self.earlier = earlier or Survey(0, {}, {}, Amount())
        self.scales = Scales()
        self.queue: deque[tuple[Any, Layout, Place]] = deque()
        # A model's layers and weights come last, since they may be more than there is time for.
        self.members: deque[tuple[Any, Layout, Place]] = deque()
        self.places: list[Place] = []
        self.graphs: list[tuple[Any, Place]] = []
        self.long: list[tuple[Any, Layout, Place]] = []
        self.marks: dict[int, graphs.Mark] = {}

    def enter_frame(self, frame: FrameType) -> None:
        root = Place(None, FRAME, frame.f_code, IGNORED)
        self.places.append(root)
        self.reach(root, ATTRIBUTE, variables_of(frame).items())

    def enter_module(self, name: str) -> None:
        root = Place(None, MODULE, name, IGNORED)
        self.places.append(root)
        namespace = namespace_of(sys.modules[name])
        self.scales.is_new(namespace)
        # `import *` brings thousands of a library's functions.
        variables = [
            (key, value)
            for key, value in list(namespace.items())
            if not key.startswith("__")
            and (
                objects.layout_of(value).form not in (FUNCTION, CLASS)
                or objects.is_users(value)
            )
        ]
        self.reach(root, ATTRIBUTE, variables)

    def reach(self, parent: Place, how: int, pairs: Iterable[Any]) -> None:
        seen, layouts = self.scales.seen, objects.layouts
        for position, (key, child) in enumerate(pairs):
            kind = type(child)
            # A layer has a dozen empty tables of hooks.
            if kind is OrderedDict and not child:
                continue
            layout = layouts.get(id(kind)) or objects.layout_of(child)
            form = layout.form
            if form <= IGNORED or (form in CONTAINERS and is_bare(child, layout)):
                continue
            # Weights are named by their model, and not by its optimizer.
            if id(child) in seen or (kind is tensors.PARAMETER and how == INDEX):
                continue
            seen[id(child)] = child
            way, name = objects.key_for(key, position) if how == ITEM else (how, key)
            entry = (child, layout, self.place_for(parent, way, name, form))
            (self.members if how == MEMBER else self.queue).append(entry)

    def place_for(self, parent: Place, how: int, key: Any, form: int) -> Place:
        is_link = form == INSTANCE == parent.form and how == ATTRIBUTE == parent.how
        if is_link and key == parent.key:
            parent.links += 1
            return parent
        place = Place(parent, how, key, form)
        self.places.append(place)
        return place

    def walk(self, work: int) -> None:
        scales = self.scales
        limit = scales.work + work
        while (self.queue or self.members) and scales.work < limit:
            scales.work += 1
            try:
                self.visit(*(self.queue or self.members).popleft())
            except Exception:  # noqa: BLE001, S112 - one odd object must not hide the rest
                continue
        self.queue.clear()
        self.members.clear()

    def visit(self, value: Any, layout: Layout, place: Place) -> None:
        if layout.form == TENSOR or layout.form == ARRAY:
            self.visit_data(value, layout, place)
        elif layout.form in CONTAINERS:
            self.visit_container(value, layout, place)
        if layout.has_dict or layout.form not in (ARRAY, SEQUENCE, MAPPING):
            for how, pairs in objects.fields_of(value, layout):
                self.reach(place, how, pairs)

    def visit_data(self, value: Any, layout: Layout, place: Place) -> None:
        amount = Amount()
        if layout.form == ARRAY:
            place.size = objects.size_of(value)
            self.scales.add_array(value, amount)
        else:
            place.size = self.scales.add_tensor(value, amount)
            node = tensors.graph_of(value)
            if node is not None:
                self.graphs.append((node, place))
                place.has_graph = True
        place.amount = amount

    def visit_container(self, value: Any, layout: Layout, place: Place) -> None:
        place.size = objects.size_of(value)
        if is_long(value, layout):
            self.long.append((value, layout, place))
        elif layout.form == SEQUENCE:
            self.reach(place, INDEX, objects.items_of(value, layout))
        else:
            self.reach(place, ITEM, objects.items_of(value, layout))

    def weigh_graphs(self) -> None:
        """Many variables may lead to one chain. It belongs to the last that was carried along."""
        marks = self.earlier.marks
        limit = self.scales.work + GRAPHS_WORK

        def precedence(entry: tuple[Any, Place]) -> tuple[bool, int]:
            return entry[1].path not in marks, -graphs.number_of(entry[0])

        for node, place in sorted(self.graphs, key=precedence):
            earlier, amount = marks.get(place.path), Amount()
            # A variable whose last graph has died keeps one step at a time, as a loss does.
            if (earlier is None or earlier.is_alive) and self.scales.work < limit:
                amount = graphs.weigh_chain(node, earlier, self.step, self.scales)
                place.add(amount)
            self.marks[place.path] = graphs.mark(node, self.step, amount)

    def weigh_long_containers(self) -> None:
        earlier = self.earlier.places
        limit = self.scales.work + SAMPLES_WORK

        def is_unchanged(entry: tuple[Any, Layout, Place]) -> bool:
            place = entry[2]
            return place.path in earlier and earlier[place.path].size == place.size

        for value, layout, place in sorted(self.long, key=is_unchanged):
            if self.scales.work < limit:
                try:
                    place.add(self.scales.weigh_items(value, layout))
                except Exception:  # noqa: BLE001 - one odd item must not hide the rest
                    self.scales.sample_depth = 0
            elif place.path in earlier:
                place.amount = earlier[place.path].amount

    def result(self) -> Survey:
        total = Amount()
        for place in reversed(self.places):
            if place.amount is not None:
                (place.parent or total).add(place.amount)
        places = {p.path: p for p in self.places if p.amount and p.amount.total}
        return Survey(self.step, places, self.marks, total)
