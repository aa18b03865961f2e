"""A ring is slow on all its members alike. Only its connections can name the link."""

import pytest
from support.command import report
from support.slow_jobs import BUCKET_BYTES, Job, write_logs

HEALTHY_BUSY_SECONDS = 0.004


def with_connections(logs, slow_senders, seconds):
    """Each rank sends to the next, and notes that for each step."""
    steps = [row for row in logs[0] if row["kind"] == "step"]

    for sender, rows in enumerate(logs):
        link = {"kind": "link", "name": "tcp", "group": f"from {sender}"}
        start = steps[0]["start"]
        logs[(sender + 1) % len(logs)].append(link | {"start": start, "end": start, "busy": 0})

        for step in steps:
            busy = HEALTHY_BUSY_SECONDS + seconds(step["step"]) * (sender in slow_senders)
            span = {"start": step["start"], "end": step["end"]}
            rows.append(link | span | {"bytes": BUCKET_BYTES, "busy": busy})

    return logs


def always(_step):
    return 0.2


def later(step):
    return 0.2 * (step >= 12)


@pytest.mark.parametrize(
    ("delay", "pattern"),
    [
        (later, "lasting"),
        (lambda step: 0.2 * (step % 4 < 2), "periodic"),
        (lambda step: 0.2 * (step in (4, 13, 15, 26)), "spikes"),
    ],
)
def test_a_slow_ring_accuses_no_rank(tmp_path, delay, pattern):
    (found,) = report("doctor", write_logs(tmp_path, Job(transfer=delay).play()))["findings"]

    assert (found["kind"], found["ranks"], found["pattern"]) == ("network", [], pattern)
    assert "do not show which link" in found["evidence"]


def test_a_ring_that_was_always_slow_is_only_remarked_on(tmp_path):
    diagnosis = report("doctor", write_logs(tmp_path, Job(transfer=always).play()))

    assert diagnosis["findings"] == []
    assert "Transfers take about 21" in diagnosis["caveats"][0]


@pytest.mark.parametrize(("delay", "step_count"), [(always, 29), (later, 18)])
@pytest.mark.parametrize(("senders", "ranks"), [({1, 2}, [2]), ({3}, [3, 4]), ({5}, [5, 0])])
def test_connections_name_the_link(tmp_path, delay, step_count, senders, ranks):
    logs = with_connections(Job(ranks=6, transfer=delay).play(), senders, delay)
    (found,) = report("doctor", write_logs(tmp_path, logs))["findings"]

    assert (found["kind"], found["ranks"]) == ("network", ranks)
    assert found["lost_seconds"] == pytest.approx(0.2 * step_count, rel=0.05)


def test_connections_that_are_all_busy_accuse_nobody(tmp_path):
    logs = with_connections(Job(transfer=always).play(), range(4), always)

    assert report("doctor", write_logs(tmp_path, logs))["findings"] == []
