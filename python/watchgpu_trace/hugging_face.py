"""What a model of transformers says about itself."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import re
import sys
from pathlib import Path
from typing import Any

from torch import nn

WINDOW_KEYS = ("sliding_window", "attention_chunk_size")
POSITION_KEYS = ("max_target_positions", "max_position_embeddings")
POSITION_TABLE = re.compile(r"(position\w*|wpe)$")
PEFT_TARGETS = "TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING"


def is_of_transformers(model: nn.Module) -> bool:
    modeling = sys.modules.get("transformers.modeling_utils")
    return modeling is not None and isinstance(model, modeling.PreTrainedModel)


def text_settings(model: nn.Module, keys: tuple[str, ...]) -> list[int]:
    """Of the model, or of the first one that it wraps."""
    inner = next(filter(is_of_transformers, model.modules()), None)
    if inner is None:
        return []
    config = getattr(inner.config, "text_config", None) or inner.config
    values = (getattr(config, key, None) for key in keys)
    return [value for value in values if type(value) is int and value > 0]


def windows_of(model: nn.Module) -> list[int]:
    return text_settings(model, WINDOW_KEYS)


def learned_positions(model: nn.Module) -> int | None:
    """A fake table takes any index, so this limit has to be read. Some tables keep two rows spare."""
    rows = [
        module.num_embeddings
        for path, module in model.named_modules()
        if isinstance(module, nn.Embedding) and POSITION_TABLE.search(path)
    ]
    counts = text_settings(model, POSITION_KEYS)
    return next((n for n in counts if any(0 <= row - n <= 2 for row in rows)), None)


def output_layer(model: nn.Module) -> nn.Module | None:
    return model.get_output_embeddings() if is_of_transformers(model) else None


def predicts_next_token(model: nn.Module) -> bool:
    if output_layer(model) is None or model.config.is_encoder_decoder:
        return False
    return bool(model.can_generate())


def peft_targets(model_type: str) -> list[str] | None:
    """Read from PEFT's source, since importing it takes seconds."""
    with contextlib.suppress(OSError, ValueError, SyntaxError):
        spec = importlib.util.find_spec("peft")
        if spec is None or spec.origin is None:
            return None
        source = (Path(spec.origin).parent / "utils" / "constants.py").read_bytes()
        for node in ast.parse(source).body:
            if (
                isinstance(node, ast.Assign)
                and ast.unparse(node.targets[0]) == PEFT_TARGETS
            ):
                targets = ast.literal_eval(node.value).get(model_type)
                return targets if isinstance(targets, list) else None
    return None


def library_facts(model: nn.Module) -> dict[str, Any]:
    if not is_of_transformers(model):
        return {}
    targets = peft_targets(model.config.model_type)
    return {
        "transformersVersion": sys.modules["transformers"].__version__,
        **({"loraTargets": targets} if targets else {}),
    }
