"""The Python side of torch.cjs, and the meter of dry-run.cjs."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


def resnet50() -> Any:
    """Also says when the imports are over."""
    import torchvision

    print(f"imported at {time.time()}")
    return torchvision.models.resnet50()


def densenet121() -> Any:
    import torchvision

    return torchvision.models.densenet121()


def write_usage(path: str, command: list[str]) -> None:
    """Runs a command, and writes the seconds of CPU and the megabytes that it took."""
    subprocess.run(command, check=False)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    unit = 1 if sys.platform == "darwin" else 1024
    seconds = usage.ru_utime + usage.ru_stime
    Path(path).write_text(f"{seconds} {usage.ru_maxrss * unit / 1e6}")


if __name__ == "__main__":
    write_usage(sys.argv[1], sys.argv[2:])
