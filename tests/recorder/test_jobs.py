"""The recorder in real Gloo jobs."""

import ctypes
import datetime
import os
import signal
import sys
import time
import types
from decimal import Decimal

import forefeed as ff
import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from forefeed.recording.endings import Endings
from forefeed.torch import Checkpointer, Loader
from support.command import report
from support.datasets import pack_numbered
from support.faults import wait_until
from support.operation_logs import columns, operations_of, rows_of, runs_in
from support.ranks import Job, run_ranks
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

COMMUNICATION = ("collective", "send", "receive")


def train(model, optimizer, batches):
    losses = []

    for batch in batches:
        loss = model(batch["cls"].float().expand(4, -1).T).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())

    return losses


def train_both_ways(folder):
    """Two steps of DDP, and then two of FSDP."""
    torch.manual_seed(0)
    replicated = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
    sharded = fully_shard(torch.nn.Linear(4, 4), mesh=init_device_mesh("cpu", (2,)))
    loader = Loader(ff.Dataset(folder / "data"), 2, {"cls": ff.integer()})
    optimizer = torch.optim.SGD([*replicated.parameters(), *sharded.parameters()], lr=0.1)

    return train(replicated, optimizer, loader) + train(sharded, optimizer, loader)


def train_with_and_without_recorder(folder):
    plain = train_both_ways(folder)

    with ff.record(folder / "trace"):
        recorded = train_both_ways(folder)

        with Checkpointer(folder / "checkpoints") as checkpointer:
            checkpointer.save(4, {"weights": torch.ones(3)}).wait()

    assert train_both_ways(folder) == recorded == plain

    # A restart, in which only one rank gets anywhere.
    with ff.record(folder / "trace") as recorder:
        if dist.get_rank() == 1:
            recorder.step()

    dist.barrier()


def test_ddp_and_fsdp_are_logged_and_compute_the_same(tmp_path):
    pack_numbered(tmp_path / "data", 8)
    run_ranks(2, train_with_and_without_recorder, tmp_path)

    restart, run = sorted(
        runs_in(tmp_path / "trace"), key=lambda run: len(operations_of(run, 0, "step"))
    )
    assert [len(operations_of(restart, rank, "step")) for rank in (0, 1)] == [0, 1]

    for rank in (0, 1):
        first = rows_of(run, rank)[0]
        assert columns([first], "kind", "rank", "world_size", "version") == [("rank", rank, 2, 1)]

        assert columns(operations_of(run, rank, "step"), "step") == [(0,), (1,), (2,), (3,)]
        assert columns(operations_of(run, rank, "data"), "name", "step") == [
            ("Loader", step) for step in range(4)
        ]
        assert columns(operations_of(run, rank, "checkpoint"), "name")[:2] == [("save",), ("wait",)]

    own, other = (operations_of(run, rank, "collective") for rank in (0, 1))
    shared = ("name", "group", "sequence", "step")

    assert columns(own, *shared) == columns(other, *shared)
    assert [row["sequence"] for row in own] == list(range(len(own)))
    assert all("end" in row for row in own + other)
    assert {("all_reduce", 1, 80), ("all_gather", 3, 40), ("reduce_scatter", 3, 80)} <= set(
        columns(own, "name", "step", "bytes")
    )

    # Both ends give their connection the same name.
    links = [{row["group"] for row in operations_of(run, rank, "link")} for rank in (0, 1)]
    assert links[0] & links[1]


def pass_messages(folder, has_result_futures):
    rank, message = dist.get_rank(), torch.zeros(5)
    ends = dist.new_group([0, 2], group_desc='the "ends",\n=é')

    if not has_result_futures:
        del dist.Work.get_future_result

    with ff.record(folder):
        if rank == 0:
            dist.recv(message, 2, group=ends)
            assert dist.recv(message, group=ends) == 2
            dist.irecv(message[:2], 1).wait()
        elif rank == 1:
            dist.group.WORLD.send(tensors=[message[:2]], dstRank=0, tag=0).wait()
        else:
            time.sleep(0.05)
            dist.send(message + 1, 0, group=ends)
            dist.send(message + 2, 0, group=ends)

        with torch.inference_mode():
            dist.all_reduce(message, async_op=True).get_future().wait()

        # C++ launches this one, and waits for it.
        functional.all_reduce(message, "sum", dist.group.WORLD).wait()

        dist.all_reduce(torch.empty(3, device="meta"))
        dist.isend(torch.empty(3, device="meta"), (rank + 1) % 3)
        dist.monitored_barrier()

    return message.tolist()


@pytest.mark.parametrize("has_result_futures", [True, False], ids=["new PyTorch", "old PyTorch"])
def test_messages_pair_up_by_global_rank(tmp_path, has_result_futures):
    assert run_ranks(3, pass_messages, tmp_path, has_result_futures) == [[0, 0, 2, 2, 2]] * 3

    [run] = runs_in(tmp_path)
    logs = [operations_of(run, rank, *COMMUNICATION) for rank in range(3)]
    described = [columns(log, "kind", "group", "sequence", "peer", "bytes") for log in logs]
    together = [("collective", "0", n, None, size) for n, size in enumerate((20, 20, None))]

    assert described == [
        [
            ("receive", "1", 0, 2, 20),
            ("receive", "1", 1, 2, 20),
            ("receive", "0", 0, 1, 8),
            *together,
        ],
        [("send", "0", 0, 0, 8), *together],
        [("send", "1", 0, 0, 20), ("send", "1", 1, 0, 20), *together],
    ]

    assert all("end" in row for log in logs for row in log)

    # An end is when the operation ended, and not when it had been launched.
    clock_error = Decimal("0.01")
    assert logs[0][0]["end"] > logs[2][0]["start"] - clock_error
    assert logs[1][1]["end"] > logs[2][2]["start"] - clock_error

    declared = [row for row in rows_of(run, 2) if row["kind"] == "group"]
    assert columns(declared, "group", "members") == [("1", "0 2"), ("0", "0-2")]
    assert declared[0]["name"] == 'the "ends",\n=é'


