"""Hangs, in the dumps of a real job and in records that the tests write."""

import os
import time
from dataclasses import replace

import pytest
from support.command import report
from support.dumps import (
    TIMEOUT_SECONDS,
    Call,
    before_step,
    dumps_of,
    log_of,
    logs_of,
    play,
    programs,
    write_dumps,
    write_logs,
)
from support.ranks import run_ranks

WORLD = (0, 1, 2, 3)


def hang_in(folder):
    hangs = [each for each in report("doctor", folder)["findings"] if each["kind"] == "hang"]

    assert len(hangs) <= 1
    return hangs[0] if hangs else None


def stopped(*ranks, ahead=0):
    plans = programs(stages=3)

    for rank in ranks:
        plans[rank] = before_step(plans[rank], 4)
    return play(plans, ahead)


def all_reduces(*counts):
    return [[Call("all_reduce", WORLD, step) for step in range(count)] for count in counts]


def unfinish(calls, count):
    return calls[:-count] + [replace(call, is_finished=False) for call in calls[-count:]]


def hang_with_gloo(folder):
    """Rank 2 never sends to rank 1, which so never comes to rank 0."""
    import torch
    import torch.distributed as dist
    from torch._C._distributed_c10d import _dump_fr_trace, _dump_fr_trace_json

    rank, tensor = dist.get_rank(), torch.ones(4)
    first, second = dist.new_group([0, 1]), dist.new_group([1, 2])
    store = dist.FileStore(f"{folder}/store", 3)

    def dump(name):
        (folder / name / f"trace_{rank}").write_bytes(_dump_fr_trace())
        (folder / f"{name}-json" / f"trace_{rank}.json").write_bytes(_dump_fr_trace_json())
        store.set(f"{name}{rank}", "")
        store.wait([f"{name}{each}" for each in range(3)])

    for _ in range(8):
        dist.all_reduce(tensor)

    # A thread notes the ends.
    while b'"scheduled"' in _dump_fr_trace_json():
        time.sleep(0.01)
    dump("healthy")

    if rank < 2:
        work = dist.irecv(tensor, 2, second) if rank else dist.barrier(first, async_op=True)
    dump("hung")

    if rank == 2:
        dist.send(tensor, 1, second)
    else:
        if rank == 1:
            dist.barrier(first)
        work.wait()


def test_a_real_job(tmp_path):
    for name in ("healthy", "healthy-json", "hung", "hung-json"):
        (tmp_path / name).mkdir()

    run_ranks(3, hang_with_gloo, tmp_path)

    # As a copy would, so that the test need not wait for long.
    for path in tmp_path.glob("hung*/*"):
        os.utime(path, (time.time() + 86400,) * 2)

    for form in ("", "-json"):
        hang = hang_in(tmp_path / f"hung{form}")

        assert hang["ranks"] == [2]
        assert "rank 1 waits in a receive from rank 2" in hang["evidence"]
        assert hang_in(tmp_path / f"healthy{form}") is None


@pytest.mark.parametrize("culprits", [[0], [5], [11], [1, 2]])
@pytest.mark.parametrize("options", [{}, {"ring": 20}, {"only_active": True}], ids=str)
def test_ranks_that_never_came(tmp_path, culprits, options):
    dumps = dumps_of(stopped(*culprits, ahead=5), **options)

    assert hang_in(write_dumps(tmp_path, dumps))["ranks"] == culprits


@pytest.mark.parametrize("only_active", [False, True])
def test_a_gpu_that_finishes_nothing_more(tmp_path, only_active):
    played = stopped(6, ahead=3)
    played[6] = unfinish(played[6], 8)
    hang = hang_in(write_dumps(tmp_path, dumps_of(played, only_active=only_active)))

    assert hang["ranks"] == [6]
    assert "which other members have finished" in hang["evidence"]


def test_a_ring_too_short_for_the_waits_accuses_no_bystander(tmp_path):
    plans = all_reduces(30, 28, 30, 10)
    dumps = dumps_of(play(plans, ahead=30), ring=6)

    assert hang_in(write_dumps(tmp_path, dumps, TIMEOUT_SECONDS))["ranks"] == [3]


