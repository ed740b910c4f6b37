"""Small jobs under each trainer, on data that they make: `trainers.py TRAINER BATCH`."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


def transformers(batch_size: int) -> None:
    from peft import LoraConfig, get_peft_model
    from transformers import (
        AutoModelForCausalLM,
        LlamaConfig,
        Trainer,
        TrainingArguments,
    )

    sizes = {
        "hidden_size": 256,
        "intermediate_size": 512,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    model = AutoModelForCausalLM.from_config(
        LlamaConfig(**sizes, vocab_size=4000),
        dtype=torch.bfloat16,
        attn_implementation="flash_attention_2",
    )
    rows = [
        {"input_ids": ids, "labels": ids} for ids in torch.randint(4000, (256, 128))
    ]
    arguments = TrainingArguments(
        "out",
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=2,
        gradient_checkpointing=True,
        bf16=True,
        eval_strategy="steps",
        eval_steps=500,
    )
    adapted = get_peft_model(model, LoraConfig(r=8, task_type="CAUSAL_LM"))
    Trainer(adapted, arguments, train_dataset=rows, eval_dataset=rows).train()


def diffusers(batch_size: int) -> None:
    from accelerate import Accelerator
    from diffusers import DDPMScheduler, UNet2DModel
    from diffusers.training_utils import EMAModel

    accelerator, scheduler = Accelerator(mixed_precision="fp16"), DDPMScheduler()
    model = UNet2DModel(
        block_out_channels=(32, 64),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    )
    data = DataLoader(
        TensorDataset(torch.rand(256, 3, 32, 32)), batch_size, shuffle=True
    )
    model, optimizer, data = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), data
    )
    average = EMAModel(model.parameters())
    for (images,) in data:
        noise = torch.randn_like(images)
        times = torch.randint(1000, (len(images),), device=images.device)
        guess = model(scheduler.add_noise(images, noise, times), times).sample
        accelerator.backward(functional.mse_loss(guess, noise))
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        average.step(model.parameters())


def quantized(batch_size: int) -> None:
    import bitsandbytes

    frozen = bitsandbytes.nn.Linear4bit(4096, 4096, bias=False, quant_type="nf4")
    model = torch.nn.Sequential(torch.nn.Linear(64, 4096, bias=False), frozen).cuda()
    optimizer = bitsandbytes.optim.AdamW8bit(model[0].parameters())
    for (x,) in DataLoader(TensorDataset(torch.rand(256, 64)), batch_size):
        model(x.cuda()).sum().backward()
        optimizer.step()


def fastai(batch_size: int) -> None:
    from fastai.vision.all import (
        CrossEntropyLossFlat,
        DataLoaders,
        resnet18,
        vision_learner,
    )

    rows: Any = list(zip(torch.rand(256, 3, 64, 64), torch.arange(256) % 4))
    data = DataLoaders.from_dsets(rows, rows, bs=batch_size).cuda()
    learner = vision_learner(
        data,
        resnet18,
        n_out=4,
        pretrained=False,
        normalize=False,
        loss_func=CrossEntropyLossFlat(),
    )
    learner.to_fp16().fine_tune(2)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))
