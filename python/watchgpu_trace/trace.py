"""Records each precision that is asked for, over each range of sequence lengths."""

from __future__ import annotations

import gc
import logging
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from .cuda import emulate_cuda
from .failure import Refusal, describe
from .from_config import subject_of_config
from .generalize import Generalizer
from .hugging_face import learned_positions, library_facts, windows_of
from .lengths import LengthRange, ranges_between
from .progress import Progress
from .recorder import dtype_name
from .recording import Recording, mark_checkpoints, record
from .sizes import Point, points_for
from .stand_ins import WithoutGpu, mask_as_with_real_tensors
from .subject import Subject, subject_of_files
from .variant import Variant


class Tracer:
    def __init__(self, subject: Subject, needs_lengths: bool) -> None:
        self.subject = subject
        self.needs_lengths = needs_lengths
        self.mode = FakeTensorMode(allow_non_fake_inputs=True)
        self.generalizer = Generalizer(self.record)
        self.ranges: list[LengthRange] = []
        if subject.length is not None:
            windows = windows_of(subject.model) if subject.has_windows else []
            self.ranges = ranges_between(windows, learned_positions(subject.model))

    def record(self, variant: Variant, point: Point, skips: bool) -> Recording:
        return record(self.subject, self.mode, variant, point, skips)

    def recordings(self, variant: Variant) -> list[dict[str, Any]]:
        if self.ranges:
            try:
                return [self.over(variant, lengths) for lengths in self.ranges]
            except Exception:
                if self.needs_lengths:
                    raise
        facts = self.generalizer.facts(variant, points_for())
        # It runs at its own length only, as a model with a loop over the tokens does.
        self.ranges, length = [], self.subject.length
        only = {"shortest": length, "longest": length} if length else {}
        return [{**variant.facts(), **only, **facts}]

    def over(self, variant: Variant, lengths: LengthRange) -> dict[str, Any]:
        probes = lengths.probes(self.subject.length, not self.subject.is_from_config)
        if not probes:
            raise Refusal("The model takes too few tokens to vary their number.")
        facts = self.generalizer.facts(variant, points_for(probes))
        longest = {"longest": lengths.most} if lengths.most else {}
        return {**variant.facts(), "shortest": lengths.least, **longest, **facts}


def variants_in(request: dict[str, Any], subject: Subject) -> list[Variant]:
    if "config" not in request:
        return [Variant(precision) for precision in request["precisions"]]
    # The type that a checkpoint is loaded in changed with transformers 5.
    version = library_facts(subject.model)["transformersVersion"]
    key = "variants" if int(version.split(".")[0]) >= 5 else "variantsBefore5"
    return [Variant.of(fields) for fields in request[key]]


def trace(request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    emulate_cuda()
    mark_checkpoints()
    # It logs a traceback for each error that is about to be raised anyway.
    logging.getLogger("torch._subclasses.fake_tensor").disabled = True
    recordings: list[dict[str, Any]] = []
    failures: dict[str, str] = {}
    with WithoutGpu():
        progress.tell(stage="building")
        is_config = "config" in request
        subject = (subject_of_config if is_config else subject_of_files)(request)
        mask_as_with_real_tensors()
        gc.freeze()
        tracer = Tracer(subject, request.get("sequenceLength") is not None)
        variants = variants_in(request, subject)
        for done, variant in enumerate(variants):
            progress.tell(
                stage="tracing",
                precision=variant.precision,
                done=done,
                total=len(variants),
                modules=len(list(subject.model.modules())),
            )
            try:
                recordings += tracer.recordings(variant)
            except Refusal:
                raise
            except Exception as error:
                # Of a config's variants, the first is the job's own.
                if is_config and done == 0:
                    raise
                failures[variant.precision] = describe(error)
    if not recordings:
        raise Refusal(next(iter(failures.values())))
    return {
        "format": "watchgpu-trace",
        "version": 2,
        "name": subject.name,
        "torchVersion": str(torch.__version__),
        "hasLoss": subject.has_loss,
        "weightDtypes": sorted({dtype_name(x) for x in subject.model.parameters()}),
        **({"sequenceLength": subject.length} if subject.length else {}),
        **library_facts(subject.model),
        **subject.facts,
        "failures": failures,
        "recordings": recordings,
    }
