"""gather_ahead: the same rows as indexing gives, fetched early and kept until their last use."""

import itertools
import signal
import time

import forefeed as ff
import numpy as np
import pytest
import torch
from support import faults
from support.arrays import Counted, assert_same, noise, numbered, on_each_device, saved

everywhere = on_each_device(pytest.mark.gpu)


@everywhere
@pytest.mark.parametrize("window", [0, 1, 8, 1000])
@pytest.mark.parametrize("cache_size", [0, "6MB", "100MB"])
def test_batches_of_any_size_come_in_order(tmp_path, device, window, cache_size):
    table = noise((40_000, 24, 5), np.int16)
    array = ff.Array(saved(tmp_path, table), device=device, cache_size=cache_size)

    random = np.random.default_rng(window)
    batches = [random.integers(-40_000, 40_000, size) for size in (5, 0, 900, (2, 30), 15_000, 1)]
    batches += [7, slice(10, 20), [], ([1, 2], 3), torch.tensor([4, 4], device=device)]

    for key, rows in zip(batches, array.gather_ahead(iter(batches), window), strict=True):
        assert_same(rows, table[key.cpu().numpy() if torch.is_tensor(key) else key])


def test_it_looks_exactly_a_window_ahead_and_copies_what_it_sees(tmp_path):
    array = ff.Array(saved(tmp_path, np.arange(1000)))
    drawn = []

    def batches():
        reused = np.zeros(3, np.int64)

        for number in itertools.count():
            drawn.append(number)
            reused[:] = number
            yield reused

    for number, rows in enumerate(itertools.islice(array.gather_ahead(batches(), window=4), 10)):
        assert rows.tolist() == [number] * 3
        assert len(drawn) == number + 5


def test_indices_of_columns_are_copied_too(tmp_path):
    array = ff.Array(saved(tmp_path, numbered(4, 10)))
    reused = np.zeros(1, np.int64)

    def batches():
        for number in range(4):
            reused[0] = number
            yield reused, reused

    assert [rows.item() for rows in array.gather_ahead(batches())] == [0, 11, 22, 33]


@everywhere
def test_rows_are_fetched_while_the_caller_works(tmp_path, device):
    array = ff.Array(saved(tmp_path, noise((9000, 512))), device=device, cache_size="20MB")
    results = array.gather_ahead(np.arange(9000).reshape(9, 1000), window=8)

    next(results)
    faults.wait_until(lambda: array.stats()["fetched_rows"] == 9000)

    with Counted(array) as counted:
        assert len(list(results)) == 8

    assert (counted.reads, counted.misses) == (0, 0)


@everywhere
def test_a_cold_row_is_kept_until_its_last_use(tmp_path, device):
    """The cache is full of hot rows, so without a window the cold ones push each other out."""
    path = saved(tmp_path, noise((200_000, 128)))
    fetched = {}

    for window in (None, 8):
        with ff.Array(path, device=device, cache_size="7MB", gpu_cache_size=0) as array:
            capacity = array.cached_rows["host"]
            size = capacity // 40

            for _ in range(30):
                array[np.arange(capacity)]

            cold = np.random.default_rng(0).permutation(np.arange(capacity, 200_000))
            groups = cold[: 30 * size].reshape(30, size)
            batches = [np.concatenate([groups[i], groups[i - 7]]) for i in range(7, 30)]

            with Counted(array) as counted:
                list(
                    array.gather_ahead(batches, window)
                    if window
                    else map(array.__getitem__, batches)
                )

        fetched[window] = counted.fetched_rows / groups.size

    assert 1 <= fetched[8] < 1.002
    assert fetched[None] > 1.05


@everywhere
def test_errors_come_in_their_turn(tmp_path, device):
    array = ff.Array(saved(tmp_path, np.arange(10)), device=device, cache_size="10MB")

    def broken():
        yield from ([1], [2])
        raise KeyError("the sampler's own")

    for batches, error in [
        ([[1], [2], [10], [3]], IndexError),
        ([[1], [2], [0.5]], IndexError),
        (broken(), KeyError),
    ]:
        results = array.gather_ahead(batches)

        assert [next(results).item(), next(results).item()] == [1, 2]

        with pytest.raises(error):
            next(results)


@everywhere
def test_a_write_reaches_rows_that_were_fetched_before_it(tmp_path, device):
    table = numbered(5000, 32)
    array = ff.Array(saved(tmp_path, table), mode="r+", device=device, cache_size="10MB")
    batches = np.random.default_rng(0).integers(0, 5000, (20, 600))

    for indices, rows in zip(batches, array.gather_ahead(batches), strict=True):
        assert_same(rows, table[indices])

        array[indices] = rows + 1
        table[indices] += 1


@pytest.mark.parametrize(("batches", "window"), [([], -1), ([], 1001), ([], 1.5), (5, 8)])
def test_wrong_arguments_are_refused_at_once(tmp_path, batches, window):
    with pytest.raises(ff.InvalidError, match=r"window|batches"):
        ff.Array(saved(tmp_path, np.arange(10))).gather_ahead(batches, window)


@pytest.mark.parametrize("is_ahead", [False, True])
def test_a_stalled_store_can_be_interrupted_and_left(web, is_ahead):
    saved(web.folder, numbered(1000, 64))
    array = ff.Array(f"{web.url}/table.npy")
    web.inject(faults.stall(), times=None)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    started = time.monotonic()

    try:
        with pytest.raises(KeyboardInterrupt):
            next(array.gather_ahead([[1], [2]])) if is_ahead else array[[1]]
    finally:
        signal.signal(signal.SIGALRM, previous)

    array.close()

    # The store would give up on a connection only after 20 seconds.
    assert time.monotonic() - started < 15


@pytest.mark.gpu
def test_results_are_safe_on_a_busy_stream(tmp_path):
    table = numbered(20_000, 128)
    array = ff.Array(saved(tmp_path, table), device="cuda", cache_size="64MB")
    batches = np.random.default_rng(0).integers(0, 20_000, (30, 2000))
    sums = []

    for rows in array.gather_ahead(batches):
        torch.cuda._sleep(20_000_000)
        sums.append(rows.sum())

    assert [total.item() for total in sums] == [table[indices].sum() for indices in batches]
