"""Tells the user's code from libraries', and reads the variables of its frames."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType, ModuleType
from typing import Any, NamedTuple

OUR_FOLDER = os.path.dirname(os.path.abspath(__file__))
# A copy may have any name.
PROBE_FILE = type(vars(sys)["_watchgpu_probe"]).__init__.__code__.co_filename
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
INSTALLED = ("site-packages", "dist-packages")
GENERATED = ("torchinductor", "_remote_module_")
IS_FUNCTION = 1
# Before 3.13, `f_locals` is a copy that stays with the frame.
HAS_SNAPSHOTS = sys.version_info < (3, 13)

namespace_of = vars(ModuleType)["__dict__"].__get__


class Line(NamedTuple):
    file: str
    line: int


@lru_cache(maxsize=None)  # noqa: UP033 - `cache` needs Python 3.9
def is_user_file(path: str) -> bool:
    # `python -c` has no file, and its code goes by this name.
    if path == namespace_of(sys.modules["__main__"]).get("__file__", "<string>"):
        return True
    if path.startswith((OUR_FOLDER, STANDARD_LIBRARY)):
        return False
    if any(word in path for word in INSTALLED + GENERATED):
        return False
    if path == PROBE_FILE:
        return False
    return path.startswith("<ipython") or "ipykernel" in path or os.path.isfile(path)


def file_of(name: object) -> str | None:
    module = sys.modules.get(name) if type(name) is str else None
    path = (
        namespace_of(module).get("__file__")
        if issubclass(type(module), ModuleType)
        else None
    )
    return path if type(path) is str else None


def is_user_module(name: object) -> bool:
    path = file_of(name)
    return name == "__main__" or (path is not None and is_user_file(path))


@lru_cache(maxsize=None)  # noqa: UP033
def is_library(package: str) -> bool:
    return file_of(package) is not None and not is_user_module(package)


class UserModules:
    """Their names, `__main__` first. Each of the thousands of others is looked at once."""

    def __init__(self) -> None:
        self.judged = {"__main__", "__mp_main__"}
        self.found = ["__main__"]

    def names(self) -> list[str]:
        fresh = sys.modules.keys() - self.judged
        self.judged |= fresh
        open_cases = (name for name in fresh if not is_library(name.partition(".")[0]))
        self.found += sorted(filter(is_user_module, open_cases))
        return [name for name in self.found if is_user_module(name)]


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_user_frame(frame: FrameType) -> bool:
    return is_user_file(frame.f_code.co_filename)


def is_function(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & IS_FUNCTION)


def variables_of(frame: FrameType) -> dict[str, Any]:
    """A copy. The frame's own is emptied, or it would keep deleted tensors alive."""
    code = frame.f_code
    if not is_function(frame):
        return dict(frame.f_globals)
    if not HAS_SNAPSHOTS:
        return dict(frame.f_locals)
    # A function that has called locals() holds the very dictionary that we would change.
    if "locals" in code.co_names:
        return {}
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # More than the frame's, ours and the call's references mean a debugger.
    if sys.getrefcount(snapshot) <= 3:
        for name in code.co_varnames + code.co_cellvars + code.co_freevars:
            snapshot.pop(name, None)
    return variables
