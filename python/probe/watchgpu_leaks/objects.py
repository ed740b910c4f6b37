"""What an object refers to, read without running any code of its class."""

from __future__ import annotations

import gc
import sys
import types
import weakref
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from . import tensors
from .user_code import is_user_module, namespace_of

# How a child hangs on its parent.
ATTRIBUTE, MEMBER, ITEM, INDEX, CELL, HIDDEN = range(6)
# What an object is.
ATOM, IGNORED, TENSOR, ARRAY, SEQUENCE, MAPPING, FUNCTION, CLASS, INSTANCE = range(9)

ATOMS = (str, bytes, bytearray, int, float, complex)
SEQUENCES = (list, tuple, deque, set, frozenset)
NOT_FOLLOWED = (
    type(None),
    bool,
    types.ModuleType,
    types.CodeType,
    weakref.ref,
    *weakref.ProxyTypes,
)
MODULE_TABLES = ("_modules", "_parameters", "_buffers")
DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)
IS_HEAP_TYPE = 1 << 9
# Of a container with no index, only the start is read, since it must be read in order.
FURTHEST_IN_ORDER = 20_000
MOST_ATTRIBUTES = 2000

class_field = {
    name: vars(type)[name].__get__
    for name in ("__mro__", "__dict__", "__flags__", "__name__")
}


class Layout(NamedTuple):
    """Of a type, to which it has no reference: a class may be made, and dropped, each step."""

    form: int
    container: Any = None
    has_dict: bool = False
    slots: tuple[str, ...] = ()
    is_module: bool = False
    # It is written in C, where it may hold more than its attributes.
    is_native: bool = False


layouts: dict[int, Layout] = {}
evictors: dict[int, Any] = {}


def layout_of(value: object) -> Layout:
    kind = type(value)
    key = id(kind)
    if key not in layouts:
        layouts[key] = read_layout(kind)
        evictors[key] = weakref.ref(kind, lambda _, drop=layouts.pop: drop(key, None))  # type: ignore[misc]
    return layouts[key]


def read_layout(kind: type) -> Layout:
    if issubclass(kind, NOT_FOLLOWED):
        return Layout(IGNORED)
    if issubclass(kind, ATOMS):
        return Layout(ATOM, next(atom for atom in ATOMS if issubclass(kind, atom)))
    if issubclass(kind, type):
        return Layout(CLASS)
    if issubclass(kind, getattr(sys.modules.get("numpy"), "ndarray", ())):
        return Layout(ARRAY)

    classes = class_field["__mro__"](kind)[:-1]
    tables = [class_field["__dict__"](each) for each in classes]
    # An optimizer's hooks lead to us.
    if tables and str(tables[0].get("__module__")).startswith(__package__):
        return Layout(IGNORED)

    def is_plain(name: str) -> bool:
        found = next((table[name] for table in tables if name in table), None)
        return issubclass(type(found), DESCRIPTORS)

    slotted = [name for table in tables if "__slots__" in table for name in table]
    slots = tuple(n for n in slotted if not n.startswith("__") and is_plain(n))
    is_native = any(
        not class_field["__flags__"](each) & IS_HEAP_TYPE
        or type(table.get("__new__")) is types.BuiltinFunctionType
        for each, table in zip(classes, tables)
    )
    forms = [(tensors.BASE, TENSOR), (types.FunctionType, FUNCTION), (dict, MAPPING)]
    for base, form in forms + [(each, SEQUENCE) for each in SEQUENCES]:
        if issubclass(kind, base):
            return Layout(form, base, is_plain("__dict__"), slots)
    is_module = tensors.is_module_type(kind)
    return Layout(INSTANCE, None, is_plain("__dict__"), slots, is_module, is_native)


def ancestry_of(value: object) -> list[str]:
    classes = class_field["__mro__"](type(value))
    return [class_field["__name__"](each) for each in classes]


def is_users(definition: Any) -> bool:
    """Of a class or a function."""
    if type(definition) is types.FunctionType:
        return is_user_module(definition.__module__)
    return is_user_module(class_field["__dict__"](definition).get("__module__"))


