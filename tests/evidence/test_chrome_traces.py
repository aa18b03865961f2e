"""Profiler traces and timelines. Gloo's are real; NCCL's are written here as Kineto writes them."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.intake import fields, gather, only_job, write

STEP = 1 << 24  # of the numbers that are given within steps
REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
EXCHANGE = "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm*, unsigned long, ncclWork*)"


def span(category: str, name: str, start: float, length: float, thread: int = 1, **args) -> dict:
    event = {"ph": "X", "cat": category, "name": name, "pid": 0, "tid": thread}
    return {**event, "ts": start, "dur": length, "args": args}


def step(number: int, start: float, length: float = 100, category: str = "user_annotation") -> dict:
    return span(category, f"ProfilerStep#{number}", start, length)


def launched(name: str, launch: int, start: float, **args) -> list[dict]:
    return [
        span("kernel", name, start, 5, correlation=launch, **args),
        span("cuda_runtime", "cudaLaunchKernelExC", launch, 1, correlation=launch),
    ]


def trace(events: list[dict], *groups: list[int], rank: int = 0, **options) -> str:
    config = [
        {"pg_name": str(i), "backend_config": "cuda:nccl", "ranks": ranks}
        for i, ranks in enumerate(groups)
    ]
    job = {"backend": "nccl", "rank": rank, "world_size": 4, "pg_config": config}

    return json.dumps({"distributedInfo": job, "traceEvents": events}, **options)


def test_real_traces_of_gloo(tmp_path):
    (tmp_path / "traces").mkdir()
    command = [sys.executable, Path(__file__).with_name("profiled_job.py"), tmp_path]
    subprocess.run(command, check=True, timeout=400, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})

    job = only_job(tmp_path / "traces")
    steps = [1, 2, 4, 5]

    assert (job["world_size"], job["read_at_once"]) == (3, 0)

    for rank in range(3):
        names = ["all_reduce", "broadcast", "barrier"] if rank > 0 else ["all_reduce", "barrier"]

        assert fields(job, rank, "kind step", "step data checkpoint") == [
            (kind, number) for number in steps for kind in ("step", "data", "checkpoint")
        ]
        assert fields(job, rank, "name step", "collective") == [
            (name, number) for number in steps for name in names
        ]

    # Which thread takes a collective is chance, so a group may be unknown, never wrong.
    for rank in range(3):
        for name, group in fields(job, rank, "name group", "collective"):
            assert group == ("1" if name == "broadcast" else "0") or (
                rank > 0 and "unnamed" in group
            )

    assert fields(job, 1, "peer sequence bytes", "send") == [(2, n * STEP, 20) for n in steps]
    assert fields(job, 2, "peer sequence bytes", "receive") == [(1, n * STEP, 20) for n in steps]


def test_the_order_of_its_threads_shows_the_groups_of_gloo(tmp_path):
    work = [
        span("user_annotation", "gloo:barrier", i, 1, tid) for i, tid in enumerate([9, 5, 4, 8])
    ]
    text = trace([step(0, 0), *work], [0, 1, 2, 3], [0, 2]).replace("nccl", "gloo")

    assert fields(only_job(write(tmp_path / "t", text)), 0, "group sequence", "collective") == [
        ("1", 0),
        ("0", 0),
        ("0", 1),
        ("1", 1),
    ]


@pytest.mark.parametrize("options", [{}, {"sort_keys": True, "indent": 2}])
def test_kernels_have_what_their_arguments_and_calls_say(tmp_path, options):
    reduced = {"Collective name": "allreduce", "Process Group Name": "1", "In msg nelems": 10}
    sent = {"Collective name": "send", "Process Group Name": "0", "Dst Rank": 3, "Seq": 99}
    events = [
        *launched(REDUCE, 10, 20.001, dtype="BFloat16", **reduced),
        span("cpu_op", "record_param_comms", 9, 3, Seq=17, odd=float("nan"), **reduced),
        *launched(EXCHANGE, 30, 40, **sent),
        *launched('gemm<"nccl\\">', 50, 60),
        span("gpu_user_annotation", "nccl:all_reduce", 20, 5),
        step(2, 0),
    ]
    job = only_job(write(tmp_path / "t", trace(events, [0, 1, 2, 3], [0, 2], **options)))

    assert job["caveats"] == []
    assert fields(job, 0, "name start members sequence peer bytes", "collective send") == [
        ("allreduce", 20_001, [0, 2], 17, None, 20),
        ("send", 40_000, [0, 1, 2, 3], 2 * STEP, 3, 0),
    ]


def test_ranks_number_kernels_alike_however_far_their_gpus_lag(tmp_path):
    for rank, lag in enumerate([5, 60]):
        events = [step(1, 0), step(2, 100)]
        events += [each for at in (10, 50, 110) for each in launched(REDUCE, at, at + lag)]
        events += [span("kernel", REDUCE, 2, 1, correlation=1)] * rank
        write(tmp_path / f"{rank}.json", trace(events, [0, 1, 2, 3], rank=rank))

    job = only_job(tmp_path)

    for rank in range(2):
        assert fields(job, rank, "name group sequence", "collective") == [
            ("AllReduce", "0", number) for number in (STEP, STEP + 1, 2 * STEP)
        ]


def test_steps_follow_the_gpu_and_include_its_idle_time(tmp_path):
    on_gpu = [(1, 20, 90), (1, 30, 100), (2, 170, 50)]
    events = [step(1, 0), step(2, 100), *launched(REDUCE, 10, 30)]
    events += [step(*each, category="gpu_user_annotation") for each in on_gpu]
    job = only_job(write(tmp_path / "t", trace(events, [0, 1])))

    assert fields(job, 0, "start end", "step") == [(20_000, 130_000), (130_000, 220_000)]


def test_unnamed_groups_are_shared_only_by_ranks_that_do_the_same(tmp_path):
    for rank, name in enumerate(["all_to_all", "all_to_all", "gather"]):
        call = span("user_annotation", f"nccl:{name}", 9, 3)
        write(
            tmp_path / str(rank), trace([step(1, 0), call, *launched(EXCHANGE, 10, 20)], rank=rank)
        )

    job = only_job(tmp_path)

    assert fields(job, 0, "name members", "collective") == [("all_to_all", [0, 1])]
    assert "matched by their order" in job["caveats"][0]


def test_a_loader_inside_a_loader_waits_once(tmp_path):
    outer = span(
        "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 1, 9
    )
    events = [
        step(1, 0),
        outer,
        *(span("user_annotation", "forefeed.data", at, 5) for at in (2, 50)),
    ]

    assert fields(only_job(write(tmp_path / "t", trace(events))), 0, "start", "data") == [
        (1000,),
        (50_000,),
    ]


def test_only_the_last_of_the_runs_in_a_folder_is_used(tmp_path):
    for name, start in ("b", 0), ("a", 1000):
        write(tmp_path / name, trace([step(1, start), step(2, start + 100)]))

    job = only_job(tmp_path)

    assert fields(job, 0, "start") == [(1_000_000,), (1_100_000,)]
    assert "several runs" in job["caveats"][0]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ('{"ph": "X", "name": "ProfilerStep#2", "ts": 100, "dur": 1', "the JSON is cut short"),
        ("oops]}", "expected a JSON value"),
        ("[" * 1000, "the JSON is nested over 200 deep"),
    ],
)
def test_a_damaged_trace_gives_what_came_before(tmp_path, ending, cause):
    job = only_job(write(tmp_path / "t", trace([step(1, 0)])[:-2] + ",\n" + ending))

    assert fields(job, 0, "step") == [(1,)]
    assert job["caveats"][0].endswith(f"line 2: {cause}.")


def test_a_trace_is_not_held_in_memory(tmp_path):
    before, after = trace([step(1, 0), "filler", step(2, 100)]).split('"filler",')
    filler = json.dumps(span("cpu_op", "aten::mm", 1, 1, stack="x" * 900)) + ","
    megabyte = gzip.compress(filler.encode() * 1000)
    peaks = []

    for count in 1, 100:
        content = gzip.compress(before.encode()) + megabyte * count + gzip.compress(after.encode())
        found = gather(write(tmp_path / "t.gz", content))
        peaks.append(found["peak_kilobytes"])

        assert fields(found["jobs"][0], 0, "step") == [(1,), (2,)]

    assert peaks[1] - peaks[0] < 8000


def timeline() -> list[dict]:
    """Three stages of two replicas, of which only the even tensor-parallel ranks have rows."""
    events, names = [], []

    for stage, replica in [(stage, replica) for stage in range(3) for replica in range(2)]:
        thread = (stage * 4 + replica * 2) * 5
        done = ["params-all-gather", "forward-compute", "layernorm-grads-all-reduce"]
        done += ["forward-recv", "backward-send"] * (stage > 0)
        done += ["forward-send", "backward-recv"] * (stage < 2)
        done += ["embedding-grads-all-reduce"] * (stage != 1)
        row = {"pid": replica, "tid": thread + 1}
        events += [
            {**span(name, name, i, 1, step=3, seq_id=4), **row} for i, name in enumerate(done)
        ]
        names.append({"name": "thread_name", "ph": "M", **row})
        names[-1]["args"] = {"name": f"PP rank {stage}, TP rank 0, pp-comm"}

    return events + names


def test_a_timeline_gives_ranks_neighbours_and_groups(tmp_path):
    job = only_job(write(tmp_path / "timeline.json", json.dumps(timeline())))
    forward, backward = 3 * STEP + 8, 3 * STEP + 9

    assert (job["world_size"], [rank["rank"] for rank in job["ranks"]]) == (12, [0, 2, 4, 6, 8, 10])
    assert fields(job, 6, "kind peer sequence", "send receive") == [
        ("receive", 2, forward),
        ("send", 2, backward),
        ("send", 10, forward),
        ("receive", 10, backward),
    ]
    assert fields(job, 2, "name members", "collective") == [
        ("params-all-gather", [0, 2]),
        ("embedding-grads-all-reduce", [2, 10]),
    ]
    assert fields(job, 2, "kind step start end", "step compute") == [("compute", 3, 1000, 2000)]


def test_a_timeline_that_has_lost_its_names_says_why(tmp_path):
    unnamed = json.dumps([event for event in timeline() if event["ph"] == "X"])

    assert "PP rank 0" in gather(write(tmp_path / "t", unnamed))["error"]
    assert "cut short" in gather(write(tmp_path / "t", unnamed[:-9]))["error"]
