"""Changes a module when it is imported, without importing it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

TYPE_CHECKING = False  # Importing typing would slow the start of every process.
if TYPE_CHECKING:
    from typing import Any


class Function:
    """Stands in for a built-in function: it is not bound as a method, and is pickled by name."""

    def __init__(
        self, original: Any, replacement: Callable[..., Any], module: str
    ) -> None:
        self.replacement = replacement
        functools.update_wrapper(self, original, updated=())
        self.__module__ = module
        self.name: str = original.__name__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.replacement(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.name


def wrap(module_name: str, path: str, around: Callable[..., Any]) -> None:
    """Calls of the function or method at `path` go to `around(original, ...)`. A version without it is left alone."""

    def patch(module: ModuleType) -> None:
        *owners, name = path.split(".")
        owner: Any = module
        for part in owners:
            owner = getattr(owner, part, None)
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original, updated=())
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs)

        is_static = isinstance(vars(owner).get(name), (staticmethod, classmethod))
        setattr(owner, name, staticmethod(wrapper) if is_static else wrapper)

    after_import(module_name, patch)


def after_import(name: str, patch: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.patches.setdefault(name, []).append(patch)


class _Finder:
    def __init__(self) -> None:
        self.patches: dict[str, list[Callable[[ModuleType], None]]] = {}
        # Another finder of this kind may ask all the others in turn.
        self.asking: set[str] = set()

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> ModuleSpec | None:
        if name not in self.patches or name in self.asking:
            return None
        self.asking.add(name)
        try:
            specs = (
                finder.find_spec(name, path, target)
                for finder in sys.meta_path
                if hasattr(finder, "find_spec")
            )
            spec = next(filter(None, specs), None)
        finally:
            self.asking.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self.patches[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(
        self, loader: Any, patches: list[Callable[[ModuleType], None]]
    ) -> None:
        self.loader = loader
        self.patches = patches

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        for patch in self.patches:
            patch(sys.modules.get(name, module))


_finder = _Finder()