def test_a_gpu_that_never_begins(tmp_path):
    dumps = dumps_of([unfinish(calls, 1) for calls in play(all_reduces(9, 9, 9, 9))])
    stalled = hang_in(write_dumps(tmp_path, dumps, TIMEOUT_SECONDS))

    assert stalled["ranks"] == []
    assert "never finishes" in stalled["verdict"]

    for rank in (0, 1, 3):
        dumps[rank]["entries"][-1]["state"] = "started"

    assert hang_in(write_dumps(tmp_path, dumps, TIMEOUT_SECONDS))["ranks"] == [2]


def test_a_rank_with_no_dump(tmp_path):
    dumps = dumps_of(stopped(5))
    del dumps[5]

    assert hang_in(write_dumps(tmp_path, dumps))["ranks"] == [5]


def test_a_missing_dump_alone_accuses_nobody(tmp_path):
    hung, healthy = dumps_of(stopped(5)), dumps_of(play(programs()))
    del hung[1], healthy[1]

    assert hang_in(write_dumps(tmp_path / "hung", hung))["ranks"] == [5]
    assert "records of rank 1 are missing" in str(report("doctor", tmp_path / "hung")["caveats"])
    assert hang_in(write_dumps(tmp_path / "healthy", healthy)) is None
    assert hang_in(write_dumps(tmp_path / "alone", {0: hung[0]})) is None


def test_scattered_gaps_among_the_dumps_accuse_no_bystander(tmp_path):
    def without(*gone):
        dumps = {rank: dump for rank, dump in dumps_of(stopped(5)).items() if rank not in gone}
        return report("doctor", write_dumps(tmp_path / str(gone), dumps))

    scattered = without(1, 5, 10)

    assert [finding["ranks"] for finding in scattered["findings"]] == [[]]
    assert "so nobody is accused" in str(scattered["caveats"])
    assert 5 in without(4, 5, 6, 7)["findings"][0]["ranks"]


def test_a_hang_comes_with_no_caveats_on_speed(tmp_path):
    hung = report("doctor", write_dumps(tmp_path / "hung", dumps_of(stopped(5))))
    healthy = report("doctor", write_dumps(tmp_path / "healthy", dumps_of(play(programs()))))

    assert hung["caveats"] == []
    assert "slow" in str(healthy["caveats"])


@pytest.mark.parametrize("change", [{"elements": 9}, {"name": "broadcast", "elements": 7}], ids=str)
def test_a_mismatch(tmp_path, change):
    plans = all_reduces(9, 9, 9, 9)
    plans[1][5] = replace(plans[1][5], **change)
    hang = hang_in(write_dumps(tmp_path, dumps_of(play(plans))))

    assert hang["ranks"] == [1]
    assert "where others called all_reduce with 32 bytes" in hang["evidence"]


@pytest.mark.parametrize(("members", "culprits"), [((1, 2, 3), [2]), ((2, 3), [2, 3])])
def test_a_cycle_blames_the_fewer_or_both(tmp_path, members, culprits):
    plans = all_reduces(9, 9, 9, 9)

    for rank in members:
        plans[rank].insert(6 if rank == 2 else 7, Call("barrier", members, 6))

    assert hang_in(write_dumps(tmp_path, dumps_of(play(plans))))["ranks"] == culprits


def test_a_cycle_blames_the_rank_that_skipped(tmp_path):
    plans = programs()
    del plans[3][len(before_step(plans[3], 4)) - 2]

    assert hang_in(write_dumps(tmp_path, dumps_of(play(plans))))["ranks"] == [3]


def test_a_later_step_shows_who_skipped(tmp_path):
    plans = all_reduces(9, 9, 9, 9)
    plans[2].insert(6, Call("barrier", (2, 3), 5))

    assert hang_in(write_logs(tmp_path, logs_of(play(plans), 20)))["ranks"] == [3]


def test_sends_that_face_each_other(tmp_path):
    plans = [[Call("send", (0, 1), 0, 1 - rank)] for rank in range(2)]

    assert hang_in(write_dumps(tmp_path, dumps_of(play(plans))))["ranks"] == [0, 1]


