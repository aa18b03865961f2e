"""The rows of an operation log, as JSON Lines. docs/operation-log.md describes the format."""

import functools
import json
from collections.abc import Iterable

from forefeed.recording.operations import Group, Operation

VERSION = 1

_quoted = functools.lru_cache(maxsize=4096)(json.dumps)


def rank_row(rank: int, world_size: int, machine: str) -> str:
    row = {"kind": "rank", "rank": rank, "world_size": world_size, "machine": machine}
    return json.dumps(row | {"version": VERSION}, separators=(",", ":")) + "\n"


def pulse_row(calendar_ns: int) -> str:
    """Says that the rank was alive then, and that what is unfinished was still so."""
    return f'{{"kind":"rank","end":{_seconds(calendar_ns)}}}\n'


def group_row(group: Group) -> str:
    row = {"kind": "group", "group": group.name, "name": group.description}
    return json.dumps(row | {"members": _ranges(group.members)}, separators=(",", ":")) + "\n"


def operation_row(operation: Operation, end_ns: int | None, epoch_ns: int) -> str:
    """Another thread may be setting the end, so the caller reads it. `epoch_ns` is the calendar's
    time at the zero of the monotonic clock."""
    row = f'{{"kind":"{operation.kind}","name":{_quoted(operation.name)}'
    row += f',"start":{_seconds(epoch_ns + operation.start_ns)}'

    if end_ns is not None:
        row += f',"end":{_seconds(epoch_ns + end_ns)}'
    if operation.step is not None:
        row += f',"step":{operation.step}'
    if operation.group is not None:
        row += f',"group":{_quoted(operation.group.name)}'
    if operation.sequence is not None:
        row += f',"sequence":{operation.sequence}'
    if operation.peer is not None:
        row += f',"peer":{operation.peer}'
    if operation.bytes is not None:
        row += f',"bytes":{operation.bytes}'
    if operation.busy_ns is not None:
        row += f',"busy":{_seconds(operation.busy_ns)}'

    return row + "}\n"


def _seconds(time_ns: int) -> str:
    digits = str(time_ns).zfill(10)
    return f"{digits[:-9]}.{digits[-9:]}"


def _ranges(members: Iterable[int]) -> str:
    """Such as "0-7 16 24-56:8"."""
    ranks = sorted(members)
    words = []
    first = 0

    while first < len(ranks):
        last = min(first + 1, len(ranks) - 1)
        stride = ranks[last] - ranks[first]

        while last + 1 < len(ranks) and ranks[last + 1] - ranks[last] == stride:
            last += 1

        if last - first < 2:
            last = first
            words.append(str(ranks[first]))
        else:
            words.append(f"{ranks[first]}-{ranks[last]}" + (f":{stride}" if stride > 1 else ""))

        first = last + 1

    return " ".join(words)
