"""Sends Python's own file calls through the shadow."""

from __future__ import annotations

import _io
import errno
import os
import posix
import stat
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace

from .patching import Function
from .shadow import Place, Shadow, failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
NAMELESS = getattr(os, "O_TMPFILE", -1)
READERS = ("stat", "access", "statvfs", "getxattr", "listxattr")
SETTERS = (
    "chmod",
    "lchmod",
    "chown",
    "lchown",
    "chflags",
    "lchflags",
    "setxattr",
    "removexattr",
    "utime",
)
SUPPORT_SETS = (
    os.supports_fd,
    os.supports_dir_fd,
    os.supports_follow_symlinks,
    os.supports_effective_ids,
)
real_open, RealFileIO = _io.open, _io.FileIO


class FileCalls:
    """Each public method replaces the function of `os` that has its name."""

    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._folder_of_descriptor: dict[int, str] = {}

    def open(
        self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
    ) -> int:
        is_new = flags & os.O_CREAT and flags & os.O_EXCL
        place = self._find(path, dir_fd, follow=not (is_new or flags & os.O_NOFOLLOW))
        if is_new:
            real = self._shadow.for_making(place)
        elif place.is_link or (place.is_folder and flags & NAMELESS != NAMELESS):
            real = place.real
        elif flags & WRITING if place.exists else flags & os.O_CREAT:
            real = self._shadow.for_writing(place, keeps_bytes=not flags & os.O_TRUNC)
        else:
            real = place.real
        descriptor = posix.open(real, flags, mode)
        if place.is_folder:
            self._folder_of_descriptor[descriptor] = place.path
        return descriptor

    def lstat(self, path: Any, *, dir_fd: int | None = None) -> os.stat_result:
        return posix.lstat(self._find(path, dir_fd, follow=False).real)

    def readlink(self, path: Any, *, dir_fd: int | None = None) -> Any:
        return _like(path, posix.readlink(self._find(path, dir_fd, follow=False).real))

    def listdir(self, path: Any = None) -> list[Any]:
        return [
            _like(path, name)
            for name in self._shadow.names_in(self._find("." if path is None else path))
        ]

    def scandir(self, path: Any = None) -> Any:
        given = "." if path is None else path
        folder = self._find(given)
        if folder.exists and not self._shadow.is_changed(folder):
            try:
                if posix.stat(given).st_ino == posix.stat(folder.real).st_ino:
                    return posix.scandir(path)
            except OSError:
                pass  # The way there leads through the shadow.
        prefix = "" if isinstance(given, int) else os.fspath(given)
        return Entries(
            [
                Entry(prefix, _like(path, name), folder)
                for name in self._shadow.names_in(folder)
            ]
        )

    def mkdir(self, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        posix.mkdir(
            self._shadow.for_making(self._find(path, dir_fd, follow=False)),
            mode | stat.S_IRWXU,
        )

    def mkfifo(
        self, path: Any, mode: int = 0o666, *, dir_fd: int | None = None
    ) -> None:
        posix.mkfifo(
            self._shadow.for_making(self._find(path, dir_fd, follow=False)), mode
        )

    def mknod(
        self,
        path: Any,
        mode: int = 0o600,
        device: int = 0,
        *,
        dir_fd: int | None = None,
    ) -> None:
        posix.mknod(
            self._shadow.for_making(self._find(path, dir_fd, follow=False)),
            mode,
            device,
        )

    def symlink(
        self,
        src: Any,
        dst: Any,
        target_is_directory: bool = False,
        *,
        dir_fd: int | None = None,
    ) -> None:
        posix.symlink(
            src, self._shadow.for_making(self._find(dst, dir_fd, follow=False))
        )

    def link(
        self,
        src: Any,
        dst: Any,
        *,
        src_dir_fd: Any = None,
        dst_dir_fd: Any = None,
        **_: Any,
    ) -> None:
        self._shadow.link(
            self._find(src, src_dir_fd), self._find(dst, dst_dir_fd, follow=False)
        )

    def unlink(self, path: Any, *, dir_fd: int | None = None) -> None:
        place = self._find(path, dir_fd, follow=False)
        if not place.exists or place.is_folder:
            raise failure(errno.EISDIR if place.exists else errno.ENOENT, path)
        self._shadow.remove(place)

    def rmdir(self, path: Any, *, dir_fd: int | None = None) -> None:
        place = self._find(path, dir_fd, follow=False)
        if not place.is_folder:
            raise failure(errno.ENOTDIR if place.exists else errno.ENOENT, path)
        if self._shadow.names_in(place):
            raise failure(errno.ENOTEMPTY, path)
        self._shadow.remove(place)

    def rename(
        self,
        src: Any,
        dst: Any,
        *,
        src_dir_fd: int | None = None,
        dst_dir_fd: int | None = None,
    ) -> None:
        self._shadow.move(
            self._find(src, src_dir_fd, follow=False),
            self._find(dst, dst_dir_fd, follow=False),
        )

    remove, replace = unlink, rename

    def truncate(self, path: Any, length: int) -> None:
        if isinstance(path, int):
            return posix.ftruncate(path, length)
        descriptor = self.open(path, os.O_WRONLY | (0 if length else os.O_TRUNC))
        try:
            posix.ftruncate(descriptor, length)
        finally:
            posix.close(descriptor)

    def chdir(self, path: Any) -> None:
        posix.chdir(self._find(path).real)

    def getcwd(self) -> str:
        return self._shadow.name_of(posix.getcwd())

    def getcwdb(self) -> bytes:
        return os.fsencode(self.getcwd())

    def _reader(self, original: Any) -> Callable[..., Any]:
        def read(
            path: Any, *args: Any, dir_fd: int | None = None, **options: Any
        ) -> Any:
            if isinstance(path, int):
                return original(path, *args, **options)
            try:
                real = self._find(
                    path, dir_fd, options.get("follow_symlinks", True)
                ).real
            except OSError:
                if original is posix.access:
                    return False
                raise
            return original(real, *args, **options)

        return read

    def _setter(self, original: Any) -> Callable[..., None]:
        def set_if_own(
            path: Any, *args: Any, dir_fd: int | None = None, **options: Any
        ) -> None:
            if isinstance(path, int):
                return
            place = self._find(
                path,
                dir_fd,
                options.get("follow_symlinks", original.__name__[0] != "l"),
            )
            if not place.exists:
                raise failure(errno.ENOENT, path)
            if self._shadow.is_direct(place.real) and not place.is_folder:
                original(place.real, *args, **options)

        return set_if_own

    def _find(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> Place:
        if isinstance(path, int):
            return self._shadow.find(self._folder_of(path))
        name = os.fsdecode(path)
        return self._shadow.find(
            name if dir_fd is None else os.path.join(self._folder_of(dir_fd), name),
            follow,
        )

    def _folder_of(self, descriptor: int) -> str:
        try:
            return posix.readlink(f"/proc/self/fd/{descriptor}")
        except OSError:
            if descriptor not in self._folder_of_descriptor:
                raise
            return self._folder_of_descriptor[descriptor]


class Entry:
    """An `os.DirEntry` of a folder that the run has changed."""

    def __init__(self, prefix: Any, name: Any, folder: Place) -> None:
        self.name = name
        self.path = os.path.join(prefix, name)
        self._whole = os.path.join(folder.path, os.fsdecode(name))

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self._whole).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._whole) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._whole) and (
            follow_symlinks or not self.is_symlink()
        )

    def is_symlink(self) -> bool:
        return os.path.islink(self._whole)

    def is_junction(self) -> bool:
        return False


