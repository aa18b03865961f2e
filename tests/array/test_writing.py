"""Creating, writing, flushing and freeing, and what other readers then see."""

import concurrent.futures
import contextlib
import os
import signal
import subprocess
import sys

import forefeed as ff
import numpy as np
import pytest
import safetensors.numpy
import torch
from support.arrays import Counted, assert_same, noise, numbered, on_each_device, saved
from support.disks import LoopDisk

everywhere = on_each_device(pytest.mark.gpu)

WRITE_FOR_EVER = """
import itertools, sys, forefeed, numpy

array = forefeed.Array(sys.argv[1], mode="r+")

for number in itertools.count(1):
    array[number % 100] = number
    array.flush()
    print(number, flush=True)

    array[numpy.arange(100, len(array), 2)] = number
"""


def test_a_new_array_is_zeros_that_numpy_can_open(tmp_path):
    path = tmp_path / "new folder" / "table.npy"

    with ff.Array.create(path, (1000, 3), "float16") as array:
        assert not array[:].any()
        array[10:12] = [[1, 2, 3]]
        array[[5, 999, 5]] = torch.tensor([[7.0], [8.0], [9.0]], requires_grad=True)

    expected = np.zeros((1000, 3), np.float16)
    expected[[10, 11]], expected[5], expected[999] = [1, 2, 3], 9, 8

    assert_same(np.load(path), expected)
    assert os.listdir(path.parent) == ["table.npy"]


def test_creating_never_replaces_and_leaves_nothing_when_it_fails(tmp_path):
    path = saved(tmp_path, numbered(2, 2))

    with pytest.raises(FileExistsError, match=r"table\.npy"):
        ff.Array.create(path, 5, "f4")

    for shape, dtype, options in [
        (5, "f4", {"cache_size": "lots"}),
        (5, "f4", {"tensor": "a"}),
        (5, torch.bfloat16, {}),
        (5, "i4,f4", {}),
        ((), "f4", {}),
        ((2**40, 2**40), "f4", {}),
    ]:
        with pytest.raises(ff.Error):
            ff.Array.create(tmp_path / "other.npy", shape, dtype, **options)

    assert os.listdir(tmp_path) == ["table.npy"]
    assert_same(np.load(path), numbered(2, 2))


def test_free_deletes_only_for_the_writer(tmp_path):
    writer = ff.Array.create(tmp_path / "table.npy", 5, "f4")

    with pytest.raises(ff.InvalidError, match="read-only"):
        ff.Array(tmp_path / "table.npy").free()

    writer.free()
    assert os.listdir(tmp_path) == []


def test_free_follows_a_link_and_spares_other_tensors(tmp_path):
    (tmp_path / "link.npy").symlink_to(saved(tmp_path, numbered(2, 2)))
    ff.Array(tmp_path / "link.npy", mode="r+").free()

    safetensors.numpy.save_file({"a": np.ones(3), "b": np.ones(3)}, tmp_path / "two")

    with pytest.raises(ff.InvalidError, match="holds more than this array"):
        ff.Array(tmp_path / "two", tensor="b", mode="r+").free()

    assert os.listdir(tmp_path) == ["two"]


def test_writes_to_a_replaced_file_are_not_lost_in_silence(tmp_path):
    array = ff.Array(saved(tmp_path, numbered(2, 2)), mode="r+")
    saved(tmp_path, numbered(2, 2), "new.npy").replace(tmp_path / "table.npy")
    array[0] = 5

    with pytest.raises(ff.ChangedError, match="deleted or replaced"):
        array.close()


def test_threads_that_write_parts_of_one_row_do_not_undo_each_other(tmp_path):
    array = ff.Array.create(tmp_path / "table.npy", (1, 2), np.int64)

    def count_up(column):
        for _ in range(200):
            array[0, column] += 1

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(count_up, range(2)))

    assert array[0].tolist() == [200, 200]


def test_there_is_one_writer_at_a_time(tmp_path):
    path = saved(tmp_path, numbered(5, 5))
    (tmp_path / "link.npy").symlink_to(path)

    with ff.Array(path, mode="r+"), pytest.raises(ff.DeniedError, match="one writer"):
        ff.Array(tmp_path / "link.npy", mode="r+")

    with pytest.raises(ff.InvalidError, match="read-only"):
        ff.Array(path)[0] = 1

    ff.Array(path, mode="r+")[0] = 1


