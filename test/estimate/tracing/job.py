"""What a family of models gives to the measuring code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from watchgpu_trace.variant import HALF_DTYPES

# The package's `Job`, as it is written in a fixture row.
Job = dict[str, Any]
Batch = tuple[torch.Tensor, torch.Tensor | None]


@dataclass(frozen=True)
class Subject:
    """A model whose weights have their final dtypes, and how to train it."""

    library: str
    model: torch.nn.Module
    new_batch: Callable[[], Batch]
    forward: Callable[[torch.Tensor, Any], Any]
    loss: Callable[[Any, Any], torch.Tensor]
    # Its shapes depend on its values, so it is trained on real tensors.
    is_real: bool = False


def weight_dtype(job: Job) -> torch.dtype:
    return HALF_DTYPES.get(job["precision"], torch.float32)


def image_size(job: Job) -> tuple[int, int]:
    size = job["imageSize"]
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def new_images(job: Job) -> torch.Tensor:
    return torch.empty(job["batchSize"], 3, *image_size(job), dtype=weight_dtype(job))


def image_job(
    model: str,
    batch: int,
    size: int | list[int],
    classes: int,
    precision: str,
    **options: object,
) -> Job:
    return {
        "model": model,
        "batchSize": batch,
        "imageSize": size,
        "classes": classes,
        "precision": precision,
        **options,
    }
