"""Builds the model of a config.json with the user's transformers, and a batch for it."""

from __future__ import annotations

import copy
import inspect
import re
import sys
from typing import Any

import torch
from torch import nn

from .failure import Refusal, import_failure
from .hugging_face import learned_positions, predicts_next_token, text_settings
from .stand_ins import mask_as_with_flash_attention
from .subject import Input, Subject, described_batch

HEADS = {
    "causal-lm": ("CAUSAL_LM", "IMAGE_TEXT_TO_TEXT"),
    "masked-lm": ("MASKED_LM",),
    "seq2seq": ("SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ"),
    "sequence-classification": ("SEQUENCE_CLASSIFICATION",),
}
# For a config that names no class. Encoders and translators have a causal class too.
USUAL_KINDS = (
    *HEADS["seq2seq"],
    *HEADS["masked-lm"],
    *reversed(HEADS["causal-lm"]),
    "IMAGE_CLASSIFICATION",
)
# Each of these can name code on the Hub, or kernels that need a GPU.
LEFT_OUT = re.compile(r"auto_map|quantization_config|_?(attn|experts)_implementation.*")
CLASSIFIER = re.compile(r"For(Sequence|Image|Audio)Classification$")
TOKEN_LABELLER = re.compile(
    r"(ForMaskedLM|ForTokenClassification|ForConditionalGeneration|ForCausalLM|LMHeadModel)$"
)
USUAL_LENGTHS = {"causal-lm": 2048, None: 512}


def cleaned(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k: cleaned(v) for k, v in value.items() if not LEFT_OUT.fullmatch(k)}


def with_floats(value: Any, key: str, is_under: bool = False) -> Any:
    if isinstance(value, dict):
        return {k: with_floats(v, key, is_under or k == key) for k, v in value.items()}
    if isinstance(value, list):
        return [with_floats(each, key, is_under) for each in value]
    return float(value) if is_under and type(value) is int else value


def config_of(kind: Any, fields: dict[str, Any]) -> Any:
    """JavaScript has made 1 of each 1.0, and transformers refuses an int where it wants a float."""
    try:
        return kind.from_dict(copy.deepcopy(fields))
    except Exception as error:
        key = re.search(r"field '(\w+)'", str(error))
        mended = with_floats(fields, key[1]) if key else fields
        if "float" not in str(error) or repr(mended) == repr(fields):
            raise
    return config_of(kind, mended)


def class_name_in(kinds: tuple[str, ...], model_type: str) -> str | None:
    from transformers.models.auto import modeling_auto

    for kind in kinds:
        table = f"MODEL_FOR_{kind}_MAPPING_NAMES" if kind else "MODEL_MAPPING_NAMES"
        name = getattr(modeling_auto, table, {}).get(model_type)
        if name:
            return str(name if isinstance(name, str) else name[0])
    return None


def class_of(transformers: Any, config: Any, head: str | None) -> Any:
    if head:
        name = class_name_in(HEADS[head], config.model_type)
        if name is None:
            raise Refusal(f"transformers has no {head} head for {config.model_type}.")
        return getattr(transformers, name)
    named = next(iter(config.architectures or []), "")
    kind = getattr(transformers, named, None)
    if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
        return kind
    name = class_name_in((*USUAL_KINDS, ""), config.model_type)
    if name is None:
        raise Refusal(f"transformers has no model for {config.model_type} alone.")
    return getattr(transformers, name)


