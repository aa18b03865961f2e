"""What is particular to WebHDFS, against a real pair of NameNodes. Faults, and the parts of
Hadoop 3's protocol that 2.7 lacks, come from a gateway in front of them."""

import json
import urllib.parse

import forefeed as ff
import numpy as np
import pytest
from support import faults
from support.arrays import assert_same, npy_bytes, numbered
from support.command import forefeed
from support.datasets import content_of, pack_numbered
from support.driver import MIB, Status, fails, noise
from support.hdfs import Gateway, exception
from support.loading import assert_whole_epoch, make_loader

CONTENT = noise(300_000)
LARGE = noise(8 * MIB + 1000)


@pytest.fixture
def url(hdfs_place, gateway):
    hdfs_place.put("object", CONTENT)
    return hdfs_place.url("object")


def test_a_folder_is_packed_to_hdfs_and_from_it(hdfs_place, tmp_path):
    for number in range(12):
        (tmp_path / f"{number:02}.bin").write_bytes(content_of(number, 3000))
        hdfs_place.put(f"loose/{number:02}.bin", content_of(number, 3000))

    for number, source in enumerate([tmp_path, hdfs_place.url("loose")]):
        forefeed("pack", source, hdfs_place.url(f"packed-{number}"))

        with ff.Loader(ff.Dataset(hdfs_place.url(f"packed-{number}")), 4, {"bin": ff.raw()}) as run:
            found = {
                int(key): bytes(value)
                for batch in run
                for key, value in zip(batch["__key__"], batch["bin"], strict=True)
            }
        assert found == {number: content_of(number, 3000) for number in range(12)}


def test_a_loader_and_a_writer_live_through_a_fail_over(driver, hdfs_place):
    dataset = pack_numbered(hdfs_place.url("data"), 200, size=2000, shard_size="100KB")
    driver.start_upload(hdfs_place.url("object"), LARGE)

    with make_loader(dataset) as loader:
        hdfs_place.cluster.fail_over()
        assert_whole_epoch(loader)

    driver.run("upload_commit")
    assert hdfs_place.get("object") == LARGE


def test_tls_reaches_namenodes_and_datanodes(driver, secure_hdfs_place, monkeypatch):
    url = secure_hdfs_place.url("a+b/object")

    driver.upload(url, LARGE)
    assert driver.read(url, 4 * MIB - 5, 10) == LARGE[4 * MIB - 5 : 4 * MIB + 5]
    assert list(driver.list(secure_hdfs_place.root)) == ["a+b/object"]

    driver.stop()
    monkeypatch.delenv("SSL_CERT_FILE")
    with fails(Status.DENIED, "not trusted"):
        driver.stat(url)


def test_dead_and_standby_namenodes_are_passed_once(driver, hdfs_place, dead_endpoint, monkeypatch):
    cluster = hdfs_place.cluster
    dead = dead_endpoint.removeprefix("http://")
    active, standby = (f"127.0.0.1:{cluster.ports[cluster.active - n]}" for n in range(2))
    url = f"webhdfs://{dead},{standby},{active}{hdfs_place.path}/object"
    hdfs_place.put("object", b"x")

    driver.stat(url)
    driver.stat(url)
    assert (driver.counters["origin_requests"], driver.counters["retries"]) == (4, 0)

    driver.stop()
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "1")
    with fails(Status.UNAVAILABLE, "no NameNode is active.*StandbyException"):
        driver.get(f"webhdfs://{standby}/object")


def test_a_silent_namenode_is_passed(driver, hdfs_place, gateway, url, monkeypatch):
    monkeypatch.setenv("FOREFEED_STALL_TIMEOUT", "500ms")
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "100")

    with Gateway(gateway.port) as silent:
        silent.inject(faults.stall(), times=None)
        assert driver.get(url.replace("://", f"://127.0.0.1:{silent.port},")) == CONTENT


