"""`forefeed pin`, `unpin` and `evict`, and what warming outranks."""

import shutil

import pytest
from support import faults
from support.command import forefeed
from support.datasets import numbered_tar
from support.node import KEY, wait_until
from support.programs import REPOSITORY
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
    tiered_cache,
    tiered_node,
    tiers_of,
)

GOLDEN = REPOSITORY / "tests/golden/pins-v1.json"
BOUND = ("bound", "secret-b")
VIEWER = ("viewer", "secret-v")
SET = "s3://data/set"


@pytest.fixture
def node(tmp_path, bucket, proxy, monkeypatch):
    """Its tiers hold 15 blocks each."""
    monkeypatch.setenv("FOREFEED_HEDGE_AFTER", "0s")
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "1")

    with tiered_node(tmp_path, {"url": bucket.url, "fresh_for": "1s"}) as started:
        yield started


def book_of(node):
    return next(node.folder.glob("buffer/*")) / ".pins/pins.json"


def evicted(node, *urls):
    """Blocks that are still being written are in use for a moment."""
    total = 0

    def is_done():
        nonlocal total
        answer = call(node, "/-/evictions", *urls)[1]
        total += answer["evicted_bytes"]
        return answer["busy_bytes"] == 0

    wait_until(is_done)
    return total


@pytest.mark.parametrize("command", ["pin", "warm", None])
def test_pins_and_intents_outrank_heat(tmp_path, bucket, proxy, command):
    """Without either, the same reads push the data out."""
    cache = tiered_cache(tmp_path, "8MiB", "4MiB", memory="4MiB", policy="lru")
    wanted, others = fill(bucket, "set", 1), fill(bucket, "other", 10)

    with tiered_node(tmp_path, bucket.url, cache=cache) as node:
        if command is not None:
            run(node, command, SET)
        else:
            read_all(node, wanted)

        read_all(node, others)
        proxy.reset()
        read_all(node, wanted)
        assert (fetched_bytes(proxy, "/set/") > 0) == (command is None)


def test_a_pin_fetches_what_is_missing_into_the_hot_tier(node, bucket, proxy):
    objects = fill(bucket, "set", 2, 3 * MIB) | {"set/empty": b"", "set/a b%é\x1b": b"odd"}
    total = 6 * MIB + 3

    for key in list(objects)[2:]:
        bucket.put(key, objects[key])
    bucket.put("set-not", b"other")
    node.get("data", "set/00", Range="bytes=0-9")

    (pin,) = answer_of(node, "pin", f"{bucket.url}/set")["pins"]

    assert (pin["url"], pin["owner"], pin["state"]) == (SET, KEY[0], "held")
    assert (pin["objects"], pin["bytes"], pin["held_bytes"]) == (4, total, total)
    await_pin(node, SET, hot_bytes=total)

    read_all(node, objects)
    assert fetched_bytes(proxy) == total
    assert run(node, "pin", "--list").stdout.splitlines()[1].split() == [
        *("held", "4", "6.3", "MB", "6.3", "MB", "6.3", "MB", KEY[0], SET)
    ]


def test_a_pin_brings_up_what_lies_in_a_lower_tier(tmp_path, bucket, proxy):
    """The hot tier rests at one block."""
    with tiered_node(tmp_path, bucket.url, cache=tiered_cache(tmp_path, "5MiB")) as node:
        fill(bucket, "first", 1)
        run(node, "pin", "s3://data/first/00")
        read_all(node, fill(bucket, "set", 1))
        wait_until(lambda: tiers_of(node)["hdd"]["blocks"] == 1)

        run(node, "unpin", "s3://data/first/00")
        proxy.reset()
        run(node, "pin", SET)

        await_pin(node, SET, hot_bytes=2 * MIB)
        assert fetched_bytes(proxy) == 0


