"""Replaces functions of other packages."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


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
