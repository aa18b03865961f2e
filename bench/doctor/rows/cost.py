"""How much longer the recorder makes a step."""

import statistics

from bench.doctor import gloo_jobs
from bench.doctor.gloo_cases import HEALTHY, STEP_SECONDS, Case
from bench.doctor.stage import PRODUCT, Stage
from bench.harness import folders, report
from bench.harness.results import Line, Reading, Role, Table, Target, judge

SHARE_MAX = 0.01

SHAPES = {"data parallel": (1, 4), "pipeline": (2, 2)}

# Pairs of stretches, and the steps in each. A stretch holds several of the recorder's writes.
FULL = (12, 50)
QUICK = (1, 15)

METHOD = (
    f"The healthy jobs of 4 ranks, with a SLEEP of {STEP_SECONDS * 1000:.0f} ms a step for the "
    "accelerator. In one job, stretches with and without the recorder take turns. A reading "
    "compares the mean steps of a pair, and the note has the CPU time that is added in each rank, "
    "on all of its threads."
)


def readings_of(ranks: list[dict[bool, list[tuple[float, float]]]]) -> list[Reading]:
    def mean(is_recorded: bool, pair: int, clock: int) -> float:
        return statistics.mean(times[is_recorded][pair][clock] for times in ranks)

    pairs = range(len(ranks[0][True]))
    step = statistics.median(mean(False, pair, 0) for pair in pairs)
    cpu = statistics.median(mean(True, pair, 1) - mean(False, pair, 1) for pair in pairs)
    note = f"{cpu * 1000:.2f} ms of CPU in a step of {step * 1000:.0f} ms"

    return [Reading(mean(True, pair, 0) / mean(False, pair, 0) - 1, note) for pair in pairs]


def recorder_cost(stage: Stage) -> list[Table]:
    if stage.options.prepare or stage.options.kept:
        return []

    shapes = dict([*SHAPES.items()][:1]) if stage.options.quick else SHAPES
    lines = []

    with gloo_jobs.open_cluster() as cluster:
        for name, shape in shapes.items():
            report.announce(name)

            folder = folders.make_empty(folders.SCRATCH / "job")
            size = QUICK if stage.options.quick else FULL
            ranks = cluster.run(Case(HEALTHY, 0, *shape), folder, "time_recorder", *size)

            lines.append(Line(f"{PRODUCT} {name}", Role.PRODUCT, readings_of(ranks)))

    text = f"under {SHARE_MAX:.0%} of step time"
    target = judge(text, max(line.median for line in lines), "{:.2%}", lambda x: x < SHARE_MAX)

    # One short pair cannot resolve a hundredth.
    targets = [Target(text) if stage.options.quick else target]

    return [Table("The recorder's cost", METHOD, "added", "{:.2%}", False, lines, targets)]
