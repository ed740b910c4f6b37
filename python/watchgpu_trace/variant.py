"""How a model is set up for one recording."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

HALF_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Variant:
    precision: str
    # Autocast is on although the weights are in half precision.
    autocast: bool = False
    # A quantized layer returns the type that it was given, even under autocast.
    is_quantized: bool = False

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Variant:
        return cls(fields["precision"], fields["autocast"], fields["isQuantized"])

    @property
    def weight_dtype(self) -> torch.dtype:
        return HALF_DTYPES.get(self.precision, torch.float32)

    @property
    def autocast_dtype(self) -> torch.dtype | None:
        is_on = self.autocast or self.precision.startswith("amp-")
        return HALF_DTYPES[self.precision.removeprefix("amp-")] if is_on else None

    def facts(self) -> dict[str, Any]:
        return {
            "precision": self.precision,
            "autocast": self.autocast,
            "isQuantized": self.is_quantized,
        }
