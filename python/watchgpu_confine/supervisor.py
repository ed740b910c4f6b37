"""Confines itself, starts the command, and serves its writes until it ends."""

from __future__ import annotations

import _thread
import contextlib
import errno
import os
import signal
import socket

from . import landlock, redirector, shell_tools
from .system_calls import (
    FAIL_WITH,
    MACHINE,
    METADATA_SETTERS,
    add_filter,
    always,
    call,
    numbers_here,
)

SET_DUMPABLE, SET_SUBREAPER, SET_NO_NEW_PRIVILEGES = 4, 36, 38
REASONS = {
    errno.ENOENT: "there is no such program",
    errno.EACCES: "it is not executable",
}


def supervise(scratch: str, command: list[str], launcher: list[str]) -> None:
    try:
        _confine(scratch)
    except OSError as error:
        _give_up(scratch, f"the kernel refused to confine it ({error})")
    server = redirector.Redirector(scratch)
    ours, theirs = socket.socketpair()
    leader = os.fork()
    if leader == 0:
        shell_tools.put_on_path(scratch, launcher)
        listener = redirector.listen()
        if listener is not None:
            socket.send_fds(theirs, [b"."], [listener])
        theirs.close()
        _become(scratch, command)
    theirs.close()
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        _thread.start_new_thread(server.serve, (listener,))
    _end_as(leader)


def _confine(scratch: str) -> None:
    version = landlock.usable_version()
    call("prctl", SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    # Orphans stay our descendants, whose memory we may read and whom we can end.
    call("prctl", SET_SUBREAPER, 1, 0, 0, 0)
    landlock.restrict(scratch, version)
    if MACHINE:
        # Landlock lets chmod and touch through. A filter cannot see paths, so they succeed everywhere and do nothing.
        rules = {
            number: always(FAIL_WITH | 0) for number in METADATA_SETTERS[MACHINE[0]]
        }
        if version < landlock.HAS_TRUNCATE:
            rules[numbers_here()["truncate"]] = always(FAIL_WITH | errno.EACCES)
        add_filter(rules)


def _become(scratch: str, command: list[str]) -> None:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        try:
            os.execvp(command[0], command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script with no #! line, which the C library would also hand to the shell.
            os.execv("/bin/sh", ["sh", "-c", '"$@"', "sh", *command])
    except OSError as error:
        _give_up(scratch, REASONS.get(error.errno or 0, str(error)))


def _give_up(scratch: str, reason: str) -> None:
    with open(f"{scratch}/unstarted", "w") as note:
        note.write(reason)
    os._exit(127)


def _end_as(leader: int) -> None:
    # They are sent to the whole group. It is for the command to say whether they end it.
    for number in (
        signal.SIGINT,
        signal.SIGTERM,
        signal.SIGHUP,
        signal.SIGUSR1,
        signal.SIGUSR2,
    ):
        signal.signal(number, signal.SIG_IGN)
    pid, status = os.wait()
    while pid != leader:
        pid, status = os.wait()
    with (
        contextlib.suppress(OSError),
        open(f"/proc/self/task/{os.getpid()}/children") as orphans,
    ):
        for orphan in orphans.read().split():
            os.kill(int(orphan), signal.SIGTERM)
    if os.WIFSIGNALED(status):
        call("prctl", SET_DUMPABLE, 0, 0, 0, 0)
        with contextlib.suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))
