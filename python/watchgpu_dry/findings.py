"""What the figures leave out or may have wrong. The launcher words each kind."""

from __future__ import annotations

import sys
import traceback

from watchgpu_trace.failure import OURS, users_line

# By kind: where it was first met, or what it was.
FINDINGS: dict[str, str] = {}


def note(kind: str, detail: str = "") -> None:
    FINDINGS.setdefault(kind, detail)


def running_line() -> str:
    """The innermost outside torch, be it the user's or a library's."""
    torch_folder = sys.modules["torch"].__path__[0] + "/"
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith((OURS, torch_folder, "<")):
            return f"{frame.f_code.co_filename}:{line}"
    return users_line() or ""
