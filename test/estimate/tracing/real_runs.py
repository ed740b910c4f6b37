"""Rewrites ../fixtures/real-cpu.jsonl: real training on the CPU, with two ranks on gloo.

It is for what fake tensors cannot show: collectives, and bitsandbytes' layers.
"""

import json
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import peft
import torch
import torch.distributed as dist
import transformers
from torch import nn
from torch.distributed import fsdp
from torch.distributed.fsdp.wrap import lambda_auto_wrap_policy
from torch.testing._internal.distributed.fake_pg import FakeStore

Job = dict[str, Any]
FIXTURE = Path(__file__).resolve().parent.parent / "fixtures" / "real-cpu.jsonl"
RANKS = 2
CONFIG = {
    "model_type": "llama",
    "vocab_size": 2048,
    "hidden_size": 256,
    "intermediate_size": 704,
    "num_hidden_layers": 6,
    "num_attention_heads": 4,
    "use_cache": False,
}
LORA = {"lora": {"rank": 16, "targets": ["q_proj", "v_proj", "down_proj"]}}
FSDP = {"gpus": RANKS, "sharding": "fsdp"}
SHARDED: list[Job] = [
    {},
    {"checkpointing": True},
    {"precision": "amp-bf16"},
    {"precision": "bf16", "checkpointing": True},
    {"checkpointing": True, **LORA},
    {"checkpointing": True, "gradientAccumulation": 2, "trainer": "transformers"},
]
CHANGES: list[Job] = [
    {},
    {"gpus": RANKS},
    {"frozen": ["embed_tokens", "layers.0", "layers.1", "layers.2"]},
    {"lora": {**LORA["lora"], "alsoTrain": ["embed_tokens", "lm_head"]}},
    *({**FSDP, "fsdpVersion": n, **each} for n in (1, 2) for each in SHARDED),
    *(
        {"quantization": kind, "precision": "bf16", **LORA}
        for kind in ("nf4", "nf4-double", "int8")
    ),
    {"quantization": "nf4", **LORA},
    {"quantization": "nf4", "precision": "bf16", "autocast": True, **LORA},
]


def load(job: Job, folder: str) -> nn.Module:
    kind = job.get("quantization")
    quantization = kind and transformers.BitsAndBytesConfig(
        load_in_8bit=kind == "int8",
        load_in_4bit=kind != "int8",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=kind == "nf4-double",
        bnb_4bit_compute_dtype=torch.bfloat16,
    )
    is_half = job["precision"] == "bf16"
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.bfloat16 if is_half else torch.float32,
        **({"quantization_config": quantization, "device_map": "cpu"} if kind else {}),
    )
    if job.get("checkpointing"):
        model.gradient_checkpointing_enable({"use_reentrant": False})
    for path, weight in model.named_parameters():
        if any(f".{name}." in path for name in job.get("frozen", [])):
            weight.requires_grad_(False)
    if "lora" not in job:
        return model.train()
    lora = job["lora"]
    config = peft.LoraConfig(
        r=lora["rank"],
        target_modules=lora["targets"],
        modules_to_save=lora.get("alsoTrain"),
    )
    return peft.get_peft_model(model, config).train()


def distribute(model: nn.Module, job: Job) -> Any:
    if "sharding" not in job:
        return nn.parallel.DistributedDataParallel(model) if "gpus" in job else model
    dtype = torch.bfloat16 if job["precision"] == "amp-bf16" else None
    layers = [m for m in model.modules() if type(m).__name__.endswith("DecoderLayer")]
    if job["fsdpVersion"] == 2:
        mesh = dist.init_device_mesh("cpu", (RANKS,))
        for part in [*layers, model]:
            fsdp.fully_shard(
                part, mesh=mesh, mp_policy=fsdp.MixedPrecisionPolicy(dtype)
            )
        return model
    # As PEFT's own policy does, each adapter is a unit of its own.
    adapters = [
        m
        for path, m in model.named_modules()
        if path.endswith(("A.default", "B.default"))
    ]
    return fsdp.FullyShardedDataParallel(
        model,
        auto_wrap_policy=partial(
            lambda_auto_wrap_policy, lambda_fn=lambda m: m in layers + adapters
        ),
        mixed_precision=fsdp.MixedPrecision(dtype),
        device_id=torch.device("cpu"),
    )


