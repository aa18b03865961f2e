"""Real Flight Recorder dumps of 16-rank jobs, in each of which NVIDIA injected two faults."""

import json
import re
import shutil
from pathlib import Path

from bench.doctor import product
from bench.doctor.stage import PRODUCT, Stage, skipped
from bench.harness import folders
from bench.harness.errors import BenchError, require
from bench.harness.results import Line, Reading, Role, Table, Target

TITLE = "Ranks behind real hangs (injected faults)"
DATA_SET = "hangs"
TRUTH = "fault_injection.log"

ALL_NAMED = "every injected rank"
NONE_WRONGED = "no bystander"


def injected_ranks(case: Path) -> set[int]:
    listed = re.search(r"Fault ranks: (\[.*\])", (case / TRUTH).read_text())

    if listed is None:
        raise BenchError(f"{case / TRUTH} names no ranks")
    return set(json.loads(listed[1]))


def named_ranks(case: Path) -> set[int]:
    """The doctor gets a copy without the truth. Any finding that names a rank counts."""
    copy = folders.SCRATCH / DATA_SET / case.name
    copy.mkdir(parents=True)

    for path in case.iterdir():
        if path.name != TRUTH:
            shutil.copyfile(path, copy / path.name)

    findings = product.doctor(copy)["findings"]
    require(all(each["kind"] == "hang" for each in findings[:1]), f"{case.name} is taken as slow")

    return {rank for finding in findings for rank in finding["ranks"]}


def measure(stage: Stage) -> list[Table]:
    if (folder := stage.data_set(DATA_SET)) is None:
        return skipped(TITLE, DATA_SET, ALL_NAMED, NONE_WRONGED)

    cases = sorted(path.parent for path in folder.glob(f"*/{TRUTH}"))
    require(bool(cases), f"no folder under {folder} has a {TRUTH}")

    lines = []
    found = injected = wronged = 0

    for case in cases:
        truth, named = injected_ranks(case), named_ranks(case)
        reading = Reading(len(named & truth), f"named {sorted(named)}, injected {sorted(truth)}")

        lines.append(Line(f"{PRODUCT} {case.name}", Role.PRODUCT, [reading]))
        found += len(named & truth)
        injected += len(truth)
        wronged += len(named - truth)

    targets = [
        Target(ALL_NAMED, f"{found} of {injected}", found == injected),
        Target(NONE_WRONGED, str(wronged), wronged == 0),
    ]
    method = (
        "The dumps are from the tests of nvidia-resiliency-ext. The rules were written with them "
    )
    method += "at hand, so this is not a held-out score."

    return [Table(TITLE, method, "injected ranks named", "{:.0f}", True, lines, targets)]