def test_a_pin_outlasts_a_kill_and_a_wiped_cache(node, bucket, proxy, tmp_path):
    objects = fill(bucket, "set", 2)
    run(node, "pin", SET, "--no-wait")
    node.kill()

    for tier in ("ssd", "hdd"):
        shutil.rmtree(tmp_path / tier)

    for expected in (4 * MIB, 0):
        proxy.wait_until_unused()
        proxy.reset()
        node.start()
        await_pin(node, SET, state="held", hot_bytes=4 * MIB)

        read_all(node, objects)
        assert fetched_bytes(proxy) == expected
        assert node.stop() == 0


def test_a_pin_follows_its_origin_and_holds_while_that_is_away(node, bucket, proxy):
    fill(bucket, "set", 2, 1000)
    run(node, "pin", SET)

    objects = {"set/00": b"new" * 1000, "set/added": b"more"}
    bucket.client.delete_object(Bucket=bucket.name, Key="set/01")
    for key, content in objects.items():
        bucket.put(key, content)

    await_pin(node, SET, state="held", objects=2, held_bytes=3004)
    proxy.reset()
    read_all(node, objects)
    assert fetched_bytes(proxy) == 0

    proxy.inject(faults.answer(503), times=None)
    assert await_pin(node, SET, state="troubled")["held_bytes"] == 3004
    assert any(f"the pin of {SET} is in trouble" in warning for warning in node.warnings())

    proxy.reset()
    await_pin(node, SET, state="held")


def test_overlapping_pins_hold_until_the_last_is_removed(node, bucket):
    fill(bucket, "set", 4, 4 * MIB)
    run(node, "pin", f"{SET}/", f"{SET}/00")

    # Together they would not fit if each counted for itself.
    run(node, "pin", "s3://data")
    assert "each is removed whole" in run(node, "unpin", f"{SET}/01", SET, code=1).stderr
    assert len(pins_of(node)) == 3

    assert run(node, "unpin", "s3://data", SET).stdout == f"unpinned {SET}/\nunpinned s3://data/\n"
    assert evicted(node, SET) == 12 * MIB
    assert run(node, "evict", SET).stdout == (
        "evicted 0 B of 4 objects\nleft 4.2 MB that is pinned; see forefeed pin --list\n"
    )

    run(node, "unpin", f"{SET}/00")
    assert evicted(node, SET) == 4 * MIB
    assert [tier["blocks"] for tier in tiers_of(node).values()][1:3] == [0, 0]


def test_what_was_evicted_is_fetched_again(node, bucket, proxy):
    objects, others = fill(bucket, "set", 2, 1000), fill(bucket, "other", 1, 1000)
    read_all(node, objects | others)

    assert evicted(node, SET) == 2000
    proxy.reset()
    read_all(node, objects | others)
    assert fetched_bytes(proxy) == 2000
    assert "no such object or folder" in run(node, "evict", "s3://data/sett", code=1).stderr


def test_a_pin_that_cannot_be_kept_is_refused_and_stores_nothing(node, bucket, proxy, tmp_path):
    bucket.put("large", bytes(26 * MIB))
    bucket.put("small", b"small")

    for url, status, words in [
        ("s3://data/large", 409, "80% of the hot tier"),
        ("s3://data/missing", 404, "no such object or folder"),
        ("s3://elsewhere/small", 403, "under no mount"),
        ({"url": "s3://data/small", "parts": []}, 400, "parts must be a list"),
        (7, 400, "entry 2 must be a URL"),
    ]:
        found, answer = call(node, "/-/pins", "s3://data/small", url)
        assert found == status and words in answer["error"], answer

    assert (pins_of(node), fetched_bytes(proxy)) == ({}, 0)
    assert "either URLs to pin or --list" in run(node, "pin", code=2).stderr

    with tiered_node(tmp_path / "bare", bucket.url, cache={"size": 0}) as bare:
        assert "no cache folder" in run(bare, "pin", "s3://data/small", code=1).stderr


def test_a_pin_that_outgrows_the_room_leaves_older_ones_alone(node, bucket):
    bucket.put("first", bytes(4 * MIB))
    bucket.put("set/small", b"small")
    run(node, "pin", "s3://data/first", SET)

    bucket.put("set/large", bytes(24 * MIB))
    pin = await_pin(node, SET, state="troubled", held_bytes=20 * MIB)

    assert "4.2 MB of it does not fit" in pin["trouble"]
    assert pins_of(node)["s3://data/first"]["state"] == "held"

    run(node, "unpin", "s3://data/first")
    await_pin(node, SET, state="held")


