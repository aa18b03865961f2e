"""The bytes that cross the link for one scheduled evaluation, over those of its tensors."""

from bench.harness.long_link import HEADER_BYTES, PACKET_BYTES, Crossed
from bench.harness.results import Reading, Role, Table, constant_limit, judge
from bench.sites import states
from bench.sites.job import Job
from bench.sites.site import schedule
from bench.sites.stage import Stage
from bench.sites.workloads import PART

SHARE_MAX = 1.05

METHOD = (
    "The link's own counters, both ways, from before the node starts until the evaluator has "
    f"loaded and closed. Nothing is taken off: each {PACKET_BYTES:,}-byte packet counts with its "
    "headers of IP and TCP, and so do acknowledgements, requests, listings and manifests. What the "
    "link's queue drops has not crossed. 'Payload' leaves out the packets' headers."
)

CHOICES = {"*": "all the weights", PART: f"a part of each file, {PART}"}


def describe(stage: Stage, crossed: Crossed, pattern: str) -> Reading:
    needed_bytes = states.needed_bytes(stage.model, pattern)
    note = (
        f"payload {crossed.payload_bytes / needed_bytes:.3f}x; "
        f"{crossed.outward.wire_bytes / 1e6:,.1f} MB out, {crossed.back.wire_bytes / 1e6:.1f} back"
    )

    return Reading(crossed.wire_bytes / needed_bytes, note)


def measure_site(stage: Stage, pattern: str) -> Reading:
    with stage.origin.run(stage.model) as run:
        stage.settle()
        earlier = stage.link.crossed()

        with stage.site(schedule(run, pattern)) as site:
            site.await_copy(run)
            stage.evaluate(Job(stage.model, run.url, site.url, pattern))

            return describe(stage, stage.link.crossed().since(earlier), pattern)


def compare(stage: Stage, pattern: str) -> Table:
    lines = stage.take_turns(stage.entries("forefeed", Role.PRODUCT, measure_site, pattern))
    headers = PACKET_BYTES / (PACKET_BYTES - HEADER_BYTES)
    lines.append(constant_limit("the tensors and their packets' headers", headers))

    needed_bytes = states.needed_bytes(stage.model, pattern)
    title = f"Bytes that cross for {CHOICES[pattern]}: {needed_bytes / 1e6:,.0f} MB"
    table = Table(title, METHOD, "times", "{:.3f}", False, lines)

    text = f"at most {SHARE_MAX}x the tensors needed"
    table.targets = [judge(text, table.best(Role.PRODUCT), "{:.3f}x", lambda x: x <= SHARE_MAX)]

    return table


def choices(stage: Stage) -> list[Table]:
    return [compare(stage, pattern) for pattern in CHOICES]
