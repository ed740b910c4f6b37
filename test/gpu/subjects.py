"""Builds the real model of a job, with random weights, and trains it as the `pytorch` trainer is estimated."""

import os
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn, optim

Job = dict[str, Any]
DEVICE = os.environ.get("WATCHGPU_DEVICE", "cuda")
AUTOCAST = {"amp-fp16": torch.float16, "amp-bf16": torch.bfloat16}
WEIGHTS = {"fp16": torch.float16, "bf16": torch.bfloat16}
HEADS = {
    "causal-lm": "AutoModelForCausalLM",
    "masked-lm": "AutoModelForMaskedLM",
    "seq2seq": "AutoModelForSeq2SeqLM",
    "sequence-classification": "AutoModelForSequenceClassification",
}
OPTIMIZERS = {
    "sgd": optim.SGD,
    "sgd-momentum": partial(optim.SGD, momentum=0.9),
    "adam": optim.Adam,
    "adamw": optim.AdamW,
    "rmsprop": optim.RMSprop,
}


def quantized(model: Any, job: Job) -> nn.Module:
    """transformers quantizes only as it loads, so the model goes by way of a folder."""
    import peft
    import transformers

    kind, dtype = job["quantization"], WEIGHTS.get(job["precision"], torch.float16)
    config = transformers.BitsAndBytesConfig(
        load_in_8bit=kind == "int8",
        load_in_4bit=kind != "int8",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=kind == "nf4-double",
        bnb_4bit_compute_dtype=dtype,
    )
    with TemporaryDirectory() as folder:
        model.to(dtype).save_pretrained(folder)
        loaded = type(model).from_pretrained(
            folder, dtype=dtype, quantization_config=config, device_map=DEVICE
        )
    if job["precision"] in WEIGHTS:
        return loaded
    return peft.prepare_model_for_kbit_training(loaded, False)


def language_model(job: Job) -> nn.Module:
    import transformers

    config = transformers.AutoConfig.for_model(
        **job["model"]["config"], use_cache=False, num_labels=job.get("classes", 2)
    )
    model = getattr(transformers, HEADS[job["head"]]).from_config(
        config,
        attn_implementation=job["attention"],
        dtype=WEIGHTS.get(job["precision"], torch.float32),
    )
    if "quantization" in job:
        model = quantized(model, job)
    if job.get("checkpointing"):
        model.gradient_checkpointing_enable({"use_reentrant": False})
    if "lora" not in job:
        return model
    import peft

    lora = job["lora"]
    return peft.get_peft_model(
        model, peft.LoraConfig(r=lora["rank"], target_modules=lora.get("targets"))
    )


def image_model(job: Job) -> nn.Module:
    if "_patch" in job["model"]:
        import timm

        return timm.create_model(job["model"], num_classes=job["classes"])
    import torchvision

    return torchvision.models.get_model(job["model"], num_classes=job["classes"])


def build(job: Job) -> nn.Module:
    # Weights that are yet to be quantized must not count in the peak.
    with torch.device("cpu" if "quantization" in job else DEVICE):
        return (language_model if "sequenceLength" in job else image_model)(job).train()


def new_batch(job: Job, size: int, device: str = DEVICE) -> tuple[Tensor, Tensor]:
    """Inputs and labels."""
    if "sequenceLength" in job:
        inputs = torch.randint(4, 100, (size, job["sequenceLength"]), device=device)
        if job["head"] != "sequence-classification":
            return inputs, inputs.clone()
    else:
        inputs = torch.randn(size, 3, job["imageSize"], job["imageSize"], device=device)
    return inputs, torch.randint(job["classes"], (size,), device=device)


def forward(model: nn.Module, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Any]:
    """The loss, and what a loop holds beside it."""
    if inputs.is_floating_point():
        outputs = model(inputs)
        return nn.functional.cross_entropy(outputs, labels), outputs
    outputs = model(input_ids=inputs, labels=labels)
    return outputs.loss, outputs


def new_optimizer(job: Job, model: nn.Module) -> optim.Optimizer:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    return OPTIMIZERS[job["optimizer"]](trained, 1e-5)


def trainer(job: Job) -> tuple[nn.Module, Callable[..., Any]]:
    """The model, and a function that trains it for one step. Its keywords change the job for that step."""
    torch.backends.cudnn.benchmark = job.get("cudnnBenchmark", False)
    model = build(job)
    optimizer = new_optimizer(job, model)
    dtype = AUTOCAST.get(job["precision"])

    def step(size: int, **changes: int) -> Any:
        optimizer.zero_grad()
        for _ in range(job.get("gradientAccumulation", 1)):
            batch = new_batch({**job, **changes}, size)
            with torch.autocast(DEVICE, dtype, enabled=dtype is not None):
                loss, outputs = forward(model, *batch)
            loss.backward()
        optimizer.step()
        return outputs

    return model, step
