"""Follows the user's lines for a few steps, to see which of them makes a holder grow."""

from __future__ import annotations

import time
from threading import get_ident
from types import CodeType, FrameType

from .budget import Budget
from .line_events import RETURN, line_events
from .origins import Origins
from .suspect import Suspect
from .undisturbed import undisturbed
from .user_code import Line, is_user_frame, outwards

# The first step may keep what was made before we looked.
LEAST_STEPS = 2
# After these, only the holders are looked at, which is several times cheaper.
STEPS_WITH_ORIGINS = 6
# What tracing adds to a call of any function, and to the code in it.
SLOWED_CALL_SECONDS = 2e-6


class LineWatch:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.events = line_events(self.on_event)
        self.is_on = False
        self.suspects: list[Suspect] = []
        self.origins: Origins | None = None
        self.steps = 0
        self.thread = 0
        # By thread, the user's line that is running.
        self.running: dict[int, tuple[Line, CodeType] | None] = {}

    def start(self, frame: FrameType, suspects: list[Suspect]) -> bool:
        self.suspects, self.steps, self.running = suspects, 0, {}
        self.origins, self.thread = Origins(), get_ident()
        for each in filter(is_user_frame, outwards(frame)):
            self.origins.look_at(each, None, None, 0)
        for suspect in suspects:
            suspect.seen = None
            suspect.check(frame, None, None)
        self.note_running(frame)
        self.events = line_events(self.on_event)
        self.is_on = self.events.start(frame)
        return self.is_on

    def stop(self, frame: FrameType) -> None:
        for suspect in self.suspects:
            suspect.needs_lines &= not suspect.sightings
        self.is_on, self.suspects, self.origins = False, [], None
        self.events.stop(frame)

    def end_step(self) -> None:
        self.steps += 1
        self.events.end_step()
        self.budget.spend(SLOWED_CALL_SECONDS * self.events.slowed_calls)
        self.events.slowed_calls = 0
        if self.steps >= STEPS_WITH_ORIGINS:
            self.origins = None
        for suspect in self.suspects:
            times = sum(suspect.sightings.values())
            is_complete = suspect.made_at or times > 1 or self.origins is None
            if times and is_complete and self.steps >= LEAST_STEPS:
                suspect.needs_lines = False
        self.suspects = [
            suspect for suspect in self.suspects if suspect.is_worth_watching
        ]

    def on_event(self, frame: FrameType, event: str, value: object) -> None:
        began = time.perf_counter()
        try:
            if not self.is_on:
                return
            if self.budget.is_overdrawn:
                self.stop(frame)
                return
            with undisturbed():
                self.look(frame, value if event == RETURN else None)
                self.note_running(frame.f_back if event == RETURN else frame)
        except Exception:  # noqa: BLE001, S110 - the job must not see our errors
            pass
        finally:
            self.budget.spend(time.perf_counter() - began)

    def look(self, frame: FrameType, result: object) -> None:
        last = self.running.get(get_ident())
        for suspect in self.suspects:
            if suspect.check(frame, last, self.origins) and last is not None:
                self.events.telling.add(last[1])
        if self.origins is not None:
            self.origins.look_at(frame, result, last and last[0], self.steps)

    def note_running(self, frame: FrameType | None) -> None:
        user = next(filter(is_user_frame, outwards(frame)), None)
        line = user and Line(user.f_code.co_filename, user.f_lineno or 0)
        self.running[get_ident()] = (line, user.f_code) if line and user else None
        # Each thread numbers its nodes by itself.
        if self.origins is not None and get_ident() == self.thread:
            self.origins.begin_line(line)
