"""Reads and writes from inside a user's kernel. tests/array/test_view.c runs the same logic on the
host's threads."""

import os
import subprocess
import sys

import forefeed as ff
import numpy as np
import pytest
import torch
from support import array_kernels, faults
from support.arrays import Counted, assert_same, numbered, run_nvcc, saved
from support.programs import REPOSITORY

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    library = tmp_path_factory.mktemp("kernels") / "kernels.so"
    flags = ["-arch=native", "-lineinfo", "-shared", "-Xcompiler", "-fPIC"]

    run_nvcc(*flags, array_kernels.SOURCE, "-o", library)
    return array_kernels.Kernels(library)


def on_gpu(path, **options):
    return ff.Array(path, device="cuda", **({"cache_size": "128MB"} | options))


def items_of(table, indices):
    return table[indices, np.arange(len(indices)) % table.shape[1]]


@pytest.mark.parametrize("columns", [1, 3, 64, 8192])
@pytest.mark.parametrize("gpu_cache_size", [0, "3MB", "100MB"])
def test_a_kernel_reads_what_numpy_does(tmp_path, kernels, columns, gpu_cache_size):
    table = numbered(2_000_003 // columns, columns)
    array = on_gpu(saved(tmp_path, table), cache_size="16MB", gpu_cache_size=gpu_cache_size)
    indices = np.random.default_rng(0).integers(-len(table), len(table), 5001)

    for _ in range(2):
        assert_same(kernels.run("read_item", array, indices), items_of(table, indices))


def test_a_warp_asks_once_for_a_row_and_then_finds_it_cached(tmp_path, kernels):
    array = on_gpu(saved(tmp_path, numbered(1000, 64)))
    indices = np.arange(1000).repeat(32)

    with Counted(array) as cold:
        kernels.run("read_item", array, indices)
    with Counted(array) as warm:
        kernels.run("read_item", array, indices)
        array[indices]

    assert cold.kernel_requests == cold.fetched_rows == 1000
    assert warm.kernel_requests < 10
    assert warm.gpu_hits > 0.99 * len(indices)


def test_divergent_lanes_and_two_arrays(tmp_path, kernels):
    tables = numbered(50_000, 16), -numbered(50_000, 16)
    first, second = (on_gpu(saved(tmp_path, tables[i], f"{i}.npy")) for i in range(2))
    indices = np.random.default_rng(0).integers(0, 50_000, 10_000).repeat(2)

    with first.view() as view, second.view() as other:
        sums = kernels.start("read_apart", view, indices, other)

    expected = [
        sum(
            tables[number % 2][(index // (step + 1), 0) if step % 2 == 0 else (step, 1)]
            for step in range(number % 5)
        )
        for number, index in enumerate(indices)
    ]
    assert sums.tolist() == expected


def test_rows_as_structs(tmp_path, kernels):
    table = numbered(10_000, 3)
    sums = kernels.run("read_whole_row", on_gpu(saved(tmp_path, table)), np.arange(10_000))

    assert_same(sums, table @ [1, 2, 3])


@pytest.mark.parametrize("cache_size", [0, "128MB"])
def test_a_grid_larger_than_the_gpu_over_a_cache_of_one_set(tmp_path, kernels, cache_size):
    """Every line of the cache is in use all the time, and with no memory the ring has 32 slots."""
    links = np.random.default_rng(0).permutation(100_000)
    array = on_gpu(saved(tmp_path, links), cache_size=cache_size, gpu_cache_size="30KB")

    gpu = torch.cuda.get_device_properties(0)
    resident = gpu.multi_processor_count * gpu.max_threads_per_multi_processor
    starts = np.arange(3 * resident) // (1 if cache_size else 32) % len(links)

    assert 0 < array.cached_rows["gpu"] <= 2 * 16 * 64
    assert_same(kernels.run("chase", array, starts, steps=2), links[links[starts]])


def test_ten_thousand_requests_can_be_outstanding(web, kernels):
    table = numbered(16_384, 64)
    saved(web.folder, table)
    array = on_gpu(f"{web.url}/table.npy")
    indices = np.arange(16_384)

    with faults.Gate() as gate, array.view() as view:
        web.inject(gate, times=None)
        items = kernels.start("read_item", view, indices)

        gate.wait()
        faults.wait_until(lambda: view.outstanding() >= 10_000)
        gate.open()

    assert_same(items, items_of(table, indices))


@pytest.mark.parametrize("columns", [1, 64])
def test_a_kernel_writes_through_every_level(tmp_path, kernels, columns):
    table = numbered(20_000, columns)
    path = saved(tmp_path, table)
    array, reader = on_gpu(path, mode="r+"), on_gpu(path, cache_size="32MB")
    everything = np.arange(20_000)

    array[everything], reader[everything]
    counts = kernels.run("count_up", array, everything[::2].copy(), steps=3)
    table[::2, 0] += 3

    assert_same(counts, table[::2, 0])
    assert_same(array[everything], table)
    assert_same(reader[everything], table)

    array.close()
    assert_same(np.load(path), table)


def test_a_write_from_the_host_reaches_an_open_view(tmp_path, kernels):
    array = on_gpu(saved(tmp_path, numbered(100, 64)), mode="r+")

    with array.view() as view:
        before = kernels.start("read_item", view, [7]).item()
        array[7] = -1
        after = kernels.start("read_item", view, [7]).item()

    assert (before, after) == (7 * 64, -1)


@pytest.mark.parametrize(
    ("kernel", "indices", "error", "words"),
    [
        ("read_item", [0, 100, 1], IndexError, "in a kernel: index 100 is out of range"),
        ("read_column", [64], IndexError, "byte 512 passes the end of a row"),
        ("read_column", [-1], IndexError, "passes the end of a row"),
        ("read_whole_row", [0], ff.InvalidError, "a type of 24 bytes does not fit"),
        ("count_up", [0], ff.InvalidError, "read-only"),
    ],
)
def test_a_kernels_mistake_is_an_error(tmp_path, kernels, kernel, indices, error, words):
    array = on_gpu(saved(tmp_path, numbered(100, 64)))

    with pytest.raises(error, match=words):
        kernels.run(kernel, array, indices, steps=1)

    assert kernels.run("read_item", array, [5]).item() == 5 * 64


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (faults.answer(403), ff.DeniedError, r"serving a kernel: .*table\.npy"),
        (faults.stall(), ff.UnavailableError, "timed out: .* 0.5 seconds"),
    ],
)
def test_a_failing_store_is_an_error_and_no_hang(web, kernels, fault, error, words):
    table = numbered(50_000, 64)
    saved(web.folder, table)
    array = on_gpu(f"{web.url}/table.npy", disk_cache_size=0)
    indices = np.arange(1_000_000) % 50_000

    web.inject(fault, times=None)

    with pytest.raises(error, match=words):
        kernels.run("read_item", array, indices, timeout="500ms")

    web.reset()
    assert_same(kernels.run("read_item", array, indices[:50]), items_of(table, indices[:50]))


def test_closing_the_array_within_its_view_waits_for_the_kernel(tmp_path, kernels):
    array = on_gpu(saved(tmp_path, np.zeros((1000, 64), np.int64)), mode="r+")

    with array.view() as view:
        counts = kernels.start("count_up", view, np.arange(1000), steps=2)
        array.close()

    assert counts.tolist() == np.load(tmp_path / "table.npy")[:, 0].tolist() == [2] * 1000


def test_a_kernel_that_comes_after_its_view_has_closed_is_reported(tmp_path, kernels):
    array = on_gpu(saved(tmp_path, numbered(100, 64)))

    with array.view("10m") as view:
        pass

    assert kernels.start("read_item", view, [7]).item() == 0

    with pytest.raises(ff.InvalidError, match="after it had closed"):
        array.close()


def test_the_example_walks_a_graph(tmp_path):
    options = ["--nodes=100000", "--walkers=20000", "--steps=8", "--cache-size=10MB"]
    command = [sys.executable, REPOSITORY / "examples/walk_graph.py", tmp_path, *options]

    assert "200 walks were checked" in subprocess.check_output(command, text=True)


def test_compute_sanitizer_finds_nothing(tmp_path, kernels):
    program = [sys.executable, "-m", "support.array_kernels", kernels.path]
    path = os.pathsep.join([str(REPOSITORY / "tests"), os.environ.get("PYTHONPATH", "")])
    variables = os.environ | {"PYTHONPATH": path, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}

    runs = []

    for tool in ("memcheck", "synccheck"):
        (tmp_path / tool).mkdir()
        command = ["compute-sanitizer", "--tool", tool, *program, tmp_path / tool]
        runs.append(subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True))

    for output in [run.communicate()[0] for run in runs]:
        assert "exercised" in output
        assert "ERROR SUMMARY: 0 errors" in output
