"""Takes the path of a request in JSON, and the path to write the trace or the failure to."""

from __future__ import annotations

import gc
import json
import os
import sys
from typing import Any

from .failure import Refusal, describe, import_failure
from .progress import Progress


def traced(request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    for place in filter(None, map(request.get, ("build", "batch", "loss"))):
        if not os.path.isfile(place["path"]):
            raise Refusal(f"There is no file {place['path']}.")
    progress.tell(stage="importing")
    try:
        import torch
    except ImportError as error:
        raise import_failure("torch", error) from error
    if torch.__version__ < "2.1":
        raise Refusal(f"It needs torch 2.1 or later; found {torch.__version__}.")
    from .trace import trace

    return trace(request, progress)


def answer(request: dict[str, Any], progress: Progress | None = None) -> dict[str, Any]:
    try:
        return {"trace": traced(request, progress or Progress())}
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code may raise anything
        return {"failure": describe(error)}


def main() -> None:
    # Imports and passes make millions of objects that last, and little garbage.
    gc.set_threshold(100_000)
    progress, path = Progress(is_wanted=True), sys.argv[2]
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    result = answer(request, progress)
    # Renamed, so that the answer is whole if it is there at all.
    with open(f"{path}.part", "w", encoding="utf-8") as file:
        file.write(json.dumps(result, separators=(",", ":")))
    os.rename(f"{path}.part", path)
    # A thread that the user's file started would otherwise keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main()
