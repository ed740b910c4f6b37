"""A grower under closer watch, and what has been learnt of it."""

from __future__ import annotations

from collections import Counter
from types import CodeType, FrameType
from typing import Any

from . import graphs, kinds, objects, tensors
from .climb import CLEARED_SHARE
from .findings import Finding
from .growers import Grower
from .objects import MAPPING, SEQUENCE
from .origins import Origins
from .routes import Route, name_of
from .scales import sample_of
from .user_code import Line, is_user_frame, outwards

# A holder is reported without its line once it has grown this often unseen.
MOST_UNSEEN_RISES = 3
REPLACEABLE_KINDS = ("concatenation", "list", "mapping")


class Suspect:
    def __init__(self, grower: Grower, frame: FrameType, passes: int) -> None:
        self.grower = grower
        self.track = track = grower.tracks[0]
        self.route = Route(track.place, frame)
        found = self.route.objects(frame)
        self.key = self.name = name_of(track.place)
        self.kind = kinds.kind_of(track, found)
        self.is_bounded = kinds.is_bounded(found[-1])
        self.first_pass, self.epochs = passes, 0
        self.first_rises = track.bytes.rises
        self.is_proven = False
        # A new and larger value in place of the old is no growth, unless it is made from the old.
        self.may_be_replacement = self.kind == "concatenation"
        self.sightings: Counter[Line] = Counter()
        self.made_at: dict[Line, Line] = {}
        self.needs_lines = True
        # What its size was at the last line, and the most that it has been.
        self.seen: int | None = None
        self.identity = self.most = 0
        self.was_rebuilt = False

    def poll(
        self, frame: FrameType, step: int, passes: int, mark: graphs.Mark | None
    ) -> None:
        """Far cheaper than a survey, and enough to see a holder emptied or level off."""
        track = self.track
        if self.was_rebuilt or (track.is_chain and mark and not mark.is_alive):
            track.clear(step)
        elif track.grows_in_size and not track.place.links:
            holder = self.route.target(frame)
            if holder is not None:
                track.size.note(step, objects.size_of(holder))
                if track.size.began_at == step:
                    track.clear(step)
        if step in (track.size.rose_at, track.bytes.rose_at):
            self.epochs = passes - self.first_pass

    def measure(self, holder: Any) -> int:
        """A figure that rises when the holder takes in more."""
        if self.track.is_chain:
            node = tensors.graph_of(holder) if tensors.is_tensor(holder) else None
            return 0 if node is None else graphs.number_of(node) or id(node)
        if self.track.place.links:
            return id(holder)
        layout = objects.layout_of(holder)
        if self.track.grows_within and layout.form in (SEQUENCE, MAPPING):
            return sum(objects.size_of(item) for _, item in sample_of(holder, layout))
        return objects.size_of(holder)

    def check(
        self,
        frame: FrameType,
        last: tuple[Line, CodeType] | None,
        origins: Origins | None,
    ) -> bool:
        """True if `last`, the line that has just run, made it grow."""
        holder = self.route.target(frame)
        before, now = self.seen, None if holder is None else self.measure(holder)
        self.seen = now
        if now is None:
            return False
        if self.track.is_chain or self.track.place.links:
            has_grown = now not in (before, 0)
        else:
            has_grown = now > self.most
            self.most = max(self.most, now)
            self.was_rebuilt |= now < CLEARED_SHARE * self.most
        was_replaced, self.identity = id(holder) != self.identity, id(holder)
        if not has_grown or before is None or last is None:
            return False
        line, code = last
        if line not in self.sightings and self.kind in REPLACEABLE_KINDS:
            variable = self.route.variable
            self.is_bounded |= kinds.compares_length(code, variable)
            self.may_be_replacement = was_replaced and not kinds.builds_on_itself(
                code, line.line, variable
            )
        self.sight(frame, holder, line, origins)
        return True

    def sight(
        self, frame: FrameType, holder: Any, line: Line, origins: Origins | None
    ) -> None:
        self.sightings[line] += 1
        if self.sightings[line] == 1:
            names = map(self.route.name_in, filter(is_user_frame, outwards(frame)))
            self.name = next(filter(None, names), self.name)
        is_made_here = self.kind == "concatenation"
        made = line if is_made_here else origins and self.maker(holder, line, origins)
        if made:
            self.made_at[line] = made

    def maker(self, holder: Any, keeping: Line, origins: Origins) -> Line | None:
        if self.track.is_chain:
            return origins.line_of_graph(tensors.graph_of(holder), keeping)
        layout = objects.layout_of(holder)
        if layout.form in (SEQUENCE, MAPPING):
            holder = objects.newest_in(holder, layout, 1)
        return origins.line_of_item(holder, keeping)

    @property
    def is_worth_watching(self) -> bool:
        return self.needs_lines and not self.track.is_level

    @property
    def is_overdue(self) -> bool:
        return self.track.bytes.rises - self.first_rises >= MOST_UNSEEN_RISES

    def finding(self, step: int, is_last_chance: bool) -> Finding | None:
        if not self.is_proven or self.track.is_level or self.may_be_replacement:
            return None
        if self.needs_lines and not (is_last_chance or self.is_overdue):
            return None
        growth, climb = self.grower.growth, self.track.bytes
        grown_until = step if self.track.is_chain else self.track.size.rose_at
        unsurveyed_steps = max(0, grown_until - climb.rose_at)
        kept_at = self.sightings.most_common(1)[0][0] if self.sightings else None
        return Finding(
            key=self.key,
            kind=self.kind,
            memory=self.grower.memory,
            holder=self.name,
            kept_at=kept_at,
            made_at=kept_at and self.made_at.get(kept_at),
            rate=self.grower.rate,
            kept=growth.bytes_in(self.grower.memory)
            + unsurveyed_steps * self.grower.rate,
            epochs=self.epochs,
            alike=len(self.grower.tracks) - 1,
            is_bounded=self.is_bounded,
            holds_graph=growth.nodes >= 1,
            holds_activations=growth.saved > growth.total / 2,
            holds_views=growth.unshown > growth.total / 2,
            outweighs_graph=growth.gpu + growth.host - growth.saved > growth.total / 2,
        )
