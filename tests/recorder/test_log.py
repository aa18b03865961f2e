"""A rank's log on disk: its format, its bound, and a disk that fills."""

import resource
import signal
import socket
from pathlib import Path

import pytest
from forefeed.recording import rows
from forefeed.recording.identity import Identity
from forefeed.recording.log import Log
from forefeed.recording.operations import Group, Operation
from support.operation_logs import operations_of, rows_of
from support.ranks import run_ranks

GOLDEN = Path(__file__).parents[1] / "golden" / "recorder-v1.jsonl"

GROUP = Group("7", "data_parallel", (0, 1, 2, 3, 8, 16, 24, 25))


def open_log(folder, limit_bytes=10**6):
    return Log(folder, Identity("run", 1, 26), limit_bytes)


def kinds_in(folder):
    return " ".join(row["kind"] for row in rows_of(folder / "run", 1))


def collectives(numbers):
    return [Operation("collective", "barrier", n, n + 1, group=GROUP, sequence=n) for n in numbers]


def test_the_format_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "node-1")
    log = open_log(tmp_path)
    log._epoch_ns = 1_700_000_000 * 10**9

    late = Operation("collective", "all_reduce", 30, None, 0, GROUP, 0, bytes=4096)
    link = Operation(
        "link", "tcp", 0, 10**9, group=Group("10.0.0.1:5 10.0.0.2:9"), bytes=9, busy_ns=5
    )

    log.write([Operation("data", "Loader", 1, 20, 0), late], 31)
    log.write([], 32)

    late.end_ns = 40
    log.write(
        [
            Operation("send", "send", 50, 60, 0, GROUP, 0, 2, 8),
            Operation("step", "step", 0, 70, 0),
            link,
        ],
        10**9,
    )

    assert (tmp_path / "run" / "rank-1.000000.jsonl").read_text() == GOLDEN.read_text()


def test_only_the_newest_rows_stay_and_each_part_stands_alone(tmp_path):
    log = open_log(tmp_path, 20_000)
    log.write([Operation("data", "Loader", 0)], 0)
    log.write(collectives(range(1000)), 0)

    parts = list((tmp_path / "run").iterdir())
    kept = [row["sequence"] for row in operations_of(tmp_path / "run", 1, "collective")]

    assert 15_000 < sum(part.stat().st_size for part in parts) <= 20_000
    assert kept == list(range(1000 - len(kept), 1000))
    assert len(operations_of(tmp_path / "run", 1, "data")) == 1

    for part in parts:
        assert part.read_text().startswith(rows.rank_row(1, 26, socket.gethostname()))
        assert rows.group_row(GROUP) in part.read_text()


def write_past_a_full_disk(folder):
    log = open_log(folder)
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, unlimited[1]))
    log.write([Operation("step", "step", 0, 1)], 0)

    with pytest.raises(OSError, match="too large"):
        log.write(collectives(range(100)), 0)

    resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    log.write(collectives([100]), 0)


def test_a_failed_write_leaves_whole_rows_and_the_log_goes_on(tmp_path):
    run_ranks(None, write_past_a_full_disk, tmp_path)

    assert kinds_in(tmp_path) == "rank step rank group collective rank"


def test_a_log_that_was_removed_begins_again(tmp_path):
    log = open_log(tmp_path)
    log.write(collectives([0]), 0)
    next((tmp_path / "run").iterdir()).unlink()

    with pytest.raises(OSError, match="another program"):
        log.write(collectives([1]), 0)

    log.write(collectives([2]), 0)
    assert kinds_in(tmp_path) == "rank group collective rank"
