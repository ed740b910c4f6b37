"""Lets Python connect only to servers that the run itself has started."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable

from .patching import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

THIS_MACHINE = (None, "", "localhost", "0.0.0.0", "::", "::1")
NO_NETWORK = "A dry run has no network. Download the data and the weights first"


def install(scratch: str) -> None:
    ports = os.path.join(scratch, "ports")

    def is_here(host: Any) -> bool:
        import socket

        name = os.fsdecode(host) if isinstance(host, bytes) else host
        return (
            name in THIS_MACHINE
            or name.startswith("127.")
            or name == socket.gethostname()
        )

    def is_ours(address: Any) -> bool:
        if isinstance(address, tuple):
            return is_here(address[0]) and os.path.exists(
                os.path.join(ports, str(address[1]))
            )
        return os.fsdecode(address).startswith((scratch, "\0"))

    def listen(original: Any, server: Any, *args: Any) -> None:
        original(server, *args)
        if isinstance(server.getsockname(), tuple):
            os.makedirs(
                os.path.join(ports, str(server.getsockname()[1])), exist_ok=True
            )

    def connect(original: Any, client: Any, address: Any) -> Any:
        import socket

        # Connecting a datagram socket sends nothing, and is how programs learn their own address.
        if client.type != socket.SOCK_DGRAM and not is_ours(address):
            raise ConnectionRefusedError(errno.ECONNREFUSED, NO_NETWORK)
        return original(client, address)

    def connect_ex(original: Any, client: Any, address: Any) -> Any:
        return original(client, address) if is_ours(address) else errno.ECONNREFUSED

    def look_up(original: Any, host: Any, *args: Any, **options: Any) -> Any:
        import socket

        is_number = isinstance(host, str) and (
            ":" in host or host.replace(".", "").isdigit()
        )
        if not is_number and not is_here(host):
            raise socket.gaierror(socket.EAI_NONAME, NO_NETWORK)
        return original(host, *args, **options)

    calls: dict[str, Callable[..., Any]] = {
        "socket.listen": listen,
        "socket.connect": connect,
        "socket.connect_ex": connect_ex,
        "getaddrinfo": look_up,
    }
    for path, around in calls.items():
        wrap("socket", path, around)
