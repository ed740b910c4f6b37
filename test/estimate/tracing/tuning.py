"""Image models that are partly frozen, checkpointed or adapted."""

import functools
import hashlib
import re
from collections import Counter
from typing import Any

import torch
import vision
import yolo
from job import Job, Subject, image_job
from measure import measure
from torch.utils.checkpoint import checkpoint

BLOCK = re.compile(r"model\.\d+|layer\d\.\d+")


def build(job: Job) -> Subject:
    is_yolo = job["model"].startswith("yolo")
    subject = yolo.build(job) if is_yolo else vision.build(job)
    if "lora" in job:
        adapt(subject.model, job["lora"])
    for path in job.get("frozen", []):
        subject.model.get_submodule(path).requires_grad_(False)
    for path, module in subject.model.named_modules():
        if job.get("checkpointing") and BLOCK.fullmatch(path):
            module.forward = functools.partial(
                checkpoint, module.forward, use_reentrant=False
            )
    return subject


def adapt(model: torch.nn.Module, lora: dict[str, Any]) -> None:
    import peft

    *_, head = (path for path, _module in model.named_modules())
    config = peft.LoraConfig(
        r=lora["rank"], target_modules=lora["targets"], modules_to_save=[head]
    )
    peft.inject_adapter_in_model(config, model)


def sizes_by_path(model: torch.nn.Module) -> list[str]:
    sizes: Counter[str] = Counter()
    for name, weight in model.named_parameters():
        sizes[name.rpartition(".")[0]] += weight.numel()
    return sorted(f"{path} {size}" for path, size in sizes.items())


def row_of(job: Job, subject: Subject, explain: bool = False) -> dict[str, Any]:
    weights = subject.model.parameters()
    row = {"trainableParameters": sum(w.numel() for w in weights if w.requires_grad)}
    lines = "\n".join(sizes_by_path(subject.model))
    digest = {"pathsDigest": hashlib.sha256(lines.encode()).hexdigest()[:16]}
    return {
        **measure(job, subject, explain),
        **row,
        **({} if "lora" in job else digest),
    }


def jobs() -> list[Job]:
    def tuned(model: str, size: int, precision: str, **options: object) -> Job:
        return image_job(model, 16, size, 10, precision, **options)

    def first_layers(model: str, count: int) -> Job:
        frozen = [f"model.{index}" for index in range(count)]
        return tuned(model, 640, "amp-fp16", frozen=frozen)

    resnet_backbone = ["conv1", "bn1", "layer1", "layer2", "layer3", "layer4"]
    return [
        first_layers("yolov8n", 10),
        first_layers("yolo11n", 23),
        first_layers("yolov5nu", 10),
        first_layers("yolov5n6u", 12),
        first_layers("yolo11n-seg", 11),
        first_layers("yolov8n-pose", 22),
        first_layers("yolo12l-obb", 7),
        first_layers("yolo26n-seg", 10),
        first_layers("yolo26n-pose", 10),
        first_layers("yolo26n-cls", 10),
        tuned("yolov8n", 640, "fp32", frozen=["model.2", "model.4", "model.22.cv2"]),
        tuned("yolo26n", 640, "amp-fp16", checkpointing=True),
        tuned("resnet50", 224, "fp32", frozen=resnet_backbone),
        tuned("resnet18", 224, "amp-fp16", frozen=resnet_backbone),
        tuned("resnet50", 224, "amp-fp16", frozen=resnet_backbone[:4]),
        tuned("resnet18", 224, "fp32", frozen=["layer1", "layer2.0"]),
        tuned("resnet18", 224, "fp32", checkpointing=True),
        tuned("vgg11", 224, "fp32", frozen=["features"]),
        tuned("vgg16_bn", 224, "amp-fp16", frozen=["features.0", "features.1"]),
        tuned("mobilenet_v2", 224, "fp32", frozen=["features"]),
        tuned("efficientnet_b0", 224, "amp-fp16", frozen=["features"]),
        tuned("convnext_tiny", 224, "fp32", frozen=["features"]),
        tuned("unet", 128, "fp32", frozen=["stem", "downs"]),
        tuned("fastai-unet-resnet34", 128, "fp32", frozen=["layers.0"]),
        tuned("vgg11", 224, "fp32", lora={"rank": 8, "targets": ["classifier.0"]}),
        tuned(
            "convnext_tiny",
            224,
            "amp-fp16",
            lora={"rank": 8, "targets": ["block.3", "block.5"]},
        ),
    ]