def test_a_running_job_is_no_hang(tmp_path):
    whole = play(all_reduces(20, 20, 20, 20))
    cases = {
        "in flight": [unfinish(calls, 1) for calls in whole],
        "finishing": [unfinish(whole[0], 1), *whole[1:]],
        "other moments": [unfinish(calls[: 8 + 3 * i], 1) for i, calls in enumerate(whole)],
    }

    for name, played in cases.items():
        assert hang_in(write_dumps(tmp_path / name, dumps_of(played))) is None, name


def test_a_short_wait_is_no_hang(tmp_path):
    dumps = write_dumps(tmp_path / "dumps", dumps_of(stopped(5)), 0.2)
    logs = write_logs(tmp_path / "logs", logs_of(stopped(5), 0.2))

    assert (hang_in(dumps), hang_in(logs)) == (None, None)
    assert "rank 5, which is too short" in str(report("doctor", dumps)["caveats"])


def test_a_wait_that_the_job_knows_is_no_hang(tmp_path):
    played = play(all_reduces(9, 9, 8, 9))

    for calls in played:
        calls[5:] = [replace(call, start_ns=call.start_ns + 40 * 10**9) for call in calls[5:]]

    assert hang_in(write_logs(tmp_path, logs_of(played, 60))) is None
    assert "rank 2, which is too short" in str(report("doctor", tmp_path)["caveats"])
    assert hang_in(write_logs(tmp_path, logs_of(played, 100)))["ranks"] == [2]


def test_a_wait_for_data_is_named(tmp_path):
    logs = logs_of(stopped(0), 90)
    logs[0].insert(-1, {"kind": "data", "name": "data", "start": logs[0][-2]["end"], "step": 4})
    hang = hang_in(write_logs(tmp_path, logs))

    assert (hang["ranks"], hang["machines"]) == ([0], ["node0"])
    assert hang["lost_seconds"] == pytest.approx(90, abs=1)
    assert "Rank 0 is still waiting for data in step 4" in hang["evidence"]


@pytest.mark.parametrize(
    ("waited", "saved", "is_hang"), [(20, 20, False), (90, 90, True), (20, 1, True)]
)
def test_a_first_save_on_one_rank_gets_a_minute_unless_it_dies(tmp_path, waited, saved, is_hang):
    played = play(all_reduces(8, 9, 9, 9))
    logs = logs_of(played, waited) | {0: log_of(0, played[0], saved)}
    logs[0].insert(-1, {"kind": "checkpoint", "name": "save", "start": logs[0][-2]["end"]})
    hang = hang_in(write_logs(tmp_path, logs))

    assert (hang and hang["ranks"]) == ([0] if is_hang else None)
    assert not hang or ("look again in a minute" in hang["evidence"]) == (waited < 60)


def test_all_ranks_wait_for_data(tmp_path):
    logs = logs_of(play(all_reduces(9, 9, 9, 9)), 300)

    for rows in logs.values():
        rows.insert(-1, {"kind": "data", "name": "data", "start": rows[-2]["end"]})

    assert hang_in(write_logs(tmp_path, logs))["ranks"] == list(WORLD)


def test_a_frozen_rank_stops_writing(tmp_path):
    played = stopped(7)
    logs = logs_of(played, 20) | {7: log_of(7, unfinish(played[7][:-12], 1), 0)}

    assert hang_in(write_logs(tmp_path, logs))["ranks"] == [7]


def test_a_rank_that_froze_inside_a_collective(tmp_path):
    played = [unfinish(calls, 1) for calls in play(all_reduces(9, 9, 9, 9))]
    logs = logs_of(played, 20) | {1: log_of(1, played[1], 0.1)}

    assert hang_in(write_logs(tmp_path, logs))["ranks"] == [1]


def test_a_log_that_is_cut_short_is_no_culprit(tmp_path):
    path = write_logs(tmp_path, logs_of(stopped(5), 90)) / "rank-2.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:20])[:-9])

    assert hang_in(tmp_path)["ranks"] == [5]
    assert "records of rank 2 are missing or damaged" in str(report("doctor", tmp_path)["caveats"])
