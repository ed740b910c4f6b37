"""Runs the search from the job's own thread, between its steps."""

from __future__ import annotations

import sys
import time
from types import FrameType
from typing import Any

from .budget import Budget
from .findings import merged, with_unseen_tensors
from .gauges import read_gauges
from .graphs import Mark
from .growers import Growers
from .line_watch import LineWatch
from .orphans import Orphans
from .pace import Pace
from .survey import take_survey
from .suspect import Suspect
from .undisturbed import undisturbed
from .user_code import UserModules, outwards

MOST_SUSPECTS = 5
LINE_ALLOWANCE_SECONDS, LINE_SHARE_OF_TIME = 0.06, 0.001
# Steps may use the line watch down to this. The rest is for the ends of epochs.
LINE_RESERVE_SECONDS = 0.02
MOST_GRANTS = 8
STEPS_FOR_ORPHANS = 3
# Suspects are polled this often in as many steps as the job has taken.
POLLS_A_DOUBLING = 24


class Finder:
    def __init__(self, unit: str) -> None:
        # What is counted: 'step', or 'batch' in a job with no optimizer.
        self.unit = unit
        self.pace = Pace()
        self.modules = UserModules()
        self.growers = Growers()
        self.suspects: dict[int, Suspect] = {}
        self.orphans: dict[str, Orphans] = {}
        self.watch = LineWatch(Budget(LINE_ALLOWANCE_SECONDS, LINE_SHARE_OF_TIME))
        self.has_refilled = False
        self.grants = self.step = self.next_poll = self.passes = 0
        # Replaced whole, since another thread reads it.
        self.findings: list[dict[str, Any]] = []

    def after_step(self, frame: FrameType, step: int, passes: int, site: int) -> int:
        """Returns the step before which it need be called only now and then, and as epochs end."""
        if any(each.wants_survey(step) for each in self.orphans.values()):
            self.pace.hurry()
        is_due = self.pace.is_due(step, passes, site)
        is_polled = self.is_following and (
            step >= self.next_poll or passes != self.passes
        )
        self.step, self.passes = step, passes
        if is_due or is_polled or self.watch.is_on:
            self.next_poll = step + 1 + step // POLLS_A_DOUBLING
            with undisturbed():
                self.end_watched_step(frame, step)
                if is_due:
                    self.survey(frame, step)
                self.poll(
                    frame,
                    step,
                    self.growers.latest.marks if self.growers.latest else {},
                )
                for orphans in self.orphans.values():
                    orphans.poll(step)
                self.start_watch(frame, 2 * LINE_RESERVE_SECONDS)
            self.publish(is_last_chance=False)
        if self.watch.is_on:
            return step + 1
        return min(
            self.pace.wake_step(step),
            self.next_poll if self.is_following else sys.maxsize,
        )

    @property
    def is_following(self) -> bool:
        orphans = self.orphans.values()
        return bool(self.suspects) or any(
            each.made or each.needs_search for each in orphans
        )

    def between_loaders(self, frame: FrameType) -> None:
        """An epoch ends or validation begins, which is when some holders grow."""
        if not any(suspect.is_worth_watching for suspect in self.suspects.values()):
            return
        # A long validation uses the reserve up before its end, where the line may be.
        if (
            self.watch.budget.credit < LINE_RESERVE_SECONDS / 2
            and self.grants < MOST_GRANTS
        ):
            self.grants += 1
            self.watch.budget.top_up(LINE_RESERVE_SECONDS / 2)
        with undisturbed():
            self.start_watch(frame, LINE_RESERVE_SECONDS / 2)

    def end(self, frame: FrameType) -> None:
        self.watch.stop(frame)
        # A job of one epoch empties its buffers after its last step.
        if self.passes < 2:
            with undisturbed():
                # The graphs of functions that have returned are gone, whether they leaked or not.
                self.poll(frame, self.step + 1, {})
        self.publish(is_last_chance=True)

    def survey(self, frame: FrameType, step: int) -> None:
        began, levels = time.perf_counter(), read_gauges()
        try:
            frames = list(outwards(frame))[::-1]
            survey = take_survey(
                frames, self.modules.names(), step, self.growers.latest
            )
            self.growers.note(survey, levels)
            self.choose_suspects(frame, levels)
            proven = [
                each.grower
                for each in self.suspects.values()
                if each.is_proven and not each.track.is_level
            ]
            is_explained = bool(proven) or any(
                each.found and each.is_growing() for each in self.orphans.values()
            )
            self.pace.note_growth(step, self.growers.is_stirring(proven), is_explained)
            for memory, level in levels.items():
                orphans = self.orphans.setdefault(memory, Orphans(memory, step))
                orphans.note(step, level, survey.total.bytes_in(memory))
        finally:
            self.pace.note_survey(step, levels, time.perf_counter() - began)

    def choose_suspects(self, frame: FrameType, levels: dict[str, int]) -> None:
        earlier, self.suspects = self.suspects, {}
        for grower in self.growers.candidates()[:MOST_SUSPECTS]:
            paths = [track.place.path for track in grower.tracks]
            path = next((each for each in paths if each in earlier), paths[0])
            suspect = earlier.get(path) or Suspect(grower, frame, self.passes)
            suspect.grower = grower
            suspect.is_proven = grower.is_proven(levels)
            if suspect.is_proven and suspect.needs_lines and not self.has_refilled:
                # Once, since a holder that is proven is worth more than a guess.
                self.has_refilled = True
                self.watch.budget.top_up(LINE_ALLOWANCE_SECONDS)
            self.suspects[path] = suspect

    def poll(self, frame: FrameType, step: int, marks: dict[int, Mark]) -> None:
        for path, suspect in list(self.suspects.items()):
            suspect.poll(frame, step, self.passes, marks.get(path))
            if suspect.track.bytes.rises == 0:
                suspect.needs_lines = False
                for track in suspect.grower.tracks:
                    track.clear(step)
                del self.suspects[path]

    def start_watch(self, frame: FrameType, least_credit: float) -> None:
        unseen = [
            suspect for suspect in self.suspects.values() if suspect.is_worth_watching
        ]
        is_wanted = unseen or any(each.needs_search for each in self.orphans.values())
        if self.watch.is_on or not is_wanted or self.watch.budget.credit < least_credit:
            return
        began = time.perf_counter()
        if not self.watch.start(frame, unseen):
            for suspect in unseen:
                suspect.needs_lines = False
            self.watch.stop(frame)
        self.watch.budget.spend(time.perf_counter() - began)

    def end_watched_step(self, frame: FrameType, step: int) -> None:
        watch = self.watch
        if not watch.is_on:
            return
        watch.end_step()
        searches = [each for each in self.orphans.values() if each.needs_search]
        if watch.origins and watch.steps >= STEPS_FOR_ORPHANS:
            while searches:
                searches.pop().take(watch.origins, watch.steps, self.passes)
        is_spent = watch.budget.credit < LINE_RESERVE_SECONDS
        is_behind = watch.origins is None and any(
            suspect.is_worth_watching and suspect not in watch.suspects
            for suspect in self.suspects.values()
        )
        if (
            is_spent
            or is_behind
            or not (watch.suspects or (searches and watch.origins))
        ):
            watch.stop(frame)

    def publish(self, is_last_chance: bool) -> None:
        named = (
            suspect.finding(self.step, is_last_chance)
            for suspect in self.suspects.values()
        )
        unexplained = (each.finding(self.passes) for each in self.orphans.values())
        findings = with_unseen_tensors(
            merged(filter(None, named)), [*filter(None, unexplained)]
        )
        self.findings = [each.to_json(self.unit) for each in findings]