def build(fields: dict[str, Any], options: dict[str, Any]) -> nn.Module:
    try:
        import transformers
    except ImportError as error:
        raise import_failure("transformers", error) from error
    model_type, version = fields["model_type"], transformers.__version__
    if model_type not in transformers.CONFIG_MAPPING:
        advice = (
            "Its code comes with the model (auto_map), and remote code is never run. "
            "If you trust it, build the model in a file for `watchgpu trace`"
            if fields.get("auto_map")
            else "A newer transformers may"
        )
        raise Refusal(
            f"transformers {version} in {sys.executable} does not know {model_type}. {advice}."
        )
    transformers.logging.set_verbosity_error()
    config = config_of(transformers.CONFIG_MAPPING[model_type], cleaned(fields))
    kind = class_of(transformers, config, options.get("head"))
    for part in (config, getattr(config, "text_config", None) or config):
        part.use_cache = False
        # A classifier refuses a batch without it, and training scripts set it.
        if getattr(part, "pad_token_id", None) is None and CLASSIFIER.search(
            kind.__name__
        ):
            part.pad_token_id = 0
    if "classes" in options:
        config.num_labels = options["classes"]
    attention = options.get("attention")
    kernel = {"flash": "sdpa"}.get(attention or "", attention)
    with torch.device("meta"):
        model = kind._from_config(
            config, **({"attn_implementation": kernel} if kernel else {})
        )
    if attention == "flash":
        mask_as_with_flash_attention()
    return model.float().train()


def head_of(model: nn.Module) -> str | None:
    name = type(model).__name__
    if name.endswith("ForMaskedLM"):
        return "masked-lm"
    if name.endswith("ForSequenceClassification"):
        return "sequence-classification"
    if model.config.is_encoder_decoder and model.can_generate():
        return "seq2seq"
    return "causal-lm" if predicts_next_token(model) else None


def image_shape(config: Any, given: list[int] | None) -> list[int]:
    config = getattr(config, "vision_config", None) or config
    size = given or getattr(config, "image_size", None) or 224
    sides = [size, size] if isinstance(size, int) else list(size)
    return [getattr(config, "num_channels", 3), *sides]


def inputs_of(model: nn.Module, length: int, sides: list[int] | None) -> list[Input]:
    name, config, main = type(model).__name__, model.config, model.main_input_name
    accepted = inspect.signature(model.forward).parameters
    shapes: dict[str, list[int]] = {}
    # A pair of towers, as in CLIP, needs both of its inputs.
    is_pair = "return_loss" in accepted and "pixel_values" in accepted
    is_text = main == "input_ids" or predicts_next_token(model)
    if is_text or is_pair:
        shapes["input_ids"] = [length]
    if is_pair or (main == "pixel_values" and not is_text):
        shapes["pixel_values"] = image_shape(config, sides)
    if main == "input_features" and hasattr(config, "max_source_positions"):
        shapes[main] = [config.num_mel_bins, 2 * config.max_source_positions]
    if not shapes:
        raise Refusal(
            f"{name} takes {main}, whose size its config does not give. "
            "Build the model in a file for `watchgpu trace`, with --input."
        )
    if CLASSIFIER.search(name):
        shapes["labels"] = []
    elif TOKEN_LABELLER.search(name) or head_of(model):
        shapes["labels"] = [length]
    elif config.is_encoder_decoder and "decoder_input_ids" in accepted:
        shapes["decoder_input_ids"] = [length]
    return [
        {"name": key, "shape": shape, "dtype": "float32" if shape[1:] else "int64"}
        for key, shape in shapes.items()
    ]


def subject_of_config(request: dict[str, Any]) -> Subject:
    options = request["options"]
    model = build(request["config"], options)
    head, config = head_of(model), model.config
    limits = [learned_positions(model), USUAL_LENGTHS.get(head, USUAL_LENGTHS[None])]
    usual = min(
        filter(None, [*limits, *text_settings(model, ("max_position_embeddings",))])
    )
    length = options.get("sequenceLength", usual)
    inputs = inputs_of(model, length, options.get("imageSize"))
    shapes = {each["name"]: each["shape"] for each in inputs}
    subject = Subject(model, described_batch(inputs))
    subject.is_from_config = True
    subject.has_windows = options.get("attention") != "flash"
    if [length] in shapes.values():
        subject.length = length
    setup = {
        "head": head,
        "attention": options.get("attention") or config._attn_implementation,
        "classes": config.num_labels if "Classification" in subject.name else None,
        "imageSize": shapes.get("pixel_values", [None])[1:] or None,
    }
    towers = {"images": "vision_config", "audio": "audio_config"}
    subject.facts = {
        "setup": {key: value for key, value in setup.items() if value is not None},
        "absentInputs": [
            kind
            for kind, key in towers.items()
            if getattr(config, key, None) and "pixel_values" not in shapes
        ],
    }
    return subject
