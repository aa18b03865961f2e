"""Faults injected into groups of peers that are built on real servers' metrics."""

from collections import Counter
from pathlib import Path

from bench.doctor import mahalanobis, peer_groups, product
from bench.doctor.peer_groups import Group, machine_name
from bench.doctor.stage import PRODUCT, Stage, skipped
from bench.harness import folders
from bench.harness.results import Line, Reading, Role, Table, judge

TITLE = "Faulty machines among their peers (INJECTED faults)"
DATA_SET = "server-metrics"
F1_MIN = 0.9
TARGET = f"F1 of at least {F1_MIN}"

JUDGED_GROUPS = 300
TUNING_GROUPS = 150
LEARNING_GROUPS = 40
QUICK_GROUPS = 12
FIRST_JUDGED_SEED = 10_000

METHOD = (
    "{count} groups of 4 to 32 machines, {faulty} of them with one faulty machine. A group shares "
    "40 minutes of one server's 19 metrics from the test split, a row for each 15 s. Each machine "
    "adds real residuals from another stretch, an offset, blips of up to 2 minutes, lost scrapes "
    "and jitter. A fault lasts 5 to 20 minutes in 1 to 3 metrics, and is a step, a ramp, flapping "
    "or noise of 2 to 10 deviations, or a drop to zero. Every other machine that is named counts "
    "against precision. The VAEs and the baseline's settings are fitted on the train split."
)


def read_off(groups: list[Group], named: list[set[str]]) -> Reading:
    """F1, with the recall of each shape and size of fault among its details."""
    injected, found = Counter(), Counter()

    for group, names in zip(groups, named, strict=True):
        if fault := group.fault:
            for kind in ("all", fault.shape, f"size {fault.size or 'unbounded'}"):
                injected[kind] += 1
                found[kind] += machine_name(fault.machine) in names

    accused = sum(map(len, named))
    recalls = {f"recall, {kind}": found[kind] / injected[kind] for kind in sorted(injected)}
    precision = found["all"] / max(accused, 1)
    note = f"precision {precision:.3f}, recall {recalls['recall, all']:.3f}"

    f1 = 2 * found["all"] / (accused + injected["all"])
    return Reading(f1, note, {"precision": precision, **recalls})


def named_by_doctor(path: Path, *options: str | Path) -> set[str]:
    findings = product.doctor(path, *options)["findings"]
    return {machine for finding in findings for machine in finding["machines"]}


def write_groups(groups: list[Group], folder: Path) -> list[Path]:
    folders.make_empty(folder)
    paths = [folder / f"{place}.csv" for place in range(len(groups))]

    for group, path in zip(groups, paths, strict=True):
        peer_groups.write_group(group, path)

    return paths


def learn(groups: list[Group]) -> Path:
    paths = write_groups(groups, folders.SCRATCH / "learned-groups")
    faults, model = folders.SCRATCH / "faults.csv", folders.SCRATCH / "machines.json"

    peer_groups.write_faults(groups, faults)
    product.forefeed("learn", "machines", *paths, "--faults", faults, "--out", model)

    return model


def baseline(tuning: list[Group], judged: list[Group]) -> Line:
    setting = mahalanobis.tune(tuning)
    named = [set(map(machine_name, mahalanobis.accuse(group, setting))) for group in judged]
    reading = read_off(judged, named)
    noted = Reading(reading.value, f"{reading.note}; {setting}", reading.details)

    return Line("Mahalanobis", Role.PEER, [noted])


def faulty_machines(stage: Stage) -> list[Table]:
    if (folder := stage.data_set(DATA_SET)) is None:
        return skipped(TITLE, DATA_SET, TARGET)

    is_quick = stage.options.quick
    tuning_seeds = range(QUICK_GROUPS if is_quick else TUNING_GROUPS)
    judged_seeds = range(QUICK_GROUPS if is_quick else JUDGED_GROUPS)

    tuning = [peer_groups.make_group(folder, "train", seed) for seed in tuning_seeds]
    judged = [peer_groups.make_group(folder, "test", FIRST_JUDGED_SEED + i) for i in judged_seeds]
    paths = write_groups(judged, folders.SCRATCH / "judged-groups")

    variants = {PRODUCT: [], f"{PRODUCT}, no continuity rule": ["--continuity", "0s"]}

    if not is_quick:
        model = ["--model", learn(tuning[:LEARNING_GROUPS])]
        variants |= {f"{name}, with VAEs": words + model for name, words in variants.items()}

    lines = [
        Line(
            name,
            Role.ASIDE if words else Role.PRODUCT,
            [read_off(judged, [named_by_doctor(path, *words) for path in paths])],
        )
        for name, words in variants.items()
    ]

    method = METHOD.format(count=len(judged), faulty=sum(bool(group.fault) for group in judged))
    table = Table(TITLE, method, "F1", "{:.3f}", True, [*lines, baseline(tuning, judged)])

    # A dozen groups cannot tell 0.9 from 0.8.
    f1 = None if is_quick else table.best(Role.PRODUCT)
    table.targets = [judge(TARGET, f1, "{:.3f}", lambda value: value >= F1_MIN)]

    return [table]
