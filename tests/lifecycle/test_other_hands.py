"""What users and other runners do at an origin, between passes and during one, costs no data."""

import os
import time

import forefeed as ff
import pytest
from support.command import forefeed
from support.datasets import content_of, numbered_tar, pack_numbered
from support.faults import Gate, answer
from support.lifecycle import OWN, finish, names, outcomes, rule
from support.node import refusal_of
from support.saves import loaded_seed, save


def unpack(place, name, content):
    """As from an archive that gives all its files one time."""
    place.put(name, content)
    os.utime(place.folder / name, (10**9, 10**9))


def test_a_file_with_the_size_and_time_of_a_moved_one_is_another(folders):
    unpack(folders.origin, "a", b"old")
    folders.rules = [rule("move")]
    folders.on_day(91)

    unpack(folders.origin, "a", b"new")
    assert folders.on_day(0) == []
    assert outcomes(folders.on_day(91)) == [("a", "move", "done")]
    assert folders.cold.get("a") == b"new"


def test_such_a_file_stays_if_it_comes_during_a_move(folders, buckets, proxy):
    def unpack_first(request, origin):
        unpack(folders.origin, "a", b"new")
        return origin(request)

    unpack(folders.origin, "a", b"old")
    folders.mount["cold_store"] = buckets.cold.root
    folders.rules = [rule("move")]
    proxy.inject(unpack_first, method="GET", path=f"{buckets.cold.bucket.name}/a")

    assert outcomes(folders.on_day(91)) == [("a", "move", "skipped")]
    assert (folders.origin.get("a"), names(buckets.cold)) == (b"new", [])


def test_hard_links_to_one_file_expire_together(folders):
    folders.origin.put("0", b"text")
    for number in range(1, 20):
        os.link(folders.origin.folder / "0", folders.origin.folder / str(number))
    folders.rules = [rule("expire")]
    folders.on_day(91)

    assert names(folders.origin) == []


def test_a_run_that_is_renamed_keeps_its_moved_checkpoints_when_another_takes_its_name(folders):
    save(folders.origin.url("runs/a"), 1)
    folders.rules = [rule("move", prefix="runs", newest_kept=0)]
    folders.on_day(91)

    (folders.origin.folder / "runs/a").rename(folders.origin.folder / "kept")
    save(folders.origin.url("runs/a"), 2)

    assert folders.on_day(0) == []
    assert loaded_seed(folders.origin.url("kept")) == 1


@pytest.mark.parametrize("day", [2, 91])
def test_a_dataset_that_is_renamed_keeps_its_copy_when_another_takes_its_name(folders, day):
    pack_numbered(folders.origin.url("set"), 4)
    folders.rules = [rule("move")]
    folders.on_day(91)
    copied = folders.cold.get("set/forefeed.json")

    (folders.origin.folder / "set").rename(folders.origin.folder / "kept")
    pack_numbered(folders.origin.url("set"), 5)

    [deed] = folders.on_day(day)
    assert folders.cold.get("set/forefeed.json") == copied
    assert (deed["outcome"], "kept/forefeed.moved" in deed["message"]) == ("skipped", True)


def test_a_moved_dataset_stays_whole_when_one_shard_is_brought_back(folders):
    pack_numbered(folders.origin.url("set"), 4)
    folders.rules = [rule("move")]
    folders.on_day(91)
    folders.origin.put("set/shard-000000.tar", folders.cold.get("set/shard-000000.tar"))
    folders.on_day(2)

    assert bytes(ff.Dataset(folders.origin.url("set"))[0]["bin"]) == content_of(0, 100)


def test_a_moved_manifest_above_the_prefix_protects_its_shards(folders):
    folders.origin.put("tars/a.tar", numbered_tar(range(4)))
    forefeed("index", folders.origin.url("tars/a.tar"), "--out", folders.origin.root)
    folders.rules = [rule("move")]
    folders.on_day(91)

    folders.rules = [rule("expire", prefix="tars")]
    assert folders.on_day(91) == []


def test_a_save_that_ends_after_the_listing_is_not_moved_in_part(buckets, proxy):
    def end_save_first(request, origin):
        buckets.origin.put(manifest, text)
        return origin(request)

    save(buckets.origin.url("run"), 1)
    [manifest] = [name for name in names(buckets.origin) if name.endswith("manifest.json")]
    text = buckets.origin.get(manifest)
    buckets.origin.bucket.client.delete_object(Bucket=buckets.origin.bucket.name, Key=manifest)
    buckets.rules = [rule("move", newest_kept=0)]
    proxy.inject(end_save_first, method="GET", path="catalog")
    buckets.on_day(91)

    assert names(buckets.cold) == []


def test_a_runner_that_is_late_and_one_that_takes_over_do_not_both_go_on(
    buckets, proxy, monkeypatch
):
    monkeypatch.setenv("FOREFEED_HEDGE_AFTER", "0s")
    buckets.origin.put("a", b"text")
    buckets.rules = [rule("move")]

    with Gate() as pausing, Gate() as taking, Gate() as copying:
        proxy.inject(pausing, method="GET", path=f"{OWN}pairing")
        monkeypatch.setenv("FOREFEED_LEASE", "1s")
        late = buckets.start("pass", 91)
        pausing.wait()
        time.sleep(1)

        proxy.inject(taking, method="PUT", path=f"{OWN}tenures/0000000002")
        proxy.inject(copying, method="PUT", path=f"{buckets.cold.bucket.name}/a")
        other = buckets.start("pass", 91)
        taking.wait()

        pausing.open()
        copying.wait()
        taking.open()
        finish(other, error="another runner")
        copying.open()

    assert outcomes(finish(late)) == [("a", "move", "done")]


def test_a_deletion_that_fails_does_not_uncover_what_was_overwritten(buckets, proxy):
    buckets.origin.put("a", b"old")
    buckets.rules = [rule("move")]
    buckets.on_day(91)
    buckets.origin.put("a", b"new")
    proxy.inject(answer(403, "AccessDenied"), method="DELETE", path=buckets.cold.bucket.name)

    with buckets.node() as node:
        assert refusal_of(node.client.delete_object, Bucket="data", Key="a") == "AccessDenied"
        assert node.get("data", "a") == b"new"
