"""Reports PyTorch's memory and training steps to watchgpu. Importing it is all it takes.

It does nothing unless WATCHGPU_PROBE names a file. It is one module, so that it can
be copied beside a script, and it imports little, since every child process loads it.
With the folder watchgpu_leaks beside it, it also names what leaks.
"""

from __future__ import annotations

import atexit
import os
import stat
import sys
import time
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SIGNATURE = b'{"watchgpu":"probe"'
LOOK_SECONDS = 0.1
REPORT_SECONDS = 1.0
# The watcher reads each line as it comes, so old ones need not be kept.
LARGEST_FILE_BYTES = 8 * 2**20
# The watcher skips a longer line.
LONGEST_LINE = 16_000
# A loop that has taken this many batches and no step is followed by its batches.
BATCHES_WITHOUT_STEPS = 16
LEAKS_FOLDER = os.path.join(
    os.path.dirname(os.path.abspath(__file__)), "watchgpu_leaks"
)


def append(path: str, line: bytes) -> None:
    """One write, so that ranks can share the file. Any other kind of file is left alone."""
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
    for name in ("O_NONBLOCK", "O_NOFOLLOW", "O_BINARY"):
        flags |= getattr(os, name, 0)
    file = os.open(path, flags, 0o600)
    try:
        facts = os.fstat(file)
        if not stat.S_ISREG(facts.st_mode):
            return
        if not SIGNATURE.startswith(os.read(file, len(SIGNATURE))):
            return
        if facts.st_size > LARGEST_FILE_BYTES:
            os.ftruncate(file, 0)
        os.write(file, line)
    finally:
        os.close(file)


class Allocators:
    """Reads the caching allocator's counters. That takes no CUDA call, and resets nothing."""

    def __init__(self, cuda: Any) -> None:
        self.cuda = cuda
        self.uuids: dict[int, str | None] = {}
        self.in_use: list[int] = []
        # Allocated bytes by device, since the last report.
        self.seen: dict[int, list[int]] = {}
        self.at_steps: dict[int, list[int]] = {}

    def note(self, table: dict[int, list[int]]) -> None:
        for index in self.in_use:
            stats = self.cuda.memory_stats_as_nested_dict(index)
            table.setdefault(index, []).append(
                stats["allocated_bytes"]["all"]["current"]
            )

    def report(self) -> list[dict[str, Any]]:
        if not self.cuda.is_initialized():
            return []
        seen, self.seen = self.seen, {}
        at_steps, self.at_steps = self.at_steps, {}
        devices = []
        for index in range(self.cuda.device_count()):
            stats = self.cuda.memory_stats_as_nested_dict(index)
            if not stats or stats["reserved_bytes"]["all"]["peak"] == 0:
                continue
            allocated = stats["allocated_bytes"]["all"]
            levels = [allocated["current"], *seen.get(index, [])]
            devices.append(
                {
                    "index": index,
                    "uuid": self.uuid_of(index),
                    "allocatedBytes": allocated["current"],
                    "reservedBytes": stats["reserved_bytes"]["all"]["current"],
                    "peakAllocatedBytes": allocated["peak"],
                    "splitBytes": stats["inactive_split_bytes"]["all"]["current"],
                    "retries": stats["num_alloc_retries"],
                    "lowBytes": min(levels),
                    "highBytes": max(levels),
                    "stepBytes": min(at_steps.get(index, []), default=None),
                }
            )
        self.in_use = [device["index"] for device in devices]
        return devices

    def uuid_of(self, index: int) -> str | None:
        if index not in self.uuids:
            uuid = getattr(self.cuda.get_device_properties(index), "uuid", None)
            self.uuids[index] = None if uuid is None else str(uuid)
        return self.uuids[index]


class Pass:
    """One run through a loader."""

    def __init__(self, iterator: Any) -> None:
        import weakref

        self.iterator = weakref.ref(iterator)
        self.batches = 0
        self.steps = 0


class Epochs:
    """Counts the passes over a loader that fed optimizer steps. The others are validation."""

    def __init__(self) -> None:
        self.count = 0
        self.last_length = 0
        # The passes that gave the last batch, and the last step's.
        self.feeder: Pass | None = None
        self.trainer: Pass | None = None
        # A further step would tell nothing new.
        self.is_settled = False

    def note_batch(self, iterator: Any) -> bool:
        """True for the first batch of a pass."""
        # With persistent workers, one iterator serves every pass.
        is_first = getattr(iterator, "_num_yielded", None) == 1
        feeder = self.feeder
        if is_first or feeder is None or feeder.iterator() is not iterator:
            feeder = self.trainer
            if is_first or feeder is None or feeder.iterator() is not iterator:
                feeder = Pass(iterator)
            self.feeder, self.is_settled = feeder, False
        feeder.batches += 1
        return is_first

    def note_exhausted(self, iterator: Any) -> None:
        if self.trainer is not None and self.trainer.iterator() is iterator:
            self.end_pass(self.trainer)
        self.feeder, self.is_settled = None, False

    def note_step(self) -> None:
        last, feeder = self.trainer, self.feeder
        if last is not None and feeder is not None and last is not feeder:
            # Lightning stops a loader by its length, so only the next pass shows the end.
            # One step alone is `next(iter(loader))`.
            iterator = last.iterator()
            if last.steps > 1 and (iterator is None or iterator is feeder.iterator()):
                self.end_pass(last)
        self.trainer = feeder
        if feeder is not None:
            feeder.steps += 1
        self.is_settled = feeder is None or feeder.steps > 1

    def note_exit(self) -> None:
        if self.trainer is not None and 0 < self.last_length <= self.trainer.batches:
            self.end_pass(self.trainer)

    def end_pass(self, ended: Pass) -> None:
        self.count += 1
        self.last_length = ended.batches
        self.trainer = None


