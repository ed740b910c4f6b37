"""Language models from transformers, with LoRA from peft."""

import copy
from importlib.metadata import version
from typing import Any

import torch
import transformers
from job import Batch, Job, Subject, weight_dtype
from text_configs import CONFIGS, Config
from watchgpu_trace.stand_ins import mask_as_with_real_tensors

HEADS = {
    "causal-lm": "AutoModelForCausalLM",
    "masked-lm": "AutoModelForMaskedLM",
    "seq2seq": "AutoModelForSeq2SeqLM",
    "sequence-classification": "AutoModelForSequenceClassification",
}
LLAMA_LINEARS = [f"{name}_proj" for name in ["q", "k", "v", "o", "gate", "up", "down"]]


def with_lora(model: torch.nn.Module, lora: dict[str, Any]) -> torch.nn.Module:
    import peft

    targets = lora.get("targets", [])
    parameters = [target for target in targets if ".experts." in target]
    modules = [target for target in targets if target not in parameters]
    config = peft.LoraConfig(
        r=lora["rank"],
        target_modules="all-linear" if modules == ["all-linear"] else modules or None,
        target_parameters=parameters or None,
        lora_dropout=lora.get("dropout", 0.0),
    )
    return peft.get_peft_model(model, config)


def build(job: Job) -> Subject:
    return subject_of(job, {**CONFIGS[job["model"]], "use_cache": False})


def subject_of(job: Job, values: Config) -> Subject:
    config = transformers.AutoConfig.for_model(**copy.deepcopy(values))
    classifies = job["head"] == "sequence-classification"
    if classifies:
        config.num_labels = job["classes"]
    library = f"transformers {transformers.__version__}"
    with torch.device("meta"):
        model = getattr(transformers, HEADS[job["head"]]).from_config(
            config, attn_implementation=job["attention"], dtype=weight_dtype(job)
        )
        if job["checkpointing"]:
            model.gradient_checkpointing_enable({"use_reentrant": False})
        if "lora" in job:
            model = with_lora(model, job["lora"])
            library += f", peft {version('peft')}"
    mask_as_with_real_tensors()

    def new_batch() -> Batch:
        ids = torch.empty(job["batchSize"], job["sequenceLength"], dtype=torch.int64)
        return ids, ids.new_empty(ids.shape[:1] if classifies else ids.shape)

    return Subject(
        library,
        model,
        new_batch,
        forward=lambda ids, labels: model(input_ids=ids, labels=labels),
        loss=lambda outputs, _labels: outputs.loss,
    )


def text_job(
    model: str,
    batch: int,
    length: int,
    precision: str,
    attention: str,
    **options: object,
) -> Job:
    heads = {"bert": "masked-lm", "t5": "seq2seq"}
    return {
        "model": model,
        "batchSize": batch,
        "sequenceLength": length,
        "head": heads.get(CONFIGS[model]["model_type"], "causal-lm"),
        "precision": precision,
        "attention": attention,
        "checkpointing": False,
        **options,
    }


def variants(model: str, batch: int, length: int, **options: object) -> list[Job]:
    return [
        text_job(model, batch, length, precision, attention, **options)
        for precision in ["fp32", "amp-fp16", "bf16"]
        for attention in ["eager", "sdpa"]
        # On CUDA, grouped queries in float32 fall back to the unfused kernel.
        if not (
            model.startswith("Llama-3") and (precision, attention) == ("fp32", "sdpa")
        )
    ]


