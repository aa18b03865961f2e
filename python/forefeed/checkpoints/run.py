"""A run's URL as one process sees it, and the one piece of work that it has in the background."""

import collections
import contextlib
import logging
import os
import threading
from collections.abc import Callable
from typing import Any

from forefeed import _native, arguments, waits
from forefeed.errors import ChangedError, CorruptError, Error, ExistsError, InvalidError, warn

# Stands for the newest step, and for a setting that is left to its variable.
UNSET = 2**64 - 1

LEASE_THREAD = "forefeed-lease"

# A resumed save that ends with one of these will never be a checkpoint.
_REFUSALS = (ChangedError, CorruptError, ExistsError, InvalidError)

_log = logging.getLogger("forefeed")


def with_context(error: Exception, context: str) -> Error:
    kind = type(error) if isinstance(error, Error) else Error
    return kind(f"{context}: {error}")


class Signal:
    """An event that a signal handler can wait for too, whatever it has interrupted."""

    def __init__(self) -> None:
        self.is_set = False
        self._lock = threading.Lock()
        self._lock.acquire()

    def set(self) -> None:
        if not self.is_set:
            self.is_set = True
            self._lock.release()

    def wait(self, timeout: float | None = None) -> bool:
        if not self.is_set and self._lock.acquire(timeout=-1 if timeout is None else timeout):
            self._lock.release()
        return self.is_set


def in_background(work: Callable[[], None], name: str = "forefeed-checkpoint") -> None:
    """The thread is no daemon, so a process that ends normally waits for it."""
    thread = threading.Thread(target=work, name=name, daemon=False)

    if threading.main_thread().is_alive():
        with contextlib.suppress(RuntimeError):  # no thread can be started
            thread.start()
            return
    work()


def await_leases() -> None:
    """Until this process has given back the leases of the loads that have ended."""
    for thread in threading.enumerate():
        if thread.name == LEASE_THREAD and thread.is_alive():
            thread.join()


class Saving:
    """A save that goes on in the background."""

    def __init__(self, step: int, context: str) -> None:
        self.step = step

        self._context = context
        self._process = os.getpid()
        self._ended = Signal()
        self._error: Error | None = None
        self._warnings: list[str] = []
        self._abandoned = False
        self._watched = False
        self._reported = False

    def done(self) -> bool:
        """Whether `wait` would return, or raise, at once."""
        return self._ended.is_set

    def wait(self, timeout: float | None = None) -> None:
        """Returns once every rank's data is committed, and raises what went wrong otherwise.

        After `timeout` seconds it raises TimeoutError, and the save goes on.
        """
        if not self.done() and self._process != os.getpid():
            raise Error(f"{self._context}: only the process that began a save can wait for it")

        self._watched = True
        try:
            with waits.waiting("checkpoint", "wait"):
                ended = self._ended.wait(timeout)
        finally:
            self._watched = False

        if not ended:
            raise TimeoutError(f"{self._context}: not finished after {timeout} s")

        while self._warnings:
            warn(self._warnings.pop(0))

        self._reported = True
        if self._error is not None:
            raise self._error

    def _carry_out(self, series: _native.Series, work: Callable[[], None]) -> None:
        try:
            await_leases()
            work()
        except Exception as error:
            cause = Error("abandoned for an urgent save") if self._abandoned else error
            self._error = with_context(cause, self._context)

            # The next save may be an hour away, or never come.
            if not self._watched and not self._abandoned:
                _log.error("%s", self._error)
        finally:
            self._warnings = series.take_warnings()
            self._ended.set()


