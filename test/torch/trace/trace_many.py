"""Traces many models in one process, since importing PyTorch is slow. Takes a file of cases and one to write."""

import functools
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from job import Subject, weight_dtype
from measure import measure
from real_fine_tune import fine_tune
from watchgpu_trace.__main__ import answer
from watchgpu_trace.stand_ins import NoLayerDropped
from watchgpu_trace.subject import load_file, load_function
from watchgpu_trace.weights import build_lightly


def measure_directly(request: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    """Real autograd and a real optimizer on fake tensors, with nothing of the recorder."""
    model = build_lightly(load_function(request["build"])).to(weight_dtype(job))
    call = (
        functools.partial(load_function(request["loss"]), model)
        if request["loss"]
        else model
    )

    def new_input(shape: list[int], dtype: str) -> torch.Tensor:
        kind = weight_dtype(job) if dtype == "float32" else getattr(torch, dtype)
        sizes = [job["sequenceLength"]] if "sequenceLength" in job else shape
        return torch.empty(job["batchSize"], *sizes, dtype=kind)

    def new_batch() -> Any:
        return [new_input(x["shape"], x["dtype"]) for x in request["inputs"]], None

    def forward(batch: Any, _labels: None) -> Any:
        names = [x["name"] for x in request["inputs"]]
        with NoLayerDropped():
            return call(**dict(zip(names, batch))) if all(names) else call(*batch)

    def loss(outputs: Any, _labels: None) -> Any:
        return outputs if isinstance(outputs, torch.Tensor) else outputs[0]

    row: dict[str, Any] = measure(job, Subject("", model, new_batch, forward, loss))
    return row


def run(case: dict[str, Any]) -> dict[str, Any]:
    start, request = time.process_time(), case["request"]
    if "buildFor" in case:
        place = request["build"]
        bound = functools.partial(load_function(place), case["buildFor"])
        vars(load_file(place["path"]))["bound"] = bound
        place["name"] = "bound"
    result: dict[str, Any] = answer(request)
    if "measure" in case and "trace" in result:
        result["measured"] = measure_directly(request, case["measure"])
    if "fineTunes" in case and "trace" in result:
        jobs = case["fineTunes"]
        result["fineTunes"] = [fine_tune(request["config"], job) for job in jobs]
    return {**result, "seconds": time.process_time() - start}


def main() -> None:
    source, target = map(Path, sys.argv[1:])
    cases = json.loads(source.read_text())
    target.write_text(json.dumps({name: run(case) for name, case in cases.items()}))


if __name__ == "__main__":
    main()