def jobs() -> list[Job]:
    two_classes = {"head": "sequence-classification", "classes": 2}
    default_lora = {"rank": 8}
    full_lora = {"rank": 16, "targets": LLAMA_LINEARS}
    return [
        *variants("bert-base-uncased", 8, 256),
        text_job("bert-base-cased", 16, 128, "amp-fp16", "sdpa"),
        text_job("bert-large-uncased", 4, 512, "fp32", "eager"),
        text_job("bert-large-cased", 6, 384, "amp-bf16", "sdpa"),
        text_job("bert-base-uncased", 32, 128, "amp-fp16", "sdpa", **two_classes),
        text_job("bert-base-cased", 16, 256, "fp32", "sdpa", **two_classes),
        text_job("bert-large-uncased", 4, 512, "fp32", "eager", **two_classes),
        text_job("bert-large-cased", 8, 320, "amp-fp16", "eager", **two_classes),
        text_job(
            "bert-large-uncased",
            16,
            512,
            "fp32",
            "eager",
            checkpointing=True,
            **two_classes,
        ),
        text_job("bert-base-uncased", 16, 512, "amp-fp16", "sdpa", checkpointing=True),
        text_job("bert-base-uncased", 16, 256, "fp32", "sdpa", lora=default_lora),
        *variants("gpt2", 4, 512),
        text_job("distilgpt2", 16, 128, "fp32", "sdpa"),
        text_job("gpt2-medium", 2, 1024, "amp-fp16", "sdpa"),
        text_job("gpt2-large", 2, 768, "amp-bf16", "eager"),
        text_job("gpt2-xl", 1, 1024, "bf16", "sdpa"),
        text_job("gpt2", 8, 1024, "fp32", "eager", checkpointing=True),
        text_job("gpt2-medium", 4, 512, "amp-fp16", "sdpa", checkpointing=True),
        text_job("gpt2", 8, 256, "amp-fp16", "sdpa", lora=default_lora),
        *variants("t5-small", 8, 256),
        text_job("t5-base", 4, 512, "fp32", "eager"),
        text_job("t5-large", 4, 128, "amp-bf16", "eager"),
        text_job("t5-3b", 1, 256, "bf16", "eager"),
        text_job("t5-base", 8, 384, "fp32", "eager", checkpointing=True),
        text_job("t5-small", 16, 128, "fp32", "eager", lora=default_lora),
        *variants("Llama-3.2-1B", 2, 1024),
        text_job("Llama-2-7b", 1, 2048, "bf16", "sdpa"),
        text_job("Llama-2-13b", 2, 512, "fp16", "sdpa"),
        text_job("Llama-3.1-8B", 1, 4096, "bf16", "sdpa"),
        text_job("Llama-3.2-3B", 2, 768, "amp-bf16", "sdpa"),
        text_job("Mistral-7B-v0.1", 2, 1024, "bf16", "sdpa"),
        text_job("Qwen2-0.5B", 4, 512, "amp-bf16", "sdpa"),
        text_job("Qwen2-0.5B", 2, 256, "fp32", "eager"),
        text_job("Qwen2-1.5B", 2, 1024, "bf16", "eager"),
        text_job("Qwen2-7B", 1, 2048, "bf16", "sdpa"),
        text_job("Qwen2.5-3B", 4, 384, "bf16", "sdpa"),
        text_job("Llama-3.2-1B", 4, 2048, "bf16", "sdpa", checkpointing=True),
        text_job("Llama-2-7b", 4, 2048, "bf16", "eager", checkpointing=True),
        text_job("Llama-3.2-1B", 2, 1024, "bf16", "sdpa", lora=default_lora),
        text_job("Llama-3.2-1B", 2, 1024, "bf16", "sdpa", lora=full_lora),
        text_job("Llama-2-7b", 2, 512, "bf16", "sdpa", lora=default_lora),
        text_job("Qwen2-0.5B", 4, 512, "amp-bf16", "sdpa", lora=full_lora),
        text_job(
            "Mistral-7B-v0.1",
            4,
            1024,
            "bf16",
            "sdpa",
            lora=full_lora,
            checkpointing=True,
        ),
        text_job("gpt2", 1, 128, "fp32", "sdpa", optimizer="adamw"),
        text_job("gpt2", 2, 256, "amp-fp16", "sdpa", optimizer="adam"),
        text_job("gpt2", 1, 64, "fp32", "eager", optimizer="adafactor"),
        text_job(
            "bert-base-uncased",
            2,
            128,
            "fp32",
            "sdpa",
            optimizer="adamw",
            **two_classes,
        ),
        text_job("bert-base-uncased", 2, 64, "fp32", "eager", optimizer="adafactor"),
        text_job(
            "bert-base-uncased", 4, 128, "amp-fp16", "sdpa", optimizer="sgd-momentum"
        ),
    ]
