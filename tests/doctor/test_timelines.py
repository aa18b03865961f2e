"""A timeline of all ranks may show neither waits nor computation, only the gaps that hold both."""

import csv
import json
from collections import defaultdict

import pytest
from support.command import report

STAGES = 4
REPLICAS = 4
ROWS_OF_RANK = 5


def name_of(row):
    if row["kind"] == "collective":
        return "grads-reduce-scatter"

    is_onward = int(row["peer"]) > int(row["rank"])
    sends = row["kind"] == "send"

    return f"{'forward' if is_onward == sends else 'backward'}-{'send' if sends else 'recv'}"


def meetings_in(folder):
    meetings = defaultdict(list)

    for path in folder.glob("rank-*.csv"):
        for row in csv.DictReader(path.read_text().splitlines()):
            if row["sequence"] and int(row["bytes"]) > 1024:
                ends = (row["rank"], row["peer"])[:: 1 if row["kind"] == "send" else -1]
                meetings[row["group"], row["sequence"], row["peer"] and ends].append(row)

    return meetings.values()


def timeline_of(folder):
    """Each operation keeps only its transfer: what its last member saw of it."""
    events = []

    for rows in meetings_in(folder):
        seconds = min(float(row["end"]) - float(row["start"]) for row in rows)

        for row in rows:
            rank = int(row["rank"])
            place = {"pid": rank % REPLICAS, "tid": rank * ROWS_OF_RANK + 1}
            times = {"ts": (float(row["end"]) - seconds) * 1e6, "dur": seconds * 1e6}
            numbers = {"step": int(row["step"]), "seq_id": int(row["sequence"])}
            events.append({"name": name_of(row), "ph": "X", "args": numbers} | place | times)

    for rank in range(STAGES * REPLICAS):
        place = {"pid": rank % REPLICAS, "tid": rank * ROWS_OF_RANK + 1}
        name = f"PP rank {rank // REPLICAS}, TP rank 0, pp-comm"
        events.append({"name": "thread_name", "ph": "M", "args": {"name": name}} | place)

    return events


@pytest.mark.parametrize(
    ("fault", "place"),
    [("compute", 0), ("compute", 6), ("compute", 15), ("stage", 1), ("stage", 3), ("none", None)],
)
def test_the_gaps_show_who_is_slow(tmp_path, fault, place):
    words = [f"--fault={fault}", "--tensor=1", f"--pipeline={STAGES}", f"--data={REPLICAS}"]
    words += [f"--place={place}", "--pattern=throughout", "--severity=1.5"] * (fault != "none")
    truth = report("simulate", "job", tmp_path / "logs", "--steps=10", "--microbatches=8", *words)

    path = tmp_path / "timeline.json"
    path.write_text(json.dumps(timeline_of(tmp_path / "logs")))
    diagnosis = report("doctor", path)

    assert diagnosis["jobs"][0]["judged"]
    assert [(found["kind"], found["ranks"]) for found in diagnosis["findings"]] == [
        (truth["kind"], truth["ranks"])
    ] * (fault != "none")
