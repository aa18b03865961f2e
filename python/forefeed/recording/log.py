"""One rank's log on disk. It is cut into parts, of which the oldest go, and each part can be read
without the others. A part ends with a whole row, even after a write has failed."""

import collections
import contextlib
import os
import socket
import time
from collections.abc import Iterable
from pathlib import Path

from forefeed.recording import rows
from forefeed.recording.identity import Identity
from forefeed.recording.operations import Group, Operation

PARTS = 4
UNFINISHED_MAX = 4096


class Log:
    def __init__(self, folder: Path, identity: Identity, limit_bytes: int) -> None:
        self.identity = identity

        self._folder = folder / identity.run
        self._part_bytes_max = limit_bytes // PARTS
        self._epoch_ns = time.time_ns() - time.monotonic_ns()
        self._unfinished: collections.deque[Operation] = collections.deque(maxlen=UNFINISHED_MAX)

        # Of the newest part.
        self._part = 0
        self._written_bytes = 0
        self._held: list[str] = []
        self._held_bytes = 0
        self._declared: set[Group] = set()
        self._shown_unfinished: set[Operation] = set()

    def write(self, begun: Iterable[Operation], now_ns: int) -> None:
        """Also writes the ends of those from earlier calls. It can be called after an OSError."""
        operations = [*self._unfinished, *begun]
        ends = [operation.end_ns for operation in operations]
        ended = [pair for pair in zip(operations, ends, strict=True) if pair[1] is not None]

        self._unfinished.clear()
        self._unfinished += (op for op, end in zip(operations, ends, strict=True) if end is None)
        self._shown_unfinished.intersection_update(self._unfinished)

        for operation, end_ns in ended:
            self._hold(rows.operation_row(operation, end_ns, self._epoch_ns), operation.group)

        for operation in self._unfinished:
            if operation not in self._shown_unfinished:
                self._hold(rows.operation_row(operation, None, self._epoch_ns), operation.group)
                self._shown_unfinished.add(operation)

        self._hold(rows.pulse_row(self._epoch_ns + now_ns), None)
        self._append()

    def _hold(self, row: str, group: Group | None) -> None:
        text = self._heading_for(group) + row
        part_bytes = self._written_bytes + self._held_bytes

        if part_bytes > 0 and part_bytes + len(text) > self._part_bytes_max:
            self._begin_part()
            text = self._heading_for(group) + row

        self._held.append(text)
        self._held_bytes += len(text)

    def _heading_for(self, group: Group | None) -> str:
        heading = ""

        if self._written_bytes + self._held_bytes == 0:
            identity = self.identity
            heading = rows.rank_row(identity.rank, identity.world_size, socket.gethostname())

        if group is not None and group.members and group not in self._declared:
            self._declared.add(group)
            heading += rows.group_row(group)

        return heading

    def _begin_part(self) -> None:
        self._append()
        self._part += 1
        self._written_bytes = 0
        self._forget_what_was_said()

        if self._part >= PARTS:
            self._path_of(self._part - PARTS).unlink(missing_ok=True)

    def _forget_what_was_said(self) -> None:
        self._declared.clear()
        self._shown_unfinished.clear()

    def _path_of(self, part: int) -> Path:
        return self._folder / f"rank-{self.identity.rank}.{part:06}.jsonl"

    def _append(self) -> None:
        """The file is closed each time, so that a network file system shows it to its readers."""
        path = self._path_of(self._part)
        text = "".join(self._held).encode()
        self._held, self._held_bytes = [], 0

        if not text:
            return

        try:
            if self._written_bytes == 0:
                self._folder.mkdir(parents=True, exist_ok=True)

            with path.open("ab") as file:
                is_as_left = file.tell() == self._written_bytes

                if is_as_left:
                    file.write(text)
        except OSError:
            self._undo_append(path)
            raise

        if not is_as_left:
            self._undo_append(path)
            raise FileNotFoundError(f"{path} was changed by another program")

        self._written_bytes += len(text)

    def _undo_append(self, path: Path) -> None:
        self._forget_what_was_said()

        with contextlib.suppress(OSError):
            if 0 < self._written_bytes <= path.stat().st_size:
                os.truncate(path, self._written_bytes)
                return

            path.unlink()

        self._written_bytes = 0
