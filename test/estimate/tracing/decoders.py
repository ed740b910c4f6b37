"""A small model of each decoder family, with the keys that change its memory."""

from typing import Any

import text
import torch._meta_registrations
from job import Job, Subject
from text_configs import Config

SMALL = {
    "vocab_size": 4096,
    "hidden_size": 256,
    "intermediate_size": 768,
    "num_hidden_layers": 3,
    "num_attention_heads": 8,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "use_cache": False,
}
GROUPED = {"num_key_value_heads": 2}
WINDOW = {"sliding_window": 64}
QWEN_WINDOW = {**WINDOW, "use_sliding_window": True, "max_window_layers": 2}
QWEN_EXPERTS = {**GROUPED, "num_experts": 12, "moe_intermediate_size": 128}
LAYER_TYPES = ["full_attention", "sliding_attention", "full_attention"]

# By model_type: its keys in most rows, then those of one more row.
FAMILIES: dict[str, tuple[Config, Config]] = {
    "mixtral": (GROUPED, {**WINDOW, "router_jitter_noise": 0.1, "head_dim": 64}),
    "qwen2_moe": (
        {**QWEN_EXPERTS, "shared_expert_intermediate_size": 512},
        {**QWEN_WINDOW, "decoder_sparse_step": 2, "qkv_bias": False},
    ),
    "qwen3_moe": (
        {**QWEN_EXPERTS, "norm_topk_prob": True},
        {**QWEN_WINDOW, "mlp_only_layers": [1], "output_router_logits": True},
    ),
    "gpt_oss": (
        {**GROUPED, "num_local_experts": 8, "intermediate_size": 256},
        {"attention_bias": False, "attention_dropout": 0.1, "use_cache": True},
    ),
    "gemma": (
        {"num_key_value_heads": 1, "head_dim": 64},
        {"head_dim": 320, "attention_bias": True, "tie_word_embeddings": False},
    ),
    "gemma2": (
        {**GROUPED, **WINDOW, "head_dim": 64},
        {"layer_types": LAYER_TYPES, "final_logit_softcapping": None},
    ),
    "gemma3_text": (
        {**WINDOW, "num_key_value_heads": 1, "head_dim": 64},
        {"sliding_window_pattern": 2, "final_logit_softcapping": 30.0},
    ),
    "phi": (
        {"resid_pdrop": 0.1},
        {**GROUPED, "qk_layernorm": True, "embd_pdrop": 0.1},
    ),
    "phi3": (GROUPED, {**WINDOW, "resid_pdrop": 0.1, "partial_rotary_factor": 0.75}),
    "olmo2": ({}, {**GROUPED, "attention_bias": True, "output_hidden_states": True}),
    "gpt_neox": (
        {},
        {
            "use_parallel_residual": False,
            "hidden_dropout": 0.1,
            "hidden_act": "gelu_fast",
            "use_cache": True,
        },
    ),
    "qwen3": ({**GROUPED, "head_dim": 64}, QWEN_WINDOW),
}
MIXTURES = ["mixtral", "qwen2_moe", "qwen3_moe", "gpt_oss"]


def let_experts_run_on_fake_tensors() -> None:
    # The balancing loss counts tokens by expert, so `minlength` is the whole length.
    vars(torch)["bincount"] = lambda ids, minlength: ids.new_empty(minlength)
    # CUDA's grouped product takes any float type, but the fake one only bfloat16.
    meta: Any = torch._meta_registrations
    meta._meta_grouped_mm_common = lambda a, b, offs, out_dtype, **_: (
        meta._create_grouped_mm_output_tensor(a, b, offs, out_dtype)
    )


def build(job: Job) -> Subject:
    let_experts_run_on_fake_tensors()
    return text.subject_of(job, job["model"]["config"])


def small_job(
    kind: str,
    precision: str,
    attention: str,
    keys: Config | None = None,
    **options: object,
) -> Job:
    config = {"model_type": kind, **SMALL, **FAMILIES[kind][0], **(keys or {})}
    return {
        "model": {"config": config},
        "batchSize": 2,
        "sequenceLength": 256,
        "head": "causal-lm",
        "precision": precision,
        # transformers has no sdpa for gpt-oss.
        "attention": "eager" if kind == "gpt_oss" else attention,
        "checkpointing": False,
        **options,
    }


def jobs_of(kind: str) -> list[Job]:
    # fused_experts.py has the rows in which LoRA reaches for experts.
    targets = ["q_proj", "o_proj"] if kind in MIXTURES else ["all-linear"]
    lora = {"rank": 8, "targets": targets, "dropout": 0.1}
    return [
        small_job(kind, "bf16", "sdpa"),
        small_job(kind, "fp32", "eager"),
        small_job(kind, "amp-bf16", "sdpa"),
        small_job(kind, "amp-fp16", "eager", checkpointing=True),
        small_job(kind, "bf16", "sdpa", lora=lora),
        small_job(kind, "bf16", "sdpa", FAMILIES[kind][1]),
        small_job(kind, "bf16", "eager", batchSize=1, sequenceLength=512),
        small_job(kind, "fp32", "sdpa", checkpointing=True),
    ]


def jobs() -> list[Job]:
    return [job for kind in FAMILIES for job in jobs_of(kind)]
