"""The tiers in the status, the metrics and the dashboard: the figures are the test's reads."""

import time

import pytest
from selenium.webdriver import Keys
from support.browser import Browser
from support.node import KEY, wait_until
from support.programs import REPOSITORY
from support.tiered import MIB, fill, read_all, run, tiered_cache, tiered_node, tiers_of
from support.watching import VIEWER, Metrics, keys_with_viewer, promtool, status_of


@pytest.fixture
def used(tmp_path, bucket):
    """Has read 14 blocks, then pinned one, which pushes another down, and read that 14 times."""
    cache = tiered_cache(tmp_path, memory_price=0, origin={"price": 0.02, "size": "1TB"})

    with tiered_node(tmp_path, bucket.url, cache=cache, keys=keys_with_viewer("data")) as node:
        for number in range(14):
            bucket.put(key := f"{number}/once", bytes(2 * MIB))
            read_all(node, {key: bytes(2 * MIB)})

        wait_until(lambda: rests_with(node, 14))
        pinned = fill(bucket, "pinned", 1)
        run(node, "pin", "s3://data/pinned")
        wait_until(lambda: rests_with(node, 15) and tiers_of(node)["hdd"]["demoted_bytes"] > 0)

        for _ in range(14):
            read_all(node, pinned)
        yield node


def rests_with(node, blocks):
    tiers = tiers_of(node)
    is_drained = tiers["ssd"]["used_bytes"] <= 0.8 * tiers["ssd"]["capacity_bytes"]

    return is_drained and tiers["ssd"]["blocks"] + tiers["hdd"]["blocks"] == blocks


def hot_share(node):
    """A half, unless on a loaded machine a first read's bytes came before the node looked."""
    tiers = tiers_of(node)
    hot_bytes = tiers["memory"]["read_bytes"] + tiers["ssd"]["read_bytes"]

    assert sum(tier["read_bytes"] for tier in tiers.values()) == 56 * MIB > hot_bytes >= 28 * MIB
    return hot_bytes / (56 * MIB)


def test_the_status_and_the_metrics_tell_the_same(used):
    status, tiers, metrics = status_of(used), tiers_of(used), Metrics(used)
    tiering = status["tiering"]
    folders_cost = (0.8 * tiers["ssd"]["used_bytes"] + 0.15 * tiers["hdd"]["used_bytes"]) / 1e9

    assert list(tiers) == ["memory", "ssd", "hdd", "origin"]
    assert {(tier["state"], tier["trouble"]) for tier in tiers.values()} == {("serving", None)}
    assert tiering["hot_hit_rate"] == pytest.approx(hot_share(used))
    assert status["totals"]["demoted_bytes"] == tiers["hdd"]["demoted_bytes"] > 0
    assert tiering["monthly_cost"] == pytest.approx(20 + folders_cost)
    assert tiering["all_hot_cost"] == metrics("forefeed_all_hot_monthly_cost") == 800
    assert tiering["pins"]["count"] == metrics("forefeed_pins") == 1

    for name, tier in tiers.items():
        assert metrics("forefeed_tier_read_bytes_total", tier=name) == tier["read_bytes"]
        assert metrics("forefeed_tier_serving", tier=name) == 1

    assert metrics("forefeed_hot_read_bytes_total") == round(56 * MIB * hot_share(used))
    assert metrics("forefeed_tier_latency_seconds", tier="hdd") == 0.01
    assert "tiering" not in status_of(used, key=VIEWER)
    promtool("check", "metrics", text=metrics.text)

    text = run(used, "status").stdout

    assert f"hot tier      {hot_share(used):.1%} of the bytes read" in text
    assert "against 800.00 with all the data in the hot tier" in text
    assert tiering["bills_uncached_data"] and "cache.origin.size" not in text
    assert "pins          1, which take 2.1 MB" in text


def test_the_hot_tier_has_a_resting_level_only_within_the_hours(tmp_path, web):
    hour = time.localtime().tm_hour

    def share(first, last):
        hours = f"{(hour + first) % 24}:00-{(hour + last) % 24}:00"
        node.config["cache"]["migration"] = {"hours": hours}
        node.reload()

        metrics = Metrics(node)
        resting = [metrics("forefeed_tier_resting_bytes", tier=name) for name in ("ssd", "hdd")]
        return [round(each / (32 * MIB), 2) for each in resting]

    with tiered_node(tmp_path, web.url) as node:
        assert share(-1, 3) == share(-1, -2) == [0.8, 1]
        assert share(3, -1) == share(3, 4) == [1, 1]


def test_a_tier_that_is_out_of_service_shows_with_its_cause(tmp_path, bucket):
    with tiered_node(tmp_path, bucket.url) as node:
        (tmp_path / "ssd").rename(tmp_path / "moved")
        (tmp_path / "ssd").write_text("a file in the folder's place")
        read_all(node, fill(bucket, "set", 1, 1000))
        wait_until(lambda: tiers_of(node)["ssd"]["state"] == "failed")

        metrics = Metrics(node)

        assert [metrics("forefeed_tier_serving", tier=name) for name in ("ssd", "hdd")] == [0, 1]
        assert metrics("forefeed_tier_outages_total") == 1
        assert f"\nssd: {tmp_path}/ssd" in run(node, "status").stdout
        assert "while the hot tier is serving" in run(node, "pin", "s3://data/set").stdout


def test_a_small_bill_has_digits_and_says_what_it_leaves_out(tmp_path, bucket):
    with tiered_node(tmp_path, bucket.url) as node:
        read_all(node, fill(bucket, "set", 1))
        wait_until(lambda: rests_with(node, 1))
        text = run(node, "status").stdout

    assert "against 0.0016" in text
    assert "only of what is cached; set cache.origin.size" in text


def test_the_dashboard_shows_them(used, tmp_path):
    percent = f"{round(100 * hot_share(used), 1):g}%"

    with Browser(tmp_path / "profile") as browser:
        browser.emulate(1400, 1000)
        browser.get(used.url)
        browser.wait_for("#login")
        browser.find("[name=key]").send_keys(KEY[0])
        browser.find("[name=secret]").send_keys(KEY[1], Keys.ENTER)

        browser.wait_for("#hot-hit-rate .legend", percent)
        browser.wait_for("#migration .legend", "MB")

        assert browser.texts("#tiers td:first-child") == ["memory", "ssd", "hdd", "origin"]
        assert browser.texts("#tiers tr:nth-child(3) td")[5] == "10 ms"
        assert browser.texts("#hot-hits .hint, #bill .value") == [f"{percent} in all", "20"]
        assert browser.texts("#bill .hint") == ["2.5% of 800 for all in the hot tier"]

        browser.find("#logout").click()
        browser.wait_for("#login")
        assert "hdd" not in browser.page_source
        assert browser.complaints() == []


def test_promtool_accepts_the_alerts_on_trends():
    promtool("test", "rules", REPOSITORY / "deploy/alerts_trends_test.yaml")
