"""Pins and evictions reach every member, whichever is asked and whenever it joined."""

from support.node import wait_until
from support.tiered import (
    MIB,
    answer_of,
    await_pin,
    call,
    fetched_bytes,
    fill,
    pins_of,
    read_all,
    run,
)
from support.watching import status_of

SET = "s3://data/set"


def pinned_bytes(node):
    return status_of(node)["tiering"]["pins"]["bytes"]


def test_each_member_pins_its_own_blocks(make_cluster, bucket, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_HEDGE_AFTER", "0s")
    objects = fill(bucket, "set", 40, MIB // 64)
    total = sum(map(len, objects.values()))
    cluster = make_cluster({"data": bucket.url}, 2, replicas=1)

    (pin,) = answer_of(cluster[0], "pin", SET)["pins"]

    assert (pin["state"], pin["objects"], pin["held_bytes"]) == ("held", 40, total)
    assert all(pinned_bytes(node) > 0 for node in cluster)
    assert answer_of(cluster[1], "evict", SET)["pinned_bytes"] == total

    read_all(cluster[1], objects)
    assert fetched_bytes(proxy) == total

    late = cluster.add()
    cluster.await_members(3)
    await_pin(late, SET, state="held", held_bytes=total)
    assert pinned_bytes(late) > 0

    run(late, "unpin", SET)
    assert call(cluster[0], "/-/evictions", SET)[1]["pinned_bytes"] == 0
    assert [pins_of(node) for node in cluster] == [{}] * 3

    wait_until(lambda: call(cluster[0], "/-/evictions", SET)[1]["busy_bytes"] == 0)
    proxy.reset()
    read_all(cluster[1], objects)
    assert fetched_bytes(proxy) == total


def test_a_member_that_cannot_follow_is_named(make_cluster, bucket):
    fill(bucket, "set", 2, 1000)
    cluster = make_cluster({"data": bucket.url}, 1)
    cluster.add({"other": bucket.url})
    cluster.await_members(2)

    assert "on node-1: this node has no mount data" in run(cluster[0], "pin", SET, code=1).stderr
    assert "did not evict; node-1" in run(cluster[0], "evict", SET, code=1).stderr
