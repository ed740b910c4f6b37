"""Measures a job on real transformers and peft, with nothing of the recorder."""

from typing import Any

import peft
import torch
import transformers
from job import Subject, weight_dtype
from measure import measure
from watchgpu_trace.stand_ins import NoLayerDropped


def fine_tune(fields: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    config = transformers.AutoConfig.for_model(**fields, use_cache=False)
    kind = getattr(transformers, fields["architectures"][0])
    with torch.device("meta"):
        model = kind._from_config(config, dtype=weight_dtype(job))
        if job.get("checkpointing"):
            model.gradient_checkpointing_enable({"use_reentrant": False})
        if "lora" in job:
            lora = job["lora"]
            targets = lora.get("targets")
            adapters = peft.LoraConfig(
                r=lora["rank"],
                target_modules="all-linear" if targets == ["all-linear"] else targets,
                lora_dropout=lora.get("dropout", 0),
                modules_to_save=lora.get("alsoTrain"),
            )
            model = peft.get_peft_model(model, adapters)
    for name, weight in model.named_parameters():
        if any(part in name for part in job.get("frozen", [])):
            weight.requires_grad = False

    def new_batch() -> Any:
        ids = torch.empty(job["batchSize"], job["sequenceLength"], dtype=torch.int64)
        if not config.is_encoder_decoder:
            return ids, torch.empty_like(ids)
        frames = 2 * config.max_source_positions
        shape = (job["batchSize"], config.num_mel_bins, frames)
        return torch.empty(shape, dtype=weight_dtype(job)), ids

    def forward(inputs: Any, labels: Any) -> Any:
        with NoLayerDropped():
            return model(**{kind.main_input_name: inputs}, labels=labels)

    subject = Subject("", model, new_batch, forward, lambda outputs, _: outputs.loss)
    row: dict[str, Any] = measure(job, subject)
    return row
