"""The doctor's first guess on simulated 3D-parallel jobs, whose truth is known."""

import collections
import contextlib
import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.doctor import product
from bench.doctor.stage import Stage
from bench.harness import folders, report
from bench.harness.results import Line, Reading, Role, Table, judge

SIZES = (2048, 8192)
JOBS = 100
FIRST_SEED = 1000
QUICK_SIZES = (256,)
QUICK_JOBS = 16

# The forest sees small jobs only, and none of the seeds that it is judged on.
FITTING_SIZE = 128
FITTING_JOBS = 32
FITTING_FIRST_SEED = 500
QUICK_FITTING_JOBS = 4

FAULTS = ("compute", "data", "link", "switch", "stage", "imbalance", "hang", "none")
PATTERNS = ("spikes", "periodic", "lasting", "throughout")
HAS_ANY_PATTERN = ("compute", "data", "link", "switch")

# Each gives 30 to 50 operations a rank in each of the 40 steps.
LAYOUT_OPTIONS = ("tensor", "pipeline", "microbatches", "layers")
LAYOUTS = ((8, 4, 4, 2), (4, 8, 8, 1), (8, 8, 4, 2), (4, 4, 6, 1), (8, 2, 4, 2))

RIGHT_SHARE = 0.97
SECONDS_MAX = 5

RAM_FOLDER = Path("/dev/shm")
RANK_BYTES_MAX = 400_000
MISSES_SHOWN = 10


@dataclass(frozen=True)
class Outcome:
    truth: dict[str, Any]
    first: dict[str, Any] | None
    seconds: float
    ranks_read: int

    @property
    def is_right(self) -> bool:
        """A finding may name only those ranks of a stage or a switch that the search has read."""
        truth, first = self.truth, self.first

        if first is None or first["kind"] != truth["kind"]:
            return first is None and truth["kind"] is None

        if truth["fault"] == "switch":
            return first["switches"] == [truth["switch"]] and len(first["ranks"]) != 1
        if truth["fault"] == "stage":
            return len(first["ranks"]) > 1 and set(first["ranks"]) <= set(truth["ranks"])

        return truth["fault"] == "imbalance" or first["ranks"] == truth["ranks"]


@contextlib.contextmanager
def log_folder(rank_count: int) -> Iterator[Path]:
    has_room = (
        RAM_FOLDER.is_dir() and shutil.disk_usage(RAM_FOLDER).free > rank_count * RANK_BYTES_MAX
    )

    with tempfile.TemporaryDirectory(dir=RAM_FOLDER if has_room else folders.SCRATCH) as name:
        yield Path(name)


def simulate(folder: Path, size: int, first_seed: int, number: int) -> dict[str, Any]:
    """The seed draws the fault's place and severity, and the workload."""
    options: dict[str, Any] = dict(zip(LAYOUT_OPTIONS, LAYOUTS[number % len(LAYOUTS)], strict=True))
    options["data"] = size // (options["tensor"] * options["pipeline"])
    options["seed"] = first_seed + number
    options["fault"] = FAULTS[number % len(FAULTS)]

    if options["fault"] in HAS_ANY_PATTERN:
        options["pattern"] = PATTERNS[(number // len(FAULTS) + number) % len(PATTERNS)]

    words = [f"--{name}={value}" for name, value in options.items()]
    return json.loads(product.forefeed("simulate", "job", folder, *words, "--json"))


def fit_forest(job_count: int) -> Path:
    model = folders.SCRATCH / "operations.json"
    report.announce("fitting the forest")

    with log_folder(job_count * FITTING_SIZE) as folder:
        for number in range(job_count):
            simulate(folder / str(number), FITTING_SIZE, FITTING_FIRST_SEED, number)

        product.forefeed("learn", "operations", *sorted(folder.iterdir()), "--out", model)

    return model


def examine(folder: Path, truth: dict[str, Any], words: list[str]) -> Outcome:
    started = time.monotonic()
    answer = product.doctor(folder, *words)
    seconds = time.monotonic() - started

    return Outcome(
        truth, next(iter(answer["findings"]), None), seconds, answer["jobs"][0]["ranks_read"]
    )


def accuracy_reading(outcomes: list[Outcome]) -> Reading:
    right = [outcome for outcome in outcomes if outcome.is_right]
    misses = [outcome.truth for outcome in outcomes if not outcome.is_right]
    patterns = [
        outcome.first["pattern"] == outcome.truth["pattern"]
        for outcome in right
        if outcome.first and outcome.truth["pattern"]
    ]

    note = f"the pattern too in {sum(patterns)} of {len(patterns)}"
    if misses:
        shown = (f"{truth['seed']} ({truth['fault']})" for truth in misses[:MISSES_SHOWN])
        note += f"; {len(misses)} wrong, among them {', '.join(shown)}"

    details = collections.Counter(f"wrong {truth['fault']}" for truth in misses)
    return Reading(len(right) / len(outcomes), note, dict(details))


def accuracy_table(size: int, job_count: int, outcomes: dict[str, list[Outcome]]) -> Table:
    lines = [Line(name, Role.PRODUCT, [accuracy_reading(each)]) for name, each in outcomes.items()]
    method = (
        f"SIMULATED: {job_count} jobs from seed {FIRST_SEED}, which take turns through "
        f"{', '.join(FAULTS)}, four patterns and five layouts. The first finding must have the "
        "right kind and the right rank, link, switch or stage; a healthy job must have none. "
        f"The forest is fitted on other seeds at {FITTING_SIZE} ranks."
    )
    targets = [
        judge(
            f"{RIGHT_SHARE:.0%} right at {size:,} ranks, {line.name}",
            line.median,
            "{:.0%}",
            lambda share: share >= RIGHT_SHARE,
        )
        for line in lines
    ]

    return Table(
        f"First guesses at {size:,} ranks", method, "right", "{:.0%}", True, lines, targets
    )


def time_table(size: int, outcomes: dict[str, list[Outcome]]) -> Table:
    lines = []

    for name, each in outcomes.items():
        counts = [outcome.ranks_read for outcome in each]
        note = f"ranks read: median {statistics.median(counts):,.0f}, at most {max(counts):,}"
        lines.append(Line(name, Role.PRODUCT, [Reading(one.seconds, note) for one in each]))

    method = "SIMULATED: the whole command on each of those jobs, with its logs in memory."
    slowest = max(seconds for line in lines for seconds in line.values)
    target = judge(
        f"every job in under {SECONDS_MAX} s at {size:,} ranks",
        slowest,
        "{:.2f} s",
        lambda seconds: seconds < SECONDS_MAX,
    )

    return Table(f"Time at {size:,} ranks", method, "s", "{:.2f}", False, lines, [target])


def measure(size: int, job_count: int, model: Path) -> list[Table]:
    ways = {"forefeed with robust statistics": [], "forefeed with a forest": [f"--model={model}"]}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in ways}

    for number in range(job_count):
        report.announce(f"{size:,} ranks, job {number + 1} of {job_count}")

        with log_folder(size) as folder:
            truth = simulate(folder, size, FIRST_SEED, number)

            for name, words in ways.items():
                outcomes[name].append(examine(folder, truth, words))

    return [accuracy_table(size, job_count, outcomes), time_table(size, outcomes)]


def run(stage: Stage) -> list[Table]:
    if stage.options.prepare:
        return []

    is_quick = stage.options.quick
    model = fit_forest(QUICK_FITTING_JOBS if is_quick else FITTING_JOBS)
    sizes, job_count = (QUICK_SIZES, QUICK_JOBS) if is_quick else (SIZES, JOBS)

    return [table for size in sizes for table in measure(size, job_count, model)]
