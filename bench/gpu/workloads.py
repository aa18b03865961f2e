"""The work of the rows on pictures. These parameters are fixed before any tuning."""

from dataclasses import dataclass
from pathlib import Path

BATCH_SIZE = 256
CLASSES = 1000
TARGET_SHARE = 0.97

# Drawing a picture is slow, so each is stored several times.
PICTURES = 2048
SAMPLES = 4 * PICTURES


@dataclass(frozen=True)
class Data:
    """The same JPEGs, as files and as shards."""

    files: Path
    shards: Path


@dataclass(frozen=True)
class Feed:
    """One source of batches: a line of a table."""

    contender: str
    decode: str = "cpu"
    threads: int | None = None
    uses_engines: bool = True


@dataclass(frozen=True)
class Timing:
    settling_steps: int
    timed_steps: int
    repeats: int


@dataclass(frozen=True)
class Rate:
    pictures_a_second: float
    cpu_ms_each: float
