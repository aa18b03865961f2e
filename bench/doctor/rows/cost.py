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

# The places of the trainer's COST_CLOCKS.
WALL, PROCESS, THREAD = range(3)

# A stretch holds several of the recorder's writes.
PAIRS, STRETCH_SECONDS = 10, 2
QUICK_PAIRS, QUICK_STRETCH_SECONDS = 1, 0.5

METHOD = (
    "The healthy jobs of 4 ranks, with a SLEEP in the place of an accelerator. In one job, "
    "stretches with and without the recorder take turns, and both of a pair have the same sleeps. "
    "A reading compares their mean steps. The note has the CPU time that is added in each rank, "
    "on all of its threads and on the trainer's alone, which other load disturbs far less."
)


def readings_of(ranks: list[dict[bool, list[tuple[float, ...]]]]) -> list[Reading]:
    def mean(is_recorded: bool, pair: int, clock: int) -> float:
        return statistics.mean(times[is_recorded][pair][clock] for times in ranks)

    def added_ms(clock: int) -> float:
        return 1000 * statistics.median(mean(True, p, clock) - mean(False, p, clock) for p in pairs)

    pairs = range(len(ranks[0][True]))
    step_ms = 1000 * statistics.median(mean(False, pair, WALL) for pair in pairs)
    cpu = f"{added_ms(PROCESS):.2f} ms of CPU, {added_ms(THREAD):.2f} the trainer's"
    note = f"{cpu}, in a step of {step_ms:.0f} ms"

    return [Reading(mean(True, pair, WALL) / mean(False, pair, WALL) - 1, note) for pair in pairs]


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
