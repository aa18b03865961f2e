"""Public traces of a web shop's and a database's caches, which have no intents."""

import functools
import statistics

from bench.harness.results import Table, Target, judge
from bench.tiers import hit_rates, peers, traces
from bench.tiers.stage import Stage
from bench.tiers.workloads import BLOCK_BYTES, PUBLIC_SHARES, PUBLIC_TRACES

POINTS_MAX = 1

ABOVE_LRU = "never below LRU"
NEAR_BEST = f"within {POINTS_MAX} point of the better of ARC and S3-FIFO on average"

METHOD = (
    "The traces are by headissue GmbH, Jens Wilke (CC BY 4.0). They hold keys alone: each stands "
    "for one block, and reads are evenly spaced. The better of ARC and S3-FIFO is chosen anew for "
    "each trace and size."
)


@functools.cache
def at_each_size(stage: Stage, name: str) -> list[Table]:
    keys = traces.public_keys(stage.options.traces, name)[: stage.workload.public_reads_max]
    trace = traces.written(name, keys)
    tables = []

    for share in PUBLIC_SHARES:
        count = int(share * trace.block_count)
        lines = hit_rates.compare(stage, trace, count * BLOCK_BYTES)
        title = f"{name}, {share:.0%} of the keys cached"
        tables.append(hit_rates.table_of(title, f"{trace}, with room for {count:,}.", lines))

    return tables


def judge_all(tables: list[Table]) -> list[Target]:
    over_lru = [hit_rates.lead_over(table, peers.LRU) for table in tables]
    over_best = [hit_rates.lead_over(table, peers.ARC, peers.S3_FIFO) for table in tables]

    least = None if None in over_lru else round(min(over_lru), 6)
    mean = None if None in over_best else statistics.mean(over_best)

    return [
        judge(ABOVE_LRU, least, "{:+.2f} at worst", lambda x: x >= 0),
        judge(NEAR_BEST, mean, "{:+.2f}", lambda x: x >= -POINTS_MAX),
    ]


def public_traces(stage: Stage) -> list[Table]:
    if stage.options.traces is None:
        skipped = hit_rates.table_of("Public traces", "Skipped: give --traces FOLDER.", [])
        skipped.targets = [Target(ABOVE_LRU), Target(NEAR_BEST)]
        return [skipped]

    tables = [table for name in PUBLIC_TRACES for table in at_each_size(stage, name)]
    means = hit_rates.table_of("The mean of those", METHOD, hit_rates.means_of(tables))
    means.targets = judge_all(tables)

    return [*tables, means]
