"""A dataset is moved, given a class or removed as a whole."""

import forefeed as ff
import pytest
from support.command import forefeed
from support.datasets import content_of, numbered_tar, pack_numbered
from support.faults import Gate
from support.lifecycle import OWN, SIGNPOST, contents, names, outcomes, rule
from support.node import KEY

SAMPLES = [content_of(number, 100) for number in range(4)]


def pack(estate, name="set"):
    pack_numbered(estate.origin.url(name), len(SAMPLES), shard_size="6kB")


def samples_of(url, **options):
    dataset = ff.Dataset(url, **options)
    return [bytes(dataset[number]["bin"]) for number in range(len(dataset))]


@pytest.fixture(autouse=True)
def no_cache(private_environment, monkeypatch):
    monkeypatch.setenv("FOREFEED_CACHE_SIZE", "0")
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))


def test_a_loader_follows_a_moved_dataset_whose_shards_outlast_the_grace(estate, monkeypatch):
    pack(estate)
    packed = contents(estate.origin)
    running = ff.Dataset(estate.origin.url("set"))
    estate.rules = [rule("move")]
    monkeypatch.setenv("FOREFEED_GRACE", "2d")

    assert (
        outcomes(estate.on_day(91)) == outcomes(estate.on_day(92)) == [("set/", "move", "waiting")]
    )
    assert bytes(running[0]["bin"]) == SAMPLES[0]
    assert outcomes(estate.on_day(94)) == [("set/", "move", "done")]

    assert (names(estate.origin), contents(estate.cold)) == ([f"set/{SIGNPOST}"], packed)
    assert samples_of(estate.origin.url("set")) == SAMPLES

    with pytest.raises(ff.NotFoundError, match="if a lifecycle rule has moved the dataset"):
        running[3]
    with pytest.raises(ff.ExistsError, match="a lifecycle rule has moved it to"):
        pack(estate)

    estate.rules = [rule("expire", "100d")]
    assert estate.on_day(99) == []
    assert outcomes(estate.on_day(101)) == [("set/", "expire", "done")]
    assert names(estate.origin) == names(estate.cold) == []


@pytest.mark.parametrize("action", ["move", "expire"])
def test_a_kill_after_any_write_leaves_all_or_nothing(buckets, proxy, action):
    def hold_new_writes(request, origin):
        write = (request.method, request.path)

        if request.method in ("GET", "HEAD") or "/tenures/" in request.path or write in writes:
            return origin(request)

        writes.add(write)
        return gate(request, origin)

    writes = set()
    pack(buckets)
    packed = contents(buckets.origin)
    buckets.rules = [rule(action)]
    proxy.inject(hold_new_writes, times=None)

    with buckets.node() as node:
        while True:
            with Gate(after=True) as gate:
                if not buckets.kill_at(gate, 91):
                    break

            if action == "move":
                assert {name: node.get("data", name) for name in packed} == packed
            if action == "move" or "set/forefeed.json" in names(buckets.origin):
                assert samples_of(buckets.origin.url("set")) == SAMPLES

    assert len(writes) >= len(packed)
    assert names(buckets.origin) == ([f"set/{SIGNPOST}"] if action == "move" else [])
    assert contents(buckets.cold) == (packed if action == "move" else {})


def index_elsewhere(estate, name, *options):
    estate.origin.put("tars/a.tar", numbered_tar(range(len(SAMPLES))))
    forefeed("index", estate.origin.url("tars/a.tar"), "--out", estate.origin.url(name), *options)


def test_one_read_keeps_all_datasets_that_share_a_shard(folders):
    index_elsewhere(folders, "first")
    forefeed("index", folders.origin.url("tars/a.tar"), "--out", folders.origin.url("second"))
    folders.origin.put("second/README", b"text")
    folders.origin.put("tars/unnamed.tar", b"")
    folders.mount["only_through_nodes"] = True
    folders.rules = [rule("expire", "30d")]

    folders.watch(0, 40, (20, "first/forefeed.json"))
    assert outcomes(folders.on_day(40)) == [("tars/unnamed.tar", "expire", "done")]

    folders.watch(40, 60)
    assert [deed["objects"] for deed in folders.on_day(60)] == [6]
    assert names(folders.origin) == []


@pytest.mark.parametrize(("folder", "prefix"), [("set", "set/"), ("", "tars/")])
def test_a_dataset_that_lies_partly_outside_the_prefix_is_left(folders, folder, prefix):
    index_elsewhere(folders, folder)
    folders.rules = [rule("expire", prefix=prefix)]

    assert folders.on_day(91) == []


def test_a_dataset_that_names_versions_keeps_its_class_and_is_read_through_nodes(buckets):
    index_elsewhere(buckets, "set", "--headers-only")
    buckets.rules = [rule("class", "30d", **{"class": "REDUCED_REDUNDANCY"}), rule("move")]

    assert outcomes(buckets.on_day(31)) == [("set/", "class", "skipped")]
    assert outcomes(buckets.on_day(91)) == [("set/", "move", "done")]

    with pytest.raises(ff.UnsupportedError, match=f"moved it to {buckets.cold.root}/set"):
        ff.Dataset(buckets.origin.url("set"))
    with buckets.node() as node:
        assert samples_of(buckets.origin.url("set"), nodes=[node.url]) == SAMPLES


def test_a_manifest_keeps_its_class(buckets, bucket):
    pack(buckets)
    buckets.rules = [rule("class", **{"class": "REDUCED_REDUNDANCY"})]
    assert outcomes(buckets.on_day(91)) == [("set/", "class", "done")]
    assert buckets.on_day(92) == []

    entries = bucket.client.list_objects_v2(Bucket=bucket.name, Prefix="set/")["Contents"]
    assert [each["Key"] for each in entries if each["StorageClass"] == "STANDARD"] == [
        "set/forefeed.json"
    ]
    assert samples_of(buckets.origin.url("set")) == SAMPLES


@pytest.mark.parametrize("name", ["forefeed.json", "forefeed.unfinished"])
def test_a_damaged_or_unfinished_dataset_is_left(folders, name):
    pack(folders)
    folders.origin.put(f"set/{name}", b"{")
    before = contents(folders.origin)
    folders.rules = [rule("expire")]

    assert outcomes(folders.on_day(91)) == [("set/", "expire", "skipped")]
    assert contents(folders.origin) == before


def test_a_shard_that_is_written_during_the_move_stops_all_of_it(buckets, proxy):
    def write_first(request, origin):
        buckets.origin.put("set/shard-000000.tar", b"new")
        return origin(request)

    pack(buckets)
    before = names(buckets.origin)
    buckets.rules = [rule("move")]
    proxy.inject(write_first, method="PUT", path=f"{OWN}moved/")

    assert outcomes(buckets.on_day(91)) == [("set/", "move", "skipped")]
    assert (names(buckets.origin), names(buckets.cold)) == (before, [])
    assert buckets.origin.bucket.keys_with("moved/") == []
