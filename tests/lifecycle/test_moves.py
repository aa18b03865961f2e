"""Moves to a cold store: nothing is lost, and a node serves what was moved under its old name."""

import json
import os
import random
import shutil

import forefeed as ff
import pytest
from support.faults import Gate, corrupt
from support.lifecycle import GOLDEN, OWN, contents, names, outcomes, rule
from support.mounts import Mount, require_fuse
from support.node import refusal_of

LARGE = random.Random(1).randbytes(9 * 2**20)


def move(estate, prefix="/"):
    estate.rules = [rule("move", prefix=prefix)]
    assert {deed["outcome"] for deed in estate.on_day(91)} == {"done"}


def listing(node, **options):
    pages = node.client.get_paginator("list_objects_v2").paginate(Bucket="data", **options)
    return [
        entry
        for page in pages
        for entry in [*page.get("Contents", []), *page.get("CommonPrefixes", [])]
    ]


def test_a_moved_object_is_the_same_through_a_fresh_node(estate):
    objects = {"-a": b"1", "old/a": b"", "old/deep/b": b"2", "old/large": LARGE, "old0": b"3"}
    ways = [{}, {"Delimiter": "/"}, {"Prefix": "old/", "Delimiter": "/"}]
    ways += [way | {"PaginationConfig": {"PageSize": 1}} for way in ways]

    def describe(node):
        head = node.client.head_object(Bucket="data", Key="old/deep/b")
        return [listing(node, **way) for way in ways], head | {"ResponseMetadata": None}

    with estate.node("before") as node:
        for name, content in objects.items():
            node.put("data", name, content, Metadata={"by": "me"}, ContentType="text/x-own")
        before = describe(node)

    move(estate, "old/")
    assert names(estate.origin) == ["-a", "old0"]
    assert contents(estate.cold) == {name: objects[name] for name in objects if "/" in name}

    with estate.node() as node:
        assert describe(node) == before
        assert {name: node.get("data", name) for name in objects} == objects
        assert refusal_of(node.get, "data", "old/none") == "NoSuchKey"
        assert refusal_of(node.put, "data", f"{OWN}moved/x", b"") == "InvalidArgument"


def test_a_moved_object_can_be_copied_overwritten_and_deleted(estate):
    for name in ["deleted", "overwritten", "both", "folder/only"]:
        estate.origin.put(name, b"old")
    move(estate)

    with estate.node() as node:
        node.client.copy_object(Bucket="data", Key="copy", CopySource="data/deleted")
        assert refusal_of(node.put, "data", "both", b"", IfNoneMatch="*") == "PreconditionFailed"

        for name in ["overwritten", "both"]:
            node.put("data", name, b"newer")
        for name in ["deleted", "both", "folder/only"]:
            node.client.delete_object(Bucket="data", Key=name)

        sizes = {entry["Key"]: entry["Size"] for entry in listing(node)}
        assert sizes == {"copy": 3, "overwritten": 5}
        assert (node.get("data", "copy"), node.get("data", "overwritten")) == (b"old", b"newer")
        assert refusal_of(node.get, "data", "both") == "NoSuchKey"

    assert names(estate.cold) == ["overwritten"]
    assert outcomes(estate.on_day(2)) == [("overwritten", "tidy", "done")]
    assert names(estate.cold) == []


def test_an_object_at_the_origin_costs_no_further_request(buckets, proxy):
    with buckets.node() as node:
        node.put("data", "a", b"text")
        assert node.get("data", "a") == b"text"

    assert [request.method for request in proxy.requests] == ["PUT", "HEAD", "GET"]


def test_the_mount_reads_on_through_a_move_and_changes_what_was_moved(buckets, tmp_path):
    require_fuse()
    buckets.origin.put("folder/large", LARGE)
    buckets.origin.put("folder/small", b"text")
    (tmp_path / "mount").mkdir()
    options = ["--cold-store", buckets.cold.root, "--direct-io"]
    mount = Mount(buckets.origin.root, tmp_path / "mount", *options)

    try:
        mount.wait_until_ready()

        with (mount / "folder/large").open("rb", buffering=0) as file:
            move(buckets)
            assert file.read() == LARGE

        assert os.listdir(mount.folder) == ["folder"]
        (mount / "folder/small").rename(mount / "small")
        shutil.rmtree(mount / "folder")
    finally:
        mount.close()

    assert (contents(buckets.origin), names(buckets.cold)) == ({"small": b"text"}, [])


