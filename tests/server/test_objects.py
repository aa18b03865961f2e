"""Reading, writing, copying and deleting single objects, on each kind of origin."""

import contextlib
import datetime
import hashlib
import http.client
import os
import random
import time

import pytest
from support import faults
from support.node import Node, refusal_of

MEBIBYTE = 2**20
CONTENT = random.Random(0).randbytes(9 * MEBIBYTE + 123)
NAMES = ["a b+c", "%41*@&#=()", "größe/猫", "<a>\"'", "?x=1", "tab\there", "..hidden/a..b"]


def test_bytes_come_back_at_any_size_and_under_any_name(any_node):
    sizes = [0, 1, 16384, 2 * MEBIBYTE, 2 * MEBIBYTE + 1, 8 * MEBIBYTE, len(CONTENT)]

    for name, size in zip(NAMES, sizes, strict=True):
        written = any_node.put("data", name, CONTENT[:size])
        head = any_node.client.head_object(Bucket="data", Key=name)

        assert any_node.get("data", name, IfMatch=written["ETag"]) == CONTENT[:size]
        assert head["ContentLength"] == size
        assert abs(head["LastModified"].timestamp() - time.time()) < 600

    assert any_node.keys("data") == sorted(NAMES, key=str.encode)


def test_a_write_is_at_the_origin_in_its_own_form_when_it_is_acknowledged(node, bucket):
    reply = node.put("data", "a/b", CONTENT, Metadata={"epoch": "7"}, ContentType="text/plain")
    stored = bucket.client.get_object(Bucket=bucket.name, Key="a/b")

    assert stored["Body"].read() == CONTENT
    assert (stored["Metadata"], stored["ContentType"]) == ({"epoch": "7"}, "text/plain")
    assert reply["ETag"] == stored["ETag"] == f'"{hashlib.md5(CONTENT).hexdigest()}"'


def test_metadata_is_kept_copied_and_replaced(any_node):
    kept = {
        "Metadata": {"epoch": "7", "note": "two  spaces", "empty": ""},
        "ContentType": "image/png",
        "CacheControl": "max-age=5",
        "ContentEncoding": "gzip",
    }
    any_node.put("data", "first", b"x", **kept)

    def copy(key, **options):
        any_node.client.copy_object(Bucket="data", Key=key, CopySource="data/first", **options)
        return any_node.client.head_object(Bucket="data", Key=key)

    assert kept.items() <= copy("second").items()
    assert copy("first", MetadataDirective="REPLACE", Metadata={"a": "b"})["Metadata"] == {"a": "b"}
    assert any_node.get("data", "first") == b"x"
    assert refusal_of(any_node.put, "data", "k", b"", Metadata={"a": "x" * 2048}) == (
        "MetadataTooLarge"
    )


def test_ranges(node, bucket):
    size = len(CONTENT)
    bucket.put("large", CONTENT)

    for text, start, end in [
        ("0-0", 0, 1),
        ("5-", 5, size),
        ("-7", size - 7, size),
        (f"-{2 * size}", 0, size),
        ("2097151-2097152", 2097151, 2097153),
        ("3-8388610", 3, 8388611),
        (f"{size - 1}-{'9' * 30}", size - 1, size),
    ]:
        reply = node.ask("GET", "/data/large", {"Range": f"bytes={text}"})

        assert (reply.status, reply.body) == (206, CONTENT[start:end])
        assert reply.headers["content-range"] == f"bytes {start}-{end - 1}/{size}"

    for text in ["bytes=5-2", "bytes=0-1,4-5", "rows=1-2", "bytes=-"]:
        assert node.ask("HEAD", "/data/large", {"Range": text}).status == 200

    for text in [f"{size}-", "-0"]:
        reply = node.ask("GET", "/data/large", {"Range": f"bytes={text}"})

        assert (reply.status, reply.headers["content-range"]) == (416, f"bytes */{size}")
        assert b"<Code>InvalidRange</Code>" in reply.body


def test_a_ranged_reply_has_no_checksum_of_the_whole(node):
    node.put("data", "k", b"0123456789", ChecksumAlgorithm="CRC32")
    reply = node.client.get_object(
        Bucket="data", Key="k", Range="bytes=2-4", ChecksumMode="ENABLED"
    )

    assert reply["Body"].read() == b"234"
    assert not [name for name in reply if name.startswith("Checksum")]


def test_conditions(node):
    etag = node.put("data", "k", b"0123")["ETag"]
    modified = node.ask("HEAD", "/data/k").headers["last-modified"]
    past = "Sat, 01 Jan 2000 00:00:00 GMT"

    for headers, status in [
        ({"If-Match": f'"other", {etag}'}, 200),
        ({"If-Match": etag.strip('"')}, 200),
        ({"If-Match": '"other"'}, 412),
        ({"If-None-Match": etag}, 304),
        ({"If-None-Match": "*"}, 304),
        ({"If-None-Match": '"other"', "If-Modified-Since": modified}, 200),
        ({"If-Modified-Since": modified}, 304),
        ({"If-Modified-Since": past}, 200),
        ({"If-Modified-Since": "yesterday"}, 200),
        ({"If-Unmodified-Since": past}, 412),
        ({"If-Unmodified-Since": past, "If-Match": etag}, 200),
        ({"Range": "bytes=1-", "If-Range": etag}, 206),
        ({"Range": "bytes=1-", "If-Range": '"other"'}, 200),
    ]:
        assert node.ask("GET", "/data/k", headers).status == status, headers


