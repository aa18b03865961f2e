"""`forefeed simulate job`: its logs obey the rules of a real job, and its truth is true."""

import csv
import statistics
from collections import defaultdict

import pytest
from support.command import forefeed, report

SMALL = ["--tensor=2", "--pipeline=3", "--data=6", "--microbatches=3", "--layers=1", "--steps=10"]


def simulate(folder, *words):
    truth = report("simulate", "job", folder, *SMALL, *words)
    logs = [list(csv.DictReader(path.read_text().splitlines())) for path in log_paths(folder)]

    return truth, logs


def log_paths(folder):
    return sorted(folder.glob("rank-*.csv"))


def length(row):
    return float(row["end"]) - float(row["start"])


def members(text):
    span, _, stride = text.partition(":")
    first, last = map(int, span.split("-"))

    return list(range(first, last + 1, int(stride or 1)))


def total(rows, *kinds):
    return sum(length(row) for row in rows if row["kind"] in kinds)


def meetings(logs):
    """The rows of each collective, and of each message."""
    found = defaultdict(list)

    for row in (row for rows in logs for row in rows if row["sequence"]):
        ends = (row["rank"], row["peer"])[:: 1 if row["kind"] == "send" else -1]
        found[row["group"], row["sequence"], ends if row["peer"] else None].append(row)

    return found


@pytest.mark.parametrize("words", [["--seed=1"], ["--seed=2", "--microbatches=1"]])
def test_every_member_takes_part_and_none_leaves_before_the_last_has_come(tmp_path, words):
    truth, logs = simulate(tmp_path, *words)
    groups = {row["group"]: row["members"] for rows in logs for row in rows if row["members"]}

    for (group, _, ends), rows in meetings(logs).items():
        expected = sorted(map(int, ends)) if ends else members(groups[group])
        assert [int(row["rank"]) for row in rows] == expected

        # Only the ranks of one machine share a clock.
        near = [row for row in rows if int(row["rank"]) // 8 == expected[0] // 8]
        assert max(float(row["start"]) for row in near) < min(float(row["end"]) for row in near)

    assert truth["operations"] == sum(bool(row["start"]) for rows in logs for row in rows)
    assert [rows[0]["machine"] for rows in logs[7:9]] == ["node-0000", "node-0001"]


@pytest.mark.parametrize("fault", ["compute", "data", "link", "switch", "stage", "imbalance"])
def test_a_fault_makes_its_steps_as_long_as_asked_and_only_those(tmp_path, fault):
    words = [f"--fault={fault}", "--pattern=lasting", "--severity=1.5"]
    truth, logs = simulate(tmp_path / "faulty", *words)
    _, twin = simulate(tmp_path / "twin", "--fault=none")

    steps = [[row for row in rows[0] if row["kind"] == "step"] for rows in (logs, twin)]
    ratios = [length(row) / length(other) for row, other in zip(*steps, strict=True)]
    onset = truth["faulty_steps"][0]

    assert ratios[:onset] == [1] * onset
    assert statistics.mean(ratios[onset + 1 :]) == pytest.approx(1.5, rel=0.1)
    assert [row["label"] for row in steps[0][onset + 1 :]] == ["1"] * (9 - onset)
    assert {row["label"] for rows in twin for row in rows} == {"", "0"}


@pytest.mark.parametrize("fault", ["compute", "data"])
def test_the_faulty_rank_is_the_one_that_waits_least(tmp_path, fault):
    truth, logs = simulate(tmp_path, f"--fault={fault}", "--place=29", "--pattern=throughout")
    waits = [total(rows, "collective", "send", "receive") for rows in logs]

    assert truth["ranks"] == [waits.index(min(waits))] == [29]
    assert (total(logs[29], "data") > 10 * total(logs[28], "data")) == (fault == "data")


def test_a_hung_rank_alone_is_in_no_operation(tmp_path):
    truth, logs = simulate(tmp_path, "--fault=hang")
    is_waiting = [any(row["sequence"] and not row["end"] for row in rows) for rows in logs]

    assert [rank for rank, waits in enumerate(is_waiting) if not waits] == truth["ranks"]


def test_a_seed_gives_the_same_bytes(tmp_path):
    def written(name, seed):
        told = forefeed("simulate", "job", tmp_path / name, *SMALL, f"--seed={seed}").stdout

        assert "The truth: rank" in told
        return [path.read_bytes() for path in log_paths(tmp_path / name)]

    assert written("a", 5) == written("b", 5) != written("c", 6)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--fault=slow", "--fault is none, compute"),
        ("--fault=hang --pattern=spikes", "has no --pattern"),
        ("--severity=nan", "--severity is a number"),
        ("--place=128", "places 0 to 127"),
        ("--fault=data --place=40", "rank 40 loads no data"),
        ("--fault=stage --pipeline=1", "needs at least two pipeline stages"),
        ("--fault=link --tensor=1 --data=2 --pipeline=8 --place=2", "too little depends on"),
        ("--data=65536", "2 to 65536 ranks"),
        ("--steps=1000000", "over 200 million operations"),
    ],
)
def test_a_job_that_cannot_be_is_refused_before_anything_is_written(tmp_path, words, cause):
    assert cause in forefeed("simulate", "job", tmp_path / "job", *words.split(), code=2).stderr
    assert not (tmp_path / "job").exists()


def test_a_folder_that_holds_anything_is_left_alone(tmp_path):
    (tmp_path / "topology.csv").write_text("mine")

    assert "is not empty" in forefeed("simulate", "job", tmp_path, code=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