class Run:
    def __init__(
        self,
        url: arguments.Url,
        buffer_dir: arguments.Url | None = None,
        keep: int | None = None,
        keep_every: int | None = None,
        grace: str | float | None = None,
        nodes: arguments.Nodes | None = None,
        site: arguments.Url | None = None,
        buffered: bool = True,
    ) -> None:
        if not arguments.location("url", url):
            raise InvalidError('url is empty; for the current folder, write "."')

        self._options = (
            arguments.anchored(arguments.location("url", url)),
            None
            if buffer_dir is None
            else arguments.anchored(arguments.location("buffer_dir", buffer_dir)),
            arguments.optional_number("keep", keep),
            arguments.optional_number("keep_every", keep_every),
            UNSET if grace is None else arguments.duration_ns("grace", grace),
            buffered,
            arguments.node_list(nodes),
        )
        self.site = arguments.site_address(site)
        self._open()

    def __getstate__(self) -> Any:
        return self._options, self.site

    def __setstate__(self, state: Any) -> None:
        self._options, self.site = state
        self._open()

    def _open(self) -> None:
        self.series = _native.Series(*self._options)
        self.url, self.outbox = self.series.describe()
        self.counters: collections.Counter[str] = collections.Counter()

        # The folder and manifest of a resumed save that is whole on this machine.
        self.offer: tuple[bytes, bytes] | None = None

        self._process = os.getpid()
        self._pending: Saving | None = None
        self._resumed: Saving | None = None
        self._triaged: Signal | None = None

    def follow_fork(self) -> bool:
        """Starts afresh in a child, and says whether it did."""
        forked = self._process != os.getpid()

        if forked:
            self._open()
        return forked

    def start(self, step: int, work: Callable[[], None]) -> Saving:
        saving = Saving(step, f"saving step {step} to {self.url}")
        series = self.series

        self.offer = None
        self._triaged = self._triaged or Signal()
        self._triaged.set()

        series.interrupt(False)

        # First, since Ctrl-C may come while the thread starts.
        self._pending = saving
        in_background(lambda: saving._carry_out(series, work))
        return saving

    def resume(self) -> None:
        """Begins to finish what a dead process left in the buffer. Only the first call does."""
        if self._triaged is not None:
            return

        triaged = self._triaged = Signal()
        resumed = Saving(-1, f"finishing an earlier process's upload to {self.url}")

        def work() -> None:
            try:
                adopted = self.series.adopt()

                if adopted is not None:
                    resumed.step, folder, manifest = adopted
                    self.offer = (folder, manifest) if manifest else None
            finally:
                triaged.set()

            self.series.finish_adopted()

        if self.outbox is not None and os.path.isdir(self.outbox):
            self._pending = self._resumed = resumed
            in_background(lambda: resumed._carry_out(self.series, work))
        else:
            triaged.set()

    def await_offer(self) -> tuple[bytes, bytes] | None:
        """The resumed save, for as long as it is on its way to being the newest checkpoint."""
        self.resume()

        if self._triaged is not None:
            self._triaged.wait()

        resumed = self._resumed

        if resumed is None or not resumed.done():
            return self.offer
        if resumed._error is None or isinstance(resumed._error, _REFUSALS):
            return None
        return self.offer

    def finish_uploads(self) -> None:
        """Waits, and warns of whatever kept an earlier process's save from being finished."""
        self.resume()

        if self._pending is self._resumed:
            self.settle()
        self.await_idle()

    def await_idle(self, timeout: float | None = None) -> bool:
        """Leaves a failure for `settle` to raise. False if the time runs out."""
        pending = self._pending
        return pending is None or pending._ended.wait(timeout)

    def settle(self, next_step: int | None = None, urgent: bool = False) -> None:
        """Waits for the work in the background, and raises a failure that nobody has heard of."""
        pending = self._pending
        if pending is None:
            return

        if pending is self._resumed and not urgent:
            self.await_offer()

        if urgent and not pending.done():
            pending._abandoned = True
            self.series.interrupt(True)
        elif next_step is not None and not pending.done() and pending.step >= 0:
            warn(
                f"the save of step {next_step} waits for that of step {pending.step}, which has "
                f"not reached {self.url} yet; save less often, or pass urgent=True"
            )

        unheard = not pending._reported

        try:
            pending.wait()
        except Error as error:
            self._pending = None

            if unheard and not urgent and pending is not self._resumed:
                raise
            if unheard and not pending._abandoned:
                warn(str(error))

        self._pending = None
