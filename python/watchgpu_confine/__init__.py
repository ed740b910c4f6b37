"""Keeps a Python process of a dry run from changing anything. What gets past it is for kernel.py to deny."""

from __future__ import annotations

import contextlib
import os

_is_installed = False


def install() -> None:
    """Does nothing outside a dry run. Paths inside the scratch folder keep working as they are."""
    global _is_installed
    scratch = os.environ.get("WATCHGPU_SCRATCH")
    if _is_installed or not scratch:
        return
    _is_installed = True
    from . import network, trackers

    network.install(scratch)
    trackers.install(scratch)
    if os.name != "posix":
        return
    from . import file_calls, native_files
    from .shadow import Shadow

    def sign_in() -> None:
        """The sweeper finds shared memory by the PID in its name."""
        with contextlib.suppress(OSError):
            os.mkdir(f"{scratch}/pids/{os.getpid()}")

    sign_in()
    os.register_at_fork(after_in_child=sign_in)
    shadow = Shadow(scratch)
    file_calls.install(shadow)
    native_files.install(shadow)
