"""Gives one trace and one size of cache to each of Forefeed's policies and to each peer."""

import functools

from bench.harness.results import Line, Reading, Role, Table
from bench.tiers import peers, product
from bench.tiers.stage import Stage
from bench.tiers.traces import Trace

UNIT = "% hits"
NUMBER_FORMAT = "{:.2f}"


def hit_percent(trace: Trace, fetched_bytes: float) -> float:
    """What was read less what was fetched, so a fetch that nobody reads counts against it."""
    return 100 * (1 - fetched_bytes / trace.read_bytes)


def compare(stage: Stage, trace: Trace, capacity_bytes: int, *words: str) -> list[Line]:
    """Forefeed has one folder and no RAM. The words are further options of its simulator."""

    @functools.cache
    def layouts() -> dict[str, dict]:
        return product.simulate_each(trace, product.POLICIES, capacity_bytes, 0, *words)

    def ours(policy: str) -> Reading:
        return Reading(hit_percent(trace, layouts()[policy]["fetched_bytes"]))

    def theirs(name: str) -> Reading:
        return Reading(hit_percent(trace, peers.fetched_bytes(name, trace, capacity_bytes)))

    return stage.take_turns(stage.product_entries(ours) + stage.peer_entries(theirs))


def table_of(title: str, method: str, lines: list[Line]) -> Table:
    return Table(title, method, UNIT, NUMBER_FORMAT, True, lines)


def means_of(tables: list[Table]) -> list[Line]:
    """Of tables with the same lines. One that has failed anywhere has no mean."""

    def mean_of(*lines: Line) -> Line:
        mean = Line(lines[0].name, lines[0].role)
        mean.failure = next((line.failure for line in lines if line.failure), None)
        medians = [line.median for line in lines]

        if None not in medians:
            mean.readings.append(Reading(sum(medians) / len(medians)))
        return mean

    return list(map(mean_of, *(table.lines for table in tables)))


def lead_over(table: Table, *names: str) -> float | None:
    """In points: the default policy's, over the best of these peers."""
    ours = table.best(Role.PRODUCT)
    theirs = [line.median for line in table.lines if line.name in names]

    if ours is None or len(theirs) < len(names) or None in theirs:
        return None
    return ours - max(theirs)
