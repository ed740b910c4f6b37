"""Trains a job with its real trainer, on random data. Each function returns the model."""

import math
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from subjects import DEVICE, Job, build, forward, new_batch, new_optimizer
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

STEPS = 4


def examples(job: Job) -> TensorDataset:
    size = STEPS * job["batchSize"] * job.get("gradientAccumulation", 1)
    return TensorDataset(*new_batch(job, size, "cpu"))


def transformers(job: Job, epochs: int) -> nn.Module:
    import transformers as hf

    model = build(job)
    rows = [
        {"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": labels}
        for ids, labels in examples(job)
    ]
    with TemporaryDirectory() as folder:
        arguments = hf.TrainingArguments(
            folder,
            num_train_epochs=epochs,
            per_device_train_batch_size=job["batchSize"],
            gradient_accumulation_steps=job.get("gradientAccumulation", 1),
            fp16=job["precision"] == "amp-fp16",
            bf16=job["precision"] == "amp-bf16",
            use_cpu=DEVICE == "cpu",
            save_strategy="no",
            report_to=[],
            **({"optim": "adafactor"} if job["optimizer"] == "adafactor" else {}),
        )
        hf.Trainer(model, arguments, train_dataset=rows).train()
    return model


def lightning(job: Job, epochs: int) -> nn.Module:
    import lightning as L

    class Module(L.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.model = build(job)

        def training_step(self, batch: list[Tensor]) -> Tensor:
            return forward(self.model, *batch)[0]

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return new_optimizer(job, self)

    module = Module()
    precisions = {"amp-fp16": "16-mixed", "amp-bf16": "bf16-mixed"}
    L.Trainer(
        max_epochs=epochs,
        accelerator=DEVICE,
        devices=1,
        precision=precisions.get(job["precision"]),
        logger=False,
        enable_checkpointing=False,
    ).fit(module, DataLoader(examples(job), job["batchSize"]))
    return module


def fastai(job: Job, epochs: int) -> nn.Module:
    import torchvision
    from fastai.vision import all as vision

    side, size = job["imageSize"], job["batchSize"]
    tile = (
        vision.TensorImage(torch.randint(256, (3, side, side), dtype=torch.uint8)),
        vision.TensorMask(torch.randint(job["classes"], (side, side))),
    )
    loaders = vision.DataLoaders.from_dsets(
        [tile] * STEPS * size,
        [tile] * size,
        bs=size,
        num_workers=0,
        device=DEVICE,
        after_batch=[vision.IntToFloatTensor()],
    )
    learner = vision.unet_learner(
        loaders,
        getattr(torchvision.models, job["model"].split("-")[-1]),
        pretrained=False,
        normalize=False,
        n_out=job["classes"],
        loss_func=vision.CrossEntropyLossFlat(axis=1),
    )
    (learner.to_fp16() if job["precision"] == "amp-fp16" else learner).fit(epochs)
    return learner.model


def write_boxes(job: Job, folder: Path) -> Path:
    """A data set of Ultralytics' in which every image has the mean number of labels."""
    from PIL import Image

    side, size = job["imageSize"], job["batchSize"]
    # Two updates, so that a step meets the optimizer's state; and two batches of validation.
    counts = {"train": 2 * size * math.ceil(64 / size) + size, "val": 4 * size}
    for split, count in counts.items():
        (folder / split).mkdir()
        for n in range(count):
            Image.new("RGB", (side, side), (n % 256, 90, 90)).save(
                folder / split / f"{n}.jpg"
            )
            corners = 0.7 * torch.rand(job["labelsPerImage"], 2)
            lines = [
                f"{n % job['classes']} {x} {y} {x + 0.3} {y} {x + 0.3} {y + 0.3} {x} {y + 0.3}\n"
                for x, y in corners.tolist()
            ]
            (folder / split / f"{n}.txt").write_text("".join(lines))
    data = folder / "data.yaml"
    data.write_text(f"path: {folder}\ntrain: train\nval: val\nnc: {job['classes']}\n")
    return data


def offline_yolo(folder: str) -> Any:
    """Ultralytics' class, with stand-ins in `folder` for the font and the weights that it would download."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_CONFIG_DIR=folder)
    os.chdir(folder)
    from ultralytics import YOLO, utils

    (utils.USER_CONFIG_DIR / "Arial.ttf").touch()
    for name in ["yolo11n", "yolo26n"]:
        if any(utils.ROOT.rglob(f"{name[:-1]}.yaml")):
            YOLO(f"{name}.yaml").save(f"{name}.pt")
    return YOLO


def ultralytics(job: Job, epochs: int) -> nn.Module:
    class Finished(Exception):
        pass

    def end_epoch(run: Any) -> None:
        if run.epoch + 1 == epochs:
            raise Finished

    with TemporaryDirectory() as folder, suppress(Finished):
        model = offline_yolo(folder)(f"{job['model']}.yaml")
        model.add_callback("on_fit_epoch_end", end_epoch)
        # The last epoch is never reached, since the trainer then saves, reloads and validates once more.
        model.train(
            data=write_boxes(job, Path(folder)),
            epochs=epochs + 1,
            batch=job["batchSize"],
            imgsz=job["imageSize"],
            amp=job["precision"] != "fp32",
            device=0 if DEVICE == "cuda" else DEVICE,
            workers=2,
            close_mosaic=0,
            save=False,
            plots=False,
            project=folder,
        )
    return model.trainer.model
