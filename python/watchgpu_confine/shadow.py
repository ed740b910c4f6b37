"""The files as a dry run sees them: the user's, with its own changes laid over them.

All of it is on disk, so every process of the run sees the same. For a path P:

    SCRATCH/shadow/P   is what the run has made or changed. It wins.
    SCRATCH/gone/P     if a file, hides the user's P and all below it.

A user's file that the run has moved is not copied: the shadow has a link to it, marked as borrowed.
"""

from __future__ import annotations

import contextlib
import errno
import os
import posix
import stat
from _io import FileIO
from _thread import get_ident

BORROWED = "/././."
KERNEL_FOLDERS = ("/dev/", "/proc/", "/sys/")
MOST_LINKS = 40
LARGEST_COPY = 1 << 30
CHUNK = 1 << 20


class Place:
    """`path` is the script's name for it, without links. `real` is where its bytes are, or would be."""

    def __init__(
        self, path: str, real: str, mode: int, shows_users: bool = False
    ) -> None:
        self.path = path
        self.real = real
        self.exists = mode != 0
        self.is_folder = stat.S_ISDIR(mode)
        self.is_link = stat.S_ISLNK(mode)
        self.is_special = self.exists and not (
            self.is_folder or self.is_link or stat.S_ISREG(mode)
        )
        # What the user has at this path is not hidden.
        self.shows_users = shows_users


