"""Browsing, folders, renaming, copying and metadata, on every store that can be written. Listings
are compared with a few lines of Python that say what S3 would give."""

import errno
import os
import time

import pytest
from support.driver import MIB, Status, fails, noise
from support.faults import cut, delay
from support.hdfs import exception
from support.loading import wait_until

everywhere = pytest.mark.parametrize("place", ["file", "s3", "hdfs"], indirect=True)
with_folders = pytest.mark.parametrize("place", ["file", "hdfs"], indirect=True)

# "-" and "." sort before the slash, "0" after it, and HDFS has its own order beyond ASCII.
FILES = ["a-b", "a.txt", "a/x", "a/y/z", "a0", "b c/d+e", "deep/er/est/f", "z", "zé/f", "zz/f"]
EMPTY_FOLDERS = ["a/hollow", "void"]

METADATA = (
    "cache-control:no-cache\n"
    "content-type:text/plain; charset=utf-8\n"
    "x-amz-meta-a:two  spaces: and a colon\n"
    "x-amz-meta-a-b:\n"
    "x-amz-meta-z:100%\n"
)


@pytest.fixture
def place(request):
    return request.getfixturevalue(f"{request.param}_place")


def expected(names, prefix, after, shallow):
    def shown(name):
        slash = name.find("/", len(prefix))
        return name[: slash + 1] if shallow and slash >= 0 else name

    found = {shown(name) for name in names if name.startswith(prefix)}
    return sorted(name for name in found if name > after)


def names_in(driver, url, **options):
    return list(driver.browse(url, **options)[0])


def plant(driver, place):
    for name in FILES:
        driver.put(place.url(f"top/{name}"), name.encode())
    for name in EMPTY_FOLDERS:
        driver.run("make_folder", url=place.url(f"top/{name}"))

    driver.put(place.url("topmost"), b"")
    return FILES + [f"{name}/" for name in EMPTY_FOLDERS]


@pytest.fixture
def mended(request):
    """The test cluster's DataNodes need the gateway for names beyond ASCII."""
    if request.node.callspec.params["place"] == "hdfs":
        request.getfixturevalue("gateway")


@everywhere
def test_a_page_is_what_s3_would_give(driver, place, mended):
    names = plant(driver, place)
    starts = [(prefix, "") for prefix in ["", "a", "a/", "a/h", "b c/d+", "void/", "z/", "no/ne"]]
    starts += [("", after) for after in ["a", "a.txt", "a/", "a/x", "a/y/", "void/", "zz", "~"]]
    starts += [("a/", "0"), ("a/", "a/"), ("a/", "a/y/0"), ("a/", "b"), ("d", "deep/er")]

    for prefix, after in starts:
        for shallow in (False, True):
            wanted = expected(names, prefix, after, shallow)
            options = {"prefix": prefix, "after": after, "shallow": shallow}

            assert names_in(driver, place.url("top"), **options) == wanted, options
            assert not driver.last["more"]


@everywhere
def test_pages_follow_one_another(driver, place, mended):
    names = plant(driver, place)

    for limit, shallow in [(1, False), (1, True), (3, False), (4, True)]:
        wanted = expected(names, "", "", shallow)
        found, more = [""], True

        while more:
            page, more = driver.browse(
                place.url("top"), after=found[-1], limit=limit, shallow=shallow
            )
            found += page
            assert len(page) == limit if more else 0 < len(page) <= limit

        assert found[1:] == wanted


@with_folders
def test_no_prefix_reaches_a_partial_file_or_another_folder(driver, place):
    driver.put(place.url("top/kept"), b"1")
    driver.put(place.url("beside"), b"1")
    upload = driver.begin(place.url("top/coming"))
    receipt = driver.part(place.url("top/coming"), upload, 1, 0, b"1")

    assert names_in(driver, place.url("top")) == ["kept"]
    for prefix in ["../", "./", "/", "kept/", "a//b", ".forefeed", f"{upload}/", "c:/"]:
        assert names_in(driver, place.url("top"), prefix=prefix) == []

    driver.commit(place.url("top/coming"), upload, [receipt])
    assert names_in(driver, place.url("top")) == ["coming", "kept"]
    assert names_in(driver, place.url("nowhere")) == []


