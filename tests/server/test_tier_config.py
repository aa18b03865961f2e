"""The tiers in a node's file: their mistakes, and what a reload changes."""

import re
import subprocess

import pytest
from support.node import PROGRAM
from support.programs import REPOSITORY
from support.tiered import fill, read_all, tiered_cache, tiered_node, tiers_of
from support.watching import Metrics, status_of

START = "mounts: [{name: data, url: 's3://bucket/prefix'}]\ncache:\n"
TIERS = "  tiers:\n    - {name: ssd, dir: a}\n"

MISTAKES = [
    (TIERS + "    - {name: hdd, dir: ./a/}", 5, "the tiers ssd and hdd have the same dir"),
    (TIERS + "    - {name: ssd, dir: b}", 5, "two tiers named ssd"),
    (TIERS + "    - {name: Origin, dir: b}", 5, "cannot be named Origin"),
    (TIERS + "    - {name: memory, dir: b}", 5, "cannot be named memory"),
    (TIERS + "    - {name: 'a\"b', dir: b}", 5, "1 to 31 letters"),
    (TIERS + "    - {name: hdd}", 5, "this tier has no dir"),
    (TIERS + "    - /mnt/hdd", 5, "a tier must be settings"),
    (TIERS + "    - {name: hdd, dir: 's3://b'}", 5, "a path on this machine"),
    (TIERS + "    - {name: hdd, dir: b, size: 500}", 5, "without a unit is bytes"),
    (TIERS + "    - {name: hdd, dir: b, price: $0.15}", 5, "price must be a plain number"),
    (TIERS + "    - {name: hdd, dir: b, latency: 10m}", 5, "10ms is ten milliseconds"),
    (TIERS + "    - {name: hdd, dir: b, prize: 1}", 5, "did you mean price?"),
    (TIERS + "".join(f"    - {{name: t{n}, dir: t{n}}}\n" for n in range(16)), 20, "more than 16"),
    (TIERS + "  dir: c", 5, "has no dir of its own"),
    ("  size: 1GB\n" + TIERS, 3, "has no size of its own"),
    ("  tiers: []", 3, "tiers is empty"),
    ("  memory_price: -1", 3, "not negative"),
    ("  origin: {price: nan}", 3, "a plain number"),
    ("  policy: lrru", 3, "did you mean lru?"),
    ("  hot: 1\n  cold: 2", 4, "below hot"),
    ("  hot: 3\n  threshold: 16", 4, "threshold must be from 1 to 15"),
    ("  reserve: much", 3, "reserve must be from 0% to 90%"),
    ("  half_life: 0s", 3, "half_life must be auto"),
    ("  migration: {rate: 0}", 3, "rate must be above 0"),
    ("  migration: {rate: 100}", 3, "without a unit is bytes"),
    ("  origin: {size: 40}", 3, "without a unit is bytes"),
    ("  record: false", 3, "record names a file"),
    ("  migration: {hours: '22-6'}", 3, "two times of the local day"),
    ("  migration: {hours: '22:00-24:30'}", 3, "two times of the local day"),
    ("  migration: {hours: '22:00'}", 3, "two times of the local day"),
    ("  migration: {hours: '06:00-6:00'}", 3, "leave them out for all day"),
]


def check(folder, text, *options):
    (folder / "node.yaml").write_text(text)
    words = [PROGRAM, "serve", "--config", folder / "node.yaml", "--check", *options]

    return subprocess.run(words, capture_output=True, text=True)


def test_each_mistake_is_named_with_its_line(tmp_path):
    for text, line, message in MISTAKES:
        result = check(tmp_path, START + text)

        assert result.returncode == 1, text
        assert f"node.yaml:{line}: " in result.stderr and message in result.stderr, result.stderr


def test_a_check_lists_the_tiers_and_makes_no_folder(tmp_path):
    example = (REPOSITORY / "deploy/node.yaml").read_text()
    cache = re.search(r"^# cache:\n((?:#  .*\n)+)", example, re.M)[1].replace("# ", "")
    more = "  half_life: auto\n  reserve: 0\n  migration: {hours: '22:00 - 6:00'}\n"

    assert "hdd  in  /hdd/forefeed  (up to 8.0 TB)" in check(tmp_path, START + cache).stdout
    assert f"ssd  in  {tmp_path}/a\n" in check(tmp_path, START + TIERS + more).stdout
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("option", ["--cache-dir=c", "--cache-size=1GB"])
def test_an_option_for_the_one_folder_is_refused(tmp_path, option):
    result = check(tmp_path, START + TIERS, option)

    assert result.returncode == 2
    assert "does not go with cache.tiers" in result.stderr


def test_a_link_between_two_tiers_is_refused(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b").symlink_to("a")
    result = check(tmp_path, START + TIERS + "    - {name: hdd, dir: b}")

    assert result.returncode == 1
    assert "ssd and hdd lead to one folder" in result.stderr


def test_a_tier_inside_a_mount_is_warned_of(tmp_path):
    (tmp_path / "open").mkdir()
    text = START.replace("}]", "}, {name: open, url: open}]") + TIERS
    result = check(tmp_path, text + "    - {name: hdd, dir: open/b}")

    assert result.returncode == 0
    assert f"the mount open holds {tmp_path}/open/b" in result.stderr


def test_a_reload_retunes_and_leaves_the_folders(tmp_path, bucket):
    with tiered_node(tmp_path, bucket.url) as node:
        cache = node.config["cache"]
        node.config["listen"] = "127.0.0.1:0"

        cache.update(policy="lru", reserve="50%")
        cache["tiers"][1].update(price=0.25, latency="20ms")
        assert node.reload()["event"] == "reloaded"

        cold = tiers_of(node)["hdd"]
        resting_bytes = Metrics(node)("forefeed_tier_resting_bytes", tier="ssd")

        assert (cold["price"], cold["latency_seconds"], node.warnings()) == (0.25, 0.02, [])
        assert resting_bytes == tiers_of(node)["ssd"]["capacity_bytes"] // 2
        assert status_of(node)["tiering"]["policy"] == "lru"

        cache["policy"] = "heat"
        del cache["tiers"][0]
        node.reload()

        assert node.warnings() == ["changes to cache.tiers take effect after a restart"]
        assert [tier["price"] for tier in tiers_of(node).values()][1:3] == [0.8, 0.25]
        assert status_of(node)["tiering"]["policy"] == "heat"


def test_record_names_the_access_log(tmp_path, bucket):
    cache = tiered_cache(tmp_path, record="accesses.csv")

    with tiered_node(tmp_path, bucket.url, cache=cache) as node:
        read_all(node, fill(bucket, "set", 2, 1000))

    assert (tmp_path / "node/accesses.csv").read_text().count(",read,") == 2