def invoke(function: Any, *arguments: object) -> Any:
    return function(*arguments)


def load_leaks() -> Any:
    """By its path, since our folder is not on the job's."""
    import importlib.util

    name = "_watchgpu_leaks"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(
            name, os.path.join(LEAKS_FOLDER, "__init__.py")
        )
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class Probe:
    """Hooks count, and search for leaks. A thread reports, from the first step or use of CUDA."""

    def __init__(self, torch: Any, path: str) -> None:
        import threading

        self.torch = torch
        self.path = path
        self.threading = threading
        self.counts_steps = self.has_hooked_fastai = False
        self.after_step: Any = id
        self.names_leaks = os.path.isdir(LEAKS_FOLDER)
        self.finder: Any = None
        self.call: Any = invoke
        self.reset()

    def reset(self) -> None:
        """Also after a fork: the child has no thread, and none of the counts are its own."""
        self.allocators = Allocators(self.torch.cuda)
        self.thread: Any = None
        self.is_ending = self.threading.Event()
        self.steps = 0
        self.batches = 0
        self.epochs = Epochs()
        self.next_look = 0.0
        self.wake_step = 0
        self.holders: list[dict[str, Any]] | None = None
        # The search belongs to the thread that holds this.
        self.searching = self.threading.Lock()
        self.end_search()
        self.finder = None

    def install(self) -> None:
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)
        atexit.register(self.end)
        for hook in (self.hook_steps, self.hook_loaders, self.hook_cuda):
            # Each needs what some versions of PyTorch lack.
            with suppress(Exception):
                hook()

    def hook_steps(self) -> None:
        def after_step(optimizer: object, *_arguments: object) -> None:
            # A compiled step must not trace us. Before 2.3 there is no public way to tell.
            if is_compiling():
                return
            self.steps += 1
            # Most steps end here.
            if (
                self.steps < self.wake_step
                and self.epochs.is_settled
                and monotonic() < self.next_look
            ):
                return
            try:
                self.take_step(id(optimizer))
            except Exception:  # noqa: BLE001, S110 - the job must not see our errors
                pass

        monotonic = time.monotonic
        compiler = getattr(self.torch, "compiler", None)
        is_compiling = (
            getattr(compiler, "is_compiling", None) or self.torch._utils.is_compiling
        )
        sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(
            after_step
        )
        self.after_step = after_step
        self.counts_steps = True

    def hook_loaders(self) -> None:
        kind = self.torch.utils.data.dataloader._BaseDataLoaderIter
        original = kind.__next__

        def __next__(iterator: Any) -> Any:
            try:
                batch = original(iterator)
            except StopIteration:
                with suppress(Exception):
                    self.epochs.note_exhausted(iterator)
                    self.search_between_loaders()
                raise
            try:
                feeder = self.epochs.feeder
                is_same = feeder is not None and feeder.iterator() is iterator
                # Most batches end here.
                if feeder and is_same and self.steps and iterator._num_yielded > 1:
                    feeder.batches += 1
                else:
                    self.take_batch(iterator)
            except Exception:  # noqa: BLE001, S110 - the job must not see our errors
                pass
            return batch

        kind.__next__ = __next__

    def hook_fastai(self) -> None:
        """Its optimizers are not PyTorch's. It has been imported by the first batch."""
        import functools

        kind = sys.modules["fastai.optimizer"].Optimizer
        original = kind.step

        @functools.wraps(original)
        def step(optimizer: Any, *arguments: Any, **options: Any) -> Any:
            result = original(optimizer, *arguments, **options)
            self.after_step(optimizer)
            return result

        if not self.has_hooked_fastai:
            kind.step, self.has_hooked_fastai = step, True

    def hook_cuda(self) -> None:
        self.torch.cuda._lazy_call(self.start)

    def take_batch(self, iterator: Any) -> None:
        self.batches += 1
        if self.batches == 1:
            with suppress(Exception):
                self.hook_fastai()
        if self.epochs.note_batch(iterator):
            self.search_between_loaders()
        if self.steps == 0 and self.batches > BATCHES_WITHOUT_STEPS:
            self.start()
            self.search("batch", self.batches - BATCHES_WITHOUT_STEPS, 0)

    def take_step(self, optimizer: int) -> None:
        self.epochs.note_step()
        now = time.monotonic()
        if now >= self.next_look:
            self.next_look = now + LOOK_SECONDS
            self.start()
            with suppress(Exception):
                self.allocators.note(self.allocators.at_steps)
        self.search("step", self.steps, optimizer)

    def search(self, unit: str, count: int, site: int) -> None:
        if not self.names_leaks:
            self.wake_step = sys.maxsize
        elif self.searching.acquire(blocking=False):
            try:
                if self.finder is None or self.finder.unit != unit:
                    self.start_search(unit)
                # The hook, and what called it, are not the job's.
                self.wake_step = self.call_finder(
                    "after_step", sys._getframe(3), count, self.epochs.count, site
                )
            finally:
                self.searching.release()

    def start_search(self, unit: str) -> None:
        self.end_search()
        # It stays off if this fails, as it does with an old Python or PyTorch.
        self.names_leaks = False
        self.finder = load_leaks().Finder(unit)
        self.names_leaks = True

    def search_between_loaders(self) -> None:
        if self.finder is not None and self.searching.acquire(blocking=False):
            try:
                self.wake_step = 0
                self.call_finder("between_loaders", sys._getframe(1))
            finally:
                self.searching.release()

    def call_finder(self, method: str, *arguments: object) -> Any:
        """A loop may itself be compiled, and Dynamo would then compile whatever it calls."""
        if self.call is invoke and "torch._dynamo" in sys.modules:
            self.call = self.torch._dynamo.disable(invoke)
        return self.call(getattr(self.finder, method), *arguments)

    def end_search(self) -> None:
        if self.finder is not None:
            with suppress(Exception):
                self.finder.end(sys._getframe())

    def start(self) -> None:
        if self.thread is None:
            with suppress(Exception):
                self.thread = self.threading.Thread(
                    target=self.run, name="watchgpu-probe"
                )
                self.thread.daemon = True
                self.thread.start()

    def run(self) -> None:
        due, told = 0.0, None
        while not self.is_ending.wait(LOOK_SECONDS):
            with suppress(Exception):
                self.allocators.note(self.allocators.seen)
            news = (self.epochs.count, [leak["key"] for leak in self.leaks() or []])
            if time.monotonic() >= due or news != told:
                due, told = time.monotonic() + REPORT_SECONDS, news
                self.report(has_ended=False)
        self.report(has_ended=True)

    def leaks(self) -> list[dict[str, Any]] | None:
        finder = self.finder
        if finder is not None:
            return list(finder.findings)
        return [] if self.names_leaks else None

    def report(self, has_ended: bool) -> None:
        devices = []
        with suppress(Exception):
            devices = self.allocators.report()
        with suppress(Exception):
            import json

            leaks, holders = self.leaks(), self.holders
            facts = {
                "watchgpu": "probe",
                "version": 1,
                "pid": os.getpid(),
                "steps": self.steps if self.counts_steps else None,
                "passes": self.epochs.count,
                "hasEnded": has_ended,
                "devices": devices,
                **({} if leaks is None else {"leaks": leaks}),
                **({} if holders is None else {"holders": holders}),
            }
            line = json.dumps(facts, separators=(",", ":"))
            while len(line) > LONGEST_LINE and (holders or leaks):
                (holders or leaks or []).pop()
                line = json.dumps(facts, separators=(",", ":"))
            append(self.path, line.encode() + b"\n")

    def end(self) -> None:
        self.end_search()
        with suppress(Exception):
            self.epochs.note_exit()
            # Python keeps the error that ended the job, so no hook is needed to see it.
            error = getattr(sys, "last_value", None)
            if error is not None and self.names_leaks:
                self.holders = load_leaks().holders_at_failure(error)
        with suppress(Exception):
            if self.thread is not None:
                self.is_ending.set()
                self.thread.join(REPORT_SECONDS)
            elif self.holders:
                self.report(has_ended=True)


