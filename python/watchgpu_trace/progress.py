"""Tells the launcher how far the work is, on a pipe apart from what the user's code prints."""

from __future__ import annotations

import contextlib
import json
import os
import stat

PIPE = 3


class Progress:
    def __init__(self, is_wanted: bool = False) -> None:
        """Made before any file is opened, since a wrapper script may have closed the pipe."""
        self.is_open = False
        with contextlib.suppress(OSError):
            mode = os.fstat(PIPE).st_mode
            self.is_open = is_wanted and (stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode))

    def tell(self, **facts: object) -> None:
        if self.is_open:
            with contextlib.suppress(OSError):
                os.write(PIPE, f"{json.dumps(facts)}\n".encode())
