"""The link itself: its round trip, and what plain TCP carries over it."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

from support.network import Host

from bench.harness.results import Entry, Line, Reading, Role, Table, constant_limit
from bench.sites import streams
from bench.sites.stage import Stage
from bench.sites.workloads import LINK

TRIPS = 5
STREAMS = 16

ROUND_TRIP_METHOD = f"One byte goes each way over an idle connection: the median of {TRIPS} trips."

GOODPUT_METHOD = (
    "Zeros go from memory to memory. The figure is the payload that the link delivers in "
    "{steady:g} s, after {ramp:g} s in which the streams fill it. 'Whole' is what the receivers "
    "got, over the time from before they connected until the last byte."
)


def payload_limit() -> Line:
    return constant_limit("the link's rate, less headers", LINK.payload_bytes_per_second / 1e6)


def measure_round_trip(stage: Stage) -> Reading:
    return Reading(1000 * streams.round_trip_seconds(stage.link.near, stage.link.far, TRIPS))


def watch_payload_rate(stage: Stage) -> float:
    """At the link, since a receiver's own count leaps whenever a lost packet is made good."""
    time.sleep(stage.workload.ramp_seconds)
    earlier, started = stage.link.crossed(), time.monotonic()

    time.sleep(stage.workload.steady_seconds)
    return stage.link.crossed().since(earlier).payload_bytes / (time.monotonic() - started)


def measure_goodput(stage: Stage, sender: Host, receiver: Host, count: int) -> Reading:
    workload = stage.workload
    size_bytes = int(LINK.bytes_per_second * (workload.ramp_seconds + workload.steady_seconds))
    cpu_before = stage.link.cpu_seconds()

    with ThreadPoolExecutor(1) as pool:
        rate = pool.submit(watch_payload_rate, stage)
        seconds = streams.transfer(sender, receiver, size_bytes, count)

    cpu_share = (stage.link.cpu_seconds() - cpu_before) / seconds
    note = f"whole {size_bytes / seconds / 1e6:.1f}; the delay line took {cpu_share:.0%} of a core"

    return Reading(rate.result() / 1e6, note)


def round_trip(stage: Stage) -> Table:
    entry = Entry(Line("plain TCP", Role.ASIDE), functools.partial(measure_round_trip, stage), 1)
    lines = [*stage.take_turns([entry]), constant_limit("the link's delay", LINK.round_trip_ms)]

    return Table("The emulated link's round trip", ROUND_TRIP_METHOD, "ms", "{:.1f}", False, lines)


def goodput(stage: Stage) -> Table:
    near, far = stage.link.near, stage.link.far
    ways = {f"{STREAMS} streams, near to far": (near, far, STREAMS)}

    if not stage.is_quick:
        ways[f"{STREAMS} streams, far to near"] = (far, near, STREAMS)
        ways["one stream, near to far"] = (near, far, 1)

    entries = [
        Entry(
            Line(name, Role.ASIDE), functools.partial(measure_goodput, stage, *way), stage.repeats
        )
        for name, way in ways.items()
    ]
    lines = [*stage.take_turns(entries), payload_limit()]
    method = GOODPUT_METHOD.format(
        steady=stage.workload.steady_seconds, ramp=stage.workload.ramp_seconds
    )

    return Table("Plain TCP over the emulated link", method, "MB/s", "{:.1f}", True, lines)


def limits(stage: Stage) -> list[Table]:
    return [round_trip(stage), goodput(stage)]