class AfterTorch:
    """An import hook that finds nothing itself. It installs the probe once torch has loaded."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.is_searching = False
        self.is_done = False

    def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
        if name != "torch" or self.is_searching or self.is_done:
            return None
        self.is_searching = True
        try:
            import importlib.util

            spec = importlib.util.find_spec(name)
            if spec is not None:
                self.follow(spec.loader)
        except Exception:  # noqa: BLE001 - the ordinary search comes next
            return None
        finally:
            self.is_searching = False
        return spec

    def follow(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == "torch":
                self.attach(module)

        loader.exec_module = exec_module

    def attach(self, torch: ModuleType) -> None:
        # A second copy of this file must not count everything again.
        if not self.is_done and not hasattr(sys, "_watchgpu_probe"):
            with suppress(Exception):
                probe = vars(sys)["_watchgpu_probe"] = Probe(torch, self.path)
                probe.install()
        self.is_done = True


def install(path: str) -> None:
    hook = AfterTorch(os.path.abspath(path))
    if "torch" in sys.modules:
        hook.attach(sys.modules["torch"])
    else:
        sys.meta_path.insert(0, hook)


if os.environ.get("WATCHGPU_PROBE"):
    with suppress(Exception):
        install(os.environ["WATCHGPU_PROBE"])
