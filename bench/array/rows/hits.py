"""Rows that are in GPU memory or in pinned memory, against plain gathers from there."""

from bench.array import workloads
from bench.array.stage import Stage
from bench.array.workloads import MIB
from bench.harness.errors import BenchError
from bench.harness.results import Line, Role, Table, judge

SHARES = {"GPU": 0.5, "pinned": 0.8}

METHOD = (
    "A working set of {working_set:,} MiB is gathered in a random order, in batches of {batch} MiB "
    "with no repeats, by indices that are on the GPU. Everyone is timed by the host's clock, and "
    "waits for the GPU after each batch. Every word of one pass is checked, and Forefeed's "
    "counters must show that its rows hit {level} memory. {plain} No cap is set, as all hit."
)

PLAIN = {
    "GPU": "The plain gathers are PyTorch's, also with rows seen as 16-byte elements.",
    "pinned": "The plain gathers are PyTorch's kernels reading pinned memory in place, also with "
    "rows seen as 16-byte elements, and all cores gathering into pinned memory for one copy.",
}


def compare(stage: Stage, level: str, row_bytes: int) -> Table:
    working_set_bytes = min(workloads.HIT_WORKING_SET_BYTES, stage.scale.table_bytes)
    rows = stage.rows(row_bytes)
    lines = []

    try:
        if not stage.options.prepare:
            lines = stage.call("bench.array.cached", "compete", rows, level, working_set_bytes)
    except BenchError as error:
        lines = [Line("forefeed", Role.PRODUCT, failure=str(error))]

    method = METHOD.format(
        working_set=working_set_bytes // MIB,
        batch=workloads.HIT_BATCH_BYTES // MIB,
        level=level,
        plain=PLAIN[level],
    )

    title = f"Rows of {workloads.name_of_size(row_bytes)} that hit {level} memory"
    table = Table(title, method, "million rows/s", "{:,.1f}", True, lines)

    text = f"{SHARES[level]:.0%} of the fastest plain gather from {level} memory"
    share = table.product_over(Role.PEER)

    table.targets.append(judge(text, share, "{:.0%}", lambda x: x >= SHARES[level]))
    return table


def cached_rows(stage: Stage) -> list[Table]:
    return [compare(stage, level, size) for level in SHARES for size in workloads.ROW_SIZES]