def test_a_refusal_names_the_user(driver, hdfs_place, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", "stranger")
    hdfs_place.put("private", b"x")
    hdfs_place.call("PUT", "private", op="SETPERMISSION", permission="600")

    with fails(Status.DENIED, 'Permission denied.*as user "stranger"'):
        driver.get(hdfs_place.url("private"))
    with fails(Status.DENIED, 'Permission denied.*as user "stranger"'):
        driver.put(hdfs_place.url("new"), b"x")
    assert driver.counters["retries"] == 0


def test_a_write_replaces_no_folder(driver, hdfs_place):
    hdfs_place.put("folder/kept", b"x")

    with fails(Status.INVALID, "place of a folder"):
        driver.put(hdfs_place.url("folder"), b"x")
    driver.remove(hdfs_place.url("folder"))
    with fails(Status.INVALID, "no colon"):
        driver.put(hdfs_place.url("12:30"), b"x")
    assert hdfs_place.everything() == ["folder/kept"]


def test_parts_are_joined_for_a_path_with_a_comma(driver, hdfs_place):
    driver.upload(hdfs_place.url("a+b c/d,e/f,g"), LARGE)

    assert hdfs_place.get("a+b c/d,e/f,g") == LARGE


def test_parts_are_joined_in_turns_where_one_url_would_be_too_long(driver, hdfs_place, gateway):
    name = "/".join(["n" * 250] * 13)
    content = LARGE + LARGE

    driver.upload(hdfs_place.url(name), content)

    assert hdfs_place.get(name) == content
    assert gateway.operations().count("CONCAT") == 2


def test_a_cut_read_goes_on_from_that_byte(driver, gateway, url):
    gateway.inject(exception(403, "RetriableException"))
    gateway.inject(faults.cut(100_000), path="datanode=")

    assert driver.read(url, 1000, 250_000) == CONTENT[1000:251_000]
    assert driver.counters["origin_bytes"] == 250_000
    assert any("excludedatanodes=127.0.0.1" in request.path for request in gateway.requests)


def test_a_stalled_read_gets_a_second_request(driver, gateway, url, monkeypatch):
    monkeypatch.setenv("FOREFEED_HEDGE_AFTER", "300ms")
    monkeypatch.setenv("FOREFEED_STALL_TIMEOUT", "2s")
    gateway.inject(faults.stall(100_000), path="datanode=")

    assert driver.read(url, 0, len(CONTENT)) == CONTENT
    assert driver.counters["hedges"] >= 1


def test_a_file_that_is_replaced_during_a_read_is_noticed(driver, hdfs_place, gateway, url):
    def replace_first(request, origin):
        hdfs_place.put("object", noise(len(CONTENT), seed=len(gateway.requests)))
        return origin(request)

    version = driver.stat(url)["version"]
    gateway.inject(replace_first, path="datanode=", times=2)

    with fails(Status.CHANGED):
        driver.read(url, 0, 1000, version=version)
    assert driver.get(url) == hdfs_place.get("object")


@pytest.mark.parametrize("step", ["datanode=", "GETFILESTATUS", "RENAME", "DELETE"])
def test_an_exclusive_put_survives_a_lost_reply(driver, hdfs_place, gateway, step):
    gateway.inject(faults.cut(), path=step)
    driver.put(hdfs_place.url("object"), b"first", exclusive=True)

    gateway.inject(faults.cut(), path=step)
    with fails(Status.EXISTS):
        driver.put(hdfs_place.url("object"), b"second", exclusive=True)

    assert hdfs_place.get("object") == b"first"


def do_and_fail(request, origin):
    origin(request)
    return faults.Reply(502)


@pytest.mark.parametrize("fault", [do_and_fail, faults.cut()], ids=["failed", "cut"])
def test_an_upload_survives_a_lost_reply_at_each_step(driver, hdfs_place, gateway, fault):
    for step in ["MKDIRS", "datanode=", "CONCAT", "RENAME"]:
        gateway.inject(fault, path=step)
    driver.upload(hdfs_place.url("object"), LARGE)

    assert hdfs_place.get("object") == LARGE
    assert driver.counters["retries"] >= 4


def test_a_failed_upload_leaves_the_old_file(driver, hdfs_place, gateway, url):
    gateway.inject(exception(403, "DSQuotaExceededException"), path="CONCAT")

    with fails(Status.IO, "quota is used up"):
        driver.upload(url, LARGE)
    assert hdfs_place.get("object") == CONTENT


def test_batches_are_asked_for_once_where_there_are_none(driver, hdfs_place, gateway):
    hdfs_place.put("a/b", b"x")

    assert list(driver.list(hdfs_place.root)) == ["a/b"]
    assert driver.list(hdfs_place.url("a/b")) == {}
    assert gateway.operations() == ["LISTSTATUS_BATCH"] + ["LISTSTATUS"] * 3


def test_a_listing_comes_in_batches_and_survives_a_bad_one(driver, hdfs_place, gateway):
    def answer_as_hadoop_3(request, origin):
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(request.path).query)
        request.path = request.path.replace("LISTSTATUS_BATCH", "LISTSTATUS")
        entries = json.loads(origin(request).body)["FileStatuses"]["FileStatus"]
        left = [each for each in entries if each["pathSuffix"] > query.get("startAfter", [""])[0]]
        batch = {"FileStatuses": {"FileStatus": left[:2]}}
        listing = {"partialListing": batch, "remainingEntries": len(left[2:])}
        return faults.Reply(200, body=json.dumps({"DirectoryListing": listing}).encode())

    names = ["a", "b +&", "c/1", "c/2%", "c/3/x", "d", "e"]
    for name in names:
        hdfs_place.put(name, b"")

    gateway.inject(faults.answer(200), path="startAfter")
    gateway.inject(answer_as_hadoop_3, times=None)

    assert sorted(driver.list(hdfs_place.root)) == names
    assert len(gateway.requests) == 7


def test_a_server_that_is_no_namenode_is_not_taken_for_an_empty_one(driver, web):
    with fails(Status.UNSUPPORTED, "does not offer WebHDFS"):
        driver.list(f"webhdfs://127.0.0.1:{web.port}/data")


@pytest.mark.parametrize("disk_cache_size", [None, 0])
def test_an_array_reads_its_rows(hdfs_place, disk_cache_size):
    table = numbered(5000, 64)
    indices = np.array([4999, 0, 2500, -2, 0])
    hdfs_place.put("table.npy", npy_bytes(table))

    with ff.Array(hdfs_place.url("table.npy"), disk_cache_size=disk_cache_size) as array:
        assert_same(array[indices], table[indices])
        assert_same(array[:], table)
