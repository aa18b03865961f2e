"""An urgent evaluation that no schedule covers, on an idle link and beside background copies."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from bench.gateway import programs
from bench.harness.errors import require
from bench.harness.results import Reading, Role, Table, judge
from bench.sites.job import Job
from bench.sites.origin import Run
from bench.sites.rows.scheduled import whole_transfer
from bench.sites.site import Site
from bench.sites.stage import Stage
from bench.sites.workloads import BACKGROUND_COPIES, LINK, STEP

SLOWDOWN_MAX = 1.25

# A site's default. A read past the node gets as many, since TCP shares a link by connections.
SITE_CONNECTIONS = 32

# The link counts as busy once it has carried this share of its rate for this long.
BUSY_SHARE = 0.8
BUSY_SECONDS = 0.5
BUSY_TRIES = 30

METHOD = (
    "The load goes through a new node, which has no schedule and no copy, with a severity of 1. "
    f"Beforehand, that node is asked for background copies of {BACKGROUND_COPIES} other runs, and "
    "they fill the link. A trial fails if any of them is whole when the load has ended. On demand "
    "is a read past the node with as many connections, so no priority holds those copies back."
)


def await_busy_link(stage: Stage) -> None:
    for _ in range(BUSY_TRIES):
        earlier = stage.link.crossed()
        time.sleep(BUSY_SECONDS)
        crossed = stage.link.crossed().since(earlier)

        if crossed.outward.wire_bytes >= BUSY_SHARE * BUSY_SECONDS * LINK.bytes_per_second:
            return

    require(False, "the background copies did not fill the link")


def start_copies(stage: Stage, site: Site, runs: list[Run]) -> None:
    copy = [programs.forefeed(), "checkpoint", "copy"]
    commands = [[*copy, run.url, site.url, "--step", str(STEP), "--no-wait"] for run in runs]

    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(stage.run_far, commands))

    await_busy_link(stage)


def count_unfinished(site: Site, runs: list[Run]) -> int:
    transfers = site.transfers()
    return sum(transfers.get(run.url, {}).get("state") in ("queued", "copying") for run in runs)


def measure(stage: Stage, copies: int, uses_site: bool) -> Reading:
    with contextlib.ExitStack() as stack:
        run = stack.enter_context(stage.origin.run(stage.model))
        background = stage.workload.background
        others = [stack.enter_context(stage.origin.run(background)) for _ in range(copies)]

        site = stack.enter_context(stage.site())
        stage.settle()

        if others:
            start_copies(stage, site, others)

        if uses_site:
            loaded = stage.evaluate(Job(stage.model, run.url, site.url, is_urgent=True))
        else:
            loaded = stage.evaluate(Job(stage.model, run.url), SITE_CONNECTIONS)

        unfinished = count_unfinished(site, others)

    # Where nothing holds them back some may finish, but the link must stay busy.
    note = f"{unfinished} of {copies} copies outlasted it"
    require(unfinished >= (copies if uses_site else 1), f"only {note}")

    return Reading(loaded.seconds, note if copies else "")


def beside_copies(stage: Stage) -> list[Table]:
    beside = f"beside {BACKGROUND_COPIES} copies"
    entries = [
        *stage.entries(f"forefeed, {beside}", Role.PRODUCT, measure, BACKGROUND_COPIES, True),
        *stage.entries("forefeed, on an idle link", Role.PEER, measure, 0, True),
    ]

    if not stage.is_quick:
        entries += stage.entries(
            f"on-demand, {beside}", Role.ASIDE, measure, BACKGROUND_COPIES, False
        )

    lines = [*stage.take_turns(entries), whole_transfer(stage)]
    table = Table("An unscheduled, urgent evaluation", METHOD, "s", "{:.2f}", False, lines)

    text = f"within {SLOWDOWN_MAX}x of its time on an idle link"
    slowdown = table.product_over(Role.PEER)
    table.targets = [judge(text, slowdown, "{:.2f}x", lambda x: x <= SLOWDOWN_MAX)]

    return [table]
