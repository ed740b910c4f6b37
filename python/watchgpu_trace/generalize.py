"""Makes one recording stand for every batch size and length, from passes at a few."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from .failure import Refusal
from .recording import Recording
from .sizes import KnownShapes, Point, size_through
from .variant import Variant

Points = tuple[Point, ...]
# The last argument is whether to pass over blocks that repeat.
Record = Callable[[Variant, Point, bool], Recording]


def name_of(point: Point) -> str:
    return f"{point.batch} x {point.length}" if point.length else str(point.batch)


def has_same_ops(first: Recording, other: Recording) -> bool:
    ranks = [[len(x) for x in each.facts["tensors"]] for each in (first, other)]
    return first.ops == other.ops and ranks[0] == ranks[1]


def check_same_ops(first: Recording, other: Recording) -> None:
    if has_same_ops(first, other):
        return
    pairs = zip_longest(other.ops, first.ops)
    name, line = next((a or b for a, b in pairs if a != b), ("the backward pass", None))
    raise Refusal(
        f"{line or 'The model'}: the ops differ between batches of {name_of(first.point)} and "
        f"{name_of(other.point)}, from {name} on, so other sizes cannot be derived. A loop over "
        "the samples does that; work on the whole batch while tracing."
    )


def fit(passes: list[Recording]) -> list[list[Any]]:
    points = tuple(each.point for each in passes)
    general = []
    for number, tensors in enumerate(zip(*(each.facts["tensors"] for each in passes))):
        shapes = [tensor[1:] for tensor in tensors]
        sizes = [size_through(points, values) for values in zip(*shapes)]
        if None in sizes:
            raise Refusal(
                f"{passes[0].line_of(number) or 'The model'}: a tensor's shapes are "
                f"{', '.join(map(str, shapes))} at batches of {', '.join(map(name_of, points))}. "
                "Each size must be constant or grow evenly with the batch."
            )
        general.append([tensors[0][0], *sizes])
    return general


class Generalizer:
    """Most passes only find out how shapes grow, which a few layers and one precision tell."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.known: dict[Points, KnownShapes] = defaultdict(KnownShapes)

    def facts(self, variant: Variant, points: Points) -> dict[str, Any]:
        known = self.known[points]
        whole = self.record(variant, points[-1], False) if known.meanings else None
        tensors = whole and known.generalize(whole.facts["tensors"], whole.weights())
        if tensors is None:
            last, tensors = self.learn(variant, points, True)
            if last.is_whole:
                return {**last.facts, "tensors": tensors}
            whole = whole or self.record(variant, points[-1], False)
            tensors = known.generalize(whole.facts["tensors"], whole.weights())
        if whole is None or tensors is None:
            whole, tensors = self.learn(variant, points, False)
        return {**whole.facts, "tensors": tensors}

    def learn(
        self, variant: Variant, points: Points, skips: bool
    ) -> tuple[Recording, list[list[Any]]]:
        try:
            passes = self.passes(variant, points, skips)
            tensors = fit(passes)
        except Exception as error:
            if not skips or isinstance(error, Refusal):
                raise
            # A model may not bear the loss of its blocks. If the fault is another, it comes again.
            return self.learn(variant, points, False)
        self.known[points].learn(passes[-1].facts["tensors"], tensors)
        return passes[-1], tensors

    def passes(self, variant: Variant, points: Points, skips: bool) -> list[Recording]:
        passes = [self.record(variant, point, skips) for point in points[:2]]
        if not has_same_ops(*passes):
            # The first pass may have filled a cache.
            passes[0] = self.record(variant, points[0], skips)
        # Being ready to skip keeps a block's output alive, which a pass that is kept must not do.
        skips = skips and not passes[0].is_whole
        for point in points[2:]:
            check_same_ops(passes[0], passes[-1])
            passes.append(self.record(variant, point, skips))
        check_same_ops(passes[0], passes[-1])
        return passes
