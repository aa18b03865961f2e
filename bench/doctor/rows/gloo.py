"""Real Gloo jobs, with and without a fault, recorded and then diagnosed."""

import collections
import dataclasses
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.doctor import gloo_cases, gloo_jobs, product
from bench.doctor.gloo_cases import FACTORS, KINDS, STEP_SECONDS, STEPS, Case
from bench.doctor.stage import PRODUCT, Stage
from bench.harness import folders, report
from bench.harness.errors import require
from bench.harness.results import Line, Reading, Role, Table, judge

FAULTY_RUNS, HEALTHY_RUNS = 81, 150
QUICK_FAULTS = ("link", "sleeps")

RIGHT_SHARE_MIN = 0.95
ALARM_SHARE_MAX = 0.02

JOBS = (
    "Real Gloo jobs of 4 to 8 ranks, each in a network namespace: DistributedDataParallel, or a "
    f"pipeline of replicas. A run has {STEPS} steps of a small model, reads through the loader, "
    f"and SLEEPS {STEP_SECONDS * 1000:.0f} ms a step in the place of an accelerator."
)

FAULTS_METHOD = (
    f"{JOBS} One fault is INJECTED. A slow rank sleeps {FACTORS[0]} to {FACTORS[1]} times as long: "
    "always, from mid-run, in spikes or periodically. A link is capped by tbf, or a rank's web "
    "server throttled, to the rate that steps so much longer would need. In a hang a rank sleeps "
    "for ever, is stopped, or skips a collective. The first finding must have the right kind and "
    "that rank alone; for a link, it first and at most one other."
)


def record_run(cluster: gloo_jobs.Cluster, case: Case, folder: Path) -> None:
    """Leaves the logs in the folder, and beside them the truth."""
    work = folders.make_empty(folders.SCRATCH / "job")
    cluster.run(case, work)

    folders.remove(folder)
    shutil.move(next((work / "trace").iterdir()), folder)

    truth = {"kind": case.kind, "case": dataclasses.asdict(case)}
    (folder / "truth.json").write_text(json.dumps(truth) + "\n")


def kept_runs(folder: Path, are_faulty: bool) -> Iterator[tuple[Case, Path]]:
    for path in sorted(folder.glob("*/truth.json")):
        fields = json.loads(path.read_text())["case"]
        case = Case(**fields | {"faulty_steps": tuple(fields["faulty_steps"])})

        if (case.kind is not None) == are_faulty:
            yield case, path.parent


def new_runs(stage: Stage, cases: list[Case]) -> Iterator[tuple[Case, Path]]:
    kept = stage.options.keep or folders.SCRATCH / "runs"
    kept.mkdir(parents=True, exist_ok=True)

    with gloo_jobs.open_cluster() as cluster:
        for number, case in enumerate([] if stage.options.prepare else cases):
            report.announce(f"{case.name}, run {number + 1} of {len(cases)}")
            record_run(cluster, case, kept / case.name)
            yield case, kept / case.name


def diagnose(stage: Stage, cases: list[Case]) -> dict[Case, list[dict]]:
    """Each run's findings. The doctor is shown the logs alone."""
    if stage.options.kept is None:
        runs = new_runs(stage, cases)
    else:
        runs = list(kept_runs(stage.options.kept, cases[0].kind is not None))
        require(bool(runs), f"{stage.options.kept} has no kept runs for this row")

    return {case: product.doctor(*folder.glob("rank-*"))["findings"] for case, folder in runs}


def is_right(case: Case, findings: list[dict]) -> bool:
    if not findings or findings[0]["kind"] != case.kind:
        return False

    ranks = findings[0]["ranks"]
    return ranks[:1] == [case.rank] and len(ranks) <= (2 if case.fault == "link" else 1)


def describe(case: Case, findings: list[dict]) -> str:
    said = f"{findings[0]['kind']} {findings[0]['ranks']}" if findings else "nothing"
    return f"{case.name}: {said}" + ("" if case.rank is None else f", not {case.rank}")


def faults(stage: Stage) -> list[Table]:
    seed = stage.options.first_seed
    cases = gloo_cases.faulty_cases(FAULTY_RUNS, seed)

    if stage.options.quick:
        cases = [gloo_cases.case_of(fault, seed + n) for n, fault in enumerate(QUICK_FAULTS)]

    if not (found := diagnose(stage, cases)):
        return []

    wrong = [case for case in found if not is_right(case, found[case])]
    counts = collections.Counter(case.fault for case in found)
    share = 1 - len(wrong) / len(found)
    lines = [Line(PRODUCT, Role.PRODUCT, [Reading(share, f"of {len(found)} runs")])]

    for fault in filter(counts.get, KINDS):
        misses = [describe(case, found[case]) for case in wrong if case.fault == fault]
        note = "; ".join([f"of {counts[fault]}", *misses])
        lines.append(Line(fault, Role.ASIDE, [Reading(1 - len(misses) / counts[fault], note)]))

    text = f"the right kind and rank in {RIGHT_SHARE_MIN:.0%}"
    target = judge(text, share, "{:.1%}", lambda x: x >= RIGHT_SHARE_MIN)

    return [Table("Faults in real jobs", FAULTS_METHOD, "right", "{:.1%}", True, lines, [target])]


def healthy(stage: Stage) -> list[Table]:
    count = 1 if stage.options.quick else HEALTHY_RUNS

    if not (found := diagnose(stage, gloo_cases.healthy_cases(count, stage.options.first_seed))):
        return []

    alarms = [describe(case, findings) for case, findings in found.items() if findings]
    share = len(alarms) / len(found)
    line = Line(PRODUCT, Role.PRODUCT, [Reading(share, "; ".join([f"of {len(found)}", *alarms]))])

    text = f"a finding in at most {ALARM_SHARE_MAX:.0%}"
    target = judge(text, share, "{:.1%}", lambda x: x <= ALARM_SHARE_MAX)

    return [Table("Healthy real jobs", JOBS, "with a finding", "{:.1%}", False, [line], [target])]
