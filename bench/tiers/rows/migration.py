"""The latency of reads from a real node while it moves blocks between its folders, and idle."""

import os
import random
import subprocess
import time
from pathlib import Path

import numpy as np

from bench.gateway import requests
from bench.gateway.stage import provide
from bench.gateway.workloads import KIB, MIB, SOURCES
from bench.harness import environments, folders
from bench.harness.errors import require
from bench.harness.results import Entry, Line, Reading, Role, Table, judge
from bench.harness.servers import BUCKET
from bench.tiers import product
from bench.tiers.product import Node
from bench.tiers.stage import PRODUCT, Stage
from bench.tiers.workloads import BLOCK_BYTES, SEED

SLOWDOWN_MAX = 1.2
CLIENT = Path(__file__).parents[1] / "paced_reads.c"

# Pins may take 80% of the hot tier, and the mover drains it to as much.
PINNED_SHARE = 0.75

POLL_SECONDS = 0.05
QUIET_SECONDS = 1.5
PATIENCE_SECONDS = 90

METHOD = (
    "A real node has two folders on one disk, {memory} MiB of RAM and the default migration rate. "
    "A C client reads {read} KiB at random from a pinned object of {load.steady}, "
    "{load.reads_per_second:,} times a second for {load.seconds} s, and compares every byte. A "
    "read that an earlier one holds up is timed from when it was due. For migration, one object of "
    "{moved} MiB is unpinned and another pinned, so that they change folders. The node's counters "
    "must show moves before, during and after those reads, and none during the idle ones; nothing "
    "may be fetched. Blocks are in the page cache. The second idle line shows the noise."
)


class Trial:
    """One node, on which migration and idleness take turns."""

    def __init__(self, stage: Stage, node: Node):
        self.stage = stage
        self.load = stage.workload.migration
        self.node = node
        self.client = environments.compiled(CLIENT, f"-I{folders.CHECKOUT / 'src'}")
        self.pinned, self.unpinned = (f"s3://{BUCKET}/{key}" for key in self.load.moved.keys)
        self.requests_path = folders.SCRATCH / "paced-requests"

    def fill(self) -> None:
        gets = requests.in_ranges(self.load.steady, self.load.read_bytes)
        count = round(self.load.seconds * self.load.reads_per_second)
        chosen = random.Random(SEED).choices(requests.signed(gets, self.node.port), k=count)

        with self.requests_path.open("wb") as file:
            for get in chosen:
                text = get.as_bytes()
                file.write(f"{get.offset} {get.size_bytes} {len(text)}\n".encode() + text)

        self.node.command("pin", f"s3://{BUCKET}/{self.load.steady.keys[0]}", self.pinned)
        self.settle()
        self.swap_pins()
        self.settle()
        self.latencies()

    def swap_pins(self) -> None:
        self.node.command("unpin", self.pinned)
        self.pinned, self.unpinned = self.unpinned, self.pinned
        self.node.command("pin", self.pinned)

    def progress(self) -> tuple[int, int]:
        """The bytes that have been moved, and those that have been fetched."""
        return product.moved_bytes(self.node.tiering()), self.stage.link.traffic().reply_bytes

    def settle(self) -> None:
        """Until nothing moves or is fetched, and the disk has been written."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        earlier, latest = None, self.progress()

        while latest != earlier:
            require(time.monotonic() < deadline, "the node does not stop moving blocks")
            os.sync()
            time.sleep(QUIET_SECONDS)
            earlier, latest = latest, self.progress()

    def latencies(self) -> np.ndarray:
        """In microseconds."""
        source = SOURCES / self.load.steady.keys[0]
        command = [self.client, str(self.node.port), str(self.load.reads_per_second), source]

        with self.requests_path.open("rb") as file:
            done = subprocess.run(command, stdin=file, capture_output=True, text=True)

        require(done.returncode == 0, f"the client: {done.stderr.strip()}")
        return np.array(done.stdout.split(), float) / 1000

    def measure(self) -> Reading:
        moved_before, fetched_before = self.progress()
        cpu_before = self.node.cpu_seconds()
        latencies = self.latencies()
        cores = (self.node.cpu_seconds() - cpu_before) / self.load.seconds
        moved_after, fetched_after = self.progress()

        require(fetched_after - fetched_before < BLOCK_BYTES, "the node fetched from the origin")

        median, slow = map(float, np.percentile(latencies, [50, 99]))
        moved = moved_after - moved_before
        note = f"median {median:,.0f}; {moved / 1e6:,.0f} MB moved; the node used {cores:.2f} cores"

        return Reading(slow, note, {"median_microseconds": median, "moved_bytes": moved})

    def idle(self) -> Reading:
        reading = self.measure()

        require(reading.details["moved_bytes"] == 0, "blocks moved while the node should be idle")
        return reading

    def migrating(self) -> Reading:
        deadline = time.monotonic() + PATIENCE_SECONDS
        at_rest, _ = self.progress()
        self.swap_pins()

        while self.progress()[0] == at_rest:
            require(time.monotonic() < deadline, "a pin moved nothing")
            time.sleep(POLL_SECONDS)

        reading = self.measure()
        at_end, _ = self.progress()
        self.settle()

        require(reading.details["moved_bytes"] > 0, "no block moved during the reads")
        require(self.progress()[0] > at_end, "the migration ended before the reads did")
        require(self.node.tiering()["failed_moves"] == 0, "some moves failed")
        return reading


def compete(stage: Stage) -> list[Line]:
    load = stage.workload.migration
    hot_bytes = round((load.steady.total_bytes + load.moved.size_bytes) / PINNED_SHARE)
    warm_bytes = 2 * load.moved.total_bytes

    # What is left of an unpinned object would otherwise cool, and move, in an idle turn.
    cache = {"memory": load.memory_bytes, "cold": 0}

    with product.node(stage.link.url, hot_bytes, warm_bytes, **cache) as node:
        trial = Trial(stage, node)
        trial.fill()

        return stage.take_turns(
            [
                Entry(Line("idle", Role.LIMIT), trial.idle, load.repeats),
                Entry(Line("during migration", Role.PRODUCT), trial.migrating, load.repeats),
                Entry(Line("idle again", Role.ASIDE), trial.idle, load.repeats),
            ]
        )


def reads_beside_moves(stage: Stage) -> list[Table]:
    load = stage.workload.migration
    provide(stage.store, load.moved)
    folders.read_into_page_cache(provide(stage.store, load.steady).folder)

    lines = compete(stage) if stage.is_chosen(PRODUCT) and not stage.options.prepare else []
    method = METHOD.format(
        load=load,
        memory=load.memory_bytes // MIB,
        read=load.read_bytes // KIB,
        moved=load.moved.size_bytes // MIB,
    )

    table = Table("Reads during migration", method, "P99, us", "{:,.0f}", False, lines)
    slowdown = table.product_over(Role.LIMIT)
    text = f"within {SLOWDOWN_MAX}x of idle"
    table.targets = [judge(text, slowdown, "{:.2f}x", lambda x: x <= SLOWDOWN_MAX)]

    return [table]
