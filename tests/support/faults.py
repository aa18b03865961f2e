"""What a test server can do wrong. A fault may change the request, the reply, or how it is sent."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message

PATIENCE_SECONDS = 120
PAUSE_SECONDS_MAX = 0.05


@dataclass
class Request:
    method: str
    path: str  # as it was sent, with its query
    headers: Message
    body: bytes
    range: tuple[int, int | None] | None  # first and last byte, as the client asked
    time: float = field(default_factory=time.monotonic)
    status: int = 0
    bytes: int = 0  # of the reply's body, so far


@dataclass
class Reply:
    """Header names are in lower case. Without a content-length, the body's own is sent."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    delay_seconds: float = 0
    bytes_per_second: float | None = None
    stop_after: int | None = None  # bytes of the body; -1 stops before the headers
    stall: bool = False  # whether a stopped reply's connection stays open


Origin = Callable[[Request], Reply]
Fault = Callable[[Request, Origin], Reply]


def _changing(**changes: object) -> Fault:
    def fault(request: Request, origin: Origin) -> Reply:
        reply = origin(request)
        vars(reply).update(changes)
        return reply

    return fault


def _flipped(content: bytes, offset: int) -> bytes:
    changed = bytearray(content)
    changed[offset] ^= 0x01
    return bytes(changed)


def delay(seconds: float) -> Fault:
    return _changing(delay_seconds=seconds)


def throttle(bytes_per_second: float) -> Fault:
    """All throttled replies of a server share the rate, as they would share a link."""
    return _changing(bytes_per_second=bytes_per_second)


def cut(after_bytes: int = -1) -> Fault:
    """Closes the connection partway. By default the origin does the work, but no reply comes."""
    return _changing(stop_after=after_bytes)


def stall(after_bytes: int = -1) -> Fault:
    """Goes silent partway, by default before the headers, until the client hangs up."""
    return _changing(stop_after=after_bytes, stall=True)


def answer(status: int = 503, code: str = "", headers: dict[str, str] | None = None) -> Fault:
    """Answers in the origin's place, with an S3 error body if there is a code."""
    body = f"<Error><Code>{code}</Code><Message>Injected.</Message></Error>" if code else ""
    return lambda request, origin: Reply(status, dict(headers or {}), body.encode())


def corrupt(offset: int = 0) -> Fault:
    """Flips a bit of the reply's body, if it is that long."""

    def fault(request: Request, origin: Origin) -> Reply:
        reply = origin(request)
        if offset < len(reply.body):
            reply.body = _flipped(reply.body, offset)
        return reply

    return fault


def corrupt_upload() -> Fault:
    def fault(request: Request, origin: Origin) -> Reply:
        request.body = _flipped(request.body, 0)
        return origin(request)

    return fault


def ignore_header(name: str) -> Fault:
    def fault(request: Request, origin: Origin) -> Reply:
        del request.headers[name]
        return origin(request)

    return fault


def ignore_range() -> Fault:
    return ignore_header("range")


class Gate:
    """A fault that holds requests, before the origin has them or after, until the block ends.
    Those that are held before go on to it only if the gate is opened."""

    def __init__(self, after=False):
        self.reached = threading.Event()
        self._after = after
        self._ended = threading.Event()
        self._open = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ended.set()

    def __call__(self, request, origin):
        reply = origin(request) if self._after else None

        self.reached.set()
        self._ended.wait(PATIENCE_SECONDS)

        if not self._open:
            return Reply(503, stop_after=-1)
        return reply or origin(request)

    def wait(self):
        assert self.reached.wait(PATIENCE_SECONDS), "the request never came"

    def open(self):
        self._open = True
        self._ended.set()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS

    while True:
        began = time.monotonic()

        if condition():
            return

        assert began < deadline, "it never happened"

        # A condition that asks a server would otherwise keep a core busy.
        time.sleep(min(0.003 + 4 * (time.monotonic() - began), PAUSE_SECONDS_MAX))
