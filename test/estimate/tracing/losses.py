"""Ultralytics' own losses. They depend on the labels, so these are real runs on the CPU, with random labels."""

from typing import Any

import measure
import torch
import yolo
from job import Job, Subject, image_job, image_size

# As the estimator assumes: a mosaic has twice the labels, and the most crowded five times the mean.
MOSAIC_GAIN = 2
CROWDING = 5
MASK_STRIDE = 4


def new_labels(job: Job) -> dict[str, torch.Tensor]:
    batch, mean = job["batchSize"], job["labelsPerImage"] * MOSAIC_GAIN
    count, most = batch * mean, CROWDING * mean
    others = 1 + torch.arange(count - most) % (batch - 1)
    sides = 0.1 + 0.15 * torch.rand(count, 2)
    boxes = [0.15 + 0.7 * torch.rand(count, 2), sides]
    if job["model"].endswith("-obb"):
        boxes.append(torch.rand(count, 1))
    labels = {
        "batch_idx": torch.cat([torch.zeros(most), others.sort().values]),
        "cls": torch.randint(job["classes"], (count, 1)).float(),
        "bboxes": torch.cat(boxes, 1),
    }
    if job["model"].endswith("-pose"):
        labels["keypoints"] = torch.rand(count, 17, 3)
    if job["model"].endswith("-seg"):
        area = [side // MASK_STRIDE for side in image_size(job)]
        labels["masks"] = torch.ones(batch, *area, dtype=torch.uint8)
        labels["sem_masks"] = torch.zeros(batch, *area)
    return labels


def build(job: Job) -> Subject:
    torch.manual_seed(0)
    subject = yolo.build(job)
    from ultralytics.cfg import get_cfg

    model: Any = subject.model
    model.args = get_cfg()
    criterion, labels = model.init_criterion(), new_labels(job)
    return Subject(
        subject.library,
        model,
        new_batch=lambda: (torch.rand(job["batchSize"], 3, *image_size(job)), None),
        forward=subject.forward,
        loss=lambda outputs, _labels: criterion(outputs, labels)[0].sum(),
    )


# The losses depend on real values, so CUDA's kernels are not emulated.
row_of = measure.row_of


def jobs() -> list[Job]:
    return [
        image_job(f"{family}n{task}", 6, 256, classes, "fp32", labelsPerImage=labels)
        for family in ["yolo11", "yolo26"]
        for task, classes in yolo.CLASSES.items()
        for labels in [2, 40]
        if task != "-cls"
    ]
