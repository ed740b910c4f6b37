"""Words a failure: its cause, and the line of the user's that led to it."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
import traceback

OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
NOT_USERS = (OURS, sysconfig.get_path("stdlib"), "<")
NEED_VALUES = (
    "DataDependentOutputException",
    "DynamicOutputShapeException",
    "GuardOnDataDependentSymNode",
)


class Refusal(Exception):
    """A failure whose message is complete."""


def import_failure(package: str, error: ImportError) -> Refusal:
    return Refusal(
        f"{sys.executable} cannot import {package} ({error}). Name the Python that you "
        "train with, in --python, WATCHGPU_PYTHON or the option python."
    )


@functools.cache
def is_users(path: str) -> bool:
    is_installed = "site-packages" in path or "dist-packages" in path
    return not is_installed and not path.startswith(NOT_USERS)


def users_line() -> str | None:
    """The innermost one that is running."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if is_users(frame.f_code.co_filename):
            return f"{frame.f_code.co_filename}:{line}"
    return None


def cause_of(error: BaseException) -> str:
    name = type(error).__name__
    if name in NEED_VALUES:
        return (
            f"a shape or a branch depends on the values in a tensor ({error}), and a trace "
            "has none. Use fixed sizes or a mask there while tracing"
        )
    if isinstance(error, SystemExit):
        return 'it called exit(). Put scripts under `if __name__ == "__main__":`'
    return f"{name}: {error}".strip().rstrip(".")


def describe(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}."
    frames = traceback.extract_tb(error.__traceback__)
    users = [frame for frame in frames if is_users(frame.filename)]
    outside_torch = [
        frame
        for frame in frames
        if not frame.filename.startswith(NOT_USERS)
        and f"{os.sep}torch{os.sep}" not in frame.filename
    ]
    # A model from a library fails in that library's line, called from the user's or not.
    places = dict.fromkeys(
        f"{frame.filename}:{frame.lineno} ({frame.line})"
        for frame in users[-1:] + outside_torch[-1:]
    )
    return ": ".join(filter(None, [", then ".join(places), cause_of(error)])) + "."
