"""Samples the process's TCP connections. A slow link makes a collective slow on every rank alike,
so only the connections can tell whose it is."""

import array
import os
import threading
import time
from dataclasses import dataclass

from forefeed import _native
from forefeed.recording.operations import Group, Operation

WATCHED_MAX = 64

# How long closing may have to wait for the watch.
SLICE_NS = 200_000_000


@dataclass(slots=True)
class _Connection:
    descriptor: int
    group: Group
    acknowledged_bytes: int
    recent_bytes: int = 0


class Links:
    def __init__(self) -> None:
        self._connections: dict[tuple[str, str], _Connection] = {}
        self._sampled_ns = time.monotonic_ns()

        self._watched: list[_Connection] = []
        self._busy_ns = array.array("Q")

    def watch(self, seconds: float, stop: threading.Event) -> None:
        """Returns after so long, or soon after `stop` is set."""
        descriptors = array.array("Q", [each.descriptor for each in self._watched])
        deadline_ns = time.monotonic_ns() + int(seconds * 1e9)

        if not descriptors:
            stop.wait(seconds)

        while not stop.is_set() and (left_ns := deadline_ns - time.monotonic_ns()) > 0:
            _native.watch_connections(descriptors, min(left_ns, SLICE_NS), self._busy_ns)

    def sample(self) -> list[Operation]:
        """A row for each connection that is new, and for each watched one that has sent."""
        began_ns, now_ns = self._sampled_ns, time.monotonic_ns()
        rows = [_row(each, now_ns, now_ns, 0) for each in self._find_connections()]

        for connection, busy_ns in zip(self._watched, self._busy_ns, strict=True):
            if connection.recent_bytes > 0 or busy_ns > 0:
                rows.append(_row(connection, began_ns, now_ns, busy_ns))

        busiest = sorted(self._connections.values(), key=lambda each: -each.recent_bytes)

        self._sampled_ns = now_ns
        self._watched = busiest[:WATCHED_MAX]
        self._busy_ns = array.array("Q", [0] * len(self._watched))
        return rows

    def _find_connections(self) -> list[_Connection]:
        """Brings the counts up to date, and returns those that are new."""
        known, self._connections = self._connections, {}
        new = []

        for connection in known.values():
            connection.recent_bytes = 0

        for descriptor in _descriptors():
            if (described := _native.describe_connection(descriptor)) is None:
                continue

            own, peer, acknowledged_bytes = described

            if (own, peer) in self._connections:
                continue

            if (found := known.get((own, peer))) is None:
                found = _Connection(
                    descriptor, Group(" ".join(sorted((own, peer)))), acknowledged_bytes
                )
                new.append(found)

            found.recent_bytes = max(acknowledged_bytes - found.acknowledged_bytes, 0)
            found.descriptor, found.acknowledged_bytes = descriptor, acknowledged_bytes
            self._connections[own, peer] = found

        return new


def _descriptors() -> list[int]:
    try:
        return [int(name) for name in os.listdir("/proc/self/fd")]
    except OSError:
        return []


def _row(connection: _Connection, start_ns: int, end_ns: int, busy_ns: int) -> Operation:
    row = Operation("link", "tcp", start_ns, end_ns, group=connection.group)
    row.bytes, row.busy_ns = connection.recent_bytes, busy_ns
    return row
