"""Keeps a Python process of a dry run from changing anything. What gets past it is for launcher.py to deny."""

from __future__ import annotations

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

    shadow = Shadow(scratch)
    file_calls.install(shadow)
    native_files.install(shadow)
