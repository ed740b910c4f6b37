"""Models that the estimator has no built-in for, as users would write their `build` functions."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
import torch.utils.checkpoint
import transformers
from torch import Tensor, nn
from torchvision import models


def cross_entropy(model: nn.Module, inputs: Tensor, labels: Tensor) -> Any:
    logits = model(inputs)
    return F.cross_entropy(logits, labels), logits


def segmentation_loss(model: nn.Module, images: Tensor, masks: Tensor) -> Any:
    outputs = model(images)
    return sum(F.cross_entropy(each, masks) for each in outputs.values()), outputs


def densenet() -> nn.Module:
    return models.DenseNet(block_config=(3, 6, 8, 4))


def swin() -> nn.Module:
    return models.SwinTransformer(
        [4, 4], 96, [2, 2, 2], [3, 6, 12], [7, 7], stochastic_depth_prob=0.2
    )


def shufflenet() -> nn.Module:
    return models.ShuffleNetV2([2, 3, 2], [24, 116, 232, 464, 1024])


def deeplab() -> nn.Module:
    backbone = models.ResNet(
        models.resnet.Bottleneck,
        [1, 1, 1, 1],
        replace_stride_with_dilation=[False, True, True],
    )
    return models.segmentation.deeplabv3._deeplabv3_resnet(backbone, 21, aux=True)


def video_resnet() -> nn.Module:
    return models.video.r3d_18()


def mixer() -> nn.Module:
    return timm.models.MlpMixer(num_blocks=4)


def whisper() -> nn.Module:
    config = transformers.WhisperConfig(encoder_layers=2, decoder_layers=1)
    return transformers.WhisperForConditionalGeneration(config)


class LstmLanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(10_000, 650)
        self.lstm = nn.LSTM(650, 650, 2, batch_first=True, dropout=0.5)
        self.head = nn.Linear(650, 10_000)
        self.head.weight = self.embedding.weight

    def forward(self, tokens: Tensor) -> Tensor:
        states, _ = self.lstm(F.dropout(self.embedding(tokens)))
        return self.head(states).transpose(1, 2)


class T5OnVit(nn.Module):
    """Answers questions about a page: T5 reads the tokens beside a ViT's patches."""

    def __init__(self) -> None:
        super().__init__()
        self.vit = transformers.ViTModel(
            transformers.ViTConfig(image_size=(384, 500), num_hidden_layers=2),
            add_pooling_layer=False,
        )
        config = transformers.T5Config(
            d_model=768, d_ff=3072, num_heads=12, num_layers=2, decoder_start_token_id=0
        )
        self.t5 = transformers.T5ForConditionalGeneration(config)

    def forward(self, tokens: Tensor, page: Tensor, answer: Tensor) -> Any:
        patches = self.vit(page).last_hidden_state
        embeddings = torch.cat([self.t5.shared(tokens), patches], dim=1)
        return self.t5(inputs_embeds=embeddings, labels=answer)


def encoder_layer() -> nn.Module:
    return nn.TransformerEncoderLayer(512, 8, batch_first=True)


class CheckpointedEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(encoder_layer() for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)
        return x.square().mean()


class Contrastive(nn.Module):
    """Two towers, one frozen, whose similarities grow with the square of the batch."""

    def __init__(self) -> None:
        super().__init__()
        self.teacher = nn.Linear(256, 128).requires_grad_(False)
        self.student = nn.Sequential(
            nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 128)
        )

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        scores = F.normalize(self.student(a)) @ F.normalize(self.teacher(b)).T
        labels = torch.arange(len(a))
        return F.cross_entropy(scores, labels) + F.cross_entropy(scores.T, labels)


class Vae(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(3, 64, 4, 2, 1),
            nn.GroupNorm(8, 64),
            nn.SiLU(),
            nn.Conv2d(64, 32, 4, 2, 1),
        )
        self.decoder = nn.Sequential(
            nn.ConvTranspose2d(16, 64, 4, 2, 1),
            nn.SiLU(),
            nn.Upsample(scale_factor=2),
            nn.Conv2d(64, 3, 3, padding=1),
        )

    def forward(self, images: Tensor) -> Tensor:
        mean, spread = self.encoder(images).chunk(2, dim=1)
        decoded = self.decoder(mean + torch.randn_like(mean) * spread.exp())
        return F.mse_loss(decoded, images) + (mean**2 + spread.exp() - spread).mean()


class SmallGpt(nn.Module):
    """Written by hand, with room for 256 tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(500, 64), nn.Embedding(256, 64)
        self.layers = nn.ModuleList(SmallGptLayer() for _ in range(3))
        self.head = nn.Linear(64, 500)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.words(ids) + self.places.weight[: ids.size(1)]
        for layer in self.layers:
            x = layer(x)
        return self.head(x).transpose(1, 2)


class SmallGptLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project, self.mix = nn.Linear(64, 192), nn.Linear(64, 64)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x).chunk(3, -1)
        return x + self.mix((query @ key.mT).softmax(-1) @ value)
