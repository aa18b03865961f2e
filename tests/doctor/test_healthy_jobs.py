"""Jobs that are unusual but sound accuse nobody, and a fault in them still shows."""

import pytest
from support.command import report
from support.slow_jobs import (
    BUCKET_BYTES,
    Job,
    nothing,
    on_rank,
    play_pipeline,
    play_sharded,
    write_dumps,
    write_logs,
)


def examine(folder, logs):
    return report("doctor", write_logs(folder, logs))


def charges(diagnosis):
    return [(found["kind"], found["ranks"]) for found in diagnosis["findings"]]


def caveats(diagnosis):
    return " ".join(diagnosis["caveats"])


def in_buckets(work=nothing, data=nothing):
    """Each of 16 buckets is reduced long before the next is ready."""
    return Job(buckets=16, work=lambda rank, step: 1.4 + work(rank, step), data=data).play()


@pytest.mark.parametrize(
    ("logs", "expected"),
    [
        (in_buckets(work=on_rank(2, 0.05)), []),
        (in_buckets(data=on_rank(2, 0.04)), []),
        (in_buckets(data=on_rank(2, 0.3)), [("data", [2])]),
        (in_buckets(work=on_rank(2, 0.3)), [("compute", [2])]),
    ],
)
def test_a_lag_counts_once_however_many_buckets_wait_for_it(tmp_path, logs, expected):
    diagnosis = examine(tmp_path, logs)

    assert charges(diagnosis) == expected

    for found in diagnosis["findings"]:
        assert found["lost_seconds"] == pytest.approx(29 * 0.3, rel=0.15)


@pytest.mark.parametrize(("pace", "expected"), [(1.02, []), (1.3, [("compute", [2])])])
def test_prefetching_does_not_magnify_a_small_difference(tmp_path, pace, expected):
    assert charges(examine(tmp_path, play_sharded([1, 1.001, pace, 1]))) == expected


@pytest.mark.parametrize(("slow_from", "expected"), [(60, []), (30, [("network", [])])])
def test_steps_that_move_more_may_take_longer(tmp_path, slow_from, expected):
    """Gradients are accumulated over four steps, and the others reduce only the loss."""
    job = Job(steps=60, transfer=lambda step: (step % 4 == 3) * (0.1 + 0.3 * (step >= slow_from)))
    logs = job.play()

    for rows in logs:
        for row in rows:
            if row["kind"] == "collective" and row["sequence"] % 4 != 3:
                row["bytes"] = 4

    assert charges(examine(tmp_path, logs)) == expected


@pytest.mark.parametrize("chore", ["work", "checkpoint"])
def test_the_first_ranks_chores_are_only_remarked_on(tmp_path, chore):
    diagnosis = examine(
        tmp_path, Job(steps=60, **{chore: on_rank(0, 0.06, range(0, 60, 10))}).play()
    )

    assert diagnosis["findings"] == []
    assert "Every 10 steps, rank 0" in caveats(diagnosis)


def test_epochs_that_start_unevenly_are_no_fault(tmp_path):
    job = Job(
        steps=100, data=lambda rank, step: (step % 20 == 1) * 0.05 * ((rank + step // 20) % 4)
    )

    assert examine(tmp_path, job.play())["findings"] == []


def test_a_ring_is_not_taken_for_a_pipeline(tmp_path):
    """Odd ranks receive before they send, and even ones after."""
    logs = Job(work=lambda rank, _: 0.1 * (rank == 2)).play()

    for rank, rows in enumerate(logs):
        turns = [("send", (rank + 1) % 4), ("receive", (rank - 1) % 4)][:: -1 if rank % 2 else 1]

        for step in [row for row in rows if row["kind"] == "step"]:
            for i, (kind, peer) in enumerate(turns):
                start = step["start"] + 0.01 + 0.001 * i
                span = {"start": start, "end": start + 0.001}
                rows.append({"kind": kind, "peer": peer, "bytes": BUCKET_BYTES} | span)

    (found,) = examine(tmp_path, logs)["findings"]

    assert found["ranks"] == [2]
    assert "for 3 other ranks" in found["evidence"]


def test_a_heavier_stage_is_not_taken_for_slow_ranks_where_messages_name_no_peer(tmp_path):
    logs = play_pipeline(4, 2, lambda rank, _: 0.15 * (rank >= 6))

    assert charges(examine(tmp_path, logs)) == [("stage", [6, 7])]

    diagnosis = examine(tmp_path, [[row | {"peer": None} for row in rows] for rows in logs])

    assert diagnosis["findings"] == []
    assert not diagnosis["jobs"][0]["judged"]
    assert "more work on ranks 6 and 7" in caveats(diagnosis)
    assert "has none" not in caveats(diagnosis)


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (lambda _, step: 0.2 * (step % 5 == 4), []),
        (on_rank(1, 0.2, range(4, 30, 5)), [("compute", [1])]),
    ],
)
def test_ranks_with_no_peer_may_all_have_more_to_do_in_a_step(tmp_path, work, expected):
    assert charges(examine(tmp_path, play_pipeline(3, 1, work))) == expected


def test_one_process_that_evaluates_now_and_then_keeps_nobody_waiting(tmp_path):
    job = Job(ranks=1, work=on_rank(0, 1, range(4, 30, 5)))

    assert examine(tmp_path, job.play())["findings"] == []


def test_steps_that_are_numbered_anew_in_each_epoch_are_told(tmp_path):
    logs = Job(steps=45).play()

    for rows in logs:
        for row in rows:
            if row["kind"] == "step" and row["step"] >= 20:
                row["step"] -= 20

    diagnosis = examine(tmp_path, logs)

    assert diagnosis["findings"] == []
    assert not diagnosis["jobs"][0]["judged"]
    assert len(diagnosis["caveats"]) == 1
    assert "numbers go back" in caveats(diagnosis)


def test_a_clock_that_is_ahead_by_about_a_step_accuses_nobody(tmp_path):
    job = Job(work=lambda _, step: 0.15 * (step % 4 == 0), clocks={3: 0.3})

    assert report("doctor", write_dumps(tmp_path, job))["findings"] == []
