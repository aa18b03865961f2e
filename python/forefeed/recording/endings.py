"""Learns when an operation on the host has ended: from the return of `wait` where Python will call
that, and otherwise from its Work's future. Nothing here waits for a Work, or touches its result."""

import contextlib
import ctypes
import time
import weakref
from typing import Any

import torch
import torch.distributed as dist

from forefeed.recording.operations import Operation
from forefeed.recording.patches import patched, uncompiled

# Holding a Work holds its tensors.
AWAITED_MAX = 256

CALLBACK_SECONDS_MAX = 1
CALLBACK_POLL_SECONDS = 0.01

# Of c10d's WorkResult.
_SUCCESS = 0


class _Callback:
    """Runs on the backend's thread, which kills the process if it asks for the GIL while Python
    exits. A callback cannot be taken back, so it hangs on a relay, which we can end ourselves."""

    __slots__ = ("__weakref__", "future", "has_result", "operation", "relay")

    def __init__(self, operation: Operation, future: Any, has_result: bool) -> None:
        self.operation = operation
        self.future = future
        self.has_result = has_result
        self.relay = torch._C._collect_all([future])

    def __call__(self, _: object) -> None:
        now_ns = time.monotonic_ns()

        # A failure is for the trainer to raise.
        try:
            if self.future.done() and (self.future.value() == _SUCCESS or not self.has_result):
                self.operation.end_ns = now_ns
        except Exception:
            return

    def cut_off(self) -> None:
        """The relay is then kept for good, since to free its value takes the GIL too."""
        if not self.future.done():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.relay))

            with contextlib.suppress(RuntimeError):
                self.relay.set_result(None)


class Endings:
    def __init__(self) -> None:
        self._is_closed = False

        # By a Work's id, since one of a Python subclass may have no hash.
        self._awaited: dict[int, tuple[Operation, weakref.ref[Any], object]] = {}

        # Each lives until the backend's thread has called it, and has no more need of the GIL.
        self._callbacks: set[weakref.ref[_Callback]] = set()

        # Asking in vain throws in C++, which is slow.
        self._lacking: set[tuple[object, str, str]] = set()

    def watch_waits(self, undo: contextlib.ExitStack) -> None:
        original, awaited = dist.Work.wait, self._awaited

        def wait(work: Any, *given: Any, **named: Any) -> Any:
            entry = awaited.pop(id(work), None)
            outcome = original(work, *given, **named)

            if entry is not None and entry[1]() is work:
                _end(entry[0], work)
            return outcome

        undo.callback(awaited.clear)
        undo.enter_context(patched(dist.Work, "wait", uncompiled(wait)))

    def after_wait(self, operation: Operation, work: Any) -> None:
        """For a Work on its way through C++. While we hold it, Python gets the very same object."""
        self.after_own_wait(operation, work, held=work)

    def after_own_wait(self, operation: Operation, work: Any, held: object = None) -> None:
        """For the trainer's own Work, which it may drop."""
        if work is None:
            operation.end_ns = time.monotonic_ns()
            return

        if len(self._awaited) >= AWAITED_MAX:
            self._awaited.pop(next(iter(self._awaited)), None)

        self._awaited[id(work)] = (operation, weakref.ref(work), held)

    def with_future(self, operation: Operation, work: Any) -> None:
        if work is None or self._is_closed:
            operation.end_ns = time.monotonic_ns()
        elif (future := self._future_of(operation, work, "get_future_result")) is not None:
            self._call_back(_Callback(operation, future, has_result=True))
        elif (future := self._future_of(operation, work, "get_future")) is not None:
            self._call_back(_Callback(operation, future, has_result=False))
        else:
            self.after_wait(operation, work)

    def close(self) -> None:
        """Afterwards no other thread will call us."""
        self._is_closed = True

        # The trainer can be woken before the backend's thread has ended the future that we follow.
        self._await_callbacks()

        for reference in self._callbacks.copy():
            _cut_off(reference())

        self._await_callbacks()

    def _await_callbacks(self) -> None:
        deadline = time.monotonic() + CALLBACK_SECONDS_MAX

        while self._callbacks and time.monotonic() < deadline:
            time.sleep(CALLBACK_POLL_SECONDS)

    def _future_of(self, operation: Operation, work: Any, method: str) -> Any:
        question = (operation.group, operation.name, method)

        if question not in self._lacking:
            try:
                return getattr(work, method)()
            except (AttributeError, RuntimeError):
                self._lacking.add(question)

        return None

    def _call_back(self, callback: _Callback) -> None:
        self._callbacks.add(weakref.ref(callback, self._callbacks.discard))
        callback.relay.add_done_callback(callback)


def _cut_off(callback: _Callback | None) -> None:
    if callback is not None:
        callback.cut_off()


def _end(operation: Operation, work: Any) -> None:
    now_ns = time.monotonic_ns()

    if operation.name == "receive_any" and operation.group is not None:
        with contextlib.suppress(Exception):
            operation.peer = operation.group.members[work._source_rank()]
            operation.sequence = next(operation.group.counts[operation.kind, operation.peer])

    operation.end_ns = now_ns
