"""What trainers need beyond torch: a way to their validation, and word of their own optimizers."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from watchgpu_confine.patching import after_import

from .course import COURSE
from .ledger import LEDGER
from .patching import Function, around, returning
from .training import after_step


def transformers_trainer(module: ModuleType) -> None:
    @around(module.Trainer, "_maybe_log_save_evaluate")
    def evaluate_now(
        original: Function, trainer: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if COURSE.is_steady:
            if trainer.eval_dataset is not None and trainer.args.do_eval:
                trainer.evaluate()
            COURSE.finish()
        return original(trainer, *args, **kwargs)


def lightning_loop(module: ModuleType) -> None:
    @around(module._TrainingEpochLoop, "_should_check_val_fx")
    def validate_now(original: Function, loop: Any, *args: Any, **kwargs: Any) -> Any:
        if not COURSE.is_steady:
            return original(loop, *args, **kwargs)
        if not loop.trainer.enable_validation:
            COURSE.finish()
        return True


def fastai_optimizer(module: ModuleType) -> None:
    @around(module.Optimizer, "step")
    def step(original: Function, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        LEDGER.begin("optimizer")
        original(optimizer, *args, **kwargs)
        after_step(optimizer)


def fastai_schedule(module: ModuleType) -> None:
    @around(module.Learner, "fine_tune")
    def unfrozen(original: Function, learner: Any, *args: Any, **kwargs: Any) -> Any:
        """Its second stage trains every layer, and so needs the most."""
        learner.freeze = learner.unfreeze
        return original(learner, *args, **kwargs)


def ultralytics_loader(module: ModuleType) -> None:
    def batches(loader: Any) -> Iterator[Any]:
        # Its own takes the end of the data for an error.
        for _, batch in zip(range(len(loader)), loader.iterator):
            yield batch

    module.InfiniteDataLoader.__iter__ = batches


def ultralytics_trainer(module: Any) -> None:
    # The check downloads a model, and compares its detections.
    module.check_amp = returning(True)

    @around(module.BaseTrainer, "optimizer_step")
    def step(original: Function, trainer: Any) -> None:
        """It accumulates only after a warm-up, and the gradients then stay through a forward pass."""
        accumulates = round(trainer.args.nbs / trainer.batch_size) > 1
        if not (accumulates and len(COURSE.peaks) == 1 and COURSE.passes == 1):
            original(trainer)


PATCHES = {
    "transformers.trainer": transformers_trainer,
    "lightning.pytorch.loops.training_epoch_loop": lightning_loop,
    "pytorch_lightning.loops.training_epoch_loop": lightning_loop,
    "fastai.optimizer": fastai_optimizer,
    "fastai.callback.schedule": fastai_schedule,
    "ultralytics.data.build": ultralytics_loader,
    "ultralytics.engine.trainer": ultralytics_trainer,
}


def install() -> None:
    for name, patch in PATCHES.items():
        after_import(name, patch)
