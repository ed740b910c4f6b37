"""Does to its working folder what training scripts do, and prints all that it sees. The test compares two runs."""

import glob
import importlib
import io
import logging
import multiprocessing
import os
import pickle
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path


def show(top: str = ".") -> None:
    for folder, folders, files in os.walk(top):
        folders.sort()
        print(
            folder,
            folders,
            [(name, attempt(Path(folder, name).read_bytes)) for name in sorted(files)],
        )


def attempt(call: Callable[..., object], *args: object) -> object:
    try:
        return call(*args)
    except OSError as error:
        return type(error).__name__


def write(path: str, mode: str = "w", text: str = "new") -> None:
    with open(path, mode) as file:
        file.write(text)


def usual() -> None:
    write("latest/log.txt", "a")
    write("data/best", "r+")
    os.truncate("data/a", 2)
    os.chmod("data/b", 0o600)
    Path("data/b").touch()
    shutil.copytree("out", "copy")
    shutil.move("out", "out.old")
    write("out.old/deep/er/notes", "a")
    show()
    shutil.rmtree("out.old")
    Path("out/run 1").mkdir(parents=True)
    with tempfile.NamedTemporaryFile("w", dir="out", delete=False) as draft:
        draft.write("atomic")
    os.replace(draft.name, "config.json")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy2("data/b", folder)
        shutil.move(f"{folder}/b", "out/b")
        os.symlink(os.path.abspath("data"), f"{folder}/link")
        write(f"{folder}/link/b")
    logging.basicConfig(filename="out/train.log", format="%(message)s")
    logging.getLogger("train").error("logged")
    with io.FileIO("data/raw", "w") as raw:
        raw.write(b"raw")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("data/a")
    shutil.unpack_archive("a.zip", "unpacked")
    os.remove("a.zip")
    for _ in range(2):
        with sqlite3.connect("out/runs.db") as database:
            database.execute("create table if not exists runs (loss)")
            database.execute("insert into runs values (1)")
    print(database.execute("select count(*) from runs").fetchall())
    os.unlink("out/runs.db")

    write("out/made.py", text="print('imported')")
    sys.path.append("out")
    importlib.import_module("made")
    subprocess.run([sys.executable, "-S", "out/made.py"], check=True)
    worker = multiprocessing.get_context("fork").Process(
        target=write, args=("out/of-worker",)
    )
    worker.start()
    worker.join()
    start = os.getcwd()
    os.chdir("out/run 1")
    write("../../data/from-below")
    print(
        os.path.relpath(Path.cwd(), start),
        sorted(glob.glob("../*")),
        pickle.loads(pickle.dumps(open)) is open,
    )
    os.chdir(start)
    show()


def at_random(steps: int) -> None:
    chance = random.Random(1)
    names = ["out", "data", "latest", "a", "best", "deep", "log.txt", "new"]
    on_one: list[Callable[..., object]] = [
        os.mkdir,
        os.mkdir,
        os.rmdir,
        os.unlink,
        write,
        os.path.isdir,
        os.path.islink,
    ]
    on_one += [
        lambda path: write(path, "a"),
        lambda path: write(path, "x"),
        lambda path: sorted(os.listdir(path)),
    ]

    def path() -> str:
        return "/".join(chance.choices(names, k=chance.choice([1, 1, 2, 2, 3])))

    for step in range(steps):
        first, second = path(), path()
        if step % 4:
            print(step, first, attempt(chance.choice(on_one), first))
        else:
            # Where a move is wrong in two ways, systems differ on which they name.
            print(step, first, second, attempt(os.rename, first, second) is None)
        if step % 50 == 0:
            show()


if __name__ == "__main__":
    usual() if sys.argv[1] == "usual" else at_random(600)
