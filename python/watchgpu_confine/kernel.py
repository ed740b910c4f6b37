"""Has Linux deny a command, and all that it starts, every write outside the scratch folder.

    kernel.py                        prints whether it can, and this Python's path
    kernel.py SCRATCH COMMAND ARG…   becomes the command

It runs alone, under `python -I -S`, and in any Python 3 that the system has.
"""

import ctypes
import errno
import os
import signal
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = 1
PATH_RULE, PORT_RULE = 1, 2
WRITE_FILE, REMOVE_FILE, MAKE_FILE = 1 << 1, 1 << 5, 1 << 8
REMOVE_OR_MAKE_ANYTHING = 0b1_1111_1111 << 4
REFER, TRUNCATE = 1 << 13, 1 << 14
CONNECT_TCP = 1 << 1
SCOPE_SOCKETS_AND_SIGNALS = 0b11
# The first version of Landlock that knows each.
HAS_REFER, HAS_TRUNCATE, HAS_NETWORK, HAS_SCOPES = 2, 3, 4, 6

# No /dev/nvidia* or /dev/kfd: a driver is of no use to who cannot open it for writing.
DEVICES = ("null", "zero", "full", "random", "urandom", "ptmx", "pts")
FIRST_UNPRIVILEGED_PORT = 1024
LISTENING = "0A"

SET_SECCOMP, SET_NO_NEW_PRIVILEGES, FILTER_MODE = 22, 38, 2
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, ANSWER_WITH_ERRNO = 0x7FFF0000, 0x00050000
# For each machine: its audit number, truncate(2), and the calls that set a mode, an owner, times or attributes.
SYSTEM_CALLS = {
    "x86_64": (
        0xC000003E,
        76,
        (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452, 463, 466),
    ),
    "aarch64": (0xC00000B7, 45, (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452, 463, 466)),
}

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *args: "int | bytes") -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result = int(getattr(libc, function)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def landlock_version() -> int:
    """0 where there is none, or where it would leave files open to truncation."""
    try:
        version = call("syscall", CREATE_RULESET, 0, 0, ASK_VERSION)
    except OSError:
        return 0
    return version if version >= HAS_TRUNCATE or os.uname().machine in SYSTEM_CALLS else 0


def restrict(scratch: str, version: int) -> None:
    writing = WRITE_FILE | (TRUNCATE if version >= HAS_TRUNCATE else 0)
    changing = writing | REMOVE_OR_MAKE_ANYTHING | (REFER if version >= HAS_REFER else 0)
    network = CONNECT_TCP if version >= HAS_NETWORK else 0
    handled = struct.pack("QQQ", changing, network, SCOPE_SOCKETS_AND_SIGNALS if version >= HAS_SCOPES else 0)
    ruleset = call("syscall", CREATE_RULESET, handled, len(handled), 0)

    allowed = {"/dev/" + name: writing for name in DEVICES}
    allowed.update({"/dev/shm": writing | MAKE_FILE | REMOVE_FILE, scratch: changing})
    for path, rights in allowed.items():
        if os.path.exists(path):
            rule = struct.pack("=Qi", rights, os.open(path, os.O_PATH))
            call("syscall", ADD_RULE, ruleset, PATH_RULE, rule, 0)
    if network:
        allow_unused_ports(ruleset)
    call("syscall", RESTRICT_SELF, ruleset, 0)


def allow_unused_ports(ruleset: int) -> None:
    """A launcher's ranks meet on a port of their choice. Rules know no hosts, so this shuts out the web, ssh and
    whatever already serves on this machine."""
    add, pack = libc.syscall, struct.Struct("QQ").pack
    for port in set(range(FIRST_UNPRIVILEGED_PORT, 1 << 16)) - served_ports():
        add(ADD_RULE, ruleset, PORT_RULE, pack(CONNECT_TCP, port), None)


def served_ports() -> "set[int]":
    rows = []
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as lines:
            rows += [line.split() for line in lines]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == LISTENING}


def freeze_metadata(version: int) -> None:
    """Landlock lets chmod and touch through. A filter cannot see paths, so they succeed everywhere and do nothing."""
    if os.uname().machine not in SYSTEM_CALLS:
        return
    machine, truncate, setters = SYSTEM_CALLS[os.uname().machine]
    answers = dict.fromkeys(setters, 0)
    if version < HAS_TRUNCATE:
        answers[truncate] = errno.EACCES
    steps = [(LOAD, 0, 0, 4), (JUMP_IF_EQUAL, 1, 0, machine), (RETURN, 0, 0, ALLOW), (LOAD, 0, 0, 0)]
    for number, answer in answers.items():
        steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, ANSWER_WITH_ERRNO | answer)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    call("prctl", SET_SECCOMP, FILTER_MODE, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def become(scratch: str, command: "list[str]") -> str:
    """Returns only if it cannot, with the reason."""
    try:
        version = landlock_version()
        call("prctl", SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        restrict(scratch, version)
        freeze_metadata(version)
    except OSError as error:
        return "the kernel refused to confine it (" + str(error) + ")"
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except FileNotFoundError:
        return "there is no such program"
    except PermissionError:
        return "it is not executable"
    except OSError as error:
        return str(error)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print("yes" if landlock_version() else "no", sys.executable)
    else:
        reason = become(sys.argv[1], sys.argv[2:])
        with open(os.path.join(sys.argv[1], "unstarted"), "w") as note:
            note.write(reason)
        sys.exit(127)
