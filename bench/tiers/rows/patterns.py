"""Two patterns that defeat LRU: shuffled epochs, and a scan. No target rests on either."""

import functools

from bench.harness.results import Table
from bench.tiers import hit_rates, traces
from bench.tiers.stage import Stage
from bench.tiers.workloads import BLOCK_BYTES, EPOCHS_SHARE

EPOCHS_METHOD = (
    "{epochs} epochs over {blocks:,} blocks, each in a new order, with no intents. Once the cache "
    "is full, no policy can hit more than the share that it holds, and never evicting does that."
)

SCAN_METHOD = (
    "{scan.hot_reads:,} uniform reads of {scan.hot_blocks:,} hot blocks, with room for {count:,}. "
    "In the middle third, each is followed by {scan.scanned_per_read} blocks that are read once. "
    "A policy that loses no hot block to them equals Belady."
)


@functools.cache
def shuffled_epochs(stage: Stage) -> list[Table]:
    blocks, epochs = stage.workload.epoch_blocks, stage.workload.epochs
    trace = traces.written("epochs", traces.epoch_keys(blocks, epochs))
    lines = hit_rates.compare(stage, trace, round(EPOCHS_SHARE * blocks) * BLOCK_BYTES)

    title = f"Shuffled epochs, {EPOCHS_SHARE:.0%} cached"
    return [hit_rates.table_of(title, EPOCHS_METHOD.format(epochs=epochs, blocks=blocks), lines)]


@functools.cache
def one_pass_scan(stage: Stage) -> list[Table]:
    scan = stage.workload.scan
    count = round(scan.cache_over_hot_set * scan.hot_blocks)
    trace = traces.written("scan", traces.scan_keys(scan))
    lines = hit_rates.compare(stage, trace, count * BLOCK_BYTES)

    method = SCAN_METHOD.format(scan=scan, count=count)
    return [hit_rates.table_of("A hot set and a one-pass scan", method, lines)]
