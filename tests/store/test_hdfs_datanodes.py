"""DataNodes that fail while their NameNode still takes them for alive."""

import pytest
from support import faults
from support.driver import MIB, Status, fails, noise
from support.hadoop import SpreadCluster
from support.hdfs import HdfsFolder, exception
from support.loading import wait_until

CONTENT = noise(300_000)
LARGE = noise(8 * MIB + 1000)


@pytest.fixture
def spread(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", HdfsFolder.user)

    with SpreadCluster(tmp_path) as cluster:
        yield HdfsFolder(cluster)


def kill(process):
    process.kill()
    process.wait()


def count_requests(driver, action):
    before = driver.counters["origin_requests"]
    action()
    return driver.counters["origin_requests"] - before


def test_reads_and_writes_go_round_a_killed_datanode(driver, spread, monkeypatch):
    url = spread.url("object")
    spread.put("object", CONTENT)
    spread.call("PUT", "lonely", b"x", op="CREATE", replication=1)
    wait_until(lambda: b"127.0.0.2" in spread.call("GET", "object", op="GET_BLOCK_LOCATIONS"))
    kill(spread.cluster.near)

    # The first read finds out. Later ones go straight to the other node, in the usual four steps.
    assert driver.get(url) == CONTENT
    assert (driver.counters["origin_requests"], driver.counters["retries"]) == (6, 0)
    assert [count_requests(driver, lambda: driver.get(url)) for _ in range(5)] == [4] * 5

    # A new process finds out by writing.
    driver.stop()
    driver.upload(spread.url("large"), LARGE)
    driver.put(spread.url("small"), CONTENT)
    assert driver.get(spread.url("large")) == LARGE
    assert driver.get(spread.url("small")) == CONTENT

    driver.stop()
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "2")
    with fails(Status.UNAVAILABLE, "cannot connect to localhost"):
        driver.get(spread.url("lonely"))

    kill(spread.cluster.far)
    with fails(Status.UNAVAILABLE, "cannot connect"):
        driver.get(url)
    with fails(Status.UNAVAILABLE, "cannot connect"):
        driver.put(url, b"x")


def test_a_shunned_datanode_is_used_when_hdfs_has_no_other(driver, hdfs_place, gateway):
    url = hdfs_place.url("object")
    hdfs_place.put("object", CONTENT)
    gateway.inject(faults.cut(1000), path="datanode=")
    gateway.inject(
        exception(403, "IOException", "No active nodes contain this block"),
        path="excludedatanodes",
        times=None,
    )

    assert driver.get(url) == CONTENT
    assert driver.counters["retries"] == 1
    assert gateway.operations().count("OPEN") == 3

    # Having served, it is no longer shunned.
    assert count_requests(driver, lambda: driver.get(url)) == 4


def test_a_write_declines_a_shunned_datanode_for_a_while(
    driver, hdfs_place, gateway, dead_endpoint
):
    """The NameNode's heedless choice is injected."""
    heedless = faults.answer(307, headers={"location": f"{dead_endpoint}/"})
    gateway.inject(heedless, path="op=CREATE", times=5)

    driver.put(hdfs_place.url("object"), CONTENT)

    assert hdfs_place.get("object") == CONTENT
    assert driver.counters["retries"] == 0
    assert driver.counters["origin_requests"] == len(gateway.requests) + 1
