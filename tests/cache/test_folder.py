"""The cache as a user meets it. The origin is a folder that is declared to be remote."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import forefeed as ff
import pytest
from support.datasets import flip_byte, pack_numbered
from support.loading import (
    assert_whole_epoch,
    finish,
    make_loader,
    one_pass,
    read_epochs,
    start_python,
    start_reader,
    take,
    wait_until,
)
from support.programs import missing

COUNT = 1200
SIZE = 40_000
STORED = COUNT * (SIZE + 2000)


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin")
    pack_numbered(folder, COUNT, SIZE, shard_size="16MB")
    return folder


@pytest.fixture
def data(origin, monkeypatch):
    monkeypatch.setenv("FOREFEED_REMOTE_PATHS", str(origin.parent))
    return ff.Dataset(origin)


@pytest.fixture
def cache():
    return Path(os.environ["FOREFEED_CACHE_DIR"])


def blocks_in(cache):
    return sorted(cache.glob("*/blocks/*/*"))


def bytes_in(cache):
    total = 0

    for folder, _, names in os.walk(cache):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(os.path.join(folder, name)).st_size
    return total


def test_a_second_run_fetches_nothing(data, cache):
    assert read_epochs(data)["origin_bytes"] > COUNT * SIZE

    again = read_epochs(data, seed=1, shuffle_window="4MB")

    assert again["origin_bytes"] == 0
    assert again["cache_bytes"] >= COUNT * SIZE
    assert {path.stat().st_mode & 0o777 for path in [cache, *cache.iterdir()]} == {0o700}


def test_data_on_a_local_disk_is_not_copied(origin, cache):
    read_epochs(ff.Dataset(origin))

    assert not cache.exists()


@pytest.mark.parametrize("size", [SIZE, 3000])
@pytest.mark.parametrize("checksums", [True, False])
def test_flipped_bytes_in_the_cache_are_fetched_again(
    tmp_path, cache, monkeypatch, size, checksums
):
    monkeypatch.setenv("FOREFEED_REMOTE_PATHS", str(tmp_path))
    data = pack_numbered(tmp_path / "packed", 200, size)

    if not checksums:
        command = [
            "index",
            tmp_path / "packed/shard-000000.tar",
            "--headers-only",
            "--out",
            tmp_path,
        ]
        subprocess.run([sys.executable, "-m", "forefeed", *command], check=True)
        data = ff.Dataset(tmp_path)

    read_epochs(data)
    for path in cache.rglob("*"):
        if path.is_file():
            flip_byte(path, 20)

    stats = read_epochs(ff.Dataset(data.url))

    assert stats["cache_repairs"] >= len(blocks_in(cache))
    assert read_epochs(data)["origin_bytes"] == 0


def test_cached_files_that_are_cut_short_or_swapped_are_fetched_again(data, cache):
    read_epochs(data)
    blocks = blocks_in(cache)

    for one, other in zip(blocks[::3], blocks[1::3], strict=False):
        shutil.copyfile(one, other)
        os.truncate(one, 100)

    assert read_epochs(data)["cache_repairs"] > 0


@pytest.mark.parametrize(
    "sizes",
    [
        {"memory": STORED // 2, "cache_size": 0},
        {"memory": STORED // 4, "cache_size": STORED // 4},
        {"memory": STORED // 10, "cache_size": STORED * 4 // 10},
    ],
)
def test_a_cache_of_half_the_data_saves_most_of_what_it_could(data, sizes):
    stats = read_epochs(data, 5, batch_size=4, shuffle_window=STORED // 32, **sizes)

    # Dropping the least recently used block would fetch 0.85 in each epoch after the first.
    assert stats["origin_bytes"] < (1 + 4 * 0.7) * STORED


def test_a_window_that_does_not_fit_is_a_warning_and_costs_no_extra_bytes(data):
    with pytest.warns(ff.ForefeedWarning, match="shuffle window does not fit"):
        stats = read_epochs(data, memory="8MB", cache_size="1MB")

    assert stats["origin_bytes"] < 1.1 * STORED


def test_one_sample_larger_than_the_cache_and_the_memory(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("FOREFEED_REMOTE_PATHS", str(tmp_path))
    data = pack_numbered(tmp_path, 3, size=15_000_000)

    with pytest.warns(ff.ForefeedWarning) as warnings:
        read_epochs(data, 2, batch_size=1, memory="5MB", cache_size="5MB")

    assert any("more than memory allows" in str(warning.message) for warning in warnings)
    assert bytes_in(cache) <= 5_000_000


def test_jobs_that_start_together_fetch_each_byte_once_between_them(data):
    readers = [start_reader(data.url, batch_size=4, seed=seed // 2) for seed in range(4)]
    results = [finish(reader) for reader in readers]

    assert all(sorted(result["numbers"][0]) == list(range(COUNT)) for result in results)
    assert sum(result["origin_bytes"] for result in results) < 1.1 * STORED


def test_many_processes_stay_within_the_size_and_spare_other_files(data, cache):
    private = next(cache.iterdir())
    (private / "blocks/0").mkdir(parents=True)
    strangers = [cache / "thesis.tex", private / "notes", private / "blocks/0/0123-4"]
    for path in strangers:
        path.write_text("mine")

    options = {"memory": "8MB", "cache_size": "6MB", "shuffle_window": "1MB", "batch_size": 4}
    readers = [start_reader(data.url, epochs=2, seed=seed, **options) for seed in range(4)]
    sizes = []

    while any(reader.poll() is None for reader in readers):
        with stopped(readers):
            sizes.append(bytes_in(cache))

    assert all(len(finish(reader)["numbers"][1]) == COUNT for reader in readers)
    assert 3_000_000 < max(sizes) <= 6_000_000
    assert [path.read_text() for path in strangers] == ["mine"] * 3


@contextlib.contextmanager
def stopped(processes):
    """Holds the processes still, so that the folder can be measured at one moment."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        processes[0].wait(0.02)
    running = [process for process in processes if process.poll() is None]

    for process in running:
        process.send_signal(signal.SIGSTOP)
    try:
        for process in running:
            if process.returncode is None:
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
    finally:
        for process in running:
            process.send_signal(signal.SIGCONT)


