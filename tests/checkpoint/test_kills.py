"""Kills and power cuts at each step of a save in turn, with retention at work. Each round starts
from what the last one's later save left."""

import contextlib
import itertools
import os
import signal
import subprocess

import pytest
import torch.distributed as dist
from forefeed import ForefeedWarning
from forefeed.torch import Checkpointer
from support import faults
from support.disks import LoopDisk, before_disk_step, require_disk_steps
from support.programs import missing
from support.ranks import Job, run_ranks
from support.saves import (
    SMALL,
    TWO_PARTS,
    Gate,
    assert_bucket_has_only,
    assert_only,
    await_local_copies,
    command,
    die,
    listed,
    loaded_seed,
    names_in,
    save,
    seed_of,
    state_of,
    steps_in,
    wait_until,
)

pytestmark = pytest.mark.filterwarnings(
    "error::forefeed.ForefeedWarning", "ignore:own left untouched"
)

KILLED = -signal.SIGKILL


@pytest.fixture(autouse=True)
def one_request_at_a_time(monkeypatch):
    monkeypatch.setenv("FOREFEED_CONNECTIONS", "1")
    monkeypatch.setenv("FOREFEED_HEDGE_AFTER", "0s")
    monkeypatch.setenv("FOREFEED_GRACE", "0s")


@pytest.fixture
def disk(tmp_path_factory):
    with LoopDisk(tmp_path_factory.mktemp("loop"), 64 * 2**20) as made:
        yield made


def restart(url, next_step, buffer):
    """Returns the step that it found."""
    with Checkpointer(url, keep=1, buffer_dir=buffer) as checkpointer:
        found = seed_of(checkpointer.read())

        checkpointer.wait()
        checkpointer.save(next_step, state_of(next_step))
    return found


def save_last(url, step, elements, buffer):
    save(url, step, elements, keep=1, buffer_dir=buffer)


def kill_at_request(proxy, number, after, url, step, elements, buffer):
    """Returns the paths that have been written, or None if the save has fewer requests."""
    proxy.reset()

    with Gate(after) as gate:
        proxy.inject(gate, skip=number)

        with Job(None, save_last, url, step, elements, buffer) as job:
            wait_until(lambda: gate.reached.is_set() or not job.processes[0].is_alive())

            if not gate.reached.is_set():
                assert job.endings()[0].failure == ""
                return None
            if any(request.method == "PUT" for request in proxy.requests):
                await_local_copies(buffer, step)

    served = proxy.requests[: number + after]
    proxy.reset()
    return "\n".join(request.path for request in served if request.method == "PUT")


@pytest.mark.parametrize(
    ("after", "same_machine"),
    [(False, True), (True, True), (True, False)],
    ids=["before", "after", "elsewhere"],
)
def test_a_kill_at_each_request(proxy, bucket, tmp_path, after, same_machine):
    """Another machine cannot tell a kill after one request from a kill before the next."""
    url, buffer = bucket.url, tmp_path / "buffer"
    number, elements = 0, TWO_PARTS
    save(url, 0, buffer_dir=buffer)

    for old in itertools.count(step=2):
        new, later = old + 1, old + 2
        own_buffer = buffer if same_machine else tmp_path / f"lost-{new}"
        written = kill_at_request(proxy, number, after, url, new, elements, own_buffer)

        if written is None:
            break

        newest = new if "/commit-" in written else old
        has_copy = new in steps_in(names_in(buffer))

        assert listed(url)[-1] == newest
        assert restart(url, later, buffer) == (new if has_copy else newest)
        assert steps_in(names_in(buffer)) == [later]
        assert_bucket_has_only([later], bucket)

        # From here on a small state will do. It takes one request where the large one took four.
        if elements == TWO_PARTS and "manifest.json" in written:
            number, elements = number - 3, SMALL
        number += 1

    assert number > 13


def save_as_rank(url, step, buffers, survivor):
    rank = dist.get_rank()

    if rank == survivor:
        os.environ["FOREFEED_RANK_TIMEOUT"] = "100ms"

    checkpointer = Checkpointer(url, keep=1, buffer_dir=buffers[rank])
    checkpointer.save(step, state_of(step, rank=rank)).wait()


def kill_rank(proxy, victim, path, url, step, buffers):
    """Kills it before it writes that path, and returns the other's ending."""
    with Gate() as gate:
        proxy.inject(gate, method="PUT", path=path)

        with Job(2, save_as_rank, url, step, buffers, 1 - victim) as job:
            gate.wait()
            await_local_copies(buffers[0].parent, step, count=2)
            job.processes[victim].kill()
            endings = job.endings()

    proxy.reset()
    assert endings[victim].exit_code == KILLED
    return endings[1 - victim]


# The rank, what it is about to write, and whether the save is committed by then.
RANK_STEPS = [
    (1, "other-own-00001", False),
    (1, "00001.part", False),
    (0, "weights-all-00000", False),
    (0, "00000.part", False),
    (0, "manifest.json", False),
    (0, "/commit-", False),
    (0, "verdict", True),
    (0, ".retired", True),
]


@pytest.mark.parametrize("machines", [["a", "a"], ["a", "b"]], ids=["one machine", "two machines"])
def test_either_rank_dies_at_each_of_its_writes(proxy, bucket, tmp_path, machines):
    url, buffers = bucket.url, [tmp_path / name for name in machines]
    save(url, 0, buffer_dir=buffers[0])

    for number, (victim, path, committed) in enumerate(RANK_STEPS):
        old, new, later = 2 * number, 2 * number + 1, 2 * number + 2
        survivor = kill_rank(proxy, victim, path, url, new, buffers)

        assert survivor.failure or committed
        assert not survivor.failure or f"rank {victim} has shown no sign" in survivor.failure
        assert listed(url)[-1] == (new if committed else old)
        assert loaded_seed(url, buffer_dir=tmp_path / "onlooker") == (new if committed else old)

        for buffer in buffers:
            Checkpointer(url, buffer_dir=buffer).wait()

        assert listed(url)[-1] == new
        command("verify", url)
        assert restart(url, later, buffers[0]) == new
        assert_bucket_has_only([later], bucket)


