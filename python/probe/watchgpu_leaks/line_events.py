"""Calls a listener as the user's code moves from line to line.

Unlike a dispatch or function mode, this leaves `torch.compile` as it was.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .user_code import is_user_file, is_user_frame, outwards, variables_of

CALL, LINE, RETURN = "call", "line", "return"
# Those that Python has not set aside for debuggers, coverage, profilers and optimizers.
FREE_TOOL_IDS = (4, 3)
# A function that is called for each row would use up the time. Its caller's line answers for it.
MOST_CALLS_A_STEP = 24
IS_GENERATOR = 0x20


class LineEvents:
    def __init__(self, listener: Callable[[FrameType, str, Any], None]) -> None:
        self.listener = listener
        self.calls: dict[CodeType, int] = {}
        self.muted: set[CodeType] = set()
        # Those in which something has grown are never muted.
        self.telling: set[CodeType] = set()
        # Calls of any function that have been slowed.
        self.slowed_calls = 0

    def start(self, frame: FrameType) -> bool:
        """False if another tool is in the way."""
        raise NotImplementedError

    def stop(self, frame: FrameType) -> None:
        raise NotImplementedError

    def end_step(self) -> None:
        self.calls.clear()

    def admits(self, code: CodeType) -> bool:
        calls = self.calls[code] = self.calls.get(code, 0) + 1
        if calls > MOST_CALLS_A_STEP and code not in self.telling:
            self.muted.add(code)
        return code not in self.muted

    def hide_from_compiler(self, *callbacks: Any) -> None:
        """Inside a compiled function, Dynamo would try to compile whatever Python calls."""
        dynamo = sys.modules.get("torch._dynamo.eval_frame")
        if dynamo is None:
            return
        for callback in (*callbacks, self.admits, is_user_file.__wrapped__):
            dynamo.skip_code(callback.__code__)
        if not hasattr(self.listener, "_torchdynamo_disable"):
            self.listener = sys.modules["torch._dynamo"].disable(self.listener)


class Monitoring(LineEvents):
    """From Python 3.12. Libraries' code runs at full speed."""

    tool: int | None = None

    def start(self, frame: FrameType) -> bool:
        api = sys.monitoring
        self.tool = next((n for n in FREE_TOOL_IDS if api.get_tool(n) is None), None)
        if self.tool is None:
            return False
        self.hide_from_compiler(self.on_call, self.on_line, self.on_return, self.follow)
        self.followed: set[CodeType] = set()
        api.use_tool_id(self.tool, "watchgpu")
        for event, callback in self.callbacks().items():
            api.register_callback(self.tool, event, callback)
        api.set_events(self.tool, api.events.PY_START | api.events.PY_RESUME)
        for each in filter(is_user_frame, outwards(frame)):
            self.follow(each.f_code, True)
        return True

    def stop(self, frame: FrameType) -> None:
        if self.tool is None:
            return
        for code in list(self.followed):
            self.follow(code, False)
        sys.monitoring.set_events(self.tool, 0)
        for event in self.callbacks():
            sys.monitoring.register_callback(self.tool, event, None)
        sys.monitoring.free_tool_id(self.tool)
        self.tool = None

    def callbacks(self) -> dict[int, Callable[..., object]]:
        events = sys.monitoring.events
        return {
            events.PY_START: self.on_call,
            events.PY_RESUME: self.on_call,
            events.LINE: self.on_line,
            events.PY_RETURN: self.on_return,
            events.PY_YIELD: self.on_return,
        }

    def follow(self, code: CodeType, is_wanted: bool) -> None:
        tool, events = self.tool, sys.monitoring.events
        if tool is not None and is_wanted != (code in self.followed):
            wanted = events.LINE | events.PY_RETURN | events.PY_YIELD
            try:
                sys.monitoring.set_local_events(tool, code, wanted * is_wanted)
            except ValueError:
                # Another thread has just stopped us, and the job must not hear of it.
                return
            self.followed ^= {code}

    def on_call(self, code: CodeType, _offset: int) -> object:
        if not is_user_file(code.co_filename):
            return sys.monitoring.DISABLE
        is_admitted = self.admits(code)
        self.follow(code, is_admitted)
        if not is_admitted:
            self.slowed_calls += 1
            return None
        return self.listener(sys._getframe(1), CALL, None)

    def on_line(self, _code: CodeType, _line: int) -> None:
        self.listener(sys._getframe(1), LINE, None)

    def on_return(self, _code: CodeType, _offset: int, value: object) -> None:
        self.listener(sys._getframe(1), RETURN, value)


class Tracing(LineEvents):
    """Before Python 3.12. It sees one thread, and slows every call a little.

    Tracing leaves each frame with a snapshot of its variables, which must be emptied. That
    cannot be done in the frame's own event, since Python then copies the snapshot back.
    """

    is_on = is_in_event = False

    def start(self, frame: FrameType) -> bool:
        if sys.gettrace() is not None:
            return False
        self.hide_from_compiler(self.on_call, self.on_event, self.stop, self.end_step)
        self.generators: set[FrameType] = set()
        for each in filter(is_user_frame, outwards(frame)):
            each.f_trace = self.on_event
        self.is_on = True
        sys.settrace(self.on_call)
        return True

    def stop(self, frame: FrameType | None) -> None:
        self.is_on = False
        # A debugger may have taken over meanwhile. From an event, the next call does the rest.
        if self.is_in_event or sys.gettrace() != self.on_call:
            return
        sys.settrace(None)
        self.end_step()
        for each in outwards(frame):
            each.f_trace = None
            variables_of(each)

    def end_step(self) -> None:
        super().end_step()
        while self.generators:
            variables_of(self.generators.pop())

    def on_call(self, frame: FrameType, event: str, value: object) -> Any:
        code = frame.f_code
        if not self.is_on:
            self.generators.discard(frame)
            self.stop(frame.f_back)
            return None
        self.slowed_calls += 1
        if code.co_flags & IS_GENERATOR and code.co_name != "<genexpr>":
            self.generators.add(frame)
        if not is_user_file(code.co_filename) or not self.admits(code):
            return None
        return self.on_event(frame, event, value)

    def on_event(self, frame: FrameType, event: str, value: object) -> Any:
        self.is_in_event = True
        try:
            if self.is_on and event != "exception":
                self.listener(frame, event, value)
        finally:
            self.is_in_event = False
            # It must be whole and new when it is copied back.
            frame.f_locals  # noqa: B018
        return self.on_event


def line_events(listener: Callable[[FrameType, str, Any], None]) -> LineEvents:
    return (Monitoring if hasattr(sys, "monitoring") else Tracing)(listener)
