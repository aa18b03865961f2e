"""Two real Megatron jobs from ByteDance's StragglerAnalysis, seen through communication alone."""

import gzip
import json
from pathlib import Path
from typing import Any

from bench.doctor import product
from bench.doctor.stage import Stage, skipped
from bench.harness import folders
from bench.harness.results import Line, Reading, Role, Table, Target

DATA_SET = "stragglers"
TITLE = "Real stragglers, from communication events only"
TARGETS = {"AR": "rank 0 for AR", "ST": "`stage` for ST"}

COMMUNICATION = ("-send", "-recv", "-all-reduce", "-all-gather", "-reduce-scatter")


def strip(source: Path, destination: Path) -> None:
    """The names of the rows stay, since they say which rank each row is."""
    events = json.loads(gzip.decompress(source.read_bytes()))
    kept = [one for one in events if one["ph"] == "M" or one["name"].endswith(COMMUNICATION)]

    destination.write_text(json.dumps(kept))


def is_right(trial: str, finding: dict[str, Any]) -> bool:
    if trial == "AR":
        return finding["kind"] == "compute" and finding["ranks"] == [0]

    return finding["kind"] == "stage"


def run(stage: Stage) -> list[Table]:
    source = stage.data_set(DATA_SET)
    if source is None:
        return skipped(TITLE, DATA_SET, *TARGETS.values())

    lines, targets = [], []

    for trial, wanted in TARGETS.items():
        stripped = folders.make_empty(folders.SCRATCH / DATA_SET) / "timeline.json"
        strip(source / f"timeline-{trial}.json.gz", stripped)

        answer = product.doctor(stripped)
        first = next(iter(answer["findings"]), None)
        is_met = len(answer["findings"]) == 1 and is_right(trial, first)
        found = f"{first['kind']}, ranks {first['ranks']}" if first else "no finding"

        lines.append(
            Line(f"forefeed on {trial}", Role.PRODUCT, [Reading(is_met, answer["verdict"])])
        )
        targets.append(Target(wanted, found, is_met))

    method = (
        "In AR the authors slowed rank 0 on purpose, and in ST the last stage is too long. "
        "All events of computation, of the optimiser and of garbage collection are taken out "
        "first. There must be no second finding."
    )

    return [Table(TITLE, method, "right", "{:.0f}", True, lines, targets)]
