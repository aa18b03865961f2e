"""Which files the doctor uses, and which of them it takes for one job."""

import os

import pytest
from support.intake import fields, gather, only_job, write


def log(*ranks: int, start: int = 0, world_size: int | str = "") -> str:
    rows = [f"{rank},rank,,,{world_size}\n{rank},step,{start},{start + 1},\n" for rank in ranks]
    return "rank,kind,start,end,world_size\n" + "".join(rows)


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        ({"a/0": log(0), "a/1": log(1), "b/2": log(2)}, {"": [0, 1, 2]}),
        ({"a/0": log(0), "a/1": log(1), "b/1": log(1)}, {"/a": [0, 1], "/b": [1]}),
        ({"one.csv": log(0, 1), "two.csv": log(0, 1)}, {"/one.csv": [0, 1], "/two.csv": [0, 1]}),
        ({"one.csv": log(0, 1), "two.csv": log(2, 3)}, {"": [0, 1, 2, 3]}),
        ({"a/0": log(0, world_size=2), "b/3": log(3, world_size=4)}, {"/a": [0], "/b": [3]}),
        (
            {"old/m1/1": log(1), "recent/m0/0": log(0), "recent/m1/1": log(1)},
            {"/old/m1": [1], "/recent": [0, 1]},
        ),
        (
            {"m0/old/0": log(0), "m0/recent/0": log(0), "m1/recent/1": log(1)},
            {"/m0/old": [0], "/*/recent": [0, 1]},
        ),
    ],
)
def test_files_are_sorted_into_jobs(tmp_path, files, jobs):
    for name, text in files.items():
        write(tmp_path / name, text)

    found = gather(tmp_path)["jobs"]

    assert {job["name"]: [rank["rank"] for rank in job["ranks"]] for job in found} == {
        f"{tmp_path}{name}": ranks for name, ranks in jobs.items()
    }


def test_the_parts_of_a_rank_join_and_none_is_read_early(tmp_path):
    for rank in range(300):
        write(tmp_path / f"rank-{rank}.csv", log(rank, start=rank))
    write(tmp_path / "rank-7.more.csv", log(7, start=1))

    job = only_job(tmp_path)

    assert (len(job["ranks"]), job["read_at_once"]) == (300, 0)
    assert fields(job, 7, "start") == [(10**9,), (7 * 10**9,)]
    assert fields(job, 299, "start") == [(299 * 10**9,)]


def own_log(rank: int) -> str:
    return f"rank,kind,start,end\n{rank},rank,,\n" + f",step,{rank},9\n" * 5


@pytest.mark.parametrize("files", [[range(8)], [range(4), range(4, 8)]])
def test_logs_that_were_joined_keep_all_their_ranks(tmp_path, files):
    for ranks in files:
        write(tmp_path / f"{ranks[0]}.csv", "".join(map(own_log, ranks)))

    job = only_job(tmp_path)

    assert job["caveats"] == []
    assert [fields(job, rank, "start") for rank in range(8)] == [[(i * 10**9,)] for i in range(8)]


def test_a_joined_log_among_single_ones_gives_its_first_rank_nothing_of_the_others(tmp_path):
    for rank in range(4):
        write(tmp_path / f"{rank}.csv", own_log(rank) + (own_log(4) if rank == 3 else ""))

    job = only_job(tmp_path)

    assert fields(job, 3, "start") == [(3 * 10**9,)]
    assert 'rank "4" is not the first row' in job["caveats"][0]


def test_a_table_that_is_refused_is_not_said_to_be_partly_read(tmp_path):
    table = write(tmp_path / "metrics.csv", "time,machine,power\n1/2/2027,a,1\n2/3/2027,a,1\n")

    assert gather(table)["error"].startswith(f"{table} was not used: ")


def test_loops_pipes_and_unrelated_files_are_passed_over_in_silence(tmp_path):
    write(tmp_path / "run/rank-0.csv", log(0))
    write(tmp_path / "run/LICENSE.txt", "Any kind of start\n")
    write(tmp_path / "run/config.json", '{"kind": "Pod", "model": {"traceEvents": 1}}')
    write(tmp_path / "run/truth.json", '{"kind": "data", "case": {"rank": 2}}')
    write(tmp_path / "run/model.pt", b"PK\x03\x04" + bytes(100_000))
    write(tmp_path / "run/.hidden/rank-0.csv", log(0))
    write(tmp_path / "topology.csv", "machine,switch\na,b\n")
    os.mkfifo(tmp_path / "run/pipe")
    (tmp_path / "run/up").symlink_to(tmp_path)
    (tmp_path / "run/nowhere").symlink_to(tmp_path / "absent")
    (tmp_path / "latest").symlink_to("run")

    assert fields(only_job(tmp_path, tmp_path / "run"), 0, "kind") == [("step",)]
    assert gather(tmp_path)["has_topology"]


def test_a_file_that_is_named_like_the_others_is_mentioned(tmp_path):
    write(tmp_path / "rank-0.log", log(0))
    write(tmp_path / "rank-1.log", "")

    (caveat,) = gather(tmp_path)["caveats"]

    assert caveat == f"{tmp_path}/rank-1.log was not used: it is empty."


def test_with_nothing_to_use_it_names_the_cause(tmp_path):
    assert "there is no file in" in gather(tmp_path)["error"]
    assert "No such file" in gather(tmp_path / "absent")["error"]

    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in gather(tmp_path / "pipe")["error"]

    write(tmp_path / "notes.txt", "nothing")
    assert "is an operation log" in gather(tmp_path)["error"]

    write(tmp_path / "log.csv", "kind,start\nstep,1\n")
    assert 'line 2: rank "" is needed' in gather(tmp_path)["error"]
