"""A Lightning job of about 363 M parameters: T5 on ViT features, 512 tokens, 384 x 500 images, fp32."""

from __future__ import annotations

import argparse
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from transformers import T5Config, T5ForConditionalGeneration, ViTConfig, ViTModel

WIDTH, TOKENS, IMAGE = 768, 512, (384, 500)


class Pages(Dataset[tuple[Tensor, Tensor]]):
    def __len__(self) -> int:
        return 1024

    def __getitem__(self, _index: int) -> tuple[Tensor, Tensor]:
        return torch.rand(3, *IMAGE), torch.randint(32_000, (TOKENS,))


class Captioner(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.eyes = ViTModel(
            ViTConfig(image_size=IMAGE, attn_implementation="eager"),
            add_pooling_layer=False,
        )
        sizes = {"d_model": WIDTH, "d_ff": 3072, "num_layers": 12, "num_heads": 12}
        config = T5Config(
            **sizes, decoder_start_token_id=0, attn_implementation="eager"
        )
        self.text = T5ForConditionalGeneration(config)
        # A word's place on the page, along each of 70 axes.
        self.places = nn.Embedding(70 * 1024, WIDTH)

    def training_step(self, batch: tuple[Tensor, Tensor], _index: int) -> Tensor:
        images, tokens = batch
        words = self.text.shared(tokens) + self.places(tokens)
        features = torch.cat([self.eyes(images).last_hidden_state, words], dim=1)
        return self.text(inputs_embeds=features, labels=tokens).loss

    def validation_step(self, batch: tuple[Tensor, Tensor], index: int) -> None:
        self.log("loss", self.training_step(batch, index))

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch-size", type=int, default=2)
    batch_size = parser.parse_args().batch_size
    data = [DataLoader(Pages(), batch_size) for _ in range(2)]
    lightning.Trainer(max_epochs=3, accelerator="gpu", devices=1).fit(
        Captioner(), *data
    )
