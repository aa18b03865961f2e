"""Rank 0's dealings with the sites that evaluate a run. None of them delays or fails a save."""

import atexit
import functools
import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from forefeed import _native
from forefeed.checkpoints.run import UNSET, Run, Signal, in_background, with_context
from forefeed.errors import Error, InvalidError, warn
from forefeed.evaluation import Evaluation, Urgency, pack_urgency, rate_of, write_schedule

_log = logging.getLogger("forefeed")

_CRASH_CHECK_SECONDS = 0.2


class _Herald(NamedTuple):
    evaluation: Evaluation
    native: _native.Herald

    @property
    def context(self) -> str:
        return f"copying checkpoints to {self.evaluation.site}"

    @property
    def makes_copies(self) -> bool:
        _, is_node = _native.parse_site(os.fsencode(self.evaluation.site))
        return not is_node

    def announce(self, step: int, evaluate: bool | Urgency | None) -> None:
        urgency = Urgency(self.evaluation.priority) if evaluate is True else evaluate or None

        self.native.announce(step, pack_urgency(urgency))
        self.log()

    def settle(self) -> str | None:
        failure = self.native.settle()

        self.log()
        return failure

    def log(self) -> None:
        for message in self.native.take_warnings():
            _log.warning("%s", message)


class Heralds:
    def __init__(self, run: Run, evaluate: Any) -> None:
        self._run = run
        self._evaluations = _list_evaluations(evaluate)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._heralds: list[_Herald] = []
        self._followed: Signal | None = None
        self._saves = 0

        # True until the last save's thread has ended, and for good if that outlived the program.
        self._exit_joins_follower = False

    def _own(self) -> list[_Herald]:
        """A child of fork has none of its parent's."""
        if self._process != os.getpid():
            self._start_afresh()
        return self._heralds

    def open(self) -> None:
        if self._own() or not self._evaluations:
            return

        series = self._run.series
        series.announce_files()

        self._heralds = [_Herald(each, _open(series, each)) for each in self._evaluations]
        _all_open.add(self)

    def check(self, evaluate: Any) -> None:
        """Takes the argument of `save`."""
        if evaluate is not None and not isinstance(evaluate, bool | Urgency):
            raise InvalidError(f"evaluate must be True or a forefeed.Urgency, not {evaluate!r}")
        if evaluate and not self._evaluations:
            raise InvalidError("evaluate needs a site; give the Checkpointer an Evaluation")

    def prepare(self, rank: int, step: int, evaluate: bool | Urgency | None) -> Callable[[], None]:
        """Returns what the save is to call in the background."""
        try:
            if rank == 0:
                self.open()
            else:
                self._stop()
        except Error as error:
            _log.warning("step %d is not copied to its sites: %s", step, error)

        return functools.partial(_announce, self._own(), step, evaluate)

    def follow(self) -> None:
        """After a save has begun. The thread keeps a process that ends normally alive for the
        copies, and logs what they run into."""
        heralds, earlier = self._own(), self._followed

        if not heralds:
            return

        self._saves += 1
        self._exit_joins_follower = True
        saves, followed = self._saves, Signal()

        def work() -> None:
            try:
                if earlier is not None:
                    earlier.wait()
                if saves == self._saves:
                    self._run.await_idle()

                    for herald in heralds:
                        herald.settle()
                    self._exit_joins_follower = not threading.main_thread().is_alive()
            finally:
                followed.set()

        self._followed = followed
        in_background(work, "forefeed-copies")

        if copiers := [herald for herald in heralds if herald.makes_copies]:
            in_background(lambda: _stop_at_a_crash(copiers, followed), "forefeed-copies")

    def await_copies(self, deadline: float | None) -> None:
        for herald in self._own():
            left_ns = UNSET if deadline is None else int(max(deadline - time.monotonic(), 0) * 1e9)

            try:
                has_ended = herald.native.await_copies(left_ns)
            except Error as error:
                raise with_context(error, herald.context) from None

            if not has_ended:
                raise TimeoutError(f"{herald.context}: not finished in time")

    def close(self, has_crashed: bool = False, report: Callable[[str], None] = warn) -> None:
        """After a crash, copies are left for the next start, which they should not put off."""
        awaited = [herald for herald in self._own() if not (has_crashed and herald.makes_copies)]
        failures = [(herald.context, herald.settle()) for herald in awaited]

        self._stop()

        for context, failure in failures:
            if failure is not None:
                report(f"{context}: {failure}")

    def close_at_exit(self) -> None:
        """Failures are logged."""
        if self._exit_joins_follower:
            self._stop()
        else:
            self.close(_has_crashed(), report=lambda _: None)

    def _stop(self) -> None:
        for herald in self._own():
            herald.native.stop()

        if self._followed is not None:
            self._followed.wait()
        self._start_afresh()


def _list_evaluations(evaluate: Any) -> list[Evaluation]:
    is_several = isinstance(evaluate, Iterable) and not isinstance(evaluate, str)
    listed = list(evaluate) if is_several else [] if evaluate is None else [evaluate]

    if not all(isinstance(each, Evaluation) for each in listed):
        raise InvalidError(
            f"evaluate must be a forefeed.Evaluation, or a list of them, not {evaluate!r}"
        )
    if len({each.site for each in listed}) < len(listed):
        raise InvalidError("evaluate names one site twice, and a site has one schedule for a run")
    return listed


def _open(series: _native.Series, evaluation: Evaluation) -> _native.Herald:
    return _native.Herald(
        series,
        os.fsencode(evaluation.site),
        write_schedule(evaluation),
        rate_of(evaluation),
        evaluation.profile,
    )


def _announce(heralds: list[_Herald], step: int, evaluate: bool | Urgency | None) -> None:
    for herald in heralds:
        herald.announce(step, evaluate)


def _has_crashed() -> bool:
    """Whether an exception has ended the program. A prompt outlives its exceptions."""
    has_ended = not threading.main_thread().is_alive()

    return has_ended and hasattr(sys, "last_value") and not hasattr(sys, "ps1")


def _stop_at_a_crash(heralds: list[_Herald], followed: Signal) -> None:
    while not followed.wait(_CRASH_CHECK_SECONDS):
        if _has_crashed():
            for herald in heralds:
                herald.native.stop()


_all_open: weakref.WeakSet[Heralds] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """The library's threads must not outlive the libraries that they use."""
    for heralds in list(_all_open):
        heralds.close_at_exit()
