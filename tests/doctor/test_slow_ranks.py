"""Who makes a data-parallel job slow, how, and at what cost; and when nobody can be accused."""

import json
import math
import random
from pathlib import Path

import pytest
from support.command import report
from support.slow_jobs import Job, on_rank, write_dumps, write_logs

GOLDEN_MODEL = Path(__file__).parents[1] / "golden" / "operations-model-v1.json"


def examine(folder, job, *words):
    return report("doctor", write_logs(folder, job.play()), *words)


def charges(diagnosis):
    return [(found["kind"], found["ranks"]) for found in diagnosis["findings"]]


def caveats(diagnosis):
    return " ".join(diagnosis["caveats"])


def test_a_healthy_job_has_no_finding(tmp_path):
    diagnosis = examine(tmp_path, Job())

    assert (diagnosis["findings"], diagnosis["caveats"]) == ([], [])
    assert diagnosis["jobs"][0]["judged"]


@pytest.mark.parametrize(
    ("pattern", "steps", "when"),
    [
        ("throughout", range(30), "throughout"),
        ("lasting", range(12, 30), "from step 12 on"),
        ("lasting", range(8, 20), "from step 8 to step 19"),
        ("periodic", range(4, 30, 5), "every 5 steps"),
        ("periodic", range(0, 30, 2), "every 2 steps"),
        ("periodic", [3, 4, 5, 11, 12, 13, 19, 20, 21, 27, 28, 29], "every 8 steps"),
        ("spikes", [5, 9, 22, 25], "in 4 of 29 steps"),
    ],
)
def test_a_slow_rank_is_named_with_its_pattern_and_cost(tmp_path, pattern, steps, when):
    (found,) = examine(tmp_path, Job(work=on_rank(2, 0.1, steps)))["findings"]

    assert (found["kind"], found["ranks"], found["machines"]) == ("compute", [2], ["node2"])
    assert found["pattern"] == pattern
    assert when in found["verdict"]
    assert found["lost_seconds"] == pytest.approx(0.1 * len(set(steps) - {0}), rel=0.05)


def test_the_search_and_the_correlation_bear_a_finding_out(tmp_path):
    (found,) = examine(tmp_path, Job(work=on_rank(2, 0.1, [5, 9, 22, 25])))["findings"]

    assert "in 4 of the 4 such steps" in found["evidence"]
    assert found["correlation"] > 0.99


def test_waits_that_overlap_with_work_are_not_counted_as_lost(tmp_path):
    (found,) = examine(tmp_path, Job(buckets=4, work=on_rank(1, 0.2)))["findings"]

    assert found["ranks"] == [1]
    assert found["lost_seconds"] == pytest.approx(29 * 0.2, rel=0.3)


def test_two_slow_ranks_are_both_named_and_the_worse_first(tmp_path):
    job = Job(ranks=6, work=lambda rank, _: {1: 0.1, 4: 0.2}.get(rank, 0))

    assert charges(examine(tmp_path, job)) == [("compute", [4]), ("compute", [1])]


@pytest.mark.parametrize(
    ("job", "ranks", "words"),
    [
        (Job(data=on_rank(3, 0.1)), [3], "gets its data late"),
        (Job(data=on_rank(3, 2, [17])), [3], "gets its data late"),
        (Job(data=lambda *_: 0.1), [0, 1, 2, 3], "waits for data"),
        (Job(checkpoint=on_rank(0, 1, [9, 19, 29])), [0], "checkpoints every 10 steps"),
        (Job(checkpoint=lambda _, step: step % 10 == 9), [0, 1, 2, 3], "waits for checkpoints"),
        (Job(data=lambda rank, step: 0.1 * (step % 4 == rank)), [], "gets its data late"),
    ],
)
def test_waits_for_storage_are_not_taken_for_computation(tmp_path, job, ranks, words):
    diagnosis = examine(tmp_path, job)

    assert charges(diagnosis) == [("data", ranks)]
    assert words in diagnosis["verdict"]


def test_a_job_of_one_process_is_told_that_it_waits_for_data(tmp_path):
    (rows,) = Job(ranks=1, data=on_rank(0, 0.1)).play()
    write_logs(tmp_path, [[row for row in rows if row["kind"] != "collective"]])

    assert charges(report("doctor", tmp_path)) == [("data", [0])]


@pytest.mark.parametrize("seed", range(3))
def test_uneven_batches_accuse_no_rank(tmp_path, seed):
    costs = random.Random(seed)
    job = Job(ranks=8, work=lambda *_: costs.uniform(0, 0.2))

    assert charges(examine(tmp_path, job)) == [("imbalance", [])]


def test_clocks_that_disagree_change_nothing(tmp_path):
    job = Job(work=on_rank(2, 0.1), clocks={0: 3600, 1: -0.08, 3: 0.15})

    assert charges(examine(tmp_path, job)) == [("compute", [2])]


def test_steps_are_inferred_where_none_are_marked(tmp_path):
    logs = Job(buckets=3, work=on_rank(2, 0.1), clocks={1: 50}).play()
    write_logs(tmp_path, [[row for row in rows if row["kind"] != "step"] for rows in logs])
    diagnosis = report("doctor", tmp_path)

    assert charges(diagnosis) == [("compute", [2])]
    assert diagnosis["jobs"][0]["steps"] == 28


