"""Linux's system calls by number, and filters on them."""

from __future__ import annotations

import ctypes
import os
import struct

# The number on x86-64 and on AArch64.
NUMBERS: dict[str, tuple[int, int | None]] = {
    "seccomp": (317, 277),
    "truncate": (76, 45),
    "open": (2, None),
    "openat": (257, 56),
    "creat": (85, None),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "rmdir": (84, None),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "symlink": (88, None),
    "symlinkat": (266, 36),
}
# chmod, chown, utime, setxattr and removexattr, in all their forms.
METADATA_SETTERS = (
    (
        90,
        91,
        92,
        93,
        94,
        132,
        188,
        189,
        190,
        197,
        198,
        199,
        235,
        260,
        261,
        268,
        280,
        452,
        463,
        466,
    ),
    (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452, 463, 466),
)
# The column in the tables above, and the number by which a filter knows the machine.
MACHINE = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}.get(
    os.uname().machine
)

LOAD, JUMP_IF_EQUAL, JUMP_IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER_AT, MACHINE_AT, ARGUMENTS_AT = 0, 4, 16
ALLOW, ASK_LISTENER, FAIL_WITH = 0x7FFF0000, 0x7FC00000, 0x00050000
SET_FILTER = 1

Step = tuple[int, int, int, int]
libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *args: int | bytes) -> int:
    result = int(
        getattr(libc, function)(
            *(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args)
        )
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def numbers_here() -> dict[str, int]:
    found = (
        {name: both[MACHINE[0]] for name, both in NUMBERS.items()} if MACHINE else {}
    )
    return {name: number for name, number in found.items() if number is not None}


def always(action: int) -> list[Step]:
    return [(RETURN, 0, 0, action)]


def if_any_bit(argument: int, bits: int, action: int) -> list[Step]:
    return [
        (LOAD, 0, 0, ARGUMENTS_AT + 8 * argument),
        (JUMP_IF_ANY_BIT, 0, 1, bits),
        *always(action),
        *always(ALLOW),
    ]


def add_filter(rules: dict[int, list[Step]], flags: int = 0) -> int:
    if not MACHINE:
        raise OSError(f"the system calls of {os.uname().machine} are not known")
    steps = [
        (LOAD, 0, 0, MACHINE_AT),
        (JUMP_IF_EQUAL, 1, 0, MACHINE[1]),
        *always(ALLOW),
        (LOAD, 0, 0, NUMBER_AT),
    ]
    for number, rule in rules.items():
        steps += [(JUMP_IF_EQUAL, 0, len(rule), number), *rule]
    steps += always(ALLOW)
    code = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *step) for step in steps)
    )
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    return call("syscall", numbers_here()["seccomp"], SET_FILTER, flags, program)
