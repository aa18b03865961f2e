"""When objects are due, and what keeps them from it."""

import json
import os
import re
import time

import pytest
from support.faults import Gate, answer
from support.lifecycle import OWN, contents, finish, names, outcomes, rule


def test_objects_expire_after_their_time_and_only_under_the_prefix(estate):
    for name in ["logs/a", "logs/deep/b c", "logs2/a", "a"]:
        estate.origin.put(name, b"text")
    estate.rules = [rule("expire", "30d", "logs")]

    assert estate.on_day(29) == []
    assert outcomes(estate.on_day(31)) == [
        ("logs/a", "expire", "done"),
        ("logs/deep/b c", "expire", "done"),
    ]
    assert names(estate.origin) == ["a", "logs2/a"]


def test_a_dry_run_and_a_rule_that_does_not_apply_write_nothing(buckets, proxy):
    buckets.origin.put("a", b"text")
    buckets.rules = [rule("move", "30d"), rule("expire", apply=False)]

    report = json.loads(buckets.command("--dry-run", "--ahead", "91d", "--json").stdout)
    assert outcomes(report["actions"]) == [("a", "expire", "proposed"), ("a", "move", "due")]

    buckets.rules = [rule("expire", "0s", apply=False)]
    assert "once its rule has apply: true" in buckets.command().stdout
    assert {request.method for request in proxy.requests} <= {"GET", "HEAD"}


def test_a_new_class_keeps_bytes_metadata_and_age(buckets, bucket):
    bucket.client.put_object(Bucket=bucket.name, Key="a", Body=b"text", Metadata={"by": "me"})
    buckets.rules = [rule("class", "30d", **{"class": "REDUCED_REDUNDANCY"}), rule("expire")]
    written = bucket.client.head_object(Bucket=bucket.name, Key="a")["LastModified"].timestamp()
    time.sleep(2)

    assert outcomes(buckets.on_day(31)) == [("a", "class", "done")]
    assert buckets.on_day(32) == []

    found = bucket.client.get_object(Bucket=bucket.name, Key="a")
    assert (found["StorageClass"], found["Metadata"]) == ("REDUCED_REDUNDANCY", {"by": "me"})
    assert found["Body"].read() == b"text"

    least_age = int(time.time() - written)
    [deed] = buckets.on_day(91)
    assert (deed["action"], names(buckets.origin)) == ("expire", [])
    assert deed["idle_seconds"] >= 91 * 86400 + least_age


def test_a_class_that_the_server_lacks_is_a_failure_that_loses_nothing(buckets):
    buckets.origin.put("a", b"text")
    buckets.rules = [rule("class", "0s", **{"class": "GLACIER"})]

    assert "InvalidStorageClass" in buckets.command(code=1).stdout
    assert contents(buckets.origin) == {"a": b"text"}


@pytest.mark.parametrize("action", ["expire", "move", "class"])
def test_an_object_that_is_written_after_it_was_examined_is_left(buckets, proxy, action):
    def write_first(request, origin):
        buckets.origin.put("data", b"new")
        return origin(request)

    buckets.origin.put("data", b"old")
    buckets.rules = [rule(action, **({"class": "REDUCED_REDUNDANCY"} if action == "class" else {}))]
    proxy.inject(write_first, method="HEAD", path=f"{buckets.origin.bucket.name}/data")

    assert outcomes(buckets.on_day(91)) == [("data", action, "skipped")]
    assert (contents(buckets.origin), names(buckets.cold)) == ({"data": b"new"}, [])


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [(answer(412, "PreconditionFailed"), "skipped"), (answer(501, "NotImplemented"), "done")],
)
def test_a_removal_names_its_version_where_the_server_takes_that(buckets, proxy, fault, outcome):
    buckets.origin.put("data", b"old")
    buckets.rules = [rule("expire")]
    proxy.inject(fault, method="DELETE", path="/data")

    assert outcomes(buckets.on_day(91)) == [("data", "expire", outcome)]
    assert names(buckets.origin) == ([] if outcome == "done" else ["data"])
    assert next(each for each in proxy.requests if each.method == "DELETE").headers["if-match"]


