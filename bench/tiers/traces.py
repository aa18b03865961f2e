"""Makes and reads the series of reads that Forefeed and the peers are both given."""

import csv
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.harness import folders
from bench.harness.errors import BenchError, require
from bench.tiers.workloads import BLOCK_BYTES, SEED, Drift, Scan

FIRST_SECOND = 1_700_000_000
READS_PER_SECOND = 50


@dataclass(frozen=True, eq=False)
class Trace:
    """`path` is what the simulator reads. A block's size is not always what was read of it."""

    path: Path
    keys: np.ndarray
    sizes: np.ndarray
    read_bytes: int

    @property
    def first_reads(self) -> np.ndarray:
        """The place of each block's first read, in order."""
        return np.sort(np.unique(self.keys, return_index=True)[1])

    @property
    def block_count(self) -> int:
        return len(self.first_reads)

    @property
    def distinct_bytes(self) -> int:
        return int(self.sizes[self.first_reads].sum())

    def __str__(self) -> str:
        return f"{len(self.keys):,} reads of {self.block_count:,} blocks"


def written(name: str, keys: np.ndarray, reads_per_second: int = READS_PER_SECOND) -> Trace:
    """Whole reads of blocks of one size, evenly spaced in time."""
    path = folders.SCRATCH / f"{name}.csv"

    with path.open("w") as file:
        file.write("time,key,size\n")
        file.writelines(
            f"{FIRST_SECOND + number / reads_per_second:.3f},{key},{BLOCK_BYTES}\n"
            for number, key in enumerate(keys.tolist())
        )

    return Trace(path, keys, np.full(len(keys), BLOCK_BYTES), len(keys) * BLOCK_BYTES)


def recorded(path: Path) -> Trace:
    """The reads of an access log, in the order of their times."""
    require(path.exists(), "nothing was recorded")

    with path.open(newline="") as file:
        events = list(csv.DictReader(file))

    require(not any(event["lost"] for event in events), "the access log has lost some accesses")
    reads = [event for event in events if event["event"] == "read"]
    require(bool(reads), "the access log holds no read")

    reads.sort(key=lambda read: int(read["time"].replace(".", "")))
    keys = np.unique([read["key"] for read in reads], return_inverse=True)[1]
    sizes = np.array([int(read["size"]) for read in reads])

    return Trace(path, keys, sizes, sum(int(read["bytes"]) for read in reads))


def public_keys(folder: Path, name: str) -> np.ndarray:
    path = folder / f"{name}.trace.xz"

    try:
        return np.frombuffer(lzma.decompress(path.read_bytes()), ">u4").astype(np.int64)
    except (OSError, lzma.LZMAError, ValueError) as error:
        raise BenchError(f"{path} is not an xz of 32-bit keys: {error}") from None


def drifting_keys(drift: Drift, stay: int | None) -> np.ndarray:
    """The hot set is a window that slides round a shuffled ring of the blocks."""
    generator = np.random.default_rng(SEED)
    hot_count = round(drift.blocks * drift.hot_share)
    is_hot = generator.random(drift.reads) < drift.hot_read_share

    inside = generator.integers(0, hot_count, drift.reads)
    outside = generator.integers(hot_count, drift.blocks, drift.reads)
    start = np.cumsum(is_hot) // stay if stay else 0

    ring = generator.permutation(drift.blocks)
    return ring[(start + np.where(is_hot, inside, outside)) % drift.blocks]


def epoch_keys(blocks: int, epochs: int) -> np.ndarray:
    generator = np.random.default_rng(SEED)
    return np.concatenate([generator.permutation(blocks) for _ in range(epochs)])


def scan_keys(scan: Scan) -> np.ndarray:
    hot = np.random.default_rng(SEED).integers(0, scan.hot_blocks, scan.hot_reads)
    before, during, after = np.array_split(hot, 3)

    scanned = scan.hot_blocks + np.arange(len(during) * scan.scanned_per_read)
    mixed = np.column_stack([during, scanned.reshape(len(during), -1)])

    return np.concatenate([before, mixed.ravel(), after])
