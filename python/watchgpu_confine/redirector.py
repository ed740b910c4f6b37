"""Carries out in the shadow the writes of a shell, another program or native code, which Landlock would refuse.

It only lets more scripts run. It is confined like them, and a call that it leaves to the kernel is still denied.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import struct

from .file_calls import FileCalls
from .shadow import Shadow, failure
from .system_calls import ASK_LISTENER, add_filter, always, if_any_bit, numbers_here

NEW_LISTENER, NOT_INTERRUPTED = 1 << 3, 1 << 5
RECEIVE, SEND, ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
LEAVE_TO_KERNEL = 1
NOTICE = struct.Struct("QIIiIQ6Q")
WORKING_FOLDER, REMOVE_FOLDER, NO_REPLACE = -100, 0x200, 1
LONGEST_PATH = 4096
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
SHARED_MEMORY = "/dev/shm/"

# What each does, and its arguments: `d` is the folder that the next path starts from, `p` a path, `t` text, `n` a number.
CALLS = {
    "open": ("open", "pnn"),
    "openat": ("open", "dpnn"),
    "creat": ("create", "pn"),
    "mkdir": ("mkdir", "pn"),
    "mkdirat": ("mkdir", "dpn"),
    "rmdir": ("rmdir", "p"),
    "unlink": ("unlink", "p"),
    "unlinkat": ("unlink", "dpn"),
    "rename": ("rename", "pp"),
    "renameat": ("rename", "dpdp"),
    "renameat2": ("rename", "dpdpn"),
    "symlink": ("symlink", "tp"),
    "symlinkat": ("symlink", "tdp"),
}


def listen() -> int | None:
    """From now on, this process's writes wait for whoever holds the descriptor. None where that cannot be had."""
    rules = {
        number: if_any_bit(CALLS[name][1].index("n"), WRITING, ASK_LISTENER)
        if "open" in name
        else always(ASK_LISTENER)
        for name, number in numbers_here().items()
        if name in CALLS
    }
    for flags in (NEW_LISTENER | NOT_INTERRUPTED, NEW_LISTENER):
        with contextlib.suppress(OSError):
            return add_filter(rules, flags)
    return None


class Redirector:
    def __init__(self, scratch: str) -> None:
        self.shadow = Shadow(scratch)
        self.files = FileCalls(self.shadow)
        self.calls = {
            number: CALLS[name]
            for name, number in numbers_here().items()
            if name in CALLS
        }
        self.users_shared_memory = set(
            os.listdir(SHARED_MEMORY) if os.access(SHARED_MEMORY, os.R_OK) else ()
        )

    def serve(self, listener: int) -> None:
        while True:
            # The caller may be killed at any moment.
            with contextlib.suppress(OSError):
                notice = bytearray(NOTICE.size)
                fcntl.ioctl(listener, RECEIVE, notice)
                key, pid, _, number, _, _, *words = NOTICE.unpack(notice)
                fcntl.ioctl(
                    listener,
                    SEND,
                    struct.pack(
                        "QqiI", key, *self._answer(listener, key, pid, number, words)
                    ),
                )

    def _answer(
        self, listener: int, key: int, pid: int, number: int, words: list[int]
    ) -> tuple[int, int, int]:
        """The result, the error and the flags."""
        action, kinds = self.calls[number]
        try:
            texts, paths, numbers = _read_arguments(pid, kinds, words)
            if all(self._is_for_kernel(path, action) for path in paths):
                return 0, 0, LEAVE_TO_KERNEL
        except (OSError, ValueError, OverflowError):
            return 0, 0, LEAVE_TO_KERNEL
        try:
            if action not in ("open", "create"):
                self._change(action, [*texts, *paths], numbers[0] if numbers else 0)
                return 0, 0, 0
            flags = (
                numbers[0]
                if action == "open"
                else os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            )
            descriptor = self.files.open(paths[0], flags, numbers[-1] & 0o777)
            try:
                request = bytearray(
                    struct.pack("QIIII", key, 0, descriptor, 0, flags & os.O_CLOEXEC)
                )
                return fcntl.ioctl(listener, ADD_DESCRIPTOR, request), 0, 0
            finally:
                os.close(descriptor)
        except (OSError, RecursionError) as error:
            return 0, -(getattr(error, "errno", None) or errno.EIO), 0

    def _change(self, action: str, paths: list[str], number: int) -> None:
        if action == "rename" and number & ~NO_REPLACE:
            raise failure(errno.EINVAL, paths[0])
        if (
            action == "rename"
            and number
            and self.shadow.find(paths[1], follow=False).exists
        ):
            raise failure(errno.EEXIST, paths[1])
        getattr(
            self.files,
            "rmdir" if action == "unlink" and number & REMOVE_FOLDER else action,
        )(*paths)

    def _is_for_kernel(self, path: str, action: str) -> bool:
        if self.shadow.is_direct(os.path.normpath(path)):
            return True
        place = self.shadow.find(path, follow=action in ("open", "create"))
        if not place.path.startswith(SHARED_MEMORY):
            return self.shadow.is_direct(place.path) or (
                place.is_special and action in ("open", "create")
            )
        name = place.path[len(SHARED_MEMORY) :]
        if (
            "/" in name
            or name in self.users_shared_memory
            or place.real.startswith(self.shadow.root)
            and place.exists
        ):
            return False
        if action == "open" and not place.exists and "\n" not in name:
            # For the sweeper: a process that is killed cannot give it back.
            with open(f"{self.shadow.scratch}/shared-memory", "ab") as made:
                made.write(os.fsencode(f"{name}\n"))
        return action in ("open", "unlink")


def _read_arguments(
    pid: int, kinds: str, words: list[int]
) -> tuple[list[str], list[str], list[int]]:
    texts, paths, numbers = [], [], []
    folder = WORKING_FOLDER
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for kind, word in zip(kinds, words):
            if kind in "dn":
                number = int.from_bytes(
                    word.to_bytes(8, "little")[:4], "little", signed=True
                )
                if kind == "d":
                    folder = number
                else:
                    numbers.append(number)
                continue
            raw = os.pread(memory.fileno(), LONGEST_PATH, word)
            text = os.fsdecode(raw[: raw.index(0)])
            if kind == "t":
                texts.append(text)
            elif text.startswith("/"):
                paths.append(text)
            elif text:
                start = os.readlink(
                    f"/proc/{pid}/cwd"
                    if folder == WORKING_FOLDER
                    else f"/proc/{pid}/fd/{folder}"
                )
                paths.append(f"{start}/{text}")
            else:
                raise ValueError("an empty path")
    return texts, paths, numbers
