"""The anchor-free YOLO models of the ultralytics package."""

import os
import re
from typing import Any

import torch
from job import Job, Subject, image_job, new_images, weight_dtype
from torch.utils._pytree import tree_leaves

CLASSES = {"": 80, "-seg": 80, "-pose": 1, "-obb": 15, "-cls": 1000}


def sum_of_outputs(outputs: Any, _labels: None) -> torch.Tensor:
    """Real detection losses depend on the labels, which fake tensors do not have."""
    if isinstance(outputs, dict):
        # The head also returns its inputs, which the real loss reads only for their shapes.
        outputs = [
            sum_of_outputs(value, None)
            for name, value in outputs.items()
            if name != "feats"
        ]
    return sum(output.sum() for output in tree_leaves(outputs))


def detector(job: Job, library: str, model: torch.nn.Module) -> Subject:
    return Subject(
        library,
        model.to(weight_dtype(job)),
        new_batch=lambda: (new_images(job), None),
        forward=lambda images, _labels: model(images),
        loss=sum_of_outputs,
    )


def build(job: Job) -> Subject:
    # Importing ultralytics otherwise probes the network.
    os.environ["YOLO_OFFLINE"] = "true"
    import ultralytics
    from ultralytics.nn import tasks

    # The package's own yolov5 configs are the "u" models.
    config = re.sub("u$", "", job["model"]) + ".yaml"
    kind = {
        "": tasks.DetectionModel,
        "seg": tasks.SegmentationModel,
        "pose": tasks.PoseModel,
        "obb": tasks.OBBModel,
        "cls": tasks.ClassificationModel,
    }[job["model"].partition("-")[2]]
    model = kind(config, nc=job["classes"], verbose=False)
    return detector(job, f"ultralytics {ultralytics.__version__}", model)


def jobs() -> list[Job]:
    patterns = ["yolov8{}", "yolov8{}-seg", "yolo11{}", "yolo11{}-seg", "yolov5{}u"]
    scales = [
        ("n", 32, 640),
        ("s", 16, 640),
        ("m", 12, 512),
        ("l", 8, 768),
        ("x", 4, 896),
    ]
    return [
        *(
            image_job(pattern.format(scale), batch, size, 80, "amp-fp16")
            for pattern in [*patterns, "yolov5{}6u"]
            for scale, batch, size in scales
        ),
        *(image_job(p.format("s"), 6, 416, 80, "fp32") for p in patterns),
        image_job("yolov5m6u", 2, 1280, 80, "fp32"),
        image_job("yolov8n", 16, 640, 1, "amp-fp16"),
        image_job("yolov8n", 8, 320, 365, "amp-fp16"),
        image_job("yolov8m", 8, [384, 640], 20, "amp-fp16"),
        image_job("yolov8m-seg", 4, 640, 3, "amp-fp16"),
        image_job("yolo11n", 24, [480, 640], 5, "amp-fp16"),
        image_job("yolo11l", 2, 1280, 200, "amp-fp16"),
        *(
            image_job(f"{family}{scale}{task}", batch, size, classes, "amp-fp16")
            for task, classes in CLASSES.items()
            for family in ["yolo26", "yolo12", "yolo11", "yolov8"]
            for scale, batch, size in scales
            if f"{family}{{}}{task}" not in patterns
        ),
        image_job("yolo12s", 1, [416, 608], 3, "fp32"),
        image_job("yolo26s-seg", 6, [416, 608], 3, "fp32"),
    ]