def failure(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def mode_of(real: str) -> int:
    """0 for what is not there."""
    try:
        return posix.lstat(real).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def make_folders(real: str) -> None:
    if not mode_of(real):
        make_folders(os.path.dirname(real))
        with contextlib.suppress(FileExistsError):
            posix.mkdir(real)


def erase(real: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISDIR(mode_of(real)):
            return posix.unlink(real)
        for name in posix.listdir(real):
            erase(f"{real}/{name}")
        posix.rmdir(real)


class Shadow:
    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.root = f"{scratch}/shadow"
        self.gone = f"{scratch}/gone"
        # The user's folders do not change while we run, and most paths are in the same few.
        self.users_folders: set[str] = set()
        make_folders(self.root)
        make_folders(self.gone)

    def is_direct(self, path: str) -> bool:
        """Whether calls on it go to the system as they are."""
        if f"{path}/".startswith(f"{self.scratch}/"):
            return True
        return path.startswith(KERNEL_FOLDERS) and not f"{path}/".startswith(
            "/dev/shm/"
        )

    def name_of(self, real: str) -> str:
        is_shadow = real.startswith(self.root) and real[len(self.root) :][:1] in (
            "",
            "/",
        )
        return (real[len(self.root) :] or "/") if is_shadow else real

    def find(self, given: str, follow: bool = True) -> Place:
        """Walks the path as the kernel would, and raises what it would for a missing folder on the way."""
        if not given:
            raise failure(errno.ENOENT, given)
        whole = given if given[0] == "/" else f"{posix.getcwd()}/{given}"
        ahead = self.name_of(whole).split("/")[::-1]
        # For each folder on the way: its path, and whether the shadow, the marks and the user's files go on below it.
        trail = [("", True, True, True)]
        links = 0
        while ahead:
            name = ahead.pop()
            if name in ("", ".", ".."):
                if name == ".." and len(trail) > 1:
                    trail.pop()
                continue
            parent, in_shadow, in_marks, shows_users = trail[-1]
            path = f"{parent}/{name}"
            if path == self.scratch:
                # Its paths are real, but a link in it may lead out.
                in_shadow, in_marks, shows_users = False, False, True
            elif path.startswith(KERNEL_FOLDERS) and not f"{path}/".startswith(
                "/dev/shm/"
            ):
                path = "/".join([path, *reversed(ahead)])
                return Place(path, path, self._direct_mode(path, follow))
            mark = mode_of(self.gone + path) if in_marks else 0
            shows_users = shows_users and not stat.S_ISREG(mark)
            real = self.root + path
            mode = own_mode = mode_of(real) if in_shadow else 0
            if not mode and shows_users:
                real, mode = path, self._users_mode(path)

            if stat.S_ISLNK(mode):
                target = posix.readlink(real)
                if target.startswith(BORROWED):
                    real, mode = target[len(BORROWED) :], stat.S_IFREG
                elif follow or any(ahead):
                    links += 1
                    if links > MOST_LINKS:
                        raise failure(errno.ELOOP, given)
                    ahead += self.name_of(target).split("/")[::-1]
                    del trail[1 if target[0] == "/" else len(trail) :]
                    continue
            if not stat.S_ISDIR(mode):
                if any(ahead) or (ahead and mode and not stat.S_ISLNK(mode)):
                    raise failure(errno.ENOTDIR if mode else errno.ENOENT, given)
                return Place(path, real, mode, shows_users)
            shows_users = shows_users and (
                not own_mode or stat.S_ISDIR(self._users_mode(path))
            )
            trail.append((path, own_mode != 0, stat.S_ISDIR(mark), shows_users))
        path, _, _, shows_users = trail[-1]
        return Place(
            path or "/",
            (path or "/") if shows_users else self.root + path,
            stat.S_IFDIR,
            shows_users,
        )

    def is_changed(self, folder: Place) -> bool:
        return not self.is_direct(folder.path) and any(
            mode_of(top + folder.path) for top in (self.root, self.gone)
        )

    def is_too_large(self, real: str) -> bool:
        return not self.is_direct(real) and posix.stat(real).st_size > LARGEST_COPY

    def names_in(self, folder: Place) -> list[str]:
        names = posix.listdir(folder.real)
        if not folder.shows_users or not self.is_changed(folder):
            return names
        own, marked = (
            posix.listdir(top + folder.path) if mode_of(top + folder.path) else []
            for top in (self.root, self.gone)
        )
        hidden = {
            name
            for name in marked
            if stat.S_ISREG(mode_of(f"{self.gone}{folder.path}/{name}"))
        }
        return list(
            dict.fromkeys([*(name for name in names if name not in hidden), *own])
        )

    def own(self, place: Place) -> str:
        """Where the run's own version goes."""
        if self.is_direct(place.path):
            return place.path
        make_folders(os.path.dirname(self.root + place.path))
        return self.root + place.path

    def for_making(self, place: Place) -> str:
        if place.exists:
            raise failure(errno.EEXIST, place.path)
        return self.own(place)

    def for_writing(self, place: Place, keeps_bytes: bool = True) -> str:
        if place.is_special:
            return place.real
        own = self.own(place)
        if place.is_folder:
            make_folders(own)
        elif place.exists and place.real != own:
            self._copy(place, own, keeps_bytes)
        return own

    def remove(self, place: Place) -> None:
        if self.is_direct(place.path):
            return erase(place.path)
        if place.shows_users and mode_of(place.path):
            mark = self.gone + place.path
            make_folders(os.path.dirname(mark))
            erase(mark)
            FileIO(mark, "w").close()
        erase(self.root + place.path)

    def move(self, source: Place, target: Place) -> None:
        if not source.exists:
            raise failure(errno.ENOENT, source.path)
        if source.path == target.path:
            return
        if target.path.startswith(f"{source.path}/"):
            raise failure(errno.EINVAL, source.path)
        if target.exists and source.is_folder != target.is_folder:
            raise failure(
                errno.EISDIR if target.is_folder else errno.ENOTDIR, target.path
            )
        if target.is_folder and self.names_in(target):
            raise failure(errno.ENOTEMPTY, target.path)
        if target.is_folder:
            self.remove(target)
        self._carry(source, self.own(target))
        self.remove(source)

    def link(self, source: Place, target: Place) -> None:
        if not source.exists:
            raise failure(errno.ENOENT, source.path)
        own = self.for_making(target)
        if self.is_direct(source.real):
            posix.link(source.real, own)
        else:
            posix.symlink(BORROWED + source.real, own)

    def _carry(self, source: Place, to: str) -> None:
        if source.is_folder:
            posix.mkdir(to)
            for name in self.names_in(source):
                self._carry(
                    self.find(f"{source.path}/{name}", follow=False), f"{to}/{name}"
                )
            return
        if self.is_direct(source.real):
            try:
                return posix.replace(source.real, to)
            except OSError as error:
                # The first Landlock lets nothing move between folders.
                if error.errno != errno.EXDEV:
                    raise
        erase(to)
        if source.is_link:
            posix.symlink(posix.readlink(source.real), to)
        elif self.is_direct(source.real) or not to.startswith(f"{self.root}/"):
            self._copy(source, to, keeps_bytes=True)
        else:
            posix.symlink(BORROWED + source.real, to)

    def _copy(self, place: Place, to: str, keeps_bytes: bool) -> None:
        status = posix.stat(place.real)
        if keeps_bytes and self.is_too_large(place.real):
            reason = "A dry run copies a file that is opened for writing, and this one is over 1 GiB. Open it read-only"
            raise OSError(errno.EFBIG, reason, place.path)
        draft = f"{to.rpartition('/')[0]}/.watchgpu-{os.getpid()}-{get_ident()}"
        with FileIO(
            posix.open(draft, os.O_WRONLY | os.O_CREAT, status.st_mode & 0o777 | 0o600),
            "w",
        ) as copy:
            if keeps_bytes:
                with FileIO(place.real) as original:
                    while chunk := original.read(CHUNK):
                        while chunk:
                            chunk = chunk[copy.write(chunk) :]
        if not stat.S_ISLNK(mode_of(to)):
            # Of two processes that copy at once, the first may already be writing to its copy.
            with contextlib.suppress(OSError):
                posix.link(draft, to)
            if mode_of(to):
                return posix.unlink(draft)
        posix.replace(draft, to)

    def _users_mode(self, path: str) -> int:
        if path in self.users_folders:
            return stat.S_IFDIR
        mode = mode_of(path)
        if stat.S_ISDIR(mode) and not self.is_direct(path):
            self.users_folders.add(path)
        return mode

    @staticmethod
    def _direct_mode(path: str, follow: bool) -> int:
        try:
            return posix.stat(path, follow_symlinks=follow).st_mode
        except OSError:
            return 0
