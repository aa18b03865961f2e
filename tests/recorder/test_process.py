"""The recorder in one process: its steps, its waits, and its life beside the trainer."""

import multiprocessing
import os
import subprocess
import sys
import threading

import forefeed as ff
import pytest
import torch
from forefeed.torch import Checkpointer
from support.datasets import pack_numbered
from support.faults import wait_until
from support.operation_logs import columns, operations_of, runs_in
from support.ranks import run_ranks
from torch.utils.data import DataLoader


def new_optimizer(kind=torch.optim.SGD):
    return kind([torch.nn.Parameter(torch.ones(1))], lr=0.1)


def logged(folder, *kinds):
    [run] = runs_in(folder)
    return operations_of(run, 0, *kinds)


class Derived(torch.optim.SGD):
    def step(self):
        super().step()


@pytest.mark.parametrize(
    ("calls", "steps"),
    [
        pytest.param("a a a", 3, id="one optimizer"),
        pytest.param("ab ab ab", 3, id="two"),
        pytest.param("d d d", 3, id="one that calls its base class"),
        pytest.param("a b b b b", 4, id="one that takes over"),
        pytest.param("aa! aa! aa!", 4, id="by hand, from the first call on"),
        pytest.param("a! a! a!", 3, id="by hand, after the optimizer"),
        pytest.param("! ! !", 3, id="by hand alone"),
    ],
)
def test_steps(tmp_path, calls, steps):
    with ff.record(tmp_path) as recorder:
        optimizers = {"a": new_optimizer(), "b": new_optimizer(), "d": new_optimizer(Derived)}

        for call in calls.replace(" ", ""):
            optimizers.get(call, recorder).step()

    rows = logged(tmp_path, "step")

    assert [row["step"] for row in rows] == list(range(steps))
    assert [row["end"] for row in rows[:-1]] == [row["start"] for row in rows[1:]]


def test_a_compiled_optimizer_is_not_compiled_again_for_each_step(tmp_path):
    optimizer = new_optimizer()
    optimizer.param_groups[0]["params"][0].grad = torch.ones(1)
    step = torch.compile(lambda: optimizer.step(), backend="eager")

    with ff.record(tmp_path):
        step()
        step()

        with torch._dynamo.config.patch(error_on_recompile=True):
            step()

    assert len(logged(tmp_path, "step")) == 3


def test_only_the_trainers_outermost_waits_count(tmp_path):
    loader = ff.Loader(pack_numbered(tmp_path / "data", 1), 1)
    untouched = DataLoader.__iter__

    with ff.record(tmp_path / "trace") as recorder:
        wrapped = recorder.data(DataLoader([7]))
        assert (len(wrapped), list(wrapped), list(wrapped)) == (1, [7], [7])

        prefetcher = threading.Thread(target=list, args=[loader])
        prefetcher.start()
        prefetcher.join()

        with pytest.raises(KeyError), recorder.data():
            raise KeyError

        with recorder.checkpoint():
            list(loader)

        next(iter(DataLoader([7])))

    rows = logged(tmp_path / "trace", "data", "checkpoint")

    assert [row["name"] for row in rows] == ["data"] * 7 + ["checkpoint"] + ["DataLoader"] * 2
    assert all("end" in row for row in rows)
    assert DataLoader.__iter__ is untouched


def profile_waits(folder):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        list(ff.Loader(pack_numbered(folder / "data", 1), 1))
        Checkpointer(folder / "checkpoints").load({})

    return {event.name for event in profile.events()}


def test_the_profiler_sees_waits_without_a_recorder(tmp_path):
    [names] = run_ranks(None, profile_waits, tmp_path)
    assert {"forefeed.data", "forefeed.checkpoint"} <= names


def step_in_child(recorder, folder):
    recorder.step()
    recorder.close()

    if folder is not None:
        ff.record(folder).step()


def fork_twice(folder):
    with ff.record(folder / "parent") as recorder:
        recorder.step()

        for childs_folder in (None, folder / "child"):
            context = multiprocessing.get_context("fork")
            child = context.Process(target=step_in_child, args=(recorder, childs_folder))

            child.start()
            child.join()
            assert child.exitcode == 0

        recorder.step()


def test_a_forked_child_records_only_if_it_asks_to(tmp_path):
    run_ranks(None, fork_twice, tmp_path)

    assert len(logged(tmp_path / "parent", "step")) == 2
    assert len(logged(tmp_path / "child", "step")) == 1


def test_one_line_is_enough_without_pytorch_and_prints_nothing(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; import forefeed;"
        "forefeed.record('é \"x\"').step(); sys.exit(3)"
    )
    variables = os.environ | {"RANK": "2", "WORLD_SIZE": "4"}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True)

    assert (done.returncode, done.stdout, done.stderr) == (3, b"", b"")

    [run] = runs_in(tmp_path / 'é "x"')
    assert columns(operations_of(run, 2, "step"), "step") == [(0,)]


def test_a_folder_that_cannot_be_written_warns_once_until_it_can(tmp_path):
    folder = tmp_path / "trace"
    folder.write_text("in the way")

    with (
        pytest.warns(ff.ForefeedWarning, match="cannot write") as caught,
        ff.record(folder) as recorder,
    ):
        for _ in range(2):
            recorder.step()
            wait_until(lambda: caught and not recorder._operations.queue)

        wait_until(lambda: not recorder._log._held)
        folder.unlink()
        recorder.step()

    assert len(caught) == 1
    assert logged(folder, "step")[-1]["step"] == 2


@pytest.mark.parametrize(
    ("folder", "options", "complaint"),
    [
        ("s3://bucket/trace", {}, "folder of a file system"),
        (None, {}, "string or a path"),
        ("trace", {"limit": "1KB"}, "limit"),
    ],
)
def test_bad_arguments(folder, options, complaint):
    with pytest.raises(ff.InvalidError, match=complaint):
        ff.record(folder, **options)