def test_a_value_that_does_not_fit_changes_nothing(tmp_path):
    array = ff.Array(saved(tmp_path, numbered(5, 5)), mode="r+")

    with pytest.raises(ValueError, match=r"shape \(2, 4\) does not fit \(2, 5\)"):
        array[[0, 1]] = np.ones((2, 4))

    assert_same(array[:], numbered(5, 5))


def test_writes_cross_the_edges_of_files(tmp_path):
    paths = [saved(tmp_path, np.zeros(size, np.int16), f"{size}.npy") for size in (3, 0, 700)]

    with ff.Array(paths, mode="r+") as array:
        array[:] = np.arange(703)
        array[[2, 3]] = -1

    assert np.load(paths[0]).tolist() == [0, 1, -1]
    assert np.load(paths[2]).tolist() == [-1, *range(4, 703)]


@everywhere
@pytest.mark.parametrize("columns", [1, 64])
def test_a_write_reaches_every_cache_of_every_reader(tmp_path, device, columns):
    table = numbered(40_000, columns)
    path = saved(tmp_path, table)
    everything = np.arange(len(table))

    writer = ff.Array(path, mode="r+", device=device, cache_size="64MB")
    readers = [writer, *(ff.Array(path, device=device, cache_size=n) for n in ("64MB", "12MB"))]

    # The last two are more than the log of changes holds.
    for key in [0, [39_999, 77], slice(100, 5000), everything[::-1], slice(None), 5]:
        table[key] += 1
        writer[key] = table[key]

        for reader in readers * 2:
            assert_same(reader[everything], table)


@everywhere
def test_a_write_drops_only_its_own_rows(tmp_path, device):
    array = ff.Array(
        saved(tmp_path, numbered(1000, 64)), mode="r+", device=device, cache_size="9MB"
    )

    array[np.arange(1000)]
    array[[3, 500]] = 0

    with Counted(array) as counted:
        array[np.arange(1000)]

    assert counted.misses == 2


def test_a_writer_does_not_hide_a_strangers_change(tmp_path):
    path = saved(tmp_path, numbered(10, 64))
    os.utime(path, (1, 1))

    writer = ff.Array(path, mode="r+")
    saved(tmp_path, -numbered(10, 64))

    with pytest.raises(ff.ChangedError):
        writer[0] = 1


@pytest.mark.parametrize("flushes", [2, 9, 30])
def test_flushed_writes_survive_a_kill_and_no_reader_is_left_stale(tmp_path, flushes):
    path = saved(tmp_path, np.zeros((6000, 16), np.int64))
    reader = ff.Array(path)
    everything = np.arange(6000)

    command = [sys.executable, "-c", WRITE_FOR_EVER, path]

    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        for number in range(1, flushes + 1):
            assert int(writer.stdout.readline()) == number
            assert reader[everything][number, 0] % 100 == number

        writer.send_signal(signal.SIGKILL)

    stored = np.load(path)

    assert (stored[1 : flushes + 1, 0] % 100).tolist() == list(range(1, flushes + 1))

    # That is what a kill in the middle of a write gives.
    with contextlib.suppress(ff.ChangedError):
        assert_same(reader[everything], stored)

    with ff.Array(path, mode="r+") as successor:
        assert_same(successor[everything], stored)
        successor[0] = -1


def test_flushed_writes_survive_a_power_cut(tmp_path):
    table = noise((500, 300))

    with LoopDisk(tmp_path, 32 * 2**20) as disk:
        array = ff.Array.create(disk.path / "new/table.npy", (1000, 300), np.uint8)
        array[:500] = table
        array.flush()

        array[600:] = 1
        disk.cut_power()

        with pytest.raises(ff.Error, match="writes were lost"):
            array.close()

        disk.reboot()
        stored = np.load(disk.path / "new/table.npy")

    assert_same(stored[:500], table)
    assert not stored[600:].any()


def test_a_full_disk_is_an_error_that_leaves_no_cache_stale(tmp_path):
    with (
        LoopDisk(tmp_path, 16 * 2**20) as disk,
        ff.Array.create(disk.path / "table.npy", (8192, 4096), np.uint8) as array,
    ):
        everything = np.arange(len(array))
        array[everything]

        with pytest.raises(ff.Error, match=r"table\.npy: .*No space left"):
            array[:] = 1

        assert array[0].all()
        assert_same(array[everything], np.load(disk.path / "table.npy"))
