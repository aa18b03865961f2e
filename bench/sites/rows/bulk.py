"""One checkpoint's weights, copied across the link into a folder by a command."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from bench.gateway import programs
from bench.harness.errors import require
from bench.harness.results import Reading, Role, Table, Target, judge, ratio
from bench.harness.settings import Settings
from bench.sites import rclone, streams
from bench.sites.job import Job
from bench.sites.origin import MANIFEST, Run
from bench.sites.rows.link import payload_limit
from bench.sites.stage import Stage
from bench.sites.workloads import LINK, STEP

LINK_SHARE = 0.9

METHOD = (
    "Each command is timed from its start to its exit, and the figure is the weights' bytes over "
    "that time. Each copy is loaded afterwards, and every byte compared. Forefeed finds the step "
    "in the catalog, checks every byte against the manifest, syncs and commits. rclone is given "
    "the step's folder and the files' names, checks nothing but sizes, and does not sync. Bare is "
    "plain TCP from memory to memory, timed from before it connects."
)

Command = Callable[[Run, Path], list[str | Path]]


def measure_command(stage: Stage, command: Command) -> Reading:
    with stage.origin.run(stage.model) as run, programs.scratch_folder() as folder:
        stage.settle()
        earlier = stage.link.crossed()
        seconds = stage.run_far(command(run, folder))

        ended = time.monotonic()
        os.sync()
        sync_seconds = time.monotonic() - ended

        share = stage.link.crossed().since(earlier).payload_bytes / stage.needed_bytes
        require(share >= 1, "the copy was not cold")

        manifests = list(folder.rglob(MANIFEST))
        require(len(manifests) == 1, f"the copy has {len(manifests)} manifests")
        stage.evaluate(Job(stage.model, str(manifests[0].parent)))

    note = f"{seconds:.2f} s, and {sync_seconds:.2f} s for a sync after it; fetched {share:.2f}x"
    return Reading(stage.needed_bytes / seconds / 1e6, note)


def measure_forefeed(stage: Stage) -> Reading:
    copy = [programs.forefeed(), "checkpoint", "copy"]
    return measure_command(stage, lambda run, folder: [*copy, run.url, folder, "--step", str(STEP)])


def measure_rclone(stage: Stage, settings: Settings) -> Reading:
    def command(run: Run, folder: Path) -> list[str | Path]:
        return rclone.command(settings, stage.origin.store.url, stage.origin.attempt(run), folder)

    return measure_command(stage, command)


def measure_bare(stage: Stage, settings: Settings) -> Reading:
    near, far = stage.link.near, stage.link.far
    seconds = streams.transfer(near, far, stage.needed_bytes, settings["streams"])

    return Reading(stage.needed_bytes / seconds / 1e6, f"{seconds:.2f} s")


def judge_share(stage: Stage, table: Table) -> Target:
    text = f"{LINK_SHARE:.0%} of the link's rate, less headers"

    if stage.is_quick:
        return Target(text, "so short a copy ends before TCP has filled the link")

    share = ratio(table.best(Role.PRODUCT), LINK.payload_bytes_per_second / 1e6)
    return judge(text, share, "{:.1%}", lambda x: x >= LINK_SHARE)


def copies(stage: Stage) -> list[Table]:
    entries = [
        *stage.entries("forefeed", Role.PRODUCT, measure_forefeed),
        *stage.tuned_entries("rclone", Role.PEER, measure_rclone),
        *stage.tuned_entries("bare", Role.LIMIT, measure_bare),
    ]
    lines = [*stage.take_turns(entries), payload_limit()]

    table = Table("A bulk copy", METHOD, "MB/s", "{:.1f}", True, lines)
    table.targets = [
        judge_share(stage, table),
        judge("no slower than rclone", table.product_over(Role.PEER), "{:.2f}x", lambda x: x >= 1),
    ]

    return [table]
