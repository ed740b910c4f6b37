"""Turns trackers and uploads off where the script's own arguments would win over the environment."""

from __future__ import annotations

import os
from collections.abc import Callable
from types import SimpleNamespace

from .patching import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HUB_WRITES = (
    "create_branch",
    "create_tag",
    "delete_file",
    "delete_folder",
    "delete_repo",
    "upload_large_folder",
    "super_squash_history",
    "update_repo_settings",
)


def forcing(**forced: Any) -> Callable[..., Any]:
    return lambda original, /, *args, **options: original(
        *args, **{**options, **forced}
    )


def answering(answer: Any) -> Callable[..., Any]:
    return lambda *_, **__: answer


def create_repo(_: Any, api: Any, /, repo_id: str, **__: Any) -> Any:
    from huggingface_hub import RepoUrl

    return RepoUrl(
        f"{api.endpoint}/{repo_id if '/' in repo_id else f'dry-run/{repo_id}'}"
    )


def commit(_: Any, api: Any, /, *args: Any, **options: Any) -> Any:
    made = SimpleNamespace(commit_url=api.endpoint, oid="0" * 40, pr_url=None)
    return api.run_as_future(lambda: made) if options.get("run_as_future") else made


def open_aim_run(original: Any, run: Any, /, *_: Any, **options: Any) -> None:
    """Aim has no switch, and its store is written by native code."""
    original(
        run,
        **{
            **options,
            "run_hash": None,
            "repo": os.path.join(os.environ["WATCHGPU_SCRATCH"], "tmp"),
        },
    )


def install(scratch: str) -> None:
    wrap("wandb", "init", forcing(mode="disabled"))
    wrap("wandb", "login", answering(True))

    store = os.environ.get("MLFLOW_TRACKING_URI") or os.path.join(scratch, "mlruns")
    for name in ("get_tracking_uri", "_resolve_tracking_uri"):
        wrap("mlflow.tracking._tracking_service.utils", name, answering(store))
    wrap("mlflow.tracking._tracking_service.utils", "set_tracking_uri", answering(None))
    wrap(
        "mlflow.tracking._model_registry.utils",
        "_resolve_registry_uri",
        answering(store),
    )

    wrap("comet_ml", "Experiment.__init__", forcing(disabled=True))
    wrap("comet_ml", "start", forcing(online=False))
    wrap("comet_ml", "login", answering(None))
    wrap("clearml", "Task.execute_remotely", answering(None))
    wrap("neptune", "Run.__init__", forcing(mode="debug"))
    wrap("neptune_scale", "Run.__init__", forcing(mode="disabled"))
    wrap("swanlab", "init", forcing(mode="disabled"))
    wrap("aim", "Run.__init__", open_aim_run)

    hub_calls = {
        **dict.fromkeys(HUB_WRITES, answering(None)),
        **dict.fromkeys(("create_commit", "upload_file", "upload_folder"), commit),
        "create_repo": create_repo,
        "whoami": answering({"name": "dry-run", "orgs": []}),
    }
    for name, around in hub_calls.items():
        wrap("huggingface_hub.hf_api", f"HfApi.{name}", around)
        # The module's functions are methods that were bound before the class was changed.
        wrap("huggingface_hub.hf_api", name, _to_method(name))
    wrap("huggingface_hub._login", "login", answering(None))


def _to_method(name: str) -> Callable[..., Any]:
    return lambda bound, /, *args, **options: getattr(bound.__self__, name)(
        *args, **options
    )