def restart_as_rank(url, next_step, buffers):
    rank = dist.get_rank()
    state = state_of(0)

    with Checkpointer(url, keep=1, buffer_dir=buffers[rank]) as checkpointer:
        step = checkpointer.load(state)
        checkpointer.wait()
        checkpointer.save(next_step, state_of(next_step, rank=rank))

    assert state["weights"].equal(state_of(step)["weights"])
    assert state["own"].value.equal(state_of(step, rank=rank)["own"].value)
    return step


@pytest.mark.parametrize(
    ("machines", "found"), [("aaaa", 2), ("abab", 2), ("abba", 2), ("abac", 1)]
)
def test_a_job_restarts_on_its_machines_or_without_one(proxy, bucket, tmp_path, machines, found):
    buffers = [tmp_path / name for name in machines]

    run_ranks(2, save_as_rank, bucket.url, 1, buffers[:2], None)
    kill_rank(proxy, 1, "other-own-00001", bucket.url, 2, buffers[:2])

    assert run_ranks(2, restart_as_rank, bucket.url, 3, buffers[2:]) == [found, found]
    assert_bucket_has_only([3], bucket)
    assert [set(steps_in(names_in(buffer))) for buffer in buffers[2:]] == [{3}, {3}]


def save_until_disk_step(number, disk, url, step, elements, buffer):
    """With a disk, the power goes in any case: at the latest when the save has been reported."""

    def stop():
        if disk is not None:
            disk.cut_power()
        die()

    before_disk_step(number, stop)
    save_last(url, step, elements, buffer)

    if disk is not None:
        disk.cut_power()


def stop_at_each_disk_step(url, disk, buffer, elements=SMALL, proxy=None):
    """Yields the step of each later save, once that is committed."""
    require_disk_steps()
    save(url, 0, buffer_dir=buffer)
    survived = []

    # The upload goes on beside the buffer's steps, and could be committed before the first of them.
    if proxy is not None:
        proxy.inject(faults.answer(503), method="PUT", path="/commit-", times=None)

    for number in itertools.count():
        old, new, later = 2 * number, 2 * number + 1, 2 * number + 2

        with Job(None, save_until_disk_step, number, disk, url, new, elements, buffer) as job:
            [ending] = job.endings()
        if disk is not None:
            disk.reboot()
        if proxy is not None:
            proxy.reset()

        assert ending.failure == ""
        newest = listed(url)[-1]
        found = restart(url, later, buffer)

        assert old <= newest <= found <= new
        survived.append(found == new)
        yield later

        if ending.exit_code != KILLED:
            break

    assert survived[-1] and not survived[0]
    assert survived.count(True) > 3


def test_a_kill_at_each_step_of_a_save_to_a_folder(tmp_path):
    for later in stop_at_each_disk_step(tmp_path, None, None, TWO_PARTS):
        assert_only([later], names_in(tmp_path))


def test_a_power_cut_at_each_step_under_the_origin(disk):
    for later in stop_at_each_disk_step(disk.path / "run", disk, None, TWO_PARTS):
        assert_only([later], names_in(disk.path / "run"))


def test_a_power_cut_at_each_step_under_the_buffer(disk, proxy, bucket):
    for later in stop_at_each_disk_step(bucket.url, disk, disk.path / "buffer", proxy=proxy):
        assert_bucket_has_only([later], bucket)
        assert steps_in(names_in(disk.path)) == [later]


def test_a_local_copy_outlasts_a_power_cut_and_what_is_not_synced_does_not(disk, proxy, bucket):
    buffer = disk.path / "buffer"

    with Gate() as gate:
        proxy.inject(gate, path="partNumber=2")

        with Job(None, save_last, bucket.url, 1, TWO_PARTS, buffer):
            gate.wait()
            await_local_copies(buffer, 1)

            # The journal's last word is written before it is synced.
            with next(buffer.rglob("journal")).open() as journal:
                os.fsync(journal.fileno())

            (disk.path / "unsynced").write_text("lost")
            disk.cut_power()

    disk.reboot()

    assert not (disk.path / "unsynced").exists()
    assert restart(bucket.url, 2, buffer) == 1
    assert_bucket_has_only([2], bucket)


def test_a_disk_that_has_failed_is_named_and_the_origin_stands_in(disk, bucket):
    buffer = disk.path / "buffer"

    save(bucket.url, 1, buffer_dir=buffer)
    disk.cut_power()

    with pytest.warns(ForefeedWarning, match="safetensors cannot be read: Input/output error"):
        assert loaded_seed(bucket.url, buffer_dir=buffer) == 1


@contextlib.contextmanager
def another_mount_namespace():
    """It holds every mount that there is at its start. Tests in other processes make some."""
    command = ["unshare", "--mount", "sh", "-c", "echo ready; read -r _"]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            missing("the right to make a mount namespace")
        yield


def test_a_disk_comes_back_while_another_mount_namespace_holds_it(disk, bucket):
    buffer = disk.path / "buffer"
    save(bucket.url, 1, buffer_dir=buffer)

    with another_mount_namespace():
        disk.cut_power()
        disk.reboot()

        assert restart(bucket.url, 2, buffer) == 1
