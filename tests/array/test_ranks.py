"""Processes of one machine share the host's cache, and none depends on another staying alive."""

import contextlib
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import forefeed as ff
import numpy as np
import pytest
from support.arrays import Counted, assert_same, noise, numbered, saved
from support.programs import missing

HOLD_ROWS = """
import sys, time, forefeed, numpy

array = forefeed.Array(sys.argv[1], cache_size=sys.argv[2])
results = array.gather_ahead([numpy.arange(int(sys.argv[3]))] * 9)
next(results)

print("ready", flush=True)
time.sleep(600)
"""


@contextlib.contextmanager
def rank_holding(path, cache_size, rows):
    """Another process, whose window wants the first rows. It is killed when the block ends."""
    command = [sys.executable, "-c", HOLD_ROWS, path, cache_size, str(rows)]

    with subprocess.Popen(command, stdout=subprocess.PIPE) as rank:
        try:
            assert rank.stdout.readline() == b"ready\n"
            yield
        finally:
            rank.kill()


def entries():
    return list(Path(os.environ["FOREFEED_CACHE_DIR"]).glob("*/commons/*/*"))


def test_the_cache_outlives_the_rank_that_filled_it(tmp_path):
    table = noise((3000, 512))
    path = saved(tmp_path, table)

    with rank_holding(path, "64MB", 3000):
        second = ff.Array(path, cache_size="64MB")

    third = ff.Array(path, cache_size="64MB")

    for array in (second, third):
        assert_same(array[np.arange(3000)], table)
        assert array.stats()["reads"] == 0


def test_nothing_is_left_behind(tmp_path):
    path = saved(tmp_path, noise((100, 512)))

    with rank_holding(path, "64MB", 100):
        assert entries()

    with ff.Array(path, cache_size="64MB") as array:
        array[np.arange(100)]
        assert array.stats()["misses"] == 100

    assert entries() == []


def test_a_window_holds_rows_against_other_ranks_until_it_dies(tmp_path):
    path = saved(tmp_path, noise((60_000, 128)))
    array = ff.Array(path, cache_size="3MB")
    held = array.cached_rows["host"] // 4

    def misses_after_a_flood():
        flood = np.arange(held, len(array)).reshape(-1, 1)
        batches = np.array_split(flood, len(flood) // held)

        for _ in array.gather_ahead([each for batch in batches for each in [batch] * 4], 0):
            pass

        with Counted(array) as counted:
            array[np.arange(held)]
        return counted.misses

    with rank_holding(path, "3MB", held):
        assert misses_after_a_flood() == 0

    assert misses_after_a_flood() > held / 2


def test_the_cache_folder_may_be_wiped_or_unusable(tmp_path):
    path = saved(tmp_path, numbered(100, 64))
    array = ff.Array(path, mode="r+")

    shutil.rmtree(os.environ["FOREFEED_CACHE_DIR"])
    array[0] = 5
    assert next(array.gather_ahead([0])).tolist() == [5] * 64

    with pytest.warns(ff.ForefeedWarning, match="will not share memory"):
        alone = ff.Array(path, cache_dir=path / "under a file")

    assert alone[0, 0] == 5
    array[1] = 6

    with pytest.raises(ff.ChangedError):
        alone[0]


def read_in_worker(array, queue):
    try:
        array[0] = 0
    except ff.InvalidError as error:
        queue.put((array[[3, 4]], array.stats()["misses"], str(error)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_reads_through_the_same_cache(tmp_path):
    array = ff.Array(saved(tmp_path, numbered(100, 64)), mode="r+")
    results = array.gather_ahead([[3]] * 20)
    next(results)

    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    worker = context.Process(target=read_in_worker, args=(array, queue))

    worker.start()
    worker.join()
    assert worker.exitcode == 0

    rows, misses, refusal = queue.get()
    assert_same(rows, numbered(100, 64)[[3, 4]])
    assert misses == 1
    assert "read-only" in refusal

    array[3] = 1
    assert [rows.sum() for rows in results] == [64] * 19


def test_a_pickle_opens_for_reading_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, numbered(100, 64))
    pickled = pickle.dumps(ff.Array("table.npy", mode="r+"))
    monkeypatch.chdir("/")

    with pickle.loads(pickled) as copy:
        assert_same(copy[:], numbered(100, 64))
        assert not copy.writable

    saved(tmp_path, -numbered(100, 64), "new.npy").replace(tmp_path / "table.npy")

    with pytest.raises(ff.ChangedError, match="has changed"):
        pickle.loads(pickled)


def test_a_pickle_follows_the_writer_but_no_stranger(tmp_path):
    writer = ff.Array(saved(tmp_path, numbered(100, 64)), mode="r+")
    pickled = pickle.dumps(writer)
    writer[0] = 7

    assert pickle.loads(pickled)[0, 0] == 7

    saved(tmp_path, -numbered(100, 64))
    os.utime(tmp_path / "table.npy", (1, 1))

    with pytest.raises(ff.ChangedError, match="has changed"):
        pickle.loads(pickled)


def test_a_container_that_shares_the_folder_does_not_part_the_others(tmp_path):
    path = saved(tmp_path, numbered(100, 64))
    writer = ff.Array(path, mode="r+")

    program = "import sys, forefeed; forefeed.Array(sys.argv[1])"
    contained = ["unshare", "--pid", "--fork", "--mount-proc"]

    if subprocess.run([*contained, "true"]).returncode != 0:
        missing("the right to make a PID namespace")

    subprocess.run([*contained, sys.executable, "-c", program, path], check=True)
    reader = ff.Array(path)
    reader[5]
    writer[5] = -1

    assert reader[5, 0] == -1