def attributes_of(value: Any, layout: Layout) -> dict[str, Any]:
    """A copy, since another thread may change the original."""
    if layout.form == CLASS:
        return dict(class_field["__dict__"](value)) if is_users(value) else {}
    found = {}
    if layout.has_dict:
        own = object.__getattribute__(value, "__dict__")
        found = dict(islice(dict.items(own), MOST_ATTRIBUTES))
    for name in layout.slots:
        try:
            found[name] = object.__getattribute__(value, name)
        except AttributeError:
            continue
    if layout.form == TENSOR:
        found.update(tensors.attachments_of(value))
    elif layout.form == FUNCTION:
        found.update(defaults_of(value))
    return found


def defaults_of(function: types.FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(reversed(names), reversed(function.__defaults__ or ()))
    return {**dict(positional), **(function.__kwdefaults__ or {})}


def cells_of(function: types.FunctionType) -> Iterable[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        for content in gc.get_referents(cell):
            yield name, content


def fields_of(value: Any, layout: Layout) -> list[tuple[int, Iterable[Any]]]:
    """All children but a container's items: pairs of key and child, by how they hang."""
    attributes = attributes_of(value, layout)
    groups: list[tuple[int, Iterable[Any]]] = []
    if layout.is_module:
        for name in MODULE_TABLES:
            if issubclass(type(attributes.get(name)), dict):
                members = dict.items(attributes.pop(name))
                groups.append((MEMBER, list(islice(members, MOST_ATTRIBUTES))))
    groups.append((ATTRIBUTE, attributes.items()))
    if layout.form == FUNCTION:
        groups.append((CELL, cells_of(value)))
    elif layout.is_native:
        groups.append((HIDDEN, enumerate(hidden_in(value))))
    return groups


def hidden_in(value: object) -> list[Any]:
    """What the collector sees in it. A frame's globals are not its own."""
    referents = gc.get_referents(value)
    return [
        each
        for each in referents[:MOST_ATTRIBUTES]
        if type(each) is not dict or "__spec__" not in each
    ]


def items_of(value: Any, layout: Layout, stride: int = 1) -> list[tuple[Any, Any]]:
    """Pairs of key or index, and item."""
    base = layout.container
    if base is dict:
        return list(islice(dict.items(value), 0, FURTHEST_IN_ORDER, stride))
    if base is list or base is tuple:
        picked = base.__getitem__(value, slice(None, None, stride))
    else:
        picked = list(islice(base.__iter__(value), 0, FURTHEST_IN_ORDER, stride))
    return [(stride * place, item) for place, item in enumerate(picked)]


def newest_in(value: Any, layout: Layout, count: int) -> list[Any]:
    base = layout.container
    if base is dict:
        return list(islice(reversed(dict.values(value)), count))
    if base is tuple:
        return list(reversed(tuple.__getitem__(value, slice(-count, None))))
    ordered = base.__reversed__ if base is list or base is deque else base.__iter__
    return list(islice(ordered(value), count))


def size_of(value: object) -> int:
    """A container's length, or the bytes of a tensor or an array. Otherwise 0."""
    layout = layout_of(value)
    if layout.form in (SEQUENCE, MAPPING):
        return int(layout.container.__len__(value))
    if layout.form == ARRAY:
        return int(array_field(value, "nbytes"))
    return tensors.stored_bytes(value) if layout.form == TENSOR else 0


def array_field(array: object, name: str) -> Any:
    return getattr(sys.modules["numpy"].ndarray, name).__get__(array)


def child_of(value: Any, how: int, key: Any) -> Any:
    """One child, by a key that `fields_of` or `key_for` gave. None if it has gone."""
    layout = layout_of(value)
    if how == ATTRIBUTE and issubclass(type(value), types.ModuleType):
        return namespace_of(value).get(key)
    if how == ITEM:
        return dict.get(value, key) if layout.form == MAPPING else None
    if how == INDEX:
        if layout.form not in (SEQUENCE, MAPPING):
            return None
        items = (
            dict.values(value)
            if layout.form == MAPPING
            else layout.container.__iter__(value)
        )
        return next(islice(items, key, None), None)
    for way, pairs in fields_of(value, layout):
        if way == how:
            for name, child in pairs:
                if name == key:
                    return child
    return None


def key_for(key: object, place: int) -> tuple[int, Any]:
    """Any other key than a string or a number might keep a tensor alive, or run code."""
    return (ITEM, key) if type(key) is str or type(key) is int else (INDEX, place)
