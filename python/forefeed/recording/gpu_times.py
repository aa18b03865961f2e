"""Times operations on a GPU, where the host only queues them. The trainer records two CUDA events
for each, and the writing thread reads those that are done. Neither waits for the GPU."""

import collections
import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from forefeed.recording.operations import Operation, Operations

PENDING_MAX = 16_384

LAST_SECONDS_MAX = 1
LAST_POLL_SECONDS = 0.01

# CU_STREAM_CAPTURE_MODE_RELAXED.
_RELAXED = 2


@dataclass(slots=True)
class _Timing:
    operation: Operation
    device: torch.device
    start: Any
    end: Any = None
    has_started: bool = False


class GpuTimes:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._pending: collections.deque[_Timing] = collections.deque(maxlen=PENDING_MAX)
        self._has_failed = False

        # For each device, an event that is done, and its time on the host's clock.
        self._anchors: dict[torch.device, tuple[Any, int]] = {}

    def begin(self, operation: Operation, device: torch.device) -> Callable[..., None] | None:
        """Returns what is to be called with it and its Work. A graph's are not recorded."""
        try:
            if self._has_failed or torch.cuda.is_current_stream_capturing():
                return None

            timing = _Timing(operation, device, _event_on(device))
        except Exception as error:
            self._give_up(error)
            return None

        self._pending.append(timing)
        return lambda _, work: self._follow(timing, work)

    def collect(self, is_last: bool) -> None:
        deadline = time.monotonic() + (LAST_SECONDS_MAX if is_last else 0)

        try:
            while self._pending and not self._has_failed:
                self._read_events()

                if time.monotonic() >= deadline:
                    break
                time.sleep(LAST_POLL_SECONDS)
        except Exception as error:
            self._give_up(error)

    def _follow(self, timing: _Timing, work: Any) -> None:
        def mark_end(_: object = None) -> None:
            try:
                timing.end = _event_on(timing.device)
            except Exception as error:
                self._give_up(error)

        # Without a Work, the operation is on the caller's stream. A future's callback runs at once,
        # on a stream that waits for the operation. One within a batch has no future of its own.
        try:
            future = None if work is None else work.get_future()
        except RuntimeError:
            future = None

        if future is None:
            mark_end()
        else:
            future.add_done_callback(mark_end)

    def _read_events(self) -> None:
        # Or a question from this thread would spoil a graph that the trainer is capturing.
        mode = ctypes.c_int(_RELAXED)
        ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))

        for _ in range(len(self._pending)):
            timing = self._pending.popleft()
            operation = timing.operation

            with torch.cuda.device(timing.device):
                if not timing.has_started and timing.start.query():
                    self._place_start(timing)

                if timing.has_started and timing.end is not None and timing.end.query():
                    length_ns = max(_between_ns(timing.start, timing.end), 0)
                    operation.end_ns = operation.start_ns + length_ns
                else:
                    self._pending.append(timing)

    def _place_start(self, timing: _Timing) -> None:
        """No event comes before its launch, or after now. That ties the GPU's clock to the host's
        whenever the GPU has caught up."""
        operation = timing.operation

        if (anchor := self._anchors.get(timing.device)) is not None:
            event, event_ns = anchor
            start_ns = max(event_ns + _between_ns(event, timing.start), operation.start_ns)
            operation.start_ns = min(start_ns, time.monotonic_ns())

        self._anchors[timing.device] = (timing.start, operation.start_ns)
        self._operations.queue.append(operation)
        timing.has_started = True

    def _give_up(self, error: Exception) -> None:
        self._has_failed = True

        message = f"the recorder cannot time operations on the GPU, and leaves them out: {error!r}"
        self._operations.warn_once("gpu", message)


def _event_on(device: torch.device) -> Any:
    event = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
    return torch.cuda.current_stream(device).record_event(event)


def _between_ns(earlier: Any, later: Any) -> int:
    return int(earlier.elapsed_time(later) * 1e6)