CHURNER = """
import forefeed as ff
from support.loading import make_loader

loader = make_loader(ff.Dataset(sys.argv[1]), memory="8MB", cache_size="6MB", shuffle_window="1MB")
next(iter(loader))
print(flush=True)
while True:
    for batch in loader:
        pass
"""


def start_churner(data):
    process = start_python(CHURNER, data.url)
    process.stdout.readline()
    return process


def test_the_folder_survives_kills_with_no_clean_up(data, cache):
    chance = random.Random(0)

    for _ in range(8):
        with start_churner(data) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(chance.uniform(0.01, 0.1))
            process.kill()

        assert process.returncode == -signal.SIGKILL
        assert bytes_in(cache) <= 6_000_000

    stats = read_epochs(data, cache_size="200MB")

    assert stats["cache_repairs"] == 0
    assert read_epochs(data, cache_size="200MB")["origin_bytes"] == 0


def test_a_stopped_process_does_not_stop_the_others(data):
    with start_churner(data) as process:
        process.send_signal(signal.SIGSTOP)
        try:
            assert read_epochs(data)["samples"] == COUNT
        finally:
            process.kill()


def test_the_folder_may_be_wiped_under_a_running_loader(data, cache):
    expected = one_pass(make_loader(data, cache_size=0, shuffle_window="2MB"))
    read_epochs(data)

    with make_loader(data, memory="10MB", shuffle_window="2MB") as loader:
        found = take(loader, 3)
        shutil.rmtree(cache, ignore_errors=True)
        assert [number for batch in found for number in batch] + one_pass(loader) == expected
        wait_until(lambda: assert_whole_epoch(loader) or blocks_in(cache))


@pytest.fixture
def tiny_disk(tmp_path):
    """A real file system of 3 MB."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", tmp_path]).returncode != 0:
        missing("the right to mount a file system")

    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_cache_disk_is_a_warning(data, tiny_disk):
    with pytest.warns(ff.ForefeedWarning, match="No space left on device"):
        read_epochs(data, 2, cache_dir=tiny_disk, cache_size="1GB")


def test_by_default_the_cache_leaves_half_of_the_disk_free(data, tiny_disk):
    read_epochs(data, cache_dir=tiny_disk)

    assert 1_000_000 < shutil.disk_usage(tiny_disk).used <= 3 * 2**20 // 2


def test_a_read_only_cache_disk_is_a_warning(data, tiny_disk):
    subprocess.run(["mount", "-o", "remount,ro", tiny_disk], check=True)

    with pytest.warns(ff.ForefeedWarning, match="only RAM is caching.*Read-only"):
        read_epochs(data, cache_dir=tiny_disk)


def test_a_cache_disk_that_freezes_for_a_while_only_delays(data, tmp_path):
    image, folder = tmp_path / "image", tmp_path / "mounted"
    folder.mkdir()
    image.touch()
    os.truncate(image, 100_000_000)

    for command in (["mkfs.ext4", "-q", image], ["mount", "-o", "loop", image, folder]):
        if not shutil.which(command[0]) or subprocess.run(command).returncode != 0:
            missing("the right to mount ext4 on a loop device")

    try:
        with make_loader(data, cache_dir=folder, memory="10MB", shuffle_window="2MB") as loader:
            first = take(loader, 1)[0]
            subprocess.run(["fsfreeze", "--freeze", folder], check=True)

            with subprocess.Popen(["sh", "-c", 'sleep 1; fsfreeze --unfreeze "$0"', folder]):
                assert sorted(first + one_pass(loader)) == list(range(COUNT))
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_two_users_keep_apart_in_one_folder(data, tmp_path):
    if os.geteuid() != 0:
        missing("root, to make another user's files")

    theirs = tmp_path / "forefeed-v1-user-12345"
    theirs.mkdir(mode=0o700)
    os.chown(theirs, 12345, 12345)
    read_epochs(data, cache_dir=tmp_path)
    assert blocks_in(tmp_path) and not list(theirs.iterdir())

    os.chown(tmp_path / "forefeed-v1-user-0", 12345, 12345)
    with pytest.warns(ff.ForefeedWarning, match="belongs to another user"):
        assert read_epochs(data, cache_dir=tmp_path)["cache_bytes"] == 0


GUEST = """
import json, os, resource, forefeed as ff
from support.loading import read_epochs

resource.setrlimit(resource.RLIMIT_NOFILE, (96, 96))
before = len(os.listdir("/proc/self/fd"))
stats = [read_epochs(ff.Dataset(sys.argv[1]), 2) for _ in range(2)]
print(json.dumps([stats[1], len(os.listdir("/proc/self/fd")) - before]))
"""


def test_few_descriptors_are_enough_and_none_is_left_open(data):
    stats, left_open = finish(start_python(GUEST, data.url))

    assert (stats["origin_bytes"], stats["cache_repairs"], left_open) == (0, 0, 0)
