"""What is read, and through which caches. These were fixed before any result was seen."""

from dataclasses import dataclass

from bench.gateway.workloads import KIB, MIB, Objects

SEED = 0

# Of every key in a trace that has no sizes of its own.
BLOCK_BYTES = 2 * MIB

# Of a GB for a month: SSD, hard disk and the origin.
HOT_PRICE, WARM_PRICE, ORIGIN_PRICE = 0.8, 0.15, 0.02

# Two folders on one disk measure alike, so a live node is told what they stand for.
HOT_LATENCY, WARM_LATENCY, ORIGIN_LATENCY = "0.1ms", "10ms", "30ms"

PUBLIC_TRACES = ("web07", "orm-busy")
PUBLIC_SHARES = (0.01, 0.05, 0.2)

EPOCHS_SHARE = 0.5


@dataclass(frozen=True)
class Mix:
    """A training run. After each epoch it saves, and an evaluator loads that checkpoint and reads
    the validation set. Half way, the trainer also loads it, as after a spike in the loss."""

    train_samples: int
    validation_samples: int
    tensors: int
    epochs: int

    sample_bytes: int = 16 * KIB
    tensor_bytes: int = 3 * MIB
    batch_size: int = 64
    step_seconds: float = 0.004

    # A large dataset's default. One as small as this would be a single window.
    windows: int = 64

    # The caches, as shares of the two datasets. The run is recorded with the smallest.
    shares: tuple[float, ...] = (0.25, 0.5, 0.75)

    @property
    def train_bytes(self) -> int:
        return self.train_samples * self.sample_bytes

    @property
    def data_bytes(self) -> int:
        return (self.train_samples + self.validation_samples) * self.sample_bytes


@dataclass(frozen=True)
class Drift:
    """The oldest block leaves the hot set whenever a new one joins. A speed is given as the reads
    that a block gets while it is hot, and None is a set that stands still."""

    blocks: int
    reads: int
    stays: tuple[int | None, ...]

    judged_stay: int = 100
    hot_share: float = 0.13
    hot_read_share: float = 0.8
    reads_per_second: int = 50

    # The cache at which hit rates are compared, as a share of the blocks.
    compared_share: float = 0.15


@dataclass(frozen=True)
class Scan:
    """Reads of a hot set. In their middle third, each is followed by blocks that are read once."""

    hot_blocks: int
    hot_reads: int

    scanned_per_read: int = 2
    cache_over_hot_set: float = 1.25


@dataclass(frozen=True)
class Migration:
    """`steady` is read at a fixed rate, while one of two `moved` takes the other's place."""

    steady: Objects
    moved: Objects
    seconds: float
    repeats: int

    read_bytes: int = 128 * KIB
    reads_per_second: int = 1000
    memory_bytes: int = 16 * MIB


@dataclass(frozen=True)
class Live:
    """Whole objects are read with a drifting hot set. The tiers are shares of all their bytes."""

    objects: Objects
    reads: int

    stay: int = 30
    reads_per_second: int = 800
    memory_bytes: int = 8 * MIB
    hot_share: float = 0.15
    warm_share: float = 0.35


@dataclass(frozen=True)
class Workload:
    mix: Mix
    public_reads_max: int | None
    drift: Drift
    epoch_blocks: int
    epochs: int
    scan: Scan
    migration: Migration
    live: Live
    block_counts: tuple[int, ...]


FULL = Workload(
    mix=Mix(train_samples=32_768, validation_samples=4096, tensors=16, epochs=6),
    public_reads_max=None,
    drift=Drift(blocks=2000, reads=200_000, stays=(None, 300, 100, 30, 10)),
    epoch_blocks=10_000,
    epochs=10,
    scan=Scan(hot_blocks=2000, hot_reads=60_000),
    migration=Migration(Objects(1, 128 * MIB), Objects(2, 384 * MIB), seconds=3, repeats=9),
    live=Live(Objects(1500, 256 * KIB), reads=12_000),
    block_counts=(100_000, 1_000_000, 10_000_000),
)

QUICK = Workload(
    mix=Mix(train_samples=8192, validation_samples=1024, tensors=4, epochs=4),
    public_reads_max=50_000,
    drift=Drift(blocks=500, reads=30_000, stays=(100,)),
    epoch_blocks=2000,
    epochs=10,
    scan=Scan(hot_blocks=500, hot_reads=15_000),
    migration=Migration(Objects(1, 64 * MIB), Objects(2, 160 * MIB), seconds=1, repeats=1),
    live=Live(Objects(600, 256 * KIB), reads=3000),
    block_counts=(30_000, 300_000),
)
