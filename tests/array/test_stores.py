"""Arrays on S3, HDFS and HTTP, directly and through a cluster."""

import forefeed as ff
import numpy as np
import pytest
from support import faults
from support.arrays import assert_same, noise, npy_bytes, saved
from support.cluster import Cluster
from support.etcd import Etcd
from support.node import KEY
from support.places import BucketPlace, FolderPlace

TABLE = noise((9000, 250), np.float32)
INDICES = np.random.default_rng(0).integers(-9000, 9000, 400)


@pytest.fixture(params=["s3", "http", "slow disk"])
def place(request, tmp_path, monkeypatch):
    if request.param == "s3":
        return BucketPlace(request.getfixturevalue("bucket"))

    if request.param == "http":
        web = request.getfixturevalue("web")
        return FolderPlace(web.folder, web.url)

    monkeypatch.setenv("FOREFEED_REMOTE_PATHS", str(tmp_path))
    return FolderPlace(tmp_path)


@pytest.mark.parametrize("disk_cache_size", [None, 0])
def test_rows_come_from_any_store(place, tmp_path_factory, disk_cache_size):
    place.put("a+b.npy", npy_bytes(TABLE[:6000]))
    place.put("c.npy", npy_bytes(TABLE[6010:]))

    local = saved(tmp_path_factory.mktemp("local"), TABLE[6000:6010])
    urls = [place.url("a+b.npy"), local, place.url("c.npy")]

    with ff.Array(urls, cache_size="8MB", disk_cache_size=disk_cache_size) as array:
        assert_same(array[INDICES], TABLE[INDICES])
        assert_same(next(array.gather_ahead([INDICES // 2])), TABLE[INDICES // 2])
        assert_same(array[:], TABLE)

    with pytest.raises(ff.UnsupportedError, match="local disk"):
        ff.Array(urls, mode="r+")
    with pytest.raises(ff.UnsupportedError, match="local disk"):
        ff.Array.create(place.url("new.npy"), 5, "f4")


def test_an_array_that_fits_the_folder_is_fetched_once(bucket, proxy):
    bucket.put("table.npy", npy_bytes(TABLE))

    with ff.Array(f"{bucket.url}/table.npy") as array:
        array[INDICES]

    assert TABLE.nbytes < proxy.bytes < 1.01 * TABLE.nbytes

    with ff.Array(f"{bucket.url}/table.npy") as array:
        proxy.reset()
        assert_same(array[INDICES + 1], TABLE[INDICES + 1])

    assert proxy.requests == []


def test_of_a_larger_array_only_the_rows_are_fetched(bucket, proxy):
    bucket.put("table.npy", npy_bytes(TABLE))
    array = ff.Array(f"{bucket.url}/table.npy", disk_cache_size="5MB")
    proxy.reset()

    assert_same(array[[8000, 10, 12, 4000]], TABLE[[8000, 10, 12, 4000]])
    proxy.wait_for_requests(3)

    assert len({request.range for request in proxy.requests}) == 3
    assert array.stats()["read_bytes"] == 5000


@pytest.mark.parametrize("disk_cache_size", [None, 0])
def test_an_object_that_is_replaced_is_not_mixed_in(bucket, disk_cache_size):
    bucket.put("table.npy", npy_bytes(TABLE))
    old = ff.Array(f"{bucket.url}/table.npy", disk_cache_size=disk_cache_size)
    old[0]

    bucket.put("table.npy", npy_bytes(TABLE[::-1]))
    assert_same(ff.Array(old.url, disk_cache_size=disk_cache_size)[0], TABLE[-1])

    with pytest.raises(ff.ChangedError, match=r"table\.npy"):
        old[5000]


def test_faults_are_ridden_out_or_named(bucket, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "3")
    bucket.put("table.npy", npy_bytes(TABLE))
    array = ff.Array(f"{bucket.url}/table.npy", disk_cache_size=0)

    proxy.inject(faults.answer(503))
    proxy.inject(faults.cut(100))
    assert_same(array[INDICES], TABLE[INDICES])

    proxy.inject(faults.answer(403, "AccessDenied"), times=None)

    with pytest.raises(ff.DeniedError, match=r"table\.npy"):
        next(array.gather_ahead([np.arange(9000)]))

    proxy.reset()
    assert_same(array[np.arange(9000)], TABLE)


def test_machines_share_the_clusters_cache(tmp_path, bucket, proxy, monkeypatch):
    bucket.put("table.npy", npy_bytes(TABLE))
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    (tmp_path / "etcd").mkdir()

    with Etcd(tmp_path / "etcd") as etcd, Cluster(tmp_path, etcd, {"data": bucket.url}, 2) as nodes:
        for machine in range(2):
            options = {"nodes": nodes[machine].url, "cache_dir": tmp_path / f"machine-{machine}"}

            with ff.Array(f"{bucket.url}/table.npy", disk_cache_size=0, **options) as array:
                assert_same(array[INDICES + machine], TABLE[INDICES + machine])
                assert array.stats()["node_bytes"] == array.stats()["origin_bytes"] > 0

    assert proxy.bytes < 1.1 * TABLE.nbytes
