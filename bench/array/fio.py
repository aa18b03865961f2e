"""How many random reads a second the table's disk gives, at fio's best settings."""

import functools
import itertools
import json
import shutil
import subprocess
from pathlib import Path

from bench.harness import usage
from bench.harness.errors import require
from bench.harness.results import Reading
from bench.harness.settings import Settings

ENGINES = ("io_uring", "libaio")
DEPTHS = (32, 256)
PAGE_BYTES = 4096

# Of a timed run, for each candidate.
SWEEP_SHARE = 0.25


def is_installed() -> bool:
    return shutil.which("fio") is not None


def reads_per_second(path: Path, settings: Settings, seconds: float) -> float:
    """Zero for settings that the kernel or the disk refuses."""
    command = ["fio", "--name=rows", f"--filename={path.name}", "--readonly", "--rw=randread"]
    command += ["--direct=1", "--norandommap", "--randrepeat=0", "--gtod_reduce=1", "--thread"]
    command += ["--time_based", f"--runtime={seconds * 1000:.0f}ms", "--group_reporting"]
    command += ["--output-format=json", *(f"--{name}={value}" for name, value in settings.items())]

    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)

    if done.returncode != 0:
        return 0

    return json.loads(done.stdout[done.stdout.index("{") :])["jobs"][0]["read"]["iops"]


@functools.cache
def best_settings(path: Path, row_bytes: int, seconds: float) -> Settings:
    """The engine, then the queues, then the block: some disks are faster with whole pages."""
    rate = functools.cache(lambda items: reads_per_second(path, dict(items), seconds))

    def fastest(candidates: list[Settings]) -> Settings:
        return max(candidates, key=lambda settings: rate(tuple(settings.items())))

    start = {"ioengine": ENGINES[0], "bs": PAGE_BYTES, "numjobs": 1, "iodepth": DEPTHS[-1]}
    queues = itertools.product(sorted({1, min(usage.core_count(), 4)}), DEPTHS)

    best = fastest([start | {"ioengine": engine} for engine in ENGINES])
    best = fastest([best | {"numjobs": jobs, "iodepth": depth} for jobs, depth in queues])

    return fastest([best, best | {"bs": row_bytes}])


def measure(path: Path, row_bytes: int, seconds: float) -> Reading:
    settings = best_settings(path, row_bytes, SWEEP_SHARE * seconds)
    rate = reads_per_second(path, settings, seconds)

    require(rate > 0, f"fio cannot read {path} with O_DIRECT")
    return Reading(rate, "{ioengine}, {bs} B, {numjobs} x {iodepth} in flight".format(**settings))
