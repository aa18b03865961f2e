"""Where the benchmarks keep what they generate, and what they do to whole folders."""

import contextlib
import os
import shutil
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BENCH = CHECKOUT / "bench"
WORK = Path(os.environ.get("FOREFEED_BENCH_DIR") or CHECKOUT / "build" / "bench").resolve()

DATA = WORK / "data"
LOGS = WORK / "logs"
SCRATCH = WORK / "scratch"

READ_STEP_BYTES = 1 << 20
STAT_BLOCK_BYTES = 512


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def make_empty(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True, mode=0o700)
    return folder


def files_under(folder: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def disk_bytes(folder: Path) -> int:
    """The space that a folder takes, while another process may be deleting from it."""
    total = 0

    for path in files_under(folder):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * STAT_BLOCK_BYTES

    return total


def read_into_page_cache(folder: Path) -> None:
    buffer = bytearray(READ_STEP_BYTES)

    for path in filter(Path.is_file, files_under(folder)):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def drop_from_page_cache(folder: Path) -> None:
    """What has not been synced stays, and so does what somebody has mapped."""
    for path in filter(Path.is_file, files_under(folder)):
        with contextlib.suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