def test_an_object_that_cannot_be_fetched_troubles_its_pin_until_it_can(node, bucket, proxy):
    fill(bucket, "set", 3, 1000)
    proxy.inject(faults.answer(403, "AccessDenied"), times=None, method="GET", path="/set/01")

    assert "s3://data/set/01" in run(node, "pin", SET, code=1).stderr
    await_pin(node, SET, state="troubled", held_bytes=2000)

    proxy.reset()
    await_pin(node, SET, state="held")


def test_a_dataset_is_one_pin_of_its_shards_wherever_they_lie(node, bucket):
    for number in range(2):
        bucket.put(f"tars/{number}.tar", numbered_tar([number]))
    bucket.put("set/notes", b"not of the dataset")
    forefeed("index", f"{bucket.url}/tars/{{0..1}}.tar", "--out", f"{bucket.url}/set")

    (pin,) = answer_of(node, "pin", SET)["pins"]

    assert (pin["url"], pin["objects"], pin["state"]) == (f"{SET}/", 4, "held")
    assert answer_of(node, "evict", SET)["pinned_bytes"] == pin["bytes"]

    run(node, "unpin", SET)
    assert evicted(node, "s3://data/tars") == 2 * len(numbered_tar([0]))


def test_keys_reach_only_what_they_may(node, bucket):
    bucket.put("a", b"a")
    bucket.put("own/b", b"b")
    node.config["mounts"][0]["anonymous"] = True
    node.config["mounts"].append({"name": "own", "url": f"{bucket.url}/own", "read_only": True})
    node.config["keys"] += [
        {"id": BOUND[0], "secret": BOUND[1], "mounts": ["own"]},
        {"id": VIEWER[0], "secret": VIEWER[1], "read_only": True},
    ]
    node.reload()

    assert call(node, "/-/pins", "s3://data/a")[0] == 200
    assert call(node, "/-/pins", "s3://own/b", key=BOUND)[0] == 200

    for path in ("/-/pins", "/-/unpins", "/-/evictions"):
        for key in (BOUND, VIEWER, None):
            assert call(node, path, "s3://data/a", key=key)[0] == 403

    assert (
        call(node, "/-/pins", {"url": "s3://own/b", "parts": ["s3://data/a"]}, key=BOUND)[0] == 403
    )
    assert list(pins_of(node, BOUND)) == ["s3://own/b"]
    assert list(pins_of(node, VIEWER)) == ["s3://data/a", "s3://own/b"]

    del node.config["mounts"][1], node.config["keys"][1]
    node.reload()

    assert "no mount own" in await_pin(node, "s3://own/b", state="troubled")["trouble"]
    assert call(node, "/-/unpins", "s3://own/b")[0] == 200


def test_the_list_is_written_and_read_as_in_version_1(node, bucket):
    for key in ("set/a", "100% é", "tars/0.tar"):
        bucket.put(key, b"content")

    group = {"url": "s3://data/group/", "parts": ["s3://data/tars/0.tar"]}
    assert call(node, "/-/pins", f"{SET}/", "s3://data/100% é", group)[0] == 200
    assert book_of(node).read_bytes() == GOLDEN.read_bytes()

    node.stop()
    book_of(node).write_bytes(damaged := GOLDEN.read_bytes().replace(b"set/", b"sat/"))
    node.start()

    assert node.get("data", "set/a") == b"content"
    assert str(book_of(node)) in run(node, "pin", SET, code=1).stderr
    assert book_of(node).read_bytes() == damaged
    assert answer_of(node, "evict", SET)["objects"] == 1

    shutil.copy(GOLDEN, book_of(node))
    for url in (f"{SET}/", "s3://data/100% é", group["url"]):
        wait_until(lambda: call(node, "/-/pins")[0] == 200)
        await_pin(node, url, state="held", bytes=7)
