"""LoRA on the fused experts of transformers 5. It needs peft 0.20 or later."""

from decoders import MIXTURES, build, small_job
from job import Job

__all__ = ["build", "jobs"]

GATED = ["q_proj", "gate_proj", "up_proj", "down_proj"]
PARAMETERS = ["q_proj", "mlp.experts.gate_up_proj", "mlp.experts.down_proj"]


def jobs() -> list[Job]:
    every = {"rank": 8, "targets": ["all-linear"]}
    named = {"mixtral": ["w1", "w2", "w3"], "gpt_oss": PARAMETERS}
    return [
        job
        for kind in MIXTURES
        for some in [{"rank": 8, "targets": named.get(kind, GATED)}]
        for job in [
            small_job(kind, "bf16", "sdpa", lora=every),
            small_job(kind, "amp-bf16", "sdpa", lora=some),
            small_job(kind, "bf16", "sdpa", lora=some, checkpointing=True),
        ]
    ]
