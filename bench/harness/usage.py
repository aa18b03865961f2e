"""Reads the processor time and memory that a trial has used, and readies memory for the next."""

import contextlib
import mmap
import os
import re
from pathlib import Path

# Own and reaped times in /proc/PID/stat, counted from the field after the command's name.
TIME_FIELDS = slice(11, 15)
PARENT_FIELD = 1

# Idle and waiting for I/O, in a core's line of /proc/stat.
IDLE_FIELDS = slice(4, 6)


def cpu_seconds(group: int | None = None) -> float:
    """User and system time of all threads and processes of a process group, running or reaped.
    By default that is this trial."""
    ticks = 0

    for process_id in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if os.getpgid(int(process_id)) == (group or os.getpgrp()):
                ticks += ticks_of(int(process_id))

    return ticks / os.sysconf("SC_CLK_TCK")


def process_cpu_seconds(process_id: int) -> float:
    return ticks_of(process_id) / os.sysconf("SC_CLK_TCK")


def status_fields(process_id: int) -> list[bytes]:
    return Path(f"/proc/{process_id}/stat").read_bytes().rpartition(b")")[2].split()


def ticks_of(process_id: int) -> int:
    return sum(map(int, status_fields(process_id)[TIME_FIELDS]))


def peak_resident_bytes() -> int:
    """The most memory that this process has held so far, mapped files included."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def disk_read_bytes(process_id: int) -> int:
    """What a process has read that the page cache did not have."""
    counters = Path(f"/proc/{process_id}/io").read_text()
    return int(re.search(r"^read_bytes: (\d+)", counters, re.MULTILINE)[1])


def touch_free_memory(size_bytes: int) -> None:
    """A virtual machine may hand idle memory back to its host, and then take seconds a gigabyte to
    get it again. Without this, that cost would fall on whoever follows a frugal contender."""
    with mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)

        for offset in range(0, size_bytes, mmap.PAGESIZE):
            memory[offset] = 1


def confine(process_id: int, cores: set[int]) -> None:
    """Keeps every thread of a process to these cores, and so the threads that they start."""
    confined = set()

    while threads := set(os.listdir(f"/proc/{process_id}/task")) - confined:
        for thread in threads:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

        confined |= threads


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def family_cpu_seconds(process_id: int) -> float:
    """Of a process and its descendants, whatever their process groups."""
    children: dict[int, list[int]] = {}

    for other in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children.setdefault(int(status_fields(other)[PARENT_FIELD]), []).append(other)

    family = [process_id]
    seconds = 0.0

    while family:
        member = family.pop()
        family += children.get(member, [])

        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            seconds += process_cpu_seconds(member)

    return seconds


def idle_seconds() -> float:
    """Summed over the cores that we may use, since the machine started."""
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    lines = map(str.split, Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(count) for line in lines if line[0] in ours for count in line[IDLE_FIELDS])

    return ticks / os.sysconf("SC_CLK_TCK")
