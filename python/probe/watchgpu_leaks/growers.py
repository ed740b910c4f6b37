"""Compares surveys, and finds the places that keep growing."""

from __future__ import annotations

from typing import NamedTuple

from .amount import Amount
from .climb import Climb
from .objects import ARRAY, MAPPING, SEQUENCE, TENSOR
from .routes import Place, family_of
from .scales import LONGEST
from .survey import Survey

MIB = 2**20
# A history of numbers stays below this, and so does a few epochs' worth of small snapshots.
LEAST_GROWTH_BYTES = 8 * MIB
# A chain of bare nodes is small, but never meant.
LEAST_NODES, LEAST_CHAINED_STEPS = 250, 40
LEAST_RISES = 3
# What is only moved from one list to another takes no new memory.
LEAST_SHARE_ON_GAUGE = 0.5
# Two lists of one name are told apart. More are one leak, such as a hook on each layer.
FEWEST_ALIKE = 3
MOST_TRACKS = 2000
# At one length, bytes that rise by this factor are no accident of the sample.
INNER_GROWTH = 1.5


class Track:
    """One place through the surveys, from the one before it first grew."""

    def __init__(self, before: Place, step: int, levels: dict[str, int]) -> None:
        self.place = before
        amount = before.amount or Amount()
        self.bytes = Climb(step, amount.total)
        self.size = Climb(step, before.size + before.links)
        self.base = self.top = amount
        self.lowest = dict(levels)
        self.bytes_at_length = amount.total

    def note(self, place: Place | None, step: int, levels: dict[str, int]) -> None:
        amount = (place and place.amount) or Amount()
        if place is not None:
            if (place.size, place.links) != (self.place.size, self.place.links):
                self.bytes_at_length = amount.total
            self.place = place
        self.bytes.note(step, amount.total)
        self.size.note(step, place.size + place.links if place else 0)
        if self.bytes.began_at == step:
            self.base, self.lowest = amount, {}
        if self.bytes.rose_at == step:
            self.top = amount
        for memory, level in levels.items():
            self.lowest[memory] = min(level, self.lowest.get(memory, level))

    def clear(self, step: int) -> None:
        self.bytes.clear(step)
        self.size.clear(step)
        self.base = self.top = Amount()

    @property
    def growth(self) -> Amount:
        return self.top.minus(self.base)

    @property
    def is_chain(self) -> bool:
        return self.place.has_graph and self.size.rises < 2

    @property
    def grows_within(self) -> bool:
        """Its items grow while its length stands, as in a dictionary of lists."""
        return self.bytes.high > INNER_GROWTH * self.bytes_at_length

    @property
    def grows_in_size(self) -> bool:
        return self.size.rises >= 2 and not self.grows_within

    @property
    def is_level(self) -> bool:
        """The size is looked at more often, where it is what grows."""
        return (self.size if self.grows_in_size else self.bytes).is_level

    def grows_itself(self, rises: int) -> bool:
        """And not merely by a child that has a place of its own."""
        if not self.bytes.has_risen(rises):
            return False
        if self.size.has_risen(rises) and not self.grows_within:
            return True
        form, size = self.place.form, self.place.size
        if form == TENSOR:
            return self.is_chain and self.growth.nodes > 0
        is_sampled = form in LONGEST and size > LONGEST[form]
        return is_sampled and self.grows_within


class Grower(NamedTuple):
    """One place, or several alike, the fastest first."""

    tracks: list[Track]

    @property
    def growth(self) -> Amount:
        growth = Amount()
        for track in self.tracks:
            growth.add(track.growth)
        return growth

    @property
    def memory(self) -> str:
        growth = self.growth
        return (
            "gpu" if growth.gpu >= min(LEAST_GROWTH_BYTES, growth.total / 2) else "host"
        )

    @property
    def rate(self) -> float:
        growth = self.growth
        share = growth.bytes_in(self.memory) / max(1, growth.total)
        return share * sum(track.bytes.rate for track in self.tracks)

    def has_grown(self, share: float) -> bool:
        """By this share of what is worth a report."""
        growth, climb = self.growth, self.tracks[0].bytes
        return growth.total >= share * LEAST_GROWTH_BYTES or (
            growth.nodes >= share * LEAST_NODES
            and climb.rose_at - climb.began_at >= share * LEAST_CHAINED_STEPS
        )

    def is_proven(self, levels: dict[str, int]) -> bool:
        track, memory, growth = self.tracks[0], self.memory, self.growth
        if not track.grows_itself(LEAST_RISES) or not self.has_grown(1):
            return False
        if memory not in levels or memory not in track.lowest:
            return True
        claimed = growth.gpu if memory == "gpu" else growth.host - growth.shared
        risen = levels[memory] - track.lowest[memory]
        return (
            claimed < LEAST_GROWTH_BYTES / 2 or risen >= LEAST_SHARE_ON_GAUGE * claimed
        )


class Growers:
    def __init__(self) -> None:
        self.tracks: dict[int, Track] = {}
        self.latest: Survey | None = None
        self.levels: dict[str, int] = {}

    def note(self, survey: Survey, levels: dict[str, int]) -> None:
        if self.latest is not None:
            self.add_tracks(self.latest, survey)
        for path, track in self.tracks.items():
            track.note(survey.places.get(path), survey.step, levels)
        if len(self.tracks) > MOST_TRACKS:
            ranked = sorted(self.tracks.items(), key=lambda each: -each[1].bytes.growth)
            self.tracks = dict(ranked[: MOST_TRACKS // 2])
        self.latest, self.levels = survey, levels

    def add_tracks(self, earlier: Survey, survey: Survey) -> None:
        for path, place in survey.places.items():
            before = earlier.places.get(path)
            if before is None or path in self.tracks:
                continue
            can_grow = place.links or place.form in (TENSOR, ARRAY, SEQUENCE, MAPPING)
            if can_grow and total_of(place) > total_of(before):
                self.tracks[path] = Track(before, earlier.step, self.levels)

    def is_stirring(self, proven: list[Grower]) -> bool:
        """Something else has just grown by itself, and by more than a list of numbers does."""
        known = {track.place.path for grower in proven for track in grower.tracks}
        return any(
            track.bytes.rose_at == track.bytes.seen_at
            and track.grows_itself(1)
            and (track.growth.nodes >= 1 or track.bytes.growth >= MIB)
            and path not in known
            for path, track in self.tracks.items()
        )

    def candidates(self) -> list[Grower]:
        """Early, so that their lines are known by the time that they are proven. Largest first."""
        rising = {
            path: track
            for path, track in self.tracks.items()
            if track.grows_itself(LEAST_RISES - 1)
        }
        families: dict[tuple[int, str], list[Track]] = {}
        for track in sorted(rising.values(), key=lambda each: -each.bytes.growth):
            if not any(each.path in rising for each in track.place.lineage()[:-1]):
                families.setdefault(family_of(track.place), []).append(track)
        growers = [
            Grower(tracks)
            for family in families.values()
            for tracks in (
                [family] if len(family) >= FEWEST_ALIKE else [[t] for t in family]
            )
        ]
        worth_watching = [grower for grower in growers if grower.has_grown(0.25)]
        return sorted(
            worth_watching, key=lambda g: (g.tracks[0].is_level, -g.growth.total)
        )


def total_of(place: Place) -> float:
    return place.amount.total if place.amount else 0