def test_only_the_first_exclusive_write_succeeds(any_node):
    any_node.put("data", "plain", b"old")
    any_node.put("data", "lock", b"first", IfNoneMatch="*")

    for key in ["plain", "lock"]:
        assert refusal_of(any_node.put, "data", key, b"x", IfNoneMatch="*") == "PreconditionFailed"
    assert [any_node.get("data", key) for key in ["plain", "lock"]] == [b"old", b"first"]


def test_a_write_or_a_deletion_shows_at_once(any_node):
    for content in [b"one", b"two", b"three"]:
        any_node.put("data", "a/b/c", content)
        assert (any_node.get("data", "a/b/c"), any_node.keys("data")) == (content, ["a/b/c"])

    for _ in range(2):
        any_node.client.delete_object(Bucket="data", Key="a/b/c")

    assert refusal_of(any_node.get, "data", "a/b/c") == "NoSuchKey"
    assert any_node.keys("data") == []


def test_a_batch_is_deleted_and_each_failure_named(any_node):
    for name in [*NAMES, "stays"]:
        any_node.put("data", name, b"x")

    objects = [{"Key": name} for name in [*NAMES, "absent", "../outside"]]
    reply = any_node.client.delete_objects(Bucket="data", Delete={"Objects": objects})

    assert [each["Key"] for each in reply["Deleted"]] == [*NAMES, "absent"]
    assert [(each["Key"], each["Code"]) for each in reply["Errors"]] == [
        ("../outside", "InvalidArgument")
    ]
    assert any_node.keys("data") == ["stays"]

    for body in [b"", b"<Delete>", b"<Delete>" + b"<Object><Key>k</Key></Object>" * 1001]:
        assert b"MalformedXML" in any_node.ask("POST", "/data?delete", body=body).body


def test_a_copy_crosses_stores_and_stays_on_s3_where_it_can(tmp_path, bucket, proxy, folder):
    bucket.put("a b", CONTENT)

    with Node(tmp_path / "node", {"data": bucket.url, "disk": folder}) as node:

        def copy(target, key, **options):
            source = {"Bucket": "data", "Key": "a b"}
            return node.client.copy_object(Bucket=target, Key=key, CopySource=source, **options)

        copy("data", "twin")
        assert sum(request.bytes for request in proxy.requests) < 10_000

        copy("disk", "deep/twin")
        assert bucket.get("twin") == (folder / "deep/twin").read_bytes() == CONTENT

        tomorrow = datetime.datetime.now(datetime.UTC) + datetime.timedelta(1)
        for condition in [{"CopySourceIfMatch": '"x"'}, {"CopySourceIfModifiedSince": tomorrow}]:
            assert refusal_of(copy, "data", "other", **condition) == "PreconditionFailed"


def test_a_change_at_the_origin_shows_after_the_stated_time(tmp_path, bucket):
    mounts = {
        "patient": {"url": f"{bucket.url}/a", "fresh_for": "1h"},
        "quick": {"url": f"{bucket.url}/b", "fresh_for": "100ms"},
    }

    with Node(tmp_path, mounts) as node:
        for content in [b"old", b"new"]:
            bucket.put("a/k", content)
            bucket.put("b/k", content)
            time.sleep(0.1)

            assert (node.get("patient", "k"), node.get("quick", "k")) == (b"old", content)

        assert node.ask("GET", "/patient/k", {"Cache-Control": "no-cache"}).body == b"new"

        # A client that has seen the newer one in a listing is not told that it is wrong.
        bucket.put("a/k", b"newest")
        [listed] = node.client.list_objects_v2(Bucket="patient")["Contents"]
        assert node.get("patient", "k", IfMatch=listed["ETag"]) == b"newest"


def test_what_is_cached_of_an_old_version_is_never_mixed_with_a_new_one(node, bucket):
    bucket.put("k", CONTENT)
    assert node.get("data", "k", Range="bytes=0-9") == CONTENT[:10]

    bucket.put("k", CONTENT[::-1])
    assert node.get("data", "k", Range="bytes=0-5000000") == CONTENT[::-1][:5000001]

    bucket.put("long", CONTENT)
    node.get("data", "long", Range="bytes=0-9")
    bucket.put("long", CONTENT[::-1])
    assert node.get("data", "long") == CONTENT[::-1]


def test_an_answer_is_cut_if_its_object_is_replaced_under_it(node, bucket):
    """The node reads ahead by far less than this, and a socket holds far less too."""
    content = CONTENT * 30
    bucket.put("k", content)

    with contextlib.closing(node.connect()) as link:
        link.request("GET", "/data/k", headers=node.sign("GET", "/data/k"))
        answer = link.getresponse()
        bucket.put("k", b"new")

        with pytest.raises(http.client.IncompleteRead) as cut:
            answer.read()

    assert content.startswith(cut.value.partial)
    assert node.get("data", "k") == b"new"


