"""Replaces functions of other packages, now or once they are imported."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
Patch = Callable[[ModuleType], None]


def around(owner: Any, name: str) -> Callable[[Function], Function]:
    """The decorated function gets the original first. A version that lacks it is left alone."""

    def replace(wrapper: Function) -> Function:
        original = getattr(owner, name, None)
        if original is not None:

            @functools.wraps(original)
            def replacement(*args: Any, **kwargs: Any) -> Any:
                return wrapper(original, *args, **kwargs)

            setattr(owner, name, replacement)
        return wrapper

    return replace


def returning(value: Any = None) -> Function:
    return lambda *_args, **_kwargs: value


class PatchingLoader:
    def __init__(self, spec: ModuleSpec, patches: list[Patch]) -> None:
        self.loader: Any = spec.loader
        self.spec, self.patches = spec, patches

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.spec.loader = module.__loader__ = self.loader
        self.loader.exec_module(module)
        for patch in self.patches:
            patch(module)


class PatchingFinder:
    def __init__(self) -> None:
        self.patches: dict[str, list[Patch]] = {}

    def find_spec(self, name: str, *_where: Any) -> ModuleSpec | None:
        # Taken out meanwhile, since the search comes here again.
        patches = self.patches.pop(name, None)
        if patches is None:
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.patches[name] = patches
        if spec is None or spec.loader is None:
            return None
        spec.loader = PatchingLoader(spec, patches)
        found: ModuleSpec = spec
        return found


FINDER = PatchingFinder()


def after_import(name: str, patch: Patch) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
        return
    if not FINDER.patches:
        sys.meta_path.insert(0, FINDER)
    FINDER.patches.setdefault(name, []).append(patch)
