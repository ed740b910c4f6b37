"""What the launcher asks, and the files in which it is answered."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Any, NoReturn

# The scratch `folder`, the `gpu` to believe in, and how many `gpus` there are.
REQUEST: dict[str, Any] = json.loads(os.environ["WATCHGPU_DRY_RUN"])
# Not 0, so that a shell does not go on to what follows a finished training.
STOPPED = 86


def write(name: str, content: object) -> None:
    path = os.path.join(REQUEST["folder"], f"{name}.json")
    # Renamed, so that the file is whole if it is there at all.
    with open(f"{path}.{os.getpid()}", "w", encoding="utf-8") as file:
        file.write(json.dumps(content, separators=(",", ":")))
    os.replace(f"{path}.{os.getpid()}", path)


def tell(**progress: object) -> None:
    write("progress", progress)


def stop(**answer: object) -> NoReturn:
    """No handler of the script's runs, so none saves or uploads an untrained model."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    write("answer", answer)
    os._exit(STOPPED)


def fail(reason: str) -> NoReturn:
    stop(failure=reason)
