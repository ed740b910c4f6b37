"""Hands the shadow's paths to libraries that open files from native code, and to subprocesses."""

from __future__ import annotations

import os
from collections.abc import Callable
from types import ModuleType

from .patching import after_import, wrap
from .shadow import Shadow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

READ, WRITE, UPDATE, BY_MODE = "read", "write", "update", "by mode"

# The module, the function, the position and keyword of its path, and what it does there. `self` is position 0.
CALLS = (
    ("torch.serialization", "_open_zipfile_writer_file.__init__", 1, "name", WRITE),
    ("torch.jit._serialization", "save", 1, "f", WRITE),
    ("torch.jit._serialization", "load", 0, "f", READ),
    ("torch.jit._script", "RecursiveScriptModule.save", 1, "f", WRITE),
    ("torch.storage", "UntypedStorage.from_file", 0, "filename", READ),
    ("torchvision.io.image", "read_file", 0, "path", READ),
    ("torchvision.io.image", "write_file", 0, "filename", WRITE),
    ("safetensors", "serialize_file", 1, "filename", WRITE),
    ("safetensors", "safe_open", 0, "filename", READ),
    ("tokenizers", "Tokenizer.save", 1, "path", WRITE),
    ("tokenizers", "Tokenizer.from_file", 0, "path", READ),
    ("sentencepiece", "SentencePieceProcessor.LoadFromFile", 1, "arg", READ),
    ("cv2", "imwrite", 0, "filename", WRITE),
    ("cv2", "imread", 0, "filename", READ),
    ("cv2", "VideoWriter", 0, "filename", WRITE),
    ("h5py", "File.__init__", 1, "name", BY_MODE),
    ("soundfile", "SoundFile.__init__", 1, "file", BY_MODE),
    ("pyarrow", "memory_map", 0, "path", BY_MODE),
    ("pyarrow", "OSFile", 0, "path", BY_MODE),
    ("pyarrow.parquet", "ParquetWriter.__init__", 1, "where", WRITE),
    ("pyarrow.parquet", "ParquetFile.__init__", 1, "source", READ),
    ("pyarrow.parquet", "read_table", 0, "source", READ),
)


class NativeFiles:
    def __init__(self, shadow: Shadow) -> None:
        self.shadow = shadow

    def real(self, given: Any, use: str) -> Any:
        """What is not a path, or leads nowhere, is for the library to deal with."""
        if not isinstance(given, (str, bytes, os.PathLike)):
            return given
        try:
            place = self.shadow.find(os.fsdecode(given))
        except (OSError, ValueError):
            if use == READ or "://" in os.fsdecode(given):
                return given
            raise
        if use == READ:
            return place.real if place.exists or not place.shows_users else given
        return self.shadow.for_writing(place, keeps_bytes=use == UPDATE)

    def redirecting(self, position: int, keyword: str, use: str) -> Callable[..., Any]:
        def call(original: Any, /, *given: Any, **options: Any) -> Any:
            args, how = list(given), use
            if use == BY_MODE:
                mode = (
                    args[position + 1]
                    if len(args) > position + 1
                    else options.get("mode") or "r"
                )
                how = {"r": READ, "rb": READ, "w": WRITE, "wb": WRITE}.get(mode, UPDATE)
            if len(args) > position:
                args[position] = self.real(args[position], how)
            elif keyword in options:
                options[keyword] = self.real(options[keyword], how)
            return original(*args, **options)

        return call

    def redirect(self, module_name: str, path: str, around: Callable[..., Any]) -> None:
        def patch(module: ModuleType) -> None:
            original = getattr(module, path, None)
            if isinstance(original, type):
                setattr(module, path, _class_calling(original, around))
            else:
                wrap(module_name, path, around)

        after_import(module_name, patch)

    def connect_to_sqlite(
        self, connect: Any, /, database: Any, *args: Any, **options: Any
    ) -> Any:
        name, query = os.fsdecode(database), None
        if options.get("uri") and name.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            name, query = unquote(urlsplit(name).path), urlsplit(name).query
        if name in ("", ":memory:") or "mode=memory" in (query or ""):
            return connect(database, *args, **options)
        try:
            real = self.real(name, UPDATE)
            # Rows that are committed may still be in the log beside it.
            if os.path.exists(f"{name}-wal"):
                self.real(f"{name}-wal", UPDATE)
        except OSError:
            # It is too large to copy, or its folder is missing.
            real, query, options["uri"] = (
                self.real(name, READ),
                "mode=ro&immutable=1",
                True,
            )
        if query is not None:
            from urllib.parse import quote

            real = f"file:{quote(real)}?{query}"
        return connect(real, *args, **options)

    def open_lmdb(self, open_it: Any, /, path: Any, *args: Any, **options: Any) -> Any:
        if options.get("readonly"):
            # Even a reader writes to the lock file.
            return open_it(self.real(path, READ), *args, **{**options, "lock": False})
        if os.path.isdir(path):
            self.real(os.path.join(os.fsdecode(path), "data.mdb"), UPDATE)
        return open_it(self.real(path, UPDATE), *args, **options)

    def map_array(
        self, new: Any, cls: Any, /, filename: Any, *args: Any, **options: Any
    ) -> Any:
        """NumPy maps for writing by default, which would copy a whole data set."""
        mode = args[1] if len(args) > 1 else options.get("mode", "r+")
        is_path = isinstance(filename, (str, bytes, os.PathLike))
        if (
            is_path
            and mode in ("r+", "readwrite")
            and self.shadow.is_too_large(self.real(filename, READ))
        ):
            args, options = (
                ((args[0], "c", *args[2:]), options)
                if len(args) > 1
                else (args, {**options, "mode": "c"})
            )
        return new(cls, filename, *args, **options)

    def start_process(
        self, start: Any, process: Any, /, args: Any, *rest: Any, **options: Any
    ) -> Any:
        """A program can at least read, or run in, what the script has just made."""
        folder = options.get("cwd")
        if isinstance(args, (list, tuple)):
            # A bare word may be a subcommand that happens to have a file's name.
            args = [
                self.in_shadow(word, folder or "")
                if set(str(word)) & set("./")
                else word
                for word in args
            ]
        if folder is not None:
            options["cwd"] = self.real(folder, READ)
        return start(process, args, *rest, **options)

    def in_shadow(self, word: Any, folder: Any = "") -> Any:
        """The real path, if the word names something that the run has made."""
        try:
            place = self.shadow.find(
                os.path.join(os.fsdecode(folder), os.fsdecode(word))
            )
        except (OSError, TypeError, ValueError):
            return word
        return place.real if place.exists and place.real != place.path else word


def _class_calling(original: type, around: Callable[..., Any]) -> type:
    """A native class may allow no subclass, and has to stay a class for `isinstance` and annotations."""

    class StandIn(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, original)

        def __getattr__(cls, name: str) -> Any:
            return getattr(original, name)

    return StandIn(original.__name__, (), {"__module__": original.__module__})


def install(shadow: Shadow) -> None:
    files = NativeFiles(shadow)
    for module, path, position, keyword, use in CALLS:
        files.redirect(module, path, files.redirecting(position, keyword, use))
    wrap("sqlite3.dbapi2", "connect", files.connect_to_sqlite)
    files.redirect("lmdb", "open", files.open_lmdb)
    files.redirect("lmdb", "Environment", files.open_lmdb)
    wrap("numpy", "memmap.__new__", files.map_array)
    wrap("subprocess", "Popen.__init__", files.start_process)
