"""The three levels: what each keeps, how storage is read, and how much memory it all takes."""

import concurrent.futures
import subprocess
import sys
import time
from pathlib import Path

import forefeed as ff
import numpy as np
import pytest
import torch
from support.arrays import Counted, assert_same, noise, numbered, on_each_device, saved

everywhere = on_each_device(pytest.mark.gpu)

MEASURE_MEMORY = """
import re, sys, forefeed, numpy

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

batches = numpy.random.default_rng(0).integers(0, 60_000, (120, 500))
before = peak()
array = forefeed.Array(sys.argv[1], cache_size=int(sys.argv[2]))

for indices, rows in zip(batches, array.gather_ahead(batches)):
    array[indices[::-1] + 1]

print(peak() - before, array.stats()["fetched_rows"] * 2048)
"""


def descriptors_of(kind):
    return [link for link in Path("/proc/self/fd").iterdir() if kind in str(link.resolve())]


def test_repeats_are_read_once_and_neighbours_together(tmp_path):
    table = noise((4096, 512))
    array = ff.Array(saved(tmp_path, table), merge_gap="2KiB")
    indices = np.array([3000, 12, 10, 3000, 11, 16, 10, 500, 3000])

    assert_same(array[indices], table[indices])

    stats = array.stats()
    assert (stats["rows"], stats["misses"], stats["fetched_rows"], stats["reads"]) == (9, 9, 6, 3)


def test_without_a_gap_only_touching_rows_merge(tmp_path):
    array = ff.Array(saved(tmp_path, noise((4096, 512))), merge_gap=0)
    array[[10, 11, 13]]

    assert array.stats()["reads"] == 2


@pytest.mark.parametrize("uses_io_uring", [True, False])
def test_storage_is_read_past_the_page_cache(tmp_path, monkeypatch, uses_io_uring):
    table = noise((20_000, 1000))
    path = tmp_path / "table.npy"

    with ff.Array.create(path, table.shape, table.dtype) as array:
        array[:] = table

    def cached_bytes():
        return int(subprocess.check_output(["fincore", "-bno", "RES", path]))

    monkeypatch.setenv("FOREFEED_IO_URING", str(int(uses_io_uring)))
    queues = len(descriptors_of("io_uring"))
    indices = np.random.default_rng(0).integers(0, len(table), 3000)

    with ff.Array(path) as array:
        before = cached_bytes()

        assert_same(array[indices], table[indices])
        assert_same(array[:], table)
        assert cached_bytes() <= before
        assert (len(descriptors_of("io_uring")) > queues) == uses_io_uring


def test_a_file_system_in_memory_works_too(tmp_path_factory):
    path = Path("/dev/shm") / f"{tmp_path_factory.mktemp('array').name}-{id(object())}.npy"

    try:
        np.save(path, numbered(100, 9))
        assert_same(ff.Array(path)[[99, 3]], numbered(100, 9)[[99, 3]])
    finally:
        path.unlink()


@everywhere
def test_an_array_that_fits_is_read_once(tmp_path, device):
    array = ff.Array(saved(tmp_path, noise((20_001, 256))), device=device, cache_size="16MB")
    indices = np.random.default_rng(0).permutation(20_001)
    array[indices]

    with Counted(array) as counted:
        array[indices]

    assert (counted.misses, counted.gpu_hits + counted.host_hits) == (0, 20_001)


@everywhere
def test_the_hottest_rows_outlast_a_flood_of_others(tmp_path, device):
    path = saved(tmp_path, noise((60_000, 256)))
    array = ff.Array(path, device=device, cache_size="7MB", gpu_cache_size=0)
    capacity = array.cached_rows["host"]
    hot = np.arange(capacity // 4)

    # A GPU tells the host of only a sample of its hits.
    for _ in range(100):
        array[hot]

    array[np.arange(len(hot), len(hot) + 3 * capacity)]

    with Counted(array) as counted:
        array[hot]

    assert counted.host_hits > 0.95 * len(hot)


@pytest.mark.gpu
def test_rows_climb_from_the_host_to_the_gpu(tmp_path):
    table = noise((50_000, 512))
    path = saved(tmp_path, table)
    indices = np.arange(0, 50_000, 5)

    first = ff.Array(path, device="cuda", cache_size="64MB", gpu_cache_size=0)
    second = ff.Array(path, device="cuda", cache_size="64MB")
    assert_same(first[indices], table[indices])

    with Counted(second) as from_host:
        assert_same(second[indices], table[indices])
    with Counted(second) as from_gpu:
        assert_same(second[indices], table[indices])

    assert from_host.host_hits == len(indices)
    assert from_gpu.gpu_hits > 0.99 * len(indices)
    assert second.stats()["reads"] == 0


@pytest.mark.gpu
def test_a_gpu_notices_when_another_rank_replaces_the_hosts_lines(tmp_path):
    table = numbered(100_000, 64)
    path = saved(tmp_path, table)
    options = {"device": "cuda", "cache_size": "8MB", "gpu_cache_size": 0}
    reader, other = ff.Array(path, **options), ff.Array(path, mode="r+", **options)
    indices = torch.arange(3000, device="cuda").repeat(50)

    def stir():
        """Writing the same bytes frees the reader's slots, and other rows then take them."""
        for batch in np.random.default_rng(0).integers(0, len(table), (20, 5000)):
            other[:300] = table[:300]
            other[batch]
            time.sleep(0.02)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        stirring = pool.submit(stir)
        expected = torch.from_numpy(table).cuda()[indices]

        while not stirring.done():
            assert torch.equal(reader[indices], expected)

        stirring.result()

    assert reader.stats()["fetched_rows"] > 3300


@pytest.mark.gpu
def test_gpu_memory_stays_within_its_size_and_is_given_back(tmp_path):
    path = saved(tmp_path, noise((100_000, 1024)))
    ff.Array(path, device="cuda", cache_size=0)[np.arange(1000)]
    before, _ = torch.cuda.mem_get_info()

    with ff.Array(path, device="cuda", cache_size="64MiB", gpu_cache_size="32MiB") as array:
        for start in range(0, 100_000, 1000):
            array[np.arange(start, start + 1000)]

        taken = before - torch.cuda.mem_get_info()[0]

    # The driver gives memory out in pages of 2 MiB.
    assert 28 * 2**20 < taken <= 34 * 2**20
    assert torch.cuda.mem_get_info()[0] >= before - 2 * 2**20


@pytest.mark.parametrize("store", ["disk", "web"])
def test_memory_stays_within_the_cache_size(web, store):
    size_bytes = 24_000_000
    path = saved(web.folder, noise((60_001, 2048)))
    url = path if store == "disk" else f"{web.url}/table.npy"

    output = subprocess.check_output([sys.executable, "-c", MEASURE_MEMORY, url, str(size_bytes)])
    grown_bytes, fetched_bytes = map(int, output.split())

    # Three results of 1 MB are alive at once. HTTP also brings its libraries' code in.
    allowance_bytes = 4_000_000 if store == "disk" else 12_000_000

    assert fetched_bytes > 5 * size_bytes
    assert size_bytes / 2 < grown_bytes < size_bytes + allowance_bytes


def test_closing_gives_everything_back(tmp_path):
    path = saved(tmp_path, numbered(1000, 64))
    before = len(descriptors_of(""))

    with ff.Array(path, mode="r+") as array:
        batches = array.gather_ahead([np.arange(100)] * 20)
        next(batches)

    assert len(descriptors_of("")) <= before

    with pytest.raises(ff.InvalidError, match="closed"):
        array[0]
    with pytest.raises(ff.InvalidError, match="closed"):
        next(batches)