def test_one_pause_accuses_nobody(tmp_path):
    diagnosis = examine(tmp_path, Job(work=on_rank(1, 3, [12])))

    assert diagnosis["findings"] == []
    assert "Step 12 took 3.2 s" in caveats(diagnosis)
    assert "lead to rank 1" in caveats(diagnosis)


def test_slow_first_steps_accuse_nobody(tmp_path):
    assert examine(tmp_path, Job(work=on_rank(1, 5, [0, 1, 2])))["findings"] == []


def test_two_steps_are_too_few(tmp_path):
    diagnosis = examine(tmp_path, Job(steps=2, work=on_rank(1, 0.2)))

    assert diagnosis["findings"] == []
    assert "too little evidence" in diagnosis["verdict"]


def test_all_ranks_slowing_together_is_told_but_blamed_on_none(tmp_path):
    diagnosis = examine(tmp_path, Job(work=lambda _, step: 0.1 * (step >= 15)))

    assert diagnosis["findings"] == []
    assert "longer from step 15 on" in caveats(diagnosis)


def test_a_bystander_without_files_hides_nothing(tmp_path):
    write_logs(tmp_path, Job(work=on_rank(2, 0.1)).play())
    (tmp_path / "rank-0.jsonl").unlink()
    diagnosis = report("doctor", tmp_path)

    assert charges(diagnosis) == [("compute", [2])]
    assert "no record of rank 0" in caveats(diagnosis)


@pytest.mark.parametrize("first_step", [0, 12])
def test_a_culprit_without_files_is_not_taken_for_the_network(tmp_path, first_step):
    write_logs(tmp_path, Job(work=on_rank(2, 0.1, range(first_step, 30))).play())
    (tmp_path / "rank-2.jsonl").unlink()
    diagnosis = report("doctor", tmp_path)

    assert diagnosis["findings"] == []
    assert not diagnosis["jobs"][0]["judged"]
    assert "Either a rank that has none came late" in caveats(diagnosis)


@pytest.mark.parametrize("cut", [0, 2])
def test_a_log_that_is_cut_short_still_counts(tmp_path, cut):
    write_logs(tmp_path, Job(work=on_rank(2, 0.1)).play())
    path = tmp_path / f"rank-{cut}.jsonl"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    diagnosis = report("doctor", tmp_path)

    assert charges(diagnosis) == [("compute", [2])]
    assert path.name in caveats(diagnosis)


def test_a_culprit_whose_log_ends_at_once_does_not_make_the_job_healthy(tmp_path):
    logs = Job(work=on_rank(2, 0.1)).play()
    logs[2] = logs[2][:3]
    diagnosis = report("doctor", write_logs(tmp_path, logs))

    assert not diagnosis["jobs"][0]["judged"]
    assert "only 3 of the 4 ranks" in caveats(diagnosis)


def test_one_rank_of_many_is_too_little(tmp_path):
    write_logs(tmp_path, Job().play())

    assert "too little evidence" in report("doctor", tmp_path / "rank-1.jsonl")["verdict"]


@pytest.mark.parametrize(
    ("job", "has_barrier", "expected", "caveat"),
    [
        (Job(), False, [], "no durations"),
        (Job(work=on_rank(2, 0.1)), False, [("compute", [2])], "no durations"),
        (Job(work=on_rank(2, 0.1), clocks={1: 30}), False, [("compute", [2])], "up to 30 s"),
        (Job(clocks={1: 0.1}), True, [], "up to 100 ms"),
        (Job(work=on_rank(2, 0.1), clocks={2: -0.1}), True, [("compute", [2])], "up to 100 ms"),
    ],
)
def test_dumps_without_durations_are_judged_by_arrivals(
    tmp_path, job, has_barrier, expected, caveat
):
    diagnosis = report("doctor", write_dumps(tmp_path, job, has_barrier))

    assert charges(diagnosis) == expected
    assert caveat in caveats(diagnosis)


def test_a_finding_from_dumps_says_what_they_cannot_show(tmp_path):
    (found,) = report("doctor", write_dumps(tmp_path, Job(data=on_rank(2, 0.1))))["findings"]

    assert "check its clock" in found["advice"]
    assert "check its loader" in found["advice"]


def test_dumps_without_the_culprits_do_not_call_the_job_healthy(tmp_path):
    write_dumps(tmp_path, Job(work=on_rank(2, 0.1)))
    (tmp_path / "dump_2.json").unlink()

    assert not report("doctor", tmp_path)["jobs"][0]["judged"]


@pytest.mark.parametrize(("usual_seconds", "agreeing"), [(10, 4), (0.011, 0)])
def test_a_forests_thresholds_follow_a_drift(tmp_path, usual_seconds, agreeing):
    """The tree calls an operation abnormal from 50 s on, and this job's take 11 ms, or 110 ms in a
    spike. Only if the tree was fitted on operations of 10 s does the threshold come down."""
    model = json.loads(GOLDEN_MODEL.read_text())
    model["features"][0]["centre"] = math.log(usual_seconds)
    model["trees"] = [[[0, math.log(50), 1, 2], 0, 1]]
    path = tmp_path / "model.json"
    path.write_text(json.dumps(model))

    (tmp_path / "logs").mkdir()
    job = Job(work=on_rank(2, 0.1, [5, 9, 22, 25]))
    (found,) = examine(tmp_path / "logs", job, "--model", path)["findings"]

    assert f"in {agreeing} of the 4 such steps" in found["evidence"]
