"""The mixtures of transformers 4.57, which has a linear module for each expert."""

import dataclasses

import text
import torch
from decoders import small_job
from job import Batch, Job, Subject


def build(job: Job) -> Subject:
    subject = text.subject_of(job, job["model"]["config"])
    torch.manual_seed(0)
    model = subject.model.to_empty(device="cpu")
    for tensor in [*model.parameters(), *model.buffers()]:
        torch.nn.init.normal_(tensor, std=0.05)

    def new_batch() -> Batch:
        shape = (job["batchSize"], job["sequenceLength"])
        ids = torch.randint(job["model"]["config"]["vocab_size"], shape)
        return ids, ids.clone()

    return dataclasses.replace(subject, new_batch=new_batch, is_real=True)


def jobs() -> list[Job]:
    lora = {"rank": 8, "targets": ["all-linear"], "dropout": 0.1}
    return [
        {**job, "transformersVersion": "4.57"}
        for kind in ["mixtral", "qwen2_moe", "qwen3_moe"]
        for job in [
            small_job(kind, "fp32", "eager"),
            small_job(kind, "bf16", "eager", lora=lora),
            small_job(kind, "bf16", "eager", checkpointing=True),
        ]
    ]