def syncing(model: Any, job: Job, is_last: bool) -> AbstractContextManager[Any]:
    if job.get("fsdpVersion") == 2:
        model.set_requires_gradient_sync(is_last)
    return (
        model.no_sync()
        if job.get("fsdpVersion") == 1 and not is_last
        else nullcontext()
    )


def held_bytes(model: nn.Module) -> int:
    """With the scales that bitsandbytes keeps beside a weight."""
    tensors: list[Any] = [*model.parameters(), *model.buffers()]
    for weight in model.parameters():
        state = getattr(weight, "quant_state", None)
        nested = getattr(state, "state2", None)
        tensors += [getattr(weight, "SCB", None)]
        tensors += [each.absmax for each in (state, nested) if each]
    local = [getattr(t, "_local_tensor", t) for t in tensors if t is not None]
    return sum(tensor.nbytes for tensor in local)


def measure(job: Job, folder: str) -> dict[str, int]:
    model = distribute(load(job, folder), job)
    is_trainer = job["trainer"] == "transformers"
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(
        trained, **{"fused" if is_trainer else "foreach": True}
    )
    ids = torch.randint(100, (job["batchSize"], job["sequenceLength"]))
    weights, batches = held_bytes(model), job.get("gradientAccumulation", 1)
    autocasts = job["precision"] == "amp-bf16" or job.get("autocast", False)
    with torch.profiler.profile(profile_memory=True) as profile:
        for _ in range(1 if "quantization" in job else 2):
            for batch in range(batches):
                with syncing(model, job, batch + 1 == batches):
                    with torch.autocast("cpu", enabled=autocasts):
                        outputs = model(input_ids=ids, labels=ids)
                    if "quantization" in job:
                        break
                    loss, outputs = outputs.loss, None if is_trainer else outputs
                    loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    events = profile.profiler.kineto_results.events()
    changes = sorted(
        (e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]"
    )
    totals = list(accumulate((change for _, change in changes), initial=weights))
    # The temporaries of bitsandbytes' CPU kernels say nothing of CUDA's, so only what is kept counts.
    if "quantization" in job:
        return {"weightsBytes": weights, "forwardBytes": totals[-1]}
    return {"weightsBytes": weights, "stepPeakBytes": max(totals)}


def run(rank: int, folder: str) -> None:
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo", f"file://{folder}/store", rank=rank, world_size=RANKS
    )
    base = {"model": {"config": CONFIG}, "trainer": "pytorch", "precision": "fp32"}
    names = ("torch", "transformers", "peft", "bitsandbytes")
    library = ", ".join(f"{name} {version(name)}" for name in names)
    jobs = [{**base, "batchSize": 2, "sequenceLength": 64, **each} for each in CHANGES]
    rows: list[dict[str, Any]] = [
        {"job": job, "library": library, **measure(job, folder)}
        for job in jobs
        if rank == 0 or "gpus" in job
    ]
    dist.destroy_process_group()
    if rank > 0:
        return
    # gloo copies what it sends, and NCCL does not. Nor does a group that sends nothing.
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=RANKS)
    for row in rows:
        if "sharding" in row["job"]:
            row["glooPeakBytes"] = row["stepPeakBytes"]
            row.update(measure(row["job"], folder))
    FIXTURE.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> None:
    with TemporaryDirectory() as folder:
        config = transformers.AutoConfig.for_model(**CONFIG)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        torch.multiprocessing.spawn(run, (folder,), RANKS)


if __name__ == "__main__":
    main()
