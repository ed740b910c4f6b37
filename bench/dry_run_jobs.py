"""The scripts of dry-run.cjs: `dry_run_jobs.py resnet|lora`."""

import sys
from typing import Any


def resnet() -> None:
    import torch
    import torchvision

    images = torchvision.datasets.FakeData(
        100_000, transform=torchvision.transforms.PILToTensor()
    )
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    for x, y in torch.utils.data.DataLoader(
        images, 256, num_workers=8, pin_memory=True
    ):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x.cuda() / 255), y.cuda()).backward()
        optimizer.step()


def lora() -> None:
    import peft
    import torch
    import transformers

    # The default config is Llama 2 7B's.
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.LlamaConfig(), dtype=torch.bfloat16
    )
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=16, task_type="CAUSAL_LM"))
    rows: Any = [
        {"input_ids": ids, "labels": ids} for ids in torch.randint(32_000, (256, 512))
    ]
    arguments = transformers.TrainingArguments(
        "out", per_device_train_batch_size=4, bf16=True
    )
    transformers.Trainer(adapted, arguments, train_dataset=rows).train()


if __name__ == "__main__":
    {"resnet": resnet, "lora": lora}[sys.argv[1]]()
