"""Writes each dimension as a polynomial of the batch size and the sequence length."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

Shape = tuple[int, ...]

# Two fix a line and the third checks it. A batch of 1 takes shortcuts, and models that
# split a batch into halves or groups of four need it to divide.
SMALL, LARGE, CHECK = 4, 8, 12


class Point(NamedTuple):
    batch: int
    # None leaves the inputs as they were given.
    length: int | None


def points_for(lengths: Sequence[int] = ()) -> tuple[Point, ...]:
    """As many as there are terms, and one more that checks them. It takes four lengths, or none."""
    given: list[int | None] = [*lengths] or [None]
    *fitted, last = given
    grid = [Point(b, length) for length in fitted or [last] for b in (SMALL, LARGE)]
    return (*grid, Point(CHECK, last))


def terms_at(point: Point) -> list[int]:
    length = point.length or 0
    return [point.batch**i * length**j for j in range(3) for i in range(2)]


@functools.cache
def size_through(
    points: tuple[Point, ...], values: Shape
) -> int | tuple[float, ...] | None:
    """A constant, or factors of the first few of `terms_at`. None if the last value is not where the others say."""
    if len(set(values)) == 1:
        return values[0]
    count = len(points) - 1
    rows = [
        [*map(Fraction, terms_at(point)[:count]), Fraction(value)]
        for point, value in zip(points, values)
    ]
    # Gauss-Jordan elimination. The order of the points keeps every pivot from zero.
    for i in range(count):
        rows[i] = pivot = [x / rows[i][i] for x in rows[i]]
        for j, row in enumerate(rows):
            if j != i:
                rows[j] = [x - row[i] * y for x, y in zip(row, pivot)]
    *factors, residue = (row[-1] for row in rows)
    while len(factors) > 2 and factors[-1] == 0:
        factors.pop()
    numbers = tuple(int(x) if x.denominator == 1 else float(x) for x in factors)
    return None if residue else numbers


class KnownShapes:
    """What each shape at one point stands for, so that another pass there needs no others."""

    def __init__(self) -> None:
        self.meanings: dict[Shape, set[tuple[Any, ...]]] = {}

    def learn(self, tensors: list[list[Any]], general: list[list[Any]]) -> None:
        for (_, *shape), (_, *sizes) in zip(tensors, general):
            self.meanings.setdefault(tuple(shape), set()).add(tuple(sizes))

    def generalize(
        self, tensors: list[list[Any]], constants: set[int]
    ) -> list[list[Any]] | None:
        """None if a shape is new, or has two meanings."""
        general = []
        for number, (dtype, *shape) in enumerate(tensors):
            sizes = tuple(shape)
            meanings = {sizes} if number in constants else self.meanings.get(sizes, ())
            if len(meanings) != 1:
                return None
            general.append([dtype, *next(iter(meanings))])
        return general
