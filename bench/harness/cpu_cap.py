"""Makes a cgroup with a quota of processor time, nested under our own, as a container has."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from bench.harness.cgroups import NEEDS, own_group
from bench.harness.errors import BenchError

# The default of the kernel, Docker and Kubernetes.
PERIOD_US = 100_000


def limit_version_1(group: Path, quota_us: int) -> None:
    (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
    (group / "cpu.cfs_quota_us").write_text(str(quota_us))


def limit_version_2(group: Path, quota_us: int, undo: contextlib.ExitStack) -> None:
    if "cpu" not in (group.parent / "cgroup.controllers").read_text().split():
        raise BenchError(f"{group.parent} has no cpu controller: capping the CPU needs {NEEDS}")

    # A group that holds processes, as ours does, can give controllers to threaded children only.
    (group / "cgroup.type").write_text("threaded")
    handed_down = group.parent / "cgroup.subtree_control"

    if "cpu" not in handed_down.read_text().split():
        handed_down.write_text("+cpu")
        undo.callback(handed_down.write_text, "-cpu")

    (group / "cpu.max").write_text(f"{quota_us} {PERIOD_US}")


@contextlib.contextmanager
def capped_group(cores: float) -> Iterator[Path]:
    """Yields the file to which a process writes its id to join. It must end within the block."""
    group = own_group("cpu") / f"forefeed-bench-{os.getpid()}"
    quota_us = round(cores * PERIOD_US)

    with contextlib.ExitStack() as undo:
        try:
            group.mkdir()
            undo.callback(group.rmdir)

            if (group / "cgroup.controllers").exists():
                limit_version_2(group, quota_us, undo)
            else:
                limit_version_1(group, quota_us)
        except OSError as error:
            raise BenchError(f"capping the CPU needs {NEEDS}: {error}") from None

        yield group / "cgroup.procs"
