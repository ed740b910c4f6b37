"""Stand-ins for the tools with which a shell script prepares its output folder. The real ones cannot see the shadow."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import sys

from . import file_calls
from .native_files import NativeFiles
from .shadow import Shadow

# The options that are understood, of the tools that are done here. The rest get the shadow's paths.
OWN_OPTIONS = {"mkdir": "pv", "rm": "rRfv", "mv": "fv"}
TOOLS = (*OWN_OPTIONS, "cp", "ln", "cat", "ls")


def put_on_path(scratch: str, launcher: list[str]) -> None:
    folder = f"{scratch}/tools"
    os.mkdir(folder)
    for name in TOOLS:
        real = shutil.which(name)
        if real:
            with open(
                os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "wb"
            ) as script:
                script.write(
                    os.fsencode(
                        f'#!/bin/sh\nexec {shlex.join([*launcher, "tool", scratch, real])} "$@"\n'
                    )
                )
    # On a disk that is mounted noexec, they would hide the real ones from some shells.
    if os.access(f"{folder}/rm", os.X_OK):
        os.environ["PATH"] = f"{folder}:{os.environ.get('PATH', os.defpath)}"


def run(scratch: str, real: str, args: list[str]) -> int:
    name, shadow = os.path.basename(real), Shadow(scratch)
    paths = [word for word in args if not word.startswith("-")]
    options = {letter for word in args if word.startswith("-") for letter in word[1:]}
    if (
        name not in OWN_OPTIONS
        or not options <= set(OWN_OPTIONS[name])
        or len(paths) < (2 if name == "mv" else 1)
    ):
        files = NativeFiles(shadow)
        with contextlib.suppress(OSError):
            # They look at what they have just made, so they are told where that is.
            if (
                name in ("cp", "ln")
                and len(paths) > 1
                and args[-1] == paths[-1]
                and "t" not in options
            ):
                target = shadow.find(args[-1], follow=name == "cp")
                if target.is_folder or not target.exists:
                    args = [*args[:-1], shadow.for_writing(target)]
        os.execv(
            real,
            [
                name,
                *(files.in_shadow(word) if word in paths else word for word in args),
            ],
        )

    file_calls.install(shadow)
    status = 0
    for path in paths[:-1] if name == "mv" else paths:
        try:
            if name == "mv":
                is_into = os.path.isdir(paths[-1])
                os.rename(
                    path,
                    os.path.join(paths[-1], os.path.basename(path.rstrip("/")))
                    if is_into
                    else paths[-1],
                )
            elif name == "rm":
                _remove(shadow, path, options)
            elif "p" in options:
                os.makedirs(path, exist_ok=True)
            else:
                os.mkdir(path)
        except OSError as error:
            print(f"{name}: {path}: {error.strerror}", file=sys.stderr)
            status = 1
    return status


def _remove(shadow: Shadow, path: str, options: set[str]) -> None:
    if not os.path.lexists(path) and "f" in options:
        return
    if os.path.isdir(path) and options & {"r", "R"}:
        shadow.remove(shadow.find(path, follow=False))
    else:
        os.unlink(path)