class Entries:
    def __init__(self, entries: list[Entry]) -> None:
        self._rest = iter(entries)

    def __iter__(self) -> Iterator[Entry]:
        return self

    def __next__(self) -> Entry:
        return next(self._rest)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._rest = iter(())


def _like(given: Any, name: str) -> Any:
    is_bytes = (
        given is not None
        and not isinstance(given, int)
        and isinstance(os.fspath(given), bytes)
    )
    return os.fsencode(name) if is_bytes else name


def _naming_given_path(call: Callable[..., Any]) -> Callable[..., Any]:
    """An error names the script's path, not the shadow's."""

    def named(*args: Any, **kwargs: Any) -> Any:
        try:
            return call(*args, **kwargs)
        except OSError as error:
            if (
                args
                and isinstance(args[0], (str, bytes, os.PathLike))
                and error.filename is not None
            ):
                error.filename = os.fspath(args[0])
            raise error.with_traceback(None) from None

    return named


def _opener(path: Any, flags: int) -> int:
    return os.open(path, flags, 0o666)


def _open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    return real_open(
        file, mode, buffering, encoding, errors, newline, closefd, opener or _opener
    )


class _AnyFileIO(type):
    def __instancecheck__(cls, value: object) -> bool:
        return (
            isinstance(value, RealFileIO)
            if cls is FileIO
            else super().__instancecheck__(value)
        )


class FileIO(_io.FileIO, metaclass=_AnyFileIO):  # type: ignore[metaclass]
    def __init__(
        self, file: Any, mode: str = "r", closefd: bool = True, opener: Any = None
    ) -> None:
        super().__init__(file, mode, closefd, opener or _opener)


def install(shadow: Shadow) -> None:
    calls = FileCalls(shadow)
    by_name = {name: getattr(calls, name) for name in vars(FileCalls) if name[0] != "_"}
    for names, make in ((READERS, calls._reader), (SETTERS, calls._setter)):
        by_name.update(
            {name: make(getattr(posix, name)) for name in names if hasattr(posix, name)}
        )

    stand_ins: dict[int, Any] = {id(real_open): Function(real_open, _open, "io")}
    for name in by_name.keys() & vars(posix).keys():
        original = getattr(posix, name)
        stand_in = stand_ins[id(original)] = Function(
            original, _naming_given_path(by_name[name]), "os"
        )
        for supported in SUPPORT_SETS:
            if original in supported:
                supported.add(stand_in)

    # A module that a .pth file has imported may hold them under names of its own.
    holders: list[Any] = [
        module
        for name, module in sys.modules.items()
        if name not in ("posix", __name__)
    ]
    holders.append(getattr(sys.modules.get("pathlib"), "_NormalAccessor", None))
    for holder in holders:
        for name, value in list(getattr(holder, "__dict__", {}).items()):
            if id(value) in stand_ins:
                setattr(holder, name, stand_ins[id(value)])
    vars(sys.modules["io"])["FileIO"] = FileIO
    _show_to_import()


def _show_to_import() -> None:
    """A module that the run has written can be imported, as transformers does with a model's own code."""
    # Looking in the shadow for each of PyTorch's files would slow its import by a third.
    installed = tuple(f"{folder}/" for folder in sys.path if "/lib/python" in folder)

    def unless_installed(real: Any, shadowed: Any) -> Callable[..., Any]:
        return lambda path, *args: (
            real if str(path).startswith(installed) else shadowed
        )(path, *args)

    calls = {
        name: unless_installed(getattr(posix, name), getattr(os, name))
        for name in ("stat", "listdir")
    }
    open_code = unless_installed(lambda path: real_open(path, "rb"), _io.open_code)
    vars(sys.modules["_frozen_importlib_external"]).update(
        _os=SimpleNamespace(**{**vars(posix), **calls, "getcwd": os.getcwd}),
        _io=SimpleNamespace(**{**vars(_io), "open_code": open_code}),
    )
