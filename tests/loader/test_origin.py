"""The loader against MinIO, through a proxy that counts and that injects faults."""

import multiprocessing
import os
import signal
import threading
import time
import warnings

import forefeed as ff
import pytest
from support import faults
from support.datasets import content_of, flip_byte, numbered_tar, pack_numbered
from support.loading import (
    assert_whole_epoch,
    finish,
    make_loader,
    numbers_in,
    one_pass,
    read_epochs,
    start_python,
    take,
    wait_until,
)

COUNT = 600
SIZE = 20_000


@pytest.fixture
def data(bucket, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_HEDGE_AFTER", "0s")
    dataset = pack_numbered(f"{bucket.url}/a+b c%&=é(1)#", COUNT, SIZE, shard_size="3MB")
    proxy.reset()
    return dataset


def test_training_reads_each_byte_once_and_never_lists(data, proxy):
    stats = read_epochs(ff.Dataset(data.url), epochs=3)

    assert COUNT * SIZE < stats["origin_bytes"] < 1.15 * COUNT * SIZE
    assert stats["origin_requests"] == len(proxy.requests) - 1
    assert stats["connections"] <= 64
    assert all(request.method == "GET" and "?" not in request.path for request in proxy.requests)


def test_batches_are_the_same_through_every_kind_of_fault(data, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_STALL_TIMEOUT", "500ms")
    expected = one_pass(make_loader(data, cache_size=0))

    for fault in (
        faults.answer(503, "SlowDown"),
        faults.cut(5000),
        faults.stall(5000),
        faults.delay(0.2),
        faults.ignore_range(),
        faults.corrupt(100),
    ):
        proxy.inject(fault, times=3, path=".tar")

    loader = make_loader(data)

    with warnings.catch_warnings(action="ignore", category=ff.ForefeedWarning):
        assert one_pass(loader) == expected
    assert loader.stats()["retries"] >= 9


def test_a_server_that_ignores_ranges_is_named_once(data, proxy):
    proxy.inject(faults.ignore_range(), times=None)

    with pytest.warns(ff.ForefeedWarning, match="ignores range requests") as heard:
        read_epochs(data)
    assert len(heard) == 1


def test_one_epoch_of_one_small_field_leaves_the_dataset_cached(bucket):
    data = pack_numbered(bucket.url, 300, 110_000)

    for _ in range(2):
        with ff.Loader(data, 256, {"cls": ff.integer()}, epochs=1) as loader:
            list(loader)

    assert loader.stats()["origin_requests"] == 0


def test_the_first_batch_does_not_wait_for_whole_chunks(bucket, proxy):
    data = pack_numbered(bucket.url, 2000, size=3000)

    def stall_large(request, origin):
        first, last = request.range
        return (faults.stall() if last - first > 40_000 else faults.delay(0))(request, origin)

    proxy.inject(stall_large, times=None, path=".tar")

    with make_loader(data, 4, lanes=4) as loader:
        assert len(take(loader, 1)[0]) == 4
        assert loader.stats()["retries"] == loader.stats()["hedges"] == 0


@pytest.mark.parametrize(("epochs", "fetches_on"), [(None, True), (1, False)])
def test_fetching_crosses_into_the_next_epoch_unless_it_is_the_last(data, epochs, fetches_on):
    options = {"rank": 0, "world_size": 4, "cache_size": 0}

    with make_loader(data, epochs=epochs, **options) as loader:
        one_pass(loader)
        if fetches_on:
            wait_until(lambda: loader.stats()["origin_bytes"] > 0.35 * COUNT * SIZE)

    assert (loader.stats()["origin_bytes"] > 0.35 * COUNT * SIZE) == fetches_on


@pytest.mark.parametrize("lanes", [None, 128])
def test_eight_ranks_with_separate_caches_fetch_each_byte_once(data, proxy, tmp_path, lanes):
    numbers = []

    for rank in range(8):
        options = {"rank": rank, "world_size": 8, "cache_dir": tmp_path / str(rank)}
        with make_loader(data, 4, epochs=1, lanes=lanes, **options) as loader:
            numbers += one_pass(loader)

    shard_bytes = sum(request.bytes for request in proxy.requests if ".tar" in request.path)

    assert sorted(numbers) == list(range(COUNT))
    assert shard_bytes < 1.15 * COUNT * (SIZE + 2000)


def test_more_ranks_than_lanes_is_a_warning(data):
    with pytest.warns(ff.ForefeedWarning, match="4 ranks share 2 lanes"):
        take(make_loader(data, rank=0, world_size=4, lanes=2), 1)


def test_with_the_origin_down_a_cached_dataset_opens_and_runs(data, proxy):
    read_epochs(data)
    proxy.down()

    with pytest.warns(ff.ForefeedWarning, match="cannot be reached"):
        offline = ff.Dataset(data.url)
    assert read_epochs(offline, epochs=2, seed=5)["origin_requests"] == 0


def test_a_storage_failure_is_never_skipped_and_can_be_tried_again(data, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "2")
    loader = make_loader(data, on_error="skip")
    proxy.inject(faults.answer(503, "SlowDown"), times=None, path=".tar")

    with pytest.raises(ff.UnavailableError, match=r'shard-\d+\.tar, sample "\d+": .*503'):
        next(iter(loader))

    proxy.reset()
    assert_whole_epoch(loader)


def test_an_outage_that_is_over_when_the_batch_is_wanted_is_no_error(data, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "1")
    loader = make_loader(data, 8, shuffle=False, memory="5MB", cache_size=0, threads=1)
    proxy.inject(faults.answer(503), times=None, path="shard-000001.tar")
    batches = iter(loader)

    # The first shard holds 17 whole batches. Its neighbour fails both ahead of need and on demand.
    for _ in range(17):
        next(batches)
    wait_until(lambda: len([r for r in proxy.requests if r.status == 503]) >= 2)
    time.sleep(1)
    proxy.reset()

    assert [number for batch in batches for number in numbers_in(batch)] == list(range(136, COUNT))


def test_a_flipped_byte_at_the_origin_is_an_error_naming_shard_and_key(bucket):
    data = pack_numbered(bucket.url, 50, SIZE)
    shard = bytearray(bucket.get("shard-000000.tar"))
    shard[shard.index(content_of(17, SIZE)) + 9] ^= 1
    bucket.put("shard-000000.tar", bytes(shard))

    with pytest.raises(ff.CorruptError, match=r'shard-000000\.tar, sample "00000017": .*checksum'):
        one_pass(make_loader(data, on_error="skip"))


@pytest.mark.parametrize("is_local", [False, True])
def test_the_same_loader_and_dataset_go_on_once_the_origin_is_mended(bucket, tmp_path, is_local):
    data = pack_numbered(tmp_path if is_local else bucket.url, 50, SIZE)
    path = tmp_path / "shard-000000.tar"
    sound = path.read_bytes() if is_local else bucket.get(path.name)

    def replace(content):
        if is_local:
            (tmp_path / "new").write_bytes(content)
            (tmp_path / "new").replace(path)
        else:
            bucket.put(path.name, content)

    replace(sound.replace(content_of(17, SIZE), bytes(SIZE)))
    loader = make_loader(data, 50)

    with pytest.raises(ff.CorruptError):
        one_pass(loader)
    with pytest.raises(ff.CorruptError):
        data[17]

    replace(sound)

    assert_whole_epoch(loader)
    assert data[17]["bin"] == content_of(17, SIZE)


@pytest.mark.parametrize(
    ("damage", "error", "cause"),
    [
        (lambda path: flip_byte(path, 600), ff.CorruptError, 'sample "00000000": .*checksum'),
        (lambda path: os.truncate(path, 5000), ff.ChangedError, "now has 5000 bytes"),
        (os.remove, ff.NotFoundError, "No such file"),
    ],
)
def test_damage_to_a_local_shard_is_named(tmp_path, damage, error, cause):
    data = pack_numbered(tmp_path, 20, SIZE)
    damage(tmp_path / "shard-000000.tar")

    with pytest.raises(error, match=f"shard-000000.tar.*{cause}"):
        one_pass(make_loader(data))


def test_a_damaged_index_is_an_error(tmp_path):
    data = pack_numbered(tmp_path, 20)
    flip_byte(tmp_path / "forefeed.index", 100)

    with pytest.raises(ff.CorruptError, match=r"the index of .*page 0 fails its checksum"):
        one_pass(make_loader(data))


def test_a_shard_replaced_under_its_name_never_gives_the_other_ones_bytes(bucket):
    bucket.put("0.tar", numbered_tar(range(30), SIZE, lambda number, size: bytes(size)))

    with pytest.warns(ff.ForefeedWarning, match="indexing"):
        old = ff.Dataset(f"{bucket.url}/0.tar")
    assert not next(iter(make_loader(old, 30)))["bin"].data.any()

    bucket.put("0.tar", numbered_tar(range(30), SIZE))

    with pytest.warns(ff.ForefeedWarning, match="indexing"):
        read_epochs(ff.Dataset(f"{bucket.url}/0.tar"))
    with pytest.raises(ff.CorruptError, match="replaced"):
        one_pass(make_loader(old, cache_size=0))


def test_a_dataset_is_read_over_https_and_plain_http(secure_bucket, web):
    read_epochs(pack_numbered(secure_bucket.url, 100, SIZE))

    pack_numbered(web.folder / "train set", 100, SIZE)
    read_epochs(ff.Dataset(f"{web.url}/train%20set"))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_goes_on_from_where_its_parent_stood(data):
    loader = make_loader(data, memory="20MB", shuffle_window="1MB")
    batches = iter(loader)
    held = next(batches)
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def work():
        results.put((held["cls"].tolist(), data[3]["cls"], one_pass(loader)))
        held.clear()

    assert data[2]["cls"] == b"2"
    children = [context.Process(target=work) for _ in range(2)]
    for child in children:
        child.start()

    expected = (held["cls"].tolist(), b"3", one_pass(loader))
    assert [results.get(timeout=60) for _ in children] == [expected] * 2

    for child in children:
        child.join()
        assert child.exitcode == 0


WAITER = """
import json, signal, forefeed as ff
from support.loading import make_loader

loader = make_loader(ff.Dataset(sys.argv[1]))
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    next(iter(loader))
except KeyboardInterrupt:
    print(json.dumps(loader.state_dict()))
"""


def test_ctrl_c_ends_a_wait_on_a_silent_origin(data, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_STALL_TIMEOUT", "10m")
    proxy.inject(faults.stall(), times=None, path=".tar")

    process = start_python(WAITER, data.url)
    wait_until(lambda: any(".tar" in request.path for request in proxy.requests))
    process.send_signal(signal.SIGINT)

    assert finish(process)["position"] == 0


def test_a_signal_that_comes_with_a_batch_does_not_lose_it(data, proxy):
    lock, signalled = threading.Lock(), threading.Event()

    def stop(*_):
        raise InterruptedError

    def signal_and_answer(request, origin):
        """Any of the requests may bring the batch, so none is answered before the signal."""
        reply = origin(request)

        with lock:
            if not signalled.is_set():
                os.kill(os.getpid(), signal.SIGUSR1)
                signalled.set()
        return reply

    loader = make_loader(data, 1, shuffle=False)
    previous = signal.signal(signal.SIGUSR1, stop)
    proxy.inject(signal_and_answer, path=".tar", times=None)

    try:
        with pytest.raises(InterruptedError):
            next(iter(loader))
    finally:
        signal.signal(signal.SIGUSR1, previous)

    assert loader.state_dict()["position"] == 0


def test_other_threads_run_while_a_batch_is_awaited(data, proxy):
    may_answer = threading.Event()
    proxy.inject(lambda request, origin: may_answer.wait() and origin(request), times=None)

    loader = make_loader(data)
    waiter = threading.Thread(target=take, args=(loader, 1))
    waiter.start()

    try:
        proxy.wait_for_requests(1)
        assert loader.state_dict()["position"] == 0
        with pytest.raises(ff.InvalidError, match="in use by another thread"):
            next(iter(loader))
    finally:
        may_answer.set()
        waiter.join()

    assert loader.state_dict()["position"] == 16
