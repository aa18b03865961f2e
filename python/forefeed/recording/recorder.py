"""`forefeed.record`, and the thread that writes what has been recorded."""

import atexit
import contextlib
import importlib.util
import itertools
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from forefeed import arguments, waits
from forefeed.errors import InvalidError
from forefeed.recording import identity
from forefeed.recording.links import Links
from forefeed.recording.log import Log
from forefeed.recording.operations import QUEUED_MAX, Operations

if TYPE_CHECKING:
    from forefeed.recording.torch_hooks import TorchHooks

Item = TypeVar("Item")

# The first writes come sooner, as they also find the connections to watch.
FIRST_WRITE_SECONDS = 0.125
WRITE_EVERY_SECONDS = 1.0

CLOSE_SECONDS_MAX = 10
LIMIT_BYTES_MIN = 64_000

_current: "Recorder | None" = None
_recordings = itertools.count()


def record(folder: arguments.Url, *, limit: arguments.Size = "128MB") -> "Recorder":
    """Logs this process's steps, communication and waits under `folder`, for `forefeed doctor`.

    Call it on every rank, before or after `init_process_group`. Each rank keeps the newest `limit`
    bytes of its log. A recorder that was still at work is closed. See docs/recorder.md.
    """
    global _current

    path = os.fsdecode(arguments.location("folder", folder))
    limit_bytes = arguments.size_bytes("limit", limit, least=LIMIT_BYTES_MIN)

    if "://" in path or not path:
        raise InvalidError(f"the recorder writes to a folder of a file system, not to {path!r}")

    if _current is not None:
        _current.close()

    _current = Recorder(Path(os.path.expanduser(path)).absolute(), limit_bytes)
    return _current


class Recorder:
    """What `record` returns. It works without being kept, and is closed when the process ends."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._process = os.getpid()
        self._operations = Operations()
        self._is_stepped_by_hand = False
        self._closing = threading.Event()

        self._recording = next(_recordings)
        self._proposed_run = identity.new_run_name()
        self._in_job: identity.Identity | None = None
        self._alone = identity.alone()

        # The writing thread's.
        self._log: Log | None = None
        self._links = Links()

        self._hooks = self._hook_into_torch()
        self._look_for_job()
        waits.listener = self._operations.waiting

        self._writer = threading.Thread(target=self._write, name="forefeed-recorder", daemon=True)
        self._writer.start()
        self._close_at_exit()

    def step(self) -> None:
        """Ends a step. From the first call on, optimizers no longer do."""
        has_ended_by_itself = not self._is_stepped_by_hand and self._operations.step > 0
        self._is_stepped_by_hand = True

        if not has_ended_by_itself:
            self._end_step()

    @overload
    def data(self) -> AbstractContextManager[None]: ...

    @overload
    def data(self, batches: Iterable[Item]) -> Iterable[Item]: ...

    def data(self, batches: Iterable[Any] | None = None) -> Any:
        """Counts as waiting for data a `with` block, or each pass's waits for these batches."""
        return waits.waiting("data", "data") if batches is None else _Batches(batches)

    def checkpoint(self) -> AbstractContextManager[None]:
        """Counts a `with` block as waiting for a checkpoint."""
        return waits.waiting("checkpoint", "checkpoint")

    def close(self) -> None:
        """Writes the rest, and leaves PyTorch as it was found."""
        if self._hooks is not None:
            self._hooks.remove()

        if os.getpid() != self._process or self._closing.is_set():
            return

        waits.listener = None
        atexit.unregister(self.close)

        self._closing.set()
        self._writer.join(CLOSE_SECONDS_MAX)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _hook_into_torch(self) -> "TorchHooks | None":
        if importlib.util.find_spec("torch") is None:
            return None

        from forefeed.recording.torch_hooks import TorchHooks

        return TorchHooks(self._operations, self._optimizer_has_stepped, self._look_for_job)

    def _close_at_exit(self) -> None:
        """A process that `multiprocessing` has forked runs only that package's own exit calls."""
        from multiprocessing import util

        atexit.register(self.close)
        util.Finalize(None, self.close, exitpriority=0)

    def _optimizer_has_stepped(self) -> None:
        if not self._is_stepped_by_hand:
            self._end_step()

    def _end_step(self) -> None:
        self._operations.end_step()
        self._look_for_job()

    def _look_for_job(self) -> None:
        """From either thread, since both would find the same. A job that is ending has no store."""
        if self._in_job is None and os.getpid() == self._process:
            with contextlib.suppress(RuntimeError, ValueError):
                self._in_job = identity.in_job(self._proposed_run, self._recording)

    def _write(self) -> None:
        seconds = FIRST_WRITE_SECONDS
        is_last = False

        while not is_last:
            self._links.watch(seconds, self._closing)
            seconds = min(2 * seconds, WRITE_EVERY_SECONDS)
            is_last = self._closing.is_set()

            try:
                self._write_once(is_last)
            except OSError as error:
                message = (
                    f"the recorder cannot write to {self._folder}, and loses rows until it can"
                )
                self._operations.warn_once("disk", f"{message}: {error}")

    def _write_once(self, is_last: bool) -> None:
        queue = self._operations.queue

        if self._hooks is not None:
            self._hooks.collect(is_last)

        if len(queue) == QUEUED_MAX:
            message = "operations come faster than the recorder can write them: some are lost"
            self._operations.warn_once("queue", message)

        if not is_last:
            self._look_for_job()

        if (log := self._choose_log(is_last)) is not None:
            links = self._links.sample()
            now_ns = time.monotonic_ns()

            log.write([*(queue.popleft() for _ in range(len(queue))), *links], now_ns)

    def _choose_log(self, is_last: bool) -> Log | None:
        """Until its first step, a process that has joined no job may be about to."""
        known = self._in_job

        if known is None and (self._operations.step > 0 or (is_last and self._operations.queue)):
            known = self._alone

        if known is not None and (self._log is None or self._log.identity != known):
            self._log = Log(self._folder, known, self._limit_bytes)
        return self._log


class _Batches(Generic[Item]):
    def __init__(self, batches: Iterable[Item]) -> None:
        self._batches = batches

    def __len__(self) -> int:
        return len(self._batches)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Item]:
        with waits.waiting("data", "data"):
            batches = iter(self._batches)

        while True:
            try:
                with waits.waiting("data", "data"):
                    held = [next(batches)]
            except StopIteration:
                return

            # A name for the batch here would keep its memory while the next one is made.
            yield held.pop()


def _leave_parent() -> None:
    """A forked child records nothing, until it calls `record` itself."""
    global _recordings

    waits.listener = None
    _recordings = itertools.count()

    if _current is not None and _current._hooks is not None:
        _current._hooks.leave_parent()


os.register_at_fork(after_in_child=_leave_parent)
