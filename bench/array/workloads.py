"""What is gathered, from how large a table and under what cap. Fixed before the array existed."""

from dataclasses import dataclass

MIB = 2**20
GIB = 2**30

SEED = 0
ROW_SIZES = (512, 4096)

# The table is this many times the memory that anyone may cache it in.
TABLE_OVER_CACHE = 10

WINDOW = 8

# Degrees follow a power law with this exponent. --sweep adds the others, which are less skewed.
JUDGED_EXPONENT = 2.2
OTHER_EXPONENTS = (2.5, 3.0)
MEAN_DEGREE = 14
FAN_OUTS = (15, 10, 5)

# Batches keep their share of the table, about 0.5%, at every scale and for either size of row.
NODES_PER_SEED = 40_960
ROWS_PER_UNIFORM_INDEX = 256

# Neighbour sampling warms up until it has named this many distinct rows for each that would fit.
WARM_UP_FILLS = 1.25

# For rows that hit. This is 20 times the L2 cache of an H100.
HIT_WORKING_SET_BYTES = GIB
HIT_BATCH_BYTES = 256 * MIB


@dataclass(frozen=True)
class Scale:
    """`allowance_bytes` is added to everyone's cap, for the batches in hand and the interpreter."""

    table_bytes: int
    allowance_bytes: int
    timed_rows: int
    repeats: int
    bounded_seconds: float
    fio_seconds: float

    @property
    def cache_bytes(self) -> int:
        return self.table_bytes // TABLE_OVER_CACHE

    @property
    def cap_bytes(self) -> int:
        return self.cache_bytes + self.allowance_bytes


FULL = Scale(
    table_bytes=10 * GIB,
    allowance_bytes=160 * MIB,
    timed_rows=1_200_000,
    repeats=3,
    bounded_seconds=4,
    fio_seconds=4,
)

QUICK = Scale(
    table_bytes=512 * MIB,
    allowance_bytes=32 * MIB,
    timed_rows=80_000,
    repeats=1,
    bounded_seconds=0.5,
    fio_seconds=0.6,
)

# Small enough to leave most of the eight minutes of `bench/run gpu` to its other rows.
GPU = Scale(
    table_bytes=2 * GIB,
    allowance_bytes=96 * MIB,
    timed_rows=200_000,
    repeats=1,
    bounded_seconds=0.7,
    fio_seconds=1,
)


def name_of_size(row_bytes: int) -> str:
    return f"{row_bytes // 1024} KiB" if row_bytes >= 1024 else f"{row_bytes} B"