@pytest.mark.parametrize("fault", ["reading the original", "reading the copy"])
def test_a_copy_that_differs_is_given_up(buckets, proxy, fault):
    buckets.origin.put("data", b"text")
    buckets.rules = [rule("move")]
    place = buckets.origin if fault == "reading the original" else buckets.cold
    proxy.inject(
        corrupt(), method="GET", path=f"{place.bucket.name}/data", skip=place is buckets.cold
    )

    [deed] = buckets.on_day(91)
    assert (deed["outcome"], deed["message"]) == (
        "failed",
        "its copy differs from it, and is given up",
    )
    assert (contents(buckets.origin), names(buckets.cold)) == ({"data": b"text"}, [])


def test_an_object_that_is_deleted_during_its_move_stays_deleted(buckets, proxy):
    def delete_first(request, origin):
        node.client.delete_object(Bucket="data", Key="data")
        return origin(request)

    buckets.origin.put("data", b"text")
    buckets.rules = [rule("move")]

    with buckets.node() as node:
        proxy.inject(delete_first, method="PUT", path=f"{OWN}moved/data")

        assert outcomes(buckets.on_day(91)) == [("data", "move", "skipped")]
        assert node.keys("data") == names(buckets.cold) == []


def test_a_kill_within_an_upload_leaves_nothing_behind(buckets, proxy):
    buckets.origin.put("large", LARGE)
    buckets.rules = [rule("move")]

    with Gate(after=True) as gate:
        proxy.inject(gate, method="PUT", path="partNumber=1")
        buckets.kill_at(gate, 91)

    assert buckets.cold.bucket.unfinished_uploads() == ["large"]
    move(buckets)
    assert buckets.cold.bucket.unfinished_uploads() == []
    assert contents(buckets.cold) == {"large": LARGE}


def test_a_store_that_is_not_this_origins_is_refused(folders):
    folders.origin.put("a", b"text")
    folders.cold.put("a", b"somebody's")
    folders.rules = [rule("move")]
    folders.on_day(91, error="it holds other data")

    (folders.cold.folder / "a").unlink()
    move(folders)

    folders.cold.folder.rename(folders.folder / "unmounted")
    folders.rules = [rule("expire")]
    folders.on_day(91, error="is it mounted?")

    (folders.folder / "unmounted").rename(folders.cold.folder)
    (folders.folder / "other").mkdir()
    folders.mount["url"] = folders.folder / "other"
    folders.on_day(91, error="it belongs to another origin")
    assert contents(folders.cold) == {"a": b"text"}


def test_a_cold_store_that_is_the_origin_under_another_name_is_refused(folders):
    folders.cold.folder.rmdir()
    folders.cold.folder.symlink_to(folders.origin.folder)
    folders.rules = [rule("move")]
    folders.on_day(91, error="its cold store")

    folders.origin.put("a", b"text")
    folders.on_day(91, error="it holds other data")
    assert contents(folders.origin) == {"a": b"text"}


def test_no_rule_changes_a_cold_store_that_lies_under_its_prefix(folders):
    folders.cold.folder.rmdir()
    (folders.origin.folder / "inner").mkdir()
    folders.cold.folder.symlink_to(folders.origin.folder / "inner")
    folders.origin.put("a", b"text")
    move(folders)

    assert outcomes(folders.on_day(200)) == [("inner/a", "move", "skipped")]
    assert folders.cold.get("a") == b"text"


def test_a_node_looks_only_in_the_cold_store_of_its_config(folders):
    folders.origin.put("a", b"text")
    move(folders)
    assert json.loads(folders.origin.get(f"{OWN}moved/a"))["url"].startswith(folders.cold.root)

    folders.mount["cold_store"] = folders.folder / "elsewhere"
    folders.mount["cold_store"].mkdir()
    (folders.folder / "elsewhere/a").symlink_to(folders.cold.folder / "a")

    with folders.node() as node:
        assert refusal_of(node.get, "data", "a") == "AccessDenied"


def test_version_1_is_still_read(folders):
    shutil.copytree(GOLDEN / "lifecycle-v1", folders.folder, dirs_exist_ok=True)
    record = json.loads(folders.origin.get(f"{OWN}moved/old/a.txt"))
    os.utime(folders.cold.folder / "old/a.txt", ns=(0, record["copy"]["modified_ns"]))

    with folders.node() as node:
        found = node.client.get_object(Bucket="data", Key="old/a.txt")
        assert (found["Body"].read(), found["Metadata"]) == (b"moved\n", {"by": "me"})

    with pytest.raises(ff.NotFoundError, match="has moved it to /nowhere/cold/set"):
        ff.Dataset(folders.origin.url("set"))

    # The times say that reads were watched for 100 days, and that this object was read on the 80th.
    folders.mount["only_through_nodes"] = True
    folders.rules = [rule("expire", "10d")]
    [deed] = folders.on_day(365 * 50)
    assert (deed["outcome"], deed["idle_seconds"] // 86400) == ("done", 19)