def test_a_damaged_cache_is_mended_from_the_origin(node, bucket):
    bucket.put("k", CONTENT)
    node.get("data", "k")
    node.stop()

    blocks = list(node.folder.glob("cache/*/blocks/*/*"))
    for block in blocks:
        content = bytearray(block.read_bytes())
        content[len(content) // 2] ^= 1
        block.write_bytes(content)

    node.start()
    assert len(blocks) == 5
    assert node.get("data", "k") == CONTENT


def test_an_origins_failure_is_named_and_is_no_absence(tmp_path, bucket, proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "1")
    bucket.put("cached", b"x")

    with Node(tmp_path, {"data": bucket.url}) as node:
        node.get("data", "cached")

        for fault, code in [
            (faults.answer(503, "SlowDown"), "ServiceUnavailable"),
            (faults.answer(403, "AccessDenied"), "AccessDenied"),
        ]:
            proxy.reset()
            proxy.inject(fault, times=None)

            assert refusal_of(node.get, "data", "k") == code
            assert refusal_of(node.put, "data", "k", b"x") == code
            assert refusal_of(node.keys, "data") == code
            assert node.get("data", "cached") == b"x"

        assert "throttling" in node.events("origin_failed")[0]["message"]


def test_what_is_not_offered_says_so_and_changes_nothing(node, bucket):
    client, here = node.client, {"Bucket": "data", "Key": "k"}
    node.put("data", "k", b"kept")

    for call, options in [
        (client.put_object_tagging, {**here, "Tagging": {"TagSet": []}}),
        (client.put_object_acl, {**here, "ACL": "private"}),
        (client.delete_object_tagging, here),
        (client.get_object, {**here, "VersionId": "3"}),
        (client.put_object, {**here, "ServerSideEncryption": "AES256"}),
        (client.put_object, {**here, "ACL": "public-read"}),
        (client.put_object, {**here, "IfMatch": '"x"'}),
        (client.get_bucket_policy, {"Bucket": "data"}),
        (client.list_object_versions, {"Bucket": "data"}),
        (client.delete_bucket, {"Bucket": "data"}),
    ]:
        assert refusal_of(call, **options) == "NotImplemented"

    assert b"GET on a bucket with ?policy" in node.ask("GET", "/data?policy").body
    assert refusal_of(client.create_bucket, Bucket="new") == "NoSuchBucket"
    assert bucket.get("k") == b"kept"


def test_folders_are_marks_on_every_store(any_node):
    any_node.put("data", "empty/", b"")

    assert any_node.get("data", "empty/") == b""
    assert any_node.keys("data") == ["empty/"]

    any_node.client.delete_object(Bucket="data", Key="empty/")
    assert any_node.keys("data") == []


def test_a_folder_explains_the_names_that_it_cannot_hold(folder_node):
    folder_node.put("data", "a/b", b"x")

    for key in ["a", "a/b/c", "a//c", "a/", ".forefeed-partial-1", "x" * 300]:
        assert refusal_of(folder_node.put, "data", key, b"x") == "InvalidArgument", key

    assert refusal_of(folder_node.put, "data", "x/" * 513, b"") == "KeyTooLongError"
    assert refusal_of(folder_node.get, "data", "a") == "NoSuchKey"
    assert folder_node.keys("data") == ["a/b"]


def test_an_object_without_a_version_never_passes_for_unchanged(tmp_path, web):
    web.etags, web.dates = "none", False
    (web.folder / "k").write_bytes(b"first")

    with Node(tmp_path / "node", {"data": {"url": web.url, "fresh_for": "0s"}}) as node:
        etag = node.ask("GET", "/data/k").headers["etag"]
        (web.folder / "k").write_bytes(b"other")

        for headers in [{"If-None-Match": etag}, {"If-Range": etag, "Range": "bytes=2-"}]:
            reply = node.ask("GET", "/data/k", headers)
            assert (reply.status, reply.body) == (200, b"other")


@pytest.mark.parametrize("size", [1, len(CONTENT)])
def test_a_replaced_file_keeps_its_permissions(folder_node, folder, size):
    (folder / "k").write_bytes(b"old")
    (folder / "k").chmod(0o4700)
    folder_node.put("data", "k", CONTENT[:size])

    assert (folder / "k").read_bytes() == CONTENT[:size]
    assert (folder / "k").stat().st_mode & 0o7777 == 0o700


def test_a_killed_writers_file_does_not_keep_its_folder_for_ever(folder_node, folder):
    for name, age_seconds in [("old", 2 * 86400), ("recent", 3600)]:
        folder_node.put("data", f"{name}/k", b"x")
        partial = folder / name / ".forefeed-partial-0123456789abcdef"
        partial.write_bytes(b"half")
        os.utime(partial, (0, time.time() - age_seconds))

        folder_node.client.delete_object(Bucket="data", Key=f"{name}/k")

    assert [each.parent.name for each in folder.glob("*/.forefeed-partial-*")] == ["recent"]
    assert folder_node.keys("data") == ["recent/"]