def fail_and_hang(folder, rank):
    ff.record(folder / "trace")
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    hasty = dist.new_group()

    with pytest.raises(RuntimeError, match="invalid root rank"):
        hasty.broadcast(torch.ones(1), 7)

    if rank == 1:
        for _ in torch.utils.data.DataLoader([0], collate_fn=lambda _: signal.pause()):
            pass

    options = dist.AllreduceOptions()
    options.timeout = datetime.timedelta(milliseconds=20)

    with pytest.raises(RuntimeError, match="Timed out"):
        hasty.allreduce([torch.ones(1)], options).wait()

    dist.barrier()


def test_failures_and_hangs_stay_unfinished_and_outlast_a_kill(tmp_path):
    def unfinished(rank):
        runs = runs_in(tmp_path / "trace") if (tmp_path / "trace").exists() else []
        rows = [row for run in runs for row in operations_of(run, rank, "collective", "data")]

        return [row["name"] for row in rows if "end" not in row]

    expected = [["broadcast", "all_reduce", "barrier"], ["broadcast", "DataLoader"]]

    with Job(None, fail_and_hang, tmp_path, 0), Job(None, fail_and_hang, tmp_path, 1):
        wait_until(lambda: [unfinished(0), unfinished(1)] == expected)

    assert [unfinished(0), unfinished(1)] == expected
    assert len(runs_in(tmp_path / "trace")) == 1


class Lingering:
    """Lets the other rank go on when Python is far into its exit, and stays until that is done."""

    def __init__(self, folder):
        self.exiting, self.reduced = str(folder / "exiting"), str(folder / "reduced")

    def __del__(self, make=os.mkdir, exists=os.access, sleep=time.sleep):
        make(self.exiting)

        while not exists(self.reduced, 0):
            sleep(0.01)
        sleep(0.1)


def exit_with_a_collective_pending(folder):
    total = torch.ones(1)

    if dist.get_rank() == 1:
        wait_until((folder / "exiting").exists)
        dist.all_reduce(total)
        (folder / "reduced").touch()
        return

    ff.record(folder / "trace")
    work = dist.all_reduce(total, async_op=True)

    sys.modules["lingering"] = types.ModuleType("lingering")
    sys.modules["lingering"].guest = Lingering(folder)

    # As a script ends. A rank of `multiprocessing` would skip the interpreter's exit.
    ctypes.pythonapi.Py_Exit(3 if work else 0)


def test_a_collective_that_ends_while_python_exits_leaves_the_exit_code(tmp_path):
    with Job(2, exit_with_a_collective_pending, tmp_path) as job:
        endings = job.endings()

    assert [(ending.exit_code, ending.failure) for ending in endings] == [(3, ""), (0, "")]


def train_with_a_slow_rank(folder):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def batches():
        for _ in range(16):
            time.sleep(0.1 if dist.get_rank() == 2 else 0)
            yield {"cls": torch.ones(2)}

    with ff.record(folder) as recorder:
        train(model, optimizer, recorder.data(batches()))


def test_the_doctor_names_the_rank_whose_data_is_late(tmp_path):
    run_ranks(4, train_with_a_slow_rank, tmp_path)
    diagnosis = report("doctor", tmp_path)

    assert columns(diagnosis["findings"][:1], "kind", "ranks") == [("data", [2])]
    assert columns(diagnosis["jobs"], "ranks") == [(4,)]


def communicate_with_broken_recorder(folder):
    Endings.after_own_wait = Endings.with_future = lambda *_: 1 / 0
    total = torch.ones(1)

    with (
        pytest.warns(ff.ForefeedWarning, match="cannot follow") as caught,
        ff.record(folder) as recorder,
    ):
        for _ in range(3):
            dist.all_reduce(total)
            recorder.step()

    return total.item(), len(caught)


def test_a_failure_of_the_recorder_warns_once_and_spares_the_job(tmp_path):
    assert run_ranks(2, communicate_with_broken_recorder, tmp_path) == [(8, 1)] * 2

    [run] = runs_in(tmp_path)
    assert len(operations_of(run, 0, "step")) == 3
    assert ["end" in row for row in operations_of(run, 0, "collective")] == [True]


def reduce_behind_a_long_kernel(folder):
    dist.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
    total = torch.ones(1024, device="cuda")
    dist.all_reduce(total)
    torch.cuda.synchronize()

    with ff.record(folder / "trace"):
        dist.all_reduce(total)
        torch.cuda._sleep(10**9)
        work = dist.all_reduce(total, async_op=True)

        assert not torch.cuda.current_stream().query()
        work.wait()
        torch.cuda.synchronize()

    dist.destroy_process_group()


@pytest.mark.gpu
def test_nccl_is_timed_on_the_gpu(tmp_path):
    run_ranks(None, reduce_behind_a_long_kernel, tmp_path)

    [run] = runs_in(tmp_path / "trace")
    first, second = operations_of(run, 0, "collective")

    assert columns([first, second], "sequence", "bytes") == [(0, 4096), (1, 4096)]
    assert second["end"] >= second["start"] > first["end"] + Decimal("0.1")
