"""Whatever the index, the type and the caches' state, the result is NumPy's."""

import concurrent.futures
import tracemalloc

import forefeed as ff
import forefeed.torch
import numpy as np
import pytest
import torch
from support.arrays import Counted, assert_same, noise, numbered, on_each_device, saved

everywhere = on_each_device(pytest.mark.gpu)

TORCH_TYPES = ["?", "i1", "u1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]
NUMPY_TYPES = [*TORCH_TYPES, "u2", "u8", ">i4", ">f8", "S5", "U3"]
ROW_SHAPES = [(), (1,), (3,), (7, 2), (16,), (33,), (128,), (5, 5, 5), (1000,), (4099,)]

KEYS = [
    5,
    -1,
    np.int32(7),
    np.array(3),
    slice(None),
    slice(10, 20),
    slice(-5, None),
    slice(None, None, -3),
    slice(30, 10),
    slice(5, 10**30, 10**30),
    [],
    [3, 3, -50, 49],
    range(4, 9),
    np.array([[1, 2], [3, -4]], np.int8),
    np.array([4, 2], np.uint64),
    np.array([4, 2], ">i4"),
    np.arange(50)[::-2],
    np.zeros((0, 3), int),
    np.arange(50) % 3 == 0,
    np.arange(200).reshape(50, 4) % 7 == 0,
    (),
    ...,
    None,
    True,
    (5, 2),
    (5, 2, -1),
    (slice(3, 9), 1),
    ([1, 4], slice(1, 3)),
    ([1, 4, 1], [0, 3, 2]),
    (np.array([[1], [4]]), [0, 3]),
    ([1, 4], slice(None), [0, 5]),
    (slice(2, 8, 2), [3, 0]),
    (7, slice(None), [0, 5]),
    (0, np.array([1, 1], np.uint8)),
    (slice(None), [0, 1], ..., -1),
    (0, slice(None), True),
    (slice(None), slice(None, None, -1)),
    (np.arange(50)[::-1], np.arange(50, dtype=">i4") % 4, slice(1, 3)),
    (np.arange(50).reshape(10, 5), 1, np.arange(5)),
    (slice(None), [3], None, [1, 2]),
    (..., 2),
    (..., 7, 1, 2),
    (None, [2, 5], None, 1),
    ([2, 5], ...),
    (slice(None), np.array([True, False, True, False])),
]


@everywhere
@pytest.mark.parametrize("seed", range(24))
def test_random_tables_and_indices(tmp_path, device, seed):
    random = np.random.default_rng(seed)
    types = NUMPY_TYPES if device == "cpu" else TORCH_TYPES
    dtype, row_shape = np.dtype(types[seed % len(types)]), ROW_SHAPES[seed % len(ROW_SHAPES)]

    rows = int(random.integers(1, 6e6 / dtype.itemsize / np.prod(row_shape)))
    table = noise((rows, *row_shape), dtype, seed)
    sizes = {
        "cache_size": random.choice(["0", "3MB" if device == "cpu" else "6MB", "100MB"]),
        "gpu_cache_size": random.choice(["0", "300KB", "100MB"]),
    }

    with ff.Array(saved(tmp_path, table), device=device, **sizes) as array:
        assert (array.shape, array.nbytes, len(array)) == (table.shape, table.nbytes, rows)

        for count in [0, 1, 31, 33, 700, 700, min(3 * rows, 20_000), 700]:
            reach = rows if count % 2 else max(rows // 10, 1)
            indices = random.integers(-reach, reach, count)

            assert_same(array[indices], table[indices])


@everywhere
@pytest.mark.parametrize("kind", [ff.Array, forefeed.torch.Array], ids=["plain", "torch"])
def test_every_kind_of_key(tmp_path, device, kind):
    table = noise((50, 4, 6), np.int32)
    array = kind(saved(tmp_path, table), device=device, cache_size="10MB")

    for key in KEYS:
        assert_same(array[key], table[key])


@everywhere
@pytest.mark.parametrize("kind", [ff.Array, forefeed.torch.Array], ids=["plain", "torch"])
def test_every_kind_of_key_can_be_assigned_to(tmp_path, device, kind):
    table = noise((50, 4, 6), np.int32)
    array = kind(saved(tmp_path, table), mode="r+", device=device, cache_size="10MB")

    for number, key in enumerate(KEYS):
        for value in (number, table[key] ^ number):
            table[key] = value
            array[key] = value

            assert_same(array[np.arange(50)], table)

    array.close()
    assert_same(np.load(tmp_path / "table.npy"), table)


@pytest.mark.parametrize("kind", [ff.Array, forefeed.torch.Array], ids=["plain", "torch"])
def test_parts_of_many_rows_go_in_steps(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("forefeed.array._STEP_BYTES", 7 * 48)
    table = noise((50, 4, 6), np.uint16)
    array = kind(saved(tmp_path, table), mode="r+")

    for number, key in enumerate(KEYS):
        assert_same(array[key], table[key])

        array[key] = table[key] = table[key] ^ np.uint16(number)
        assert_same(array[:], table)


def test_a_column_of_a_table_takes_no_more_memory_than_a_step(tmp_path):
    array = ff.Array.create(tmp_path / "wide.npy", (2000, 2**16), np.uint8, cache_size="8MB")
    everything = np.arange(2000)

    tracemalloc.start()
    array[everything[:1000], 5] = 1
    sums = [array[key].sum() for key in [(..., 5), (..., [5]), (everything, 5)]]

    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert sums == [1000] * 3
    assert peak_bytes < array.nbytes / 3


def test_one_dimension_gives_scalars_and_iterates(tmp_path):
    array = ff.Array(saved(tmp_path, np.arange(1000.0)))

    assert type(array[5]) is np.float64
    assert list(array) == list(range(1000))
    assert_same(np.asarray(array), np.arange(1000.0))


@everywhere
def test_tensors_as_indices(tmp_path, device):
    table = numbered(100, 8)
    array = ff.Array(saved(tmp_path, table), device=device, cache_size="10MB")
    indices = torch.tensor([[5, -1, 7], [5, 0, 99]], device=device)

    for key in [indices, indices.int(), indices.T, indices[0, 0], indices[:0], indices.cpu()]:
        assert_same(array[key], table[key.cpu().numpy()])

    assert_same(array[indices, 3], table[indices.cpu().numpy(), 3])
    assert_same(array[torch.arange(100, device=device) < 3], table[:3])


@everywhere
def test_results_pass_through_dlpack(tmp_path, device):
    array = ff.Array(saved(tmp_path, numbered(10, 2)), device=device, cache_size="10MB")
    tensor = torch.from_dlpack(array[[9, 0]])

    assert tensor.device.type == device
    assert tensor.tolist() == [[18, 19], [0, 1]]


def test_the_torch_array_gives_tensors_on_the_cpu(tmp_path):
    array = forefeed.torch.Array(saved(tmp_path, numbered(10, 2)))

    assert array.dtype == torch.int64
    assert torch.equal(array[torch.tensor([3, -1])], torch.tensor([[6, 7], [18, 19]]))


@everywhere
@pytest.mark.parametrize(
    "key",
    [100, -101, 2**70, [0, 100], [-101], [-(2**63)], np.array([2**64 - 1], np.uint64), (100, 0)],
    ids=repr,
)
def test_an_index_out_of_range_is_an_index_error(tmp_path, device, key):
    table = numbered(100, 8)
    array = ff.Array(saved(tmp_path, table), mode="r+", device=device, cache_size="10MB")

    with pytest.raises(IndexError, match="out of range") as caught:
        array[key]
    with pytest.raises(IndexError, match="out of range"):
        array[key] = -1

    assert isinstance(caught.value, ff.Error)
    assert_same(array[:], table)


@everywhere
def test_the_error_names_the_index_and_the_file(tmp_path, device):
    array = ff.Array(saved(tmp_path, numbered(100, 8)), device=device, cache_size="10MB")
    indices = torch.zeros(5000, dtype=torch.int64, device=device)
    indices[4321] = -777

    with pytest.raises(IndexError, match=r"index -777 .* 100 rows of .*table\.npy"):
        array[indices]


@pytest.mark.parametrize(
    "key",
    [1.5, [1.0], "name", torch.ones(2), np.ones(99, bool), (0, 0, 0), (..., ...), (0, 8)],
    ids=lambda key: repr(key)[:20],
)
def test_other_bad_keys_are_index_errors(tmp_path, key):
    with pytest.raises(IndexError):
        ff.Array(saved(tmp_path, numbered(100, 8)))[key]


@everywhere
@pytest.mark.parametrize("shape", [(0,), (0, 5), (5, 0)])
def test_empty_arrays(tmp_path, device, shape):
    table = np.zeros(shape, np.float32)
    array = ff.Array(saved(tmp_path, table), device=device, cache_size="10MB")

    assert_same(array[:], table)
    assert_same(array[np.arange(len(table))], table)

    with pytest.raises(IndexError):
        array[[5]]


@everywhere
def test_rows_larger_than_every_buffer(tmp_path, device):
    table = noise((4, 3_000_001))
    array = ff.Array(saved(tmp_path, table), device=device, cache_size="4MB")

    assert_same(array[torch.tensor([3, 0, -1], device=device)], table[[3, 0, -1]])
    assert_same(array[1:3], table[1:3])


@everywhere
def test_a_scan_leaves_the_cache_alone(tmp_path, device):
    table = noise((40_000, 512))
    array = ff.Array(saved(tmp_path, table), device=device, cache_size="8MB")

    array[:100]
    assert_same(array[:], table)
    assert_same(array[::-1, 7], table[::-1, 7])

    array[:100]
    array[1000:]

    with Counted(array) as counted:
        array[:100]

    assert counted.misses == 0


@everywhere
def test_many_threads_over_a_small_cache(tmp_path, device):
    table = noise((30_000, 200))
    array = ff.Array(saved(tmp_path, table), device=device, cache_size="6MB", gpu_cache_size="1MB")

    def gather(seed):
        batches = np.random.default_rng(seed).integers(0, len(table), (6, 1000))
        results = array.gather_ahead(batches, 2) if seed % 2 else map(array.__getitem__, batches)

        for indices, rows in zip(batches, results, strict=True):
            assert_same(rows, table[indices])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(gather, range(4)))
