"""The cheapest layout that serves most reads of a drifting hot set from the hot tier."""

import bisect
import functools
import math
from collections.abc import Callable

from bench.harness.errors import require
from bench.harness.results import Entry, Line, Reading, Role, Table, judge
from bench.tiers import hit_rates, peers, product, traces
from bench.tiers.stage import PRODUCT, Stage
from bench.tiers.traces import Trace
from bench.tiers.workloads import BLOCK_BYTES, HOT_PRICE, ORIGIN_PRICE, WARM_PRICE

HOT_HIT_RATE = 0.8
COST_PERCENT_MAX = 35

PRICES = ["--prices", f"{HOT_PRICE},{WARM_PRICE},{ORIGIN_PRICE}"]

METHOD = (
    "{drift.hot_read_share:.0%} of {drift.reads:,} reads go to {drift.hot_share:.0%} of "
    "{drift.blocks:,} blocks, and the rest to the others, both uniformly. The oldest block leaves "
    "the hot set whenever a new one joins. The hot tier must serve {rate:.0%} of all reads, from a "
    "cold start. Forefeed's simulator searches for the layout; a peer gets the smallest SSD that "
    f"is enough. The origin keeps everything at {ORIGIN_PRICE} a GB, and SSD costs {HOT_PRICE}. A "
    f"hard disk, at {WARM_PRICE}, adds no hits in the hot tier, so one line has one by force."
)


@functools.cache
def trace_of(stage: Stage, stay: int | None) -> Trace:
    drift = stage.workload.drift
    keys = traces.drifting_keys(drift, stay)

    return traces.written(f"drift-{stay}", keys, drift.reads_per_second)


def describe(stay: int | None) -> str:
    return f"a block is hot for {stay} reads" if stay else "the hot set stands still"


def cost_percent(trace: Trace, hot_bytes: int, warm_bytes: int) -> float:
    cost = hot_bytes * HOT_PRICE + warm_bytes * WARM_PRICE + trace.distinct_bytes * ORIGIN_PRICE
    return 100 * cost / (trace.distinct_bytes * HOT_PRICE)


def smallest_size(trace: Trace, hot_hit_rate: Callable[[int], float], step_bytes: int) -> int:
    everything = trace.distinct_bytes
    sizes = [*range(everything // 100, everything, step_bytes), everything]
    place = bisect.bisect_left(sizes, True, key=lambda size: hot_hit_rate(size) >= HOT_HIT_RATE)

    require(place < len(sizes), f"no size serves {HOT_HIT_RATE:.0%} of the reads")
    return sizes[place]


def reading_of(trace: Trace, hot_bytes: int, warm_bytes: int = 0) -> Reading:
    hot, warm = hot_bytes / trace.distinct_bytes, warm_bytes / trace.distinct_bytes
    note = f"{hot:.1%} on SSD" + (f", {warm:.1%} on a hard disk" if warm else "")

    return Reading(cost_percent(trace, hot_bytes, warm_bytes), note)


def cost_of_policy(trace: Trace, policy: str) -> Reading:
    """The simulator searches, and its bill is checked."""
    words = ["--policy", policy, "--hot-hit-rate", f"{HOT_HIT_RATE:.0%}", *PRICES]
    report = product.simulate(trace, *words)
    best = report["best"]
    require(best is not None and best["hot_hit_rate"] >= HOT_HIT_RATE, "no layout was found")

    reading = reading_of(trace, best["hot_bytes"], best["warm_bytes"])
    billed = 100 * best["monthly_cost"] / report["all_hot_cost"]
    is_right = math.isclose(billed, reading.value, rel_tol=0.001)

    require(is_right, f"the simulator bills {billed:.1f}% of all-SSD, not {reading.value:.1f}%")
    return reading


def cost_over_disk(trace: Trace, policy: str) -> Reading:
    """With a hard disk that has room for all the rest."""

    def hot_hit_rate(hot_bytes: int) -> float:
        rest_bytes = trace.distinct_bytes - hot_bytes
        return product.simulate_one(trace, policy, hot_bytes, rest_bytes)["hot_hit_rate"]

    hot_bytes = smallest_size(trace, hot_hit_rate, trace.distinct_bytes // 100)
    return reading_of(trace, hot_bytes, trace.distinct_bytes - hot_bytes)


def cost_of_peer(trace: Trace, name: str) -> Reading:
    def hit_rate(hot_bytes: int) -> float:
        return 1 - peers.fetched_bytes(name, trace, hot_bytes) / trace.read_bytes

    return reading_of(trace, smallest_size(trace, hit_rate, BLOCK_BYTES))


def cheapest(stage: Stage, stay: int | None) -> Table:
    drift = stage.workload.drift
    trace = trace_of(stage, stay)

    entries = stage.product_entries(functools.partial(cost_of_policy, trace))

    if stage.is_chosen(PRODUCT):
        line = Line(f"{PRODUCT}, the rest on a hard disk", Role.ASIDE)
        entries.append(Entry(line, lambda: cost_over_disk(trace, stage.default_policy), 1))

    entries += stage.peer_entries(functools.partial(cost_of_peer, trace))

    title = f"The cheapest layout, where {describe(stay)}"
    table = Table(title, "The same.", "% of all-SSD", "{:.1f}", False, stage.take_turns(entries))

    if stay == drift.stays[0]:
        table.method = METHOD.format(drift=drift, rate=HOT_HIT_RATE)

    if stay == drift.judged_stay:
        text = f"at most {COST_PERCENT_MAX}% of all-SSD"
        cost = table.best(Role.PRODUCT)
        table.targets = [judge(text, cost, "{:.1f}%", lambda x: x <= COST_PERCENT_MAX)]

    return table


@functools.cache
def at_one_size(stage: Stage, stay: int | None) -> Table:
    drift = stage.workload.drift
    count = round(drift.compared_share * drift.blocks)
    lines = hit_rates.compare(stage, trace_of(stage, stay), count * BLOCK_BYTES)

    title = f"Hits with {drift.compared_share:.0%} cached, where {describe(stay)}"
    return hit_rates.table_of(title, "The same reads.", lines)


def cheapest_layouts(stage: Stage) -> list[Table]:
    stays = stage.workload.drift.stays
    return [table(stage, stay) for table in (cheapest, at_one_size) for stay in stays]
