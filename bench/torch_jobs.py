"""The Python side of torch.cjs."""

import time
from typing import Any


def resnet50() -> Any:
    """Also says when the imports are over."""
    import torchvision

    print(f"imported at {time.time()}")
    return torchvision.models.resnet50()
