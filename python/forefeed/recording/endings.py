"""Learns when an operation on the host has ended: from its Work's future, or where that has none,
from the return of `wait`. Nothing here waits for a Work, or touches its result."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import torch.distributed as dist

from forefeed.recording.operations import Operation
from forefeed.recording.patches import patched, uncompiled

# Holding a Work holds its tensors.
AWAITED_MAX = 256

CALLBACK_SECONDS_MAX = 1
CALLBACK_POLL_SECONDS = 0.01

# Of c10d's WorkResult.
_SUCCESS = 0


class Endings:
    def __init__(self, undo: contextlib.ExitStack) -> None:
        self._undo = undo
        self._is_wait_patched = False
        self._awaited: dict[Any, Callable[[], None]] = {}
        self._callbacks_due: set[Operation] = set()

        # Asking in vain throws in C++, which is slow.
        self._lacking: set[tuple[object, str, str]] = set()

    def follow(self, operation: Operation, work: Any) -> None:
        if work is None:
            _end(operation)
        elif (future := self._future_of(operation, work, "get_future_result")) is not None:
            self._end_with(operation, future, _says_success)
        elif (future := self._future_of(operation, work, "get_future")) is not None:
            self._end_with(operation, future, _has_value)
        else:
            self._after_wait(work, lambda: _end(operation))

    def follow_any_source(
        self, set_peer: Callable[[Operation, int], None], operation: Operation, work: Any
    ) -> None:
        def end() -> None:
            set_peer(operation, work._source_rank())
            _end(operation)

        self._after_wait(work, end)

    def await_callbacks(self) -> None:
        """The trainer can be woken before the backend's thread has called us, which that thread
        must not do while Python exits."""
        deadline = time.monotonic() + CALLBACK_SECONDS_MAX

        while self._callbacks_due and time.monotonic() < deadline:
            time.sleep(CALLBACK_POLL_SECONDS)

    def _future_of(self, operation: Operation, work: Any, method: str) -> Any:
        question = (operation.group, operation.name, method)

        if question not in self._lacking:
            try:
                return getattr(work, method)()
            except (AttributeError, RuntimeError):
                self._lacking.add(question)

        return None

    def _end_with(self, operation: Operation, future: Any, is_good: Callable[[Any], bool]) -> None:
        def on_done(done: Any) -> None:
            now_ns = time.monotonic_ns()

            # The failure is for the trainer to raise.
            with contextlib.suppress(Exception):
                if is_good(done):
                    operation.end_ns = now_ns

            self._callbacks_due.discard(operation)

        if len(self._callbacks_due) < AWAITED_MAX:
            self._callbacks_due.add(operation)

        future.add_done_callback(on_done)

    def _after_wait(self, work: Any, end: Callable[[], None]) -> None:
        """While we hold the Work, the trainer gets the very same Python object."""
        if not self._is_wait_patched:
            self._patch_wait()

        if len(self._awaited) >= AWAITED_MAX:
            self._awaited.pop(next(iter(self._awaited)), None)

        self._awaited[work] = end

    def _patch_wait(self) -> None:
        original = dist.Work.wait

        def wait(work: Any, *given: Any, **named: Any) -> Any:
            end = self._awaited.pop(work, None)
            outcome = original(work, *given, **named)

            if end is not None:
                with contextlib.suppress(Exception):
                    end()

            return outcome

        self._is_wait_patched = True
        self._undo.callback(self._awaited.clear)
        self._undo.enter_context(patched(dist.Work, "wait", uncompiled(wait)))


def _end(operation: Operation) -> None:
    operation.end_ns = time.monotonic_ns()


def _says_success(future: Any) -> bool:
    return bool(future.value() == _SUCCESS)


def _has_value(future: Any) -> bool:
    """Or else it raises."""
    future.value()
    return True