def test_reads_by_any_node_count_from_when_watching_began(folders):
    for name in "abc":
        folders.origin.put(name, b"text")
    folders.mount["only_through_nodes"] = True
    folders.rules = [rule("expire", "30d")]

    assert folders.on_day(100) == []

    folders.watch(100, 125, *((day, "a") for day in range(101, 121)))
    folders.watch(110, 124, (122, "b"))
    assert folders.on_day(140) == []
    assert len(os.listdir(folders.origin.folder / OWN / "reads")) < 5

    folders.watch(125, 140)
    assert outcomes(folders.on_day(140)) == [("c", "expire", "done")]

    folders.watch(140, 151)
    assert outcomes(folders.on_day(151)) == [("a", "expire", "done")]

    # Nobody knows what was read in between.
    folders.watch(160, 170)
    assert folders.on_day(170) == []


def test_a_node_stores_its_reads_for_other_runners(folders):
    for name in ["read", "listed"]:
        folders.origin.put(name, b"text")
    folders.mount["only_through_nodes"] = True
    folders.rules = [rule("expire", "1800s")]

    with folders.node() as node:
        node.get("data", "read")
        node.client.head_object(Bucket="data", Key="listed")
        assert node.keys("data") == ["listed", "read"]

    report = json.loads(folders.command("--dry-run", "--ahead", "1h", "--json").stdout)
    assert outcomes(report["actions"]) == [("listed", "expire", "due")]


def test_a_file_is_as_young_as_its_arrival(folders):
    folders.origin.put("unpacked", b"text")
    os.utime(folders.origin.folder / "unpacked", (1e9, 1e9))
    folders.rules = [rule("expire")]

    assert folders.on_day(1) == []


def test_no_rule_reaches_through_a_link(folders):
    folders.origin.put("keep/a", b"text")
    folders.origin.put("old/target", b"text")
    (folders.origin.folder / "old/folder").symlink_to("../keep")
    (folders.origin.folder / "old/link").symlink_to("target")
    folders.rules = [rule("expire", prefix="old/")]

    assert {deed["outcome"] for deed in folders.on_day(91)} == {"skipped"}
    assert folders.origin.get("keep/a") == folders.origin.get("old/link") == b"text"


def test_one_runner_has_the_origin_at_a_time(buckets, proxy):
    buckets.origin.put("data", b"text")
    buckets.rules = [rule("move", "0s")]

    with Gate() as gate:
        proxy.inject(gate, method="PUT", path="/data")
        first = buckets.start("pass", 0)
        gate.wait()

        report = json.loads(buckets.command("--json").stdout)
        gate.open()

    assert report["actions"] == []
    assert "another runner is at work" in report["busy"][0]
    assert outcomes(finish(first)) == [("data", "move", "done")]


def test_a_runner_that_has_lost_its_turn_changes_nothing_more(buckets, proxy, monkeypatch):
    buckets.origin.put("data", b"old")
    buckets.rules = [rule("move")]
    monkeypatch.setenv("FOREFEED_LEASE", "1s")

    with Gate(after=True) as gate:
        proxy.inject(gate, method="PUT", path=f"{OWN}moved/data")
        first = buckets.start("pass", 91)
        gate.wait()

        time.sleep(1)
        assert outcomes(buckets.on_day(91)) == [("data", "move", "done")]
        gate.open()

    finish(first, error="another runner has taken over")
    assert (names(buckets.origin), contents(buckets.cold)) == ([], {"data": b"old"})
    assert f"{OWN}moved/data" in buckets.origin.everything()


@pytest.mark.parametrize(
    ("mount", "changes", "message"),
    [
        ({"read_only": True}, {}, "read-only, so its only action is demote"),
        ({"cold_store": None}, {"action": "move"}, "give the mount data a cold_store"),
        ({}, {"action": "class", "class": "GLACIER"}, "only S3 has storage classes"),
        ({}, {"after": None}, "needs a time"),
        ({}, {"after": "3m"}, "minutes or months"),
        ({}, {"after": "30 days"}, "write 12h, 30d"),
        ({}, {"action": "delete"}, "called expire"),
        ({}, {"prefix": None}, "needs a prefix"),
        ({}, {"prefix": "a/../.."}, "no part of a key"),
        ({}, {"prefix": "run/step-00000010-18f49514113dbe3a"}, "within one checkpoint"),
        ({}, {"mount": "other"}, "one of the mounts"),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused_with_its_line(folders, mount, changes, message):
    def given(settings):
        return {name: value for name, value in settings.items() if value is not None}

    folders.mount = given(folders.mount | mount)
    folders.rules = [given(rule("expire") | changes)]

    assert re.search(rf"node.yaml:\d+: .*{message}", folders.command(code=2).stderr)
