"""What a rank has done, on its way from the trainer to the log. The trainer only appends to a
bounded queue and sets an end: it takes no lock, and does no I/O."""

import collections
import contextlib
import itertools
import threading
import time
from dataclasses import dataclass, field

from forefeed import errors
from forefeed.waits import Kind

QUEUED_MAX = 65_536


@dataclass(frozen=True, eq=False)
class Group:
    """A connection is a group with no members. `counts` numbers operations by kind and peer."""

    name: str
    description: str = ""
    members: tuple[int, ...] = ()
    is_on_host: bool = True
    counts: "dict[tuple[str, int | None], itertools.count[int]]" = field(
        default_factory=lambda: collections.defaultdict(itertools.count)
    )


@dataclass(slots=True, eq=False)
class Operation:
    """Times are monotonic. One that has failed never ends: a time-out must look like its hang."""

    kind: str
    name: str
    start_ns: int
    end_ns: int | None = None
    step: int | None = None
    group: Group | None = None
    sequence: int | None = None
    peer: int | None = None
    bytes: int | None = None
    busy_ns: int | None = None


class Operations:
    def __init__(self) -> None:
        self.queue: collections.deque[Operation] = collections.deque(maxlen=QUEUED_MAX)
        self.step = 0

        self._step_start_ns = time.monotonic_ns()
        self._trainer = threading.get_ident()
        self._is_waiting = False
        self._troubles: set[str] = set()

    def end_step(self) -> None:
        now_ns = time.monotonic_ns()

        self.queue.append(Operation("step", "step", self._step_start_ns, now_ns, self.step))
        self.step += 1
        self._step_start_ns = now_ns
        self._trainer = threading.get_ident()

    def waiting(self, kind: Kind, name: str) -> "_Wait":
        return _Wait(self, kind, name)

    def warn_once(self, topic: str, message: str) -> None:
        if topic in self._troubles:
            return

        self._troubles.add(topic)

        # Even where warnings are errors, the recorder's troubles do not stop the training.
        with contextlib.suppress(errors.ForefeedWarning):
            errors.warn(message)


class _Wait:
    """Only the trainer's outermost wait counts: a thread that prefetches holds nobody up."""

    def __init__(self, owner: Operations, kind: Kind, name: str) -> None:
        self._owner = owner
        self._kind = kind
        self._name = name
        self._operation: Operation | None = None

    def __enter__(self) -> None:
        owner = self._owner

        if not owner._is_waiting and threading.get_ident() == owner._trainer:
            now_ns = time.monotonic_ns()
            self._operation = Operation(self._kind, self._name, now_ns, None, owner.step)

            owner.queue.append(self._operation)
            owner._is_waiting = True

    def __exit__(self, *_: object) -> None:
        if self._operation is not None:
            self._owner._is_waiting = False
            self._operation.end_ns = time.monotonic_ns()
