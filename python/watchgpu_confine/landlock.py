"""Has Linux deny this process, and all that it starts, every write outside the scratch folder."""

from __future__ import annotations

import os
import struct

from .system_calls import MACHINE, call, libc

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


def usable_version() -> int:
    """0 where there is none, or where it would leave files open to truncation."""
    try:
        version = call("syscall", CREATE_RULESET, 0, 0, ASK_VERSION)
    except OSError:
        return 0
    return version if version >= HAS_TRUNCATE or MACHINE else 0


def restrict(scratch: str, version: int) -> None:
    writing = WRITE_FILE | (TRUNCATE if version >= HAS_TRUNCATE else 0)
    changing = (
        writing | REMOVE_OR_MAKE_ANYTHING | (REFER if version >= HAS_REFER else 0)
    )
    network = CONNECT_TCP if version >= HAS_NETWORK else 0
    handled = struct.pack(
        "QQQ",
        changing,
        network,
        SCOPE_SOCKETS_AND_SIGNALS if version >= HAS_SCOPES else 0,
    )
    ruleset = call("syscall", CREATE_RULESET, handled, len(handled), 0)

    allowed = {f"/dev/{name}": writing for name in DEVICES}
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


def served_ports() -> set[int]:
    rows = []
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as lines:
            rows += [line.split() for line in lines]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == LISTENING}