def test_a_large_folder_costs_one_request_a_page_and_shows_changes(driver, tmp_path):
    names = sorted(str(number * 7919).ljust(80, "x") for number in range(3000))
    for name in names:
        (tmp_path / name).touch()

    # Only the names of a folder that has been left alone are kept between pages.
    wait_until(lambda: time.time() > tmp_path.stat().st_ctime + 3)

    found = [""]
    for _ in range(3):
        found += names_in(driver, str(tmp_path), after=found[-1])

    assert found[1:] == names
    assert driver.counters["origin_requests"] == 3

    assert names_in(driver, str(tmp_path), after=names[9], limit=1) == [names[10]]
    assert names_in(driver, str(tmp_path), after=names[0], limit=1) == [names[1]]

    (tmp_path / f"{names[1]}-new").touch()
    assert names_in(driver, str(tmp_path), after=names[1], limit=1) == [f"{names[1]}-new"]


def test_links_sort_as_what_they_lead_to_and_never_in_circles(driver, tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/f").touch()
    (tmp_path / "n.txt").touch()
    (tmp_path / "n").symlink_to("m")
    (tmp_path / "o").symlink_to("n.txt")
    os.mkfifo(tmp_path / "pipe")
    for name in "abcdef":
        (tmp_path / name).symlink_to("." if name < "e" else "nowhere")

    assert names_in(driver, str(tmp_path)) == ["m/f", "n.txt", "n/f", "o"]
    assert names_in(driver, str(tmp_path), limit=1) == ["m/f"]


def test_the_server_does_the_browsing_even_in_short_pages(driver, bucket, proxy, minio):
    for name in ["d/a/1", "d/a/2", "d/b", "d/c/1", "d/e"]:
        bucket.put(name, b"")

    options = {"after": "a/1", "shallow": True, "limit": 2}
    assert names_in(driver, f"{bucket.url}/d", **options) == ["b", "c/"]
    assert proxy.requests[0].path.partition("?")[2] == (
        "delimiter=%2F&encoding-type=url&list-type=2&max-keys=3&prefix=d%2F&start-after=d%2Fa%2F1"
    )

    def shorten(request, origin):
        reply = origin(request)
        asked = {"Bucket": bucket.name, "Prefix": "d/", "MaxKeys": 1}
        token = minio.client.list_objects_v2(**asked)["NextContinuationToken"]
        reply.headers.pop("content-length")
        reply.body = (
            f"<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>{token}"
            "</NextContinuationToken><Contents><Key>d/a/1</Key><Size>0</Size></Contents>"
            "</ListBucketResult>"
        ).encode()
        return reply

    proxy.inject(shorten)
    assert names_in(driver, f"{bucket.url}/d", limit=3) == ["a/1", "a/2", "b"]
    assert driver.last["more"]


def test_what_a_store_cannot_do_is_refused(driver, web, bucket, tmp_path):
    with fails(Status.UNSUPPORTED, "cannot be listed"):
        driver.browse(web.url)
    with fails(Status.UNSUPPORTED, "read-only"):
        driver.run("make_folder", url=f"{web.url}/a")
    with fails(Status.UNSUPPORTED, "can rename"):
        driver.run("rename", url=f"{bucket.url}/a", to=f"{bucket.url}/b")
    with fails(Status.UNSUPPORTED, "another store"):
        driver.run("rename", url=str(tmp_path), to=f"{bucket.url}/b")
    with fails(Status.UNSUPPORTED, "only S3"):
        driver.run("copy", url=str(tmp_path), to=f"{bucket.url}/b", size=1, version="1")
    with fails(Status.UNSUPPORTED, "5 GiB"):
        driver.run("copy", url=f"{bucket.url}/a", to=f"{bucket.url}/b", size=6 << 30, version='"1"')
    with fails(Status.INVALID, "from 1 to 1000"):
        driver.browse(str(tmp_path), limit=1001)


@everywhere
def test_writes_give_the_version_and_keep_the_metadata(driver, place):
    started_ns = time.time_ns()
    small, large, plain = (place.url(name) for name in ["large/small", "large.bin", "plain"])
    written = {small: driver.put(small, b"12", metadata=METADATA, exclusive=True)}

    upload = driver.begin(large, metadata=METADATA)
    receipts = [driver.part(large, upload, 1, 0, noise(5 * MIB))]
    receipts += [driver.part(large, upload, 2, 5 * MIB, b"end")]
    written[large] = driver.commit(large, upload, receipts, metadata=METADATA)

    listed = driver.browse(place.root)[0]

    for url, info in written.items():
        found, metadata = driver.examine(url)

        assert (found["size"], found["version"]) == (info["size"], info["version"])
        assert found == listed[url.removeprefix(f"{place.root}/")]
        assert started_ns - 2e9 < found["modified_ns"] <= time.time_ns()
        assert metadata == METADATA

    driver.put(plain, b"", metadata=METADATA)
    driver.put(plain, b"")
    assert "x-amz-meta" not in driver.examine(plain)[1]


def test_metadata_on_s3_is_ordinary_and_leaves_our_mark_alone(driver, bucket):
    forged = "x-amz-meta-colour:red\nx-amz-meta-forefeed-writer:0123456789abcdef\n"
    driver.put(f"{bucket.url}/a", b"", metadata=f"content-type:image/png\n{forged}")

    head = bucket.client.head_object(Bucket=bucket.name, Key="a")
    assert head["ContentType"] == "image/png"
    assert {name.lower(): value for name, value in head["Metadata"].items()} == {"colour": "red"}


@pytest.mark.parametrize(
    "metadata",
    ["x-amz-acl:public-read\n", "Content-Type:a\n", "expires:a\rb\n", "expires:a", "x" * 9000],
    ids=["other", "capitals", "control", "unended", "long"],
)
def test_bad_metadata_is_refused(driver, tmp_path, metadata):
    with fails(Status.INVALID, "metadata"):
        driver.put(str(tmp_path / "a"), b"", metadata=metadata)
    assert not list(tmp_path.iterdir())


def test_a_foreign_attribute_gives_only_its_sound_lines(driver, tmp_path):
    (tmp_path / "a").touch()
    text = b"x-amz-meta-b:2\nset-cookie:a\nexpires:a\rb\nx-amz-meta-a:1\n"
    os.setxattr(tmp_path / "a", "user.forefeed.metadata", text)

    assert driver.examine(str(tmp_path / "a"))[1] == "x-amz-meta-a:1\nx-amz-meta-b:2\n"


def test_a_disk_without_attributes_keeps_the_bytes_but_refuses_users_metadata(driver, tmp_path):
    driver.run("forbid", call="fsetxattr", errno=errno.EOPNOTSUPP)

    with fails(Status.UNSUPPORTED, "x-amz-meta-a cannot be stored"):
        driver.put(str(tmp_path / "a"), b"a", metadata=METADATA)
    with fails(Status.UNSUPPORTED, "x-amz-meta-a cannot be stored"):
        driver.begin(str(tmp_path / "a"), metadata=METADATA)
    driver.put(str(tmp_path / "b"), b"b", metadata="content-type:a/b\n")

    assert driver.examine(str(tmp_path / "b"))[1] == ""
    assert os.listdir(tmp_path) == ["b"]


def test_a_web_server_gives_its_type_and_time(driver, web):
    def typed(request, origin):
        reply = origin(request)
        reply.headers.update({"Content-Type": "image/png", "Server": "other"})
        return reply

    (web.folder / "a").write_bytes(b"1")
    os.utime(web.folder / "a", (0, 1_700_000_000))
    web.inject(typed)

    info, metadata = driver.examine(f"{web.url}/a")
    assert (info["modified_ns"], metadata) == (1_700_000_000 * 10**9, "content-type:image/png\n")


def test_a_mark_is_a_plain_object(driver, bucket):
    driver.literal = True
    mark = f"{bucket.url}/folder/"

    assert driver.put(mark, b"")["version"] == driver.stat(mark)["version"]
    bucket.put("folder/inner", b"")
    assert bucket.keys() == ["folder/", "folder/inner"]

    driver.remove(mark)
    assert bucket.keys() == ["folder/inner"]

    driver.run("make_folder", url=mark[:-1])
    driver.run("remove_folder", url=mark[:-1])
    assert bucket.keys() == ["folder/inner"]


def test_a_copy_is_of_one_version_and_has_new_metadata(driver, bucket, proxy):
    source, target = f"{bucket.url}/a +%é?", f"{bucket.url}/b"
    info = driver.put(source, b"first", metadata="x-amz-meta-old:1\n")
    asked = {"url": source, "to": target, "size": 5, "version": info["version"]}

    copy = driver.run("copy", metadata=METADATA, **asked)["info"]
    found, metadata = driver.examine(target)

    assert (copy["size"], copy["version"], metadata) == (5, found["version"], METADATA)
    assert bucket.get("b") == b"first"

    driver.put(source, b"other")
    with fails(Status.CHANGED):
        driver.run("copy", **asked)

    driver.remove(source)
    with fails(Status.NOT_FOUND):
        driver.run("copy", **asked)


@with_folders
def test_folders_are_made_and_removed(driver, place):
    for _ in range(2):
        driver.run("make_folder", url=place.url("a/b/c"))
    driver.put(place.url("a/file"), b"1")
    assert names_in(driver, place.root) == ["a/b/c/", "a/file"]

    with fails(Status.EXISTS, "not empty"):
        driver.run("remove_folder", url=place.url("a/b"))
    for name in ["a/b/c", "a/b/c", "a/file", "a/file/under"]:
        driver.run("remove_folder", url=place.url(name))
    for name in ["a", "a/b"]:
        driver.remove(place.url(name))

    assert names_in(driver, place.root) == ["a/b/", "a/file"]


@with_folders
def test_files_and_folders_do_not_take_each_others_place(driver, place):
    driver.put(place.url("folder/file"), b"1")

    for exclusive in (False, True):
        with fails(Status.INVALID, "folder"):
            driver.put(place.url("folder"), b"2", exclusive=exclusive)
    for name in ["folder/file/under", "folder/file/far/under"]:
        with fails(Status.INVALID, "a file is where the path needs a folder"):
            driver.put(place.url(name), b"2")
        with fails(Status.INVALID, "a file is where the path needs a folder"):
            driver.begin(place.url(name))
    for name in ["folder/file", "folder/file/under"]:
        with fails(Status.INVALID, "a file is where the path needs a folder"):
            driver.run("make_folder", url=place.url(name))

    assert place.everything() == ["folder/file"]


@with_folders
def test_renaming(driver, place):
    def rename(old, new):
        driver.run("rename", url=place.url(old), to=place.url(new))

    info = driver.put(place.url("a"), b"a", metadata=METADATA)
    driver.put(place.url("b"), b"b")
    driver.put(place.url("full/c"), b"c")
    driver.run("make_folder", url=place.url("empty"))

    for old, new in [("a", "b"), ("b", "b"), ("b", "new/er/a+ b"), ("new", "empty")]:
        rename(old, new)

    for old, new, status in [
        ("gone", "unmade/a", Status.NOT_FOUND),
        ("empty", "full", Status.EXISTS),
        ("full/c", "empty", Status.INVALID),
        ("empty", "full/c", Status.INVALID),
        ("empty", "full/c/under", Status.INVALID),
        ("empty", "empty/er/inner", Status.INVALID),
    ]:
        with fails(status):
            rename(old, new)

    assert names_in(driver, place.root) == ["empty/er/a+ b", "full/c"]
    assert driver.examine(place.url("empty/er/a+ b")) == (info, METADATA)


def test_a_rename_in_hdfs_whose_reply_is_lost_succeeds(driver, hdfs_place, gateway):
    driver.put(hdfs_place.url("a"), b"a")
    gateway.inject(cut(), path="op=RENAME", times=2)

    driver.run("rename", url=hdfs_place.url("a"), to=hdfs_place.url("b"))
    assert hdfs_place.everything() == ["b"]


def test_hdfs_without_attributes_keeps_the_bytes_but_refuses_users_metadata(
    driver, hdfs_place, gateway
):
    words = "The XAttr operation has been rejected.  Support for XAttrs has been disabled"
    gateway.inject(exception(403, "IOException", words), path="XATTR", times=None)

    with fails(Status.UNSUPPORTED, "x-amz-meta-a cannot be stored"):
        driver.put(hdfs_place.url("a"), b"a", metadata=METADATA)
    driver.put(hdfs_place.url("b"), b"b", metadata="content-type:a/b\n")

    assert driver.examine(hdfs_place.url("b"))[1] == ""
    assert hdfs_place.everything() == ["b"]


def test_reads_are_timed_to_their_first_byte_and_writes_are_not(driver, bucket, proxy):
    driver.put(f"{bucket.url}/a", noise(MIB))
    assert driver.last["latency"] == {"count": 0, "sum_ns": 0}

    proxy.inject(delay(0.2))
    driver.get(f"{bucket.url}/a")
    driver.stat(f"{bucket.url}/a")

    assert driver.last["latency"]["count"] == 2
    assert driver.last["latency"]["sum_ns"] > 0.2e9
