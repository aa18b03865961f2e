"""A real node's hit rates, against what the simulator makes of the log that this node recorded."""

import functools
import time

from bench.gateway import requests
from bench.gateway.stage import provide
from bench.gateway.workloads import MIB
from bench.harness import folders
from bench.harness.errors import require
from bench.harness.results import Line, Reading, Role, Table, judge
from bench.tiers import product, traces
from bench.tiers.product import Node
from bench.tiers.stage import Stage
from bench.tiers.workloads import HOT_LATENCY, ORIGIN_LATENCY, WARM_LATENCY, Drift, Live

POINTS_MAX = 2
RATES = {"hit_rate": "all tiers", "hot_hit_rate": "the hot tier"}

METHOD = (
    "A real node has {memory} MiB of RAM, and folders with room for {live.hot_share:.0%} and "
    "{live.warm_share:.0%} of {live.objects}. They are read {live.reads:,} times, at up to "
    "{live.reads_per_second} a second, with a drifting hot set, and every byte is compared. The "
    "node's counters give its hit rates, and the simulator is then given its log and its config. "
    "The bytes that left the origin include what the node guessed would be read next."
)


def read_all(live: Live, node: Node) -> None:
    drift = Drift(live.objects.count, live.reads, stays=())
    gets = requests.signed(requests.whole(live.objects), node.port)
    place = memoryview(bytearray(live.objects.size_bytes))
    started = time.monotonic()

    with requests.connected(node.port) as connection:
        for number, key in enumerate(traces.drifting_keys(drift, live.stay)):
            time.sleep(max(0, started + number / live.reads_per_second - time.monotonic()))
            requests.receive(connection, gets[key], place)
            requests.compare([gets[key]], place)


def rates_of(live: Live, tiering: dict, fetched_bytes: int) -> dict[str, float]:
    memory, hot, warm, origin = (tier["read_bytes"] for tier in tiering["tiers"])
    total = live.reads * live.objects.size_bytes
    counted = memory + hot + warm + origin

    require(counted == total, f"the node counts {counted:,} bytes read, not {total:,}")
    require(origin <= fetched_bytes, f"the node missed {origin:,} bytes, more than it fetched")

    return {"hit_rate": 1 - origin / total, "hot_hit_rate": (memory + hot) / total}


def compare(stage: Stage, policy: str) -> Reading:
    live = stage.workload.live
    sizes = [round(each * live.objects.total_bytes) for each in (live.hot_share, live.warm_share)]
    path = folders.SCRATCH / f"live-{policy}.csv"
    cache = {"memory": live.memory_bytes, "policy": policy, "record": str(path)}

    with product.node(stage.link.url, *sizes, **cache) as node:
        earlier = stage.link.traffic()
        read_all(live, node)
        tiering = node.tiering()
        fetched_bytes = stage.link.traffic().since(earlier).reply_bytes

    measured = rates_of(live, tiering, fetched_bytes)
    trace = traces.recorded(path)
    require(len(trace.keys) == live.reads, f"the log has {len(trace.keys):,} reads")

    latencies = f"{HOT_LATENCY},{WARM_LATENCY},{ORIGIN_LATENCY}"
    words = ["--memory", live.memory_bytes, "--latencies", latencies]
    layout = product.simulate_one(trace, policy, *sizes, *words)

    errors = {rate: 100 * (layout[rate] - measured[rate]) for rate in RATES}
    pairs = [f"{name} {measured[rate]:.1%}/{layout[rate]:.1%}" for rate, name in RATES.items()]
    pairs.append(f"MB fetched {fetched_bytes / 1e6:,.0f}/{layout['fetched_bytes'] / 1e6:,.0f}")
    note = f"live/simulated: {', '.join(pairs)}"

    return Reading(max(map(abs, errors.values())), note, errors)


def error_of(lines: list[Line], rate: str) -> float | None:
    judged = (line for line in lines if line.role is Role.PRODUCT and line.median is not None)
    return next((line.middle_reading.details[rate] for line in judged), None)


def against_simulator(stage: Stage) -> list[Table]:
    live = stage.workload.live
    provide(stage.store, live.objects)

    entries = stage.product_entries(functools.partial(compare, stage))
    lines = stage.take_turns(entries[:1] if stage.options.quick else entries)
    method = METHOD.format(live=live, memory=live.memory_bytes // MIB)
    table = Table("The simulator against a live node", method, "points off", "{:.2f}", False, lines)

    for rate, name in RATES.items():
        text = f"within {POINTS_MAX} points for {name}"
        error = error_of(lines, rate)
        table.targets.append(judge(text, error, "{:+.2f}", lambda x: abs(x) <= POINTS_MAX))

    return [table]
