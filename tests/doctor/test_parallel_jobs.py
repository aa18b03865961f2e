"""Simulated jobs that are parallel in three ways, and too large to be read whole."""

import pytest
from support.command import report

SHAPE = ["--tensor=2", "--pipeline=4", "--data=32", "--layers=1", "--steps=24"]


def simulate(folder, fault, *words):
    words += ("--severity=1.5",) * (fault != "none")

    return report("simulate", "job", folder, *SHAPE, f"--fault={fault}", *words)


@pytest.mark.parametrize(
    ("fault", "pattern"),
    [
        ("compute", "spikes"),
        ("compute", "throughout"),
        ("data", "periodic"),
        ("link", "lasting"),
        ("link", "throughout"),
        ("switch", "periodic"),
        ("stage", "throughout"),
        ("imbalance", "throughout"),
    ],
)
def test_a_fault_is_found_without_reading_every_rank(tmp_path, fault, pattern):
    truth = simulate(tmp_path, fault, f"--pattern={pattern}")
    diagnosis = report("doctor", tmp_path)
    (found,) = diagnosis["findings"]

    assert (found["kind"], found["ranks"]) == (truth["kind"], truth["ranks"])
    assert found["pattern"] == pattern
    assert found["switches"] == [truth["switch"]] * (fault == "switch")
    assert diagnosis["jobs"][0]["ranks_read"] < truth["world_size"] * 3 / 4


def test_a_healthy_job_has_no_finding_however_much_is_read(tmp_path):
    simulate(tmp_path, "none")
    searched = report("doctor", tmp_path)
    whole = report("doctor", tmp_path, "--all-ranks")

    assert searched["findings"] == whole["findings"] == []
    assert searched["jobs"][0]["ranks_read"] < whole["jobs"][0]["ranks_read"] == 256


def test_a_rank_that_the_search_does_not_reach_is_not_read(tmp_path):
    simulate(tmp_path, "compute", "--pattern=spikes", "--place=141")
    bystander = sorted(tmp_path.glob("rank-*"))[199]
    bystander.write_bytes(bystander.read_bytes()[:-9])

    searched = report("doctor", tmp_path)
    whole = report("doctor", tmp_path, "--all-ranks")

    assert searched["findings"][0]["ranks"] == whole["findings"][0]["ranks"] == [141]
    assert bystander.name not in str(searched["caveats"])
    assert bystander.name in str(whole["caveats"])


def test_a_switch_is_not_named_without_a_topology(tmp_path):
    simulate(tmp_path, "switch", "--pattern=lasting")
    (tmp_path / "topology.csv").unlink()
    (found,) = report("doctor", tmp_path)["findings"]

    assert (found["kind"], found["switches"], found["ranks"]) == ("network", [], [])
    assert "--topology" in found["advice"]
