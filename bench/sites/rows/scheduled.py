"""A scheduled evaluation's load from the site's copy, beside reads across the link on demand."""

import dataclasses
import time

from bench.harness import folders
from bench.harness.errors import require
from bench.harness.results import Line, Reading, Role, Table, constant_limit, judge_saving
from bench.harness.settings import Settings
from bench.sites import tensor_reads
from bench.sites.job import Job
from bench.sites.origin import Run
from bench.sites.site import POLL, Site, schedule
from bench.sites.stage import Stage
from bench.sites.trainer import Trainer
from bench.sites.workloads import LINK

SAVING = 0.76

# Of the weights: what a cold load must read from the disk, and what it may fetch over the link.
COLD_SHARE_MIN = 0.98
CROSSED_SHARE_MAX = 0.02

LOAD_METHOD = (
    "A new process that has imported PyTorch makes a Checkpointer, and loads the weights into "
    "whole tensors. Every byte is compared afterwards. With a site, the schedule has made the "
    "copy, and the evaluator is its first reader. Cold, the copy comes from the disk, which the "
    "kernel's counters must confirm. On demand is the same load with no site: merged reads "
    "across the link."
)

LAG_METHOD = (
    f"The ranks save to a new run, whose schedule is in the node's config. The node looks every "
    f"{POLL}, and hears nothing from the trainer. The time runs from the commit until the node "
    "shows the copy as whole. No target rests on it."
)


def whole_transfer(stage: Stage) -> Line:
    seconds = stage.needed_bytes / LINK.payload_bytes_per_second
    return constant_limit("the weights at the link's rate", seconds)


def load_from_copy(stage: Stage, site: Site, run: Run) -> tuple[float, float]:
    """Returns the seconds, and the share of the weights that came from the disk."""
    earlier, read_before = stage.link.crossed(), site.disk_read_bytes()
    loaded = stage.evaluate(Job(stage.model, run.url, site.url))

    crossed_share = stage.link.crossed().since(earlier).wire_bytes / stage.needed_bytes
    require(crossed_share < CROSSED_SHARE_MAX, f"{crossed_share:.0%} of the weights crossed again")

    disk_bytes = loaded.disk_bytes + site.disk_read_bytes() - read_before
    return loaded.seconds, disk_bytes / stage.needed_bytes


def measure_site(stage: Stage, warm: Line) -> Reading:
    """The cold load. The one after it goes into `warm`."""
    with stage.origin.run(stage.model) as run, stage.site(schedule(run)) as site:
        site.await_copy(run)
        stage.settle()
        folders.drop_from_page_cache(site.folder)

        seconds, share = load_from_copy(stage, site, run)
        require(share >= COLD_SHARE_MIN, f"the load was not cold: {share:.0%} came from the disk")

        warm_seconds, warm_share = load_from_copy(stage, site, run)
        warm.readings.append(Reading(warm_seconds, f"{warm_share:.0%} from the disk"))

    return Reading(seconds, f"{share:.0%} from the disk")


def measure_on_demand(stage: Stage, settings: Settings) -> Reading:
    with stage.origin.run(stage.model) as run:
        stage.settle()
        earlier = stage.link.crossed()
        loaded = stage.evaluate(Job(stage.model, run.url), settings["connections"])

    share = stage.link.crossed().since(earlier).payload_bytes / stage.needed_bytes
    require(share >= 1, "the load was not cold")

    return Reading(loaded.seconds, f"fetched {share:.2f}x")


def measure_lag(stage: Stage) -> Reading:
    trainer = Trainer(stage.model)

    with stage.origin.empty_run() as run, stage.site(schedule(run)) as site:
        stage.settle()
        earlier, started = stage.link.crossed(), time.monotonic()

        trainer.save(run.url)
        committed = time.monotonic()
        share = stage.link.crossed().since(earlier).payload_bytes / stage.needed_bytes

        site.await_copy(run)
        lag_seconds = time.monotonic() - committed
        load_from_copy(stage, site, run)

    note = f"the save took {committed - started:.1f} s, in which {share:.0%} crossed"
    return Reading(lag_seconds, note)


def loads(stage: Stage) -> Table:
    warm = Line("forefeed, from the site's copy, warm", Role.ASIDE)
    sampled = stage.entries("tensor-by-tensor", Role.ASIDE, tensor_reads.measure)

    entries = [
        *stage.entries("forefeed, from the site's copy, cold", Role.PRODUCT, measure_site, warm),
        *stage.tuned_entries("on-demand", Role.PEER, measure_on_demand),
        *(dataclasses.replace(entry, repeats=1) for entry in sampled),
    ]
    lines = [*stage.take_turns(entries), whole_transfer(stage)]

    if warm.readings:
        lines.insert(1, warm)

    table = Table(
        "Load and merge for a scheduled evaluation", LOAD_METHOD, "s", "{:.2f}", False, lines
    )
    table.targets = [judge_saving(table, SAVING, "time than the merged read on demand")]

    return table


def lag(stage: Stage) -> Table:
    entries = stage.entries("forefeed", Role.ASIDE, measure_lag)
    lines = [*stage.take_turns(entries), whole_transfer(stage)]

    return Table("A copy's lag behind a live save", LAG_METHOD, "s", "{:.2f}", False, lines)


def evaluations(stage: Stage) -> list[Table]:
    """Under --quick there is time for the lag only if this row is alone."""
    if stage.is_quick and len(stage.options.only) > 1:
        return [loads(stage)]

    return [loads(stage), lag(stage)]
