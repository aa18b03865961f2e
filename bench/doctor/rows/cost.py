"""How much longer the recorder makes a step."""

import statistics

from bench.doctor import gloo_jobs
from bench.doctor.gloo_cases import HEALTHY, STEP_SECONDS, Case
from bench.doctor.stage import PRODUCT, Stage
from bench.harness import folders, report
from bench.harness.results import Line, Reading, Role, Table, judge

SHARE_MAX = 0.01

SHAPES = {"data parallel": (1, 4), "pipeline": (2, 2)}

# The cost is for each operation, so its share depends on the step.
SLEEPS_SECONDS = (STEP_SECONDS, 0.25)

# A stretch holds several of the recorder's writes.
PAIRS, STRETCH_SECONDS = 10, 2
QUICK_PAIRS, QUICK_STRETCH_SECONDS = 1, 0.5

METHOD = (
    "The healthy jobs of 4 ranks, with a SLEEP in the place of an accelerator. In one job, "
    "stretches with and without the recorder take turns. A reading compares the mean steps of a "
    "pair, and the note has the CPU time that is added in each rank, on all of its threads."
)


def readings_of(ranks: list[dict[bool, list[tuple[float, float]]]]) -> list[Reading]:
    def mean(is_recorded: bool, pair: int, clock: int) -> float:
        return statistics.mean(times[is_recorded][pair][clock] for times in ranks)

    pairs = range(len(ranks[0][True]))
    step = statistics.median(mean(False, pair, 0) for pair in pairs)
    cpu = statistics.median(mean(True, pair, 1) - mean(False, pair, 1) for pair in pairs)
    note = f"{cpu * 1000:.2f} ms of CPU in a step of {step * 1000:.0f} ms"

    return [Reading(mean(True, pair, 0) / mean(False, pair, 0) - 1, note) for pair in pairs]


def measure(cluster: gloo_jobs.Cluster, name: str, sleep_seconds: float, is_quick: bool) -> Line:
    report.announce(f"{name}, {sleep_seconds} s")

    pairs, seconds = (QUICK_PAIRS, QUICK_STRETCH_SECONDS) if is_quick else (PAIRS, STRETCH_SECONDS)
    case = Case(HEALTHY, 0, *SHAPES[name], sleep_seconds=sleep_seconds)
    folder = folders.make_empty(folders.SCRATCH / "job")
    ranks = cluster.run(case, folder, "time_recorder", pairs, round(seconds / sleep_seconds))

    return Line(f"{PRODUCT} {name}", Role.PRODUCT, readings_of(ranks))


def table_of(cluster: gloo_jobs.Cluster, sleep_seconds: float, is_quick: bool) -> Table:
    names = list(SHAPES)[:1] if is_quick else SHAPES
    lines = [measure(cluster, name, sleep_seconds, is_quick) for name in names]
    sleep = f"a sleep of {sleep_seconds * 1000:.0f} ms"

    # One short pair cannot resolve a hundredth.
    worst = None if is_quick else max(line.median for line in lines)
    text = f"under {SHARE_MAX:.0%} of step time, with {sleep}"
    target = judge(text, worst, "{:.2%}", lambda x: x < SHARE_MAX)

    return Table(f"The recorder's cost, {sleep}", METHOD, "added", "{:.2%}", False, lines, [target])


def recorder_cost(stage: Stage) -> list[Table]:
    if stage.options.prepare or stage.options.kept:
        return []

    is_quick = stage.options.quick

    with gloo_jobs.open_cluster() as cluster:
        sleeps = SLEEPS_SECONDS[:1] if is_quick else SLEEPS_SECONDS
        return [table_of(cluster, seconds, is_quick) for seconds in sleeps]
