"""Makes a cgroup with a limit on memory, page cache included, nested under our own.

A process that joins is charged for what it takes from then on. What it already holds, and what is
already in the page cache, stays on the account of whoever first touched it.
"""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

from bench.harness import usage
from bench.harness.cgroups import NEEDS, own_group
from bench.harness.errors import BenchError, require


def members(group: Path) -> list[int]:
    return [int(word) for word in (group / "cgroup.procs").read_text().split()]


def move_members(source: Path, target: Path) -> None:
    for process_id in members(source):
        with contextlib.suppress(ProcessLookupError):
            (target / "cgroup.procs").write_text(str(process_id))


def is_stranger(process_id: int) -> bool:
    """Anything but the shell session that we run in, and what that has started."""
    try:
        while process_id > 1 and os.getsid(process_id) != os.getsid(0):
            process_id = int(usage.status_fields(process_id)[usage.PARENT_FIELD])
    except (FileNotFoundError, ProcessLookupError):
        return False

    return process_id <= 1


def step_aside(parent: Path, undo: contextlib.ExitStack) -> None:
    """Empties our group into a child of it, for the time being."""
    strangers = list(filter(is_stranger, members(parent)))
    require(not strangers, f"{parent} holds others' processes too: capping memory needs {NEEDS}")

    aside = parent / f"forefeed-aside-{os.getpid()}"
    aside.mkdir()
    undo.callback(aside.rmdir)

    undo.callback(move_members, aside, parent)
    move_members(parent, aside)


def hand_down_controller(parent: Path, undo: contextlib.ExitStack) -> None:
    """In version 2, only the root or a group with no process can give it to its children."""
    controllers = (parent / "cgroup.controllers").read_text().split()
    handed_down = parent / "cgroup.subtree_control"

    require("memory" in controllers, f"{parent} has no memory controller: a cap needs {NEEDS}")

    if "memory" in handed_down.read_text().split():
        return

    try:
        handed_down.write_text("+memory")
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise

        step_aside(parent, undo)
        handed_down.write_text("+memory")

    undo.callback(handed_down.write_text, "-memory")


def set_limits(group: Path, memory_file: str, size_bytes: int, swap_file: str, swap: int) -> None:
    (group / memory_file).write_text(str(size_bytes))

    # It is absent where the kernel does not count swap.
    if (group / swap_file).exists():
        (group / swap_file).write_text(str(swap))


@contextlib.contextmanager
def capped_group(size_bytes: int) -> Iterator[Path]:
    """Yields the file to which a process writes its id to join. It must end within the block."""
    parent = own_group("memory")
    group = parent / f"forefeed-memory-{os.getpid()}"
    is_version_2 = (parent / "cgroup.controllers").exists()

    with contextlib.ExitStack() as undo:
        try:
            if is_version_2:
                hand_down_controller(parent, undo)

            group.mkdir()
            undo.callback(group.rmdir)

            if is_version_2:
                set_limits(group, "memory.max", size_bytes, "memory.swap.max", 0)
            else:
                with_swap = "memory.memsw.limit_in_bytes"
                set_limits(group, "memory.limit_in_bytes", size_bytes, with_swap, size_bytes)
        except OSError as error:
            raise BenchError(f"capping memory needs {NEEDS}: {error}") from None

        yield group / "cgroup.procs"


def obstacle() -> str | None:
    """Why no cap can be set here, if none can."""
    try:
        with capped_group(2**30):
            return None
    except BenchError as error:
        return str(error)
