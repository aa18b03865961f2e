"""`forefeed simulate tiers`: its figures, its searches, its options and its page."""

import json
import random
import signal
import subprocess

import pytest
import yaml
from support.browser import Browser
from support.node import Node
from support.programs import find_built
from support.traces import advice, plain_csv, simulate, skewed_reads

SKEWED = plain_csv(skewed_reads(2000))

# Ten objects of 2 MB, each read four times.
ROUNDS = plain_csv([(time, str(time % 10), 2_000_000) for time in range(40)])


def test_the_figures_follow_from_the_reads():
    words = "--policy lru --hot-size 1GB --warm-size 2GB --prices 3,2,100"
    report = advice(ROUNDS, f"{words} --latencies 1ms,5ms,1s --gpus 6 --in-flight 4")
    [layout] = report["layouts"]

    assert (report["simulated"], report["best"], report["all_hot_cost"]) == (True, None, 0.06)
    assert (layout["hit_rate"], layout["byte_hit_rate"], layout["hot_hit_rate"]) == (0.75,) * 3
    assert (layout["fetched_bytes"], layout["monthly_cost"]) == (20_000_000, 3 + 4 + 2)
    assert layout["mean_latency_seconds"] == pytest.approx((30 * 0.001 + 10) / 40)
    assert layout["gpu_seconds_lost"] == pytest.approx((30 * 0.001 + 10) / 4 * 6)


def test_a_large_object_is_cut_into_blocks_and_may_be_read_in_part():
    trace = "time,key,size,bytes\n1,a,5MiB,1MiB\n2,a,5MiB,\n"
    report = advice(trace, "--policy lru --hot-size 1GB")
    [layout] = report["layouts"]

    assert (report["trace"]["reads"], report["trace"]["blocks"]) == (4, 3)
    assert (layout["hit_rate"], layout["fetched_bytes"]) == (0.25, 5 * 2**20)


def test_next_uses_beat_recency_unless_they_are_ignored():
    draw = random.Random(3)
    keys = [key for _ in range(6) for key in draw.sample(range(100), 100)]
    rows = [
        f"{time},{key},1MB,{keys.index(key, time + 1) if time < 500 else ''}\n"
        for time, key in enumerate(keys)
    ]

    def hit_rate(header, option=""):
        return advice(header + "".join(rows), f"--policy lru --hot-size 40% {option}")["layouts"][
            0
        ]["hit_rate"]

    declared = hit_rate("time,key,size,next_use\n")
    ignored = hit_rate("time,key,size,next_use\n", "--no-intents")

    assert declared > 0.28 > 0.15 > ignored == hit_rate("time,key,size,note\n")


def test_given_values_are_combined_and_no_more():
    words = "--policy heat,lru --hot-size 10%,50MB --warm-size 0,1GB --hot 1 --hot 2"
    layouts = advice(ROUNDS, words)["layouts"]
    found = [(one["policy"], one["warm_bytes"], one["hot"], one["hot_bytes"]) for one in layouts]

    assert found == [
        (policy, warm, hot, size)
        for policy in ("heat", "lru")
        for warm in (0, 10**9)
        for hot in (1, 2)
        for size in (2_000_000, 50_000_000)
    ]


def test_the_default_sweep_is_modest_and_varies_everything():
    layouts = advice(SKEWED)["layouts"]

    assert len(layouts) <= 50
    for name in ("policy", "hot_bytes", "warm_bytes", "hot", "cold", "threshold"):
        assert len({layout[name] for layout in layouts}) >= 3


def test_the_cheapest_layout_for_a_hit_rate_lies_between_the_swept_sizes():
    report = advice(SKEWED, "--policy lru --hot-size 5%,50% --hot-hit-rate 70%")
    best = report["best"]
    short = [one["hot_bytes"] for one in report["layouts"] if one["hot_hit_rate"] < 0.7]

    assert best["hot_hit_rate"] >= 0.7
    assert any(0.98 * best["hot_bytes"] < size < best["hot_bytes"] for size in short)
    assert advice(SKEWED, f"--policy lru --hot-size {best['hot_bytes']}")["layouts"] == [best]


def test_the_best_layout_for_a_budget_is_one_that_a_node_runs(tmp_path):
    report = advice(SKEWED, "--budget 80 --prices 800,150,20 --memory 64MiB --half-life 90s")
    best = report["best"]
    within = [one for one in report["layouts"] if one["monthly_cost"] <= 80]

    assert best in within
    assert best["mean_latency_seconds"] == min(one["mean_latency_seconds"] for one in within)

    cache = yaml.safe_load(report["config"].replace("dir: ", f"dir: {tmp_path}"))["cache"]
    (tmp_path / "origin").mkdir()

    with Node(tmp_path, {"data": str(tmp_path / "origin")}, cache=cache) as node:
        tiering = json.loads(node.ask("GET", "/-/status").body)["tiering"]

    sizes = [size for size in (best["memory_bytes"], best["hot_bytes"], best["warm_bytes"]) if size]

    assert tiering["policy"] == best["policy"]
    assert [tier["capacity_bytes"] for tier in tiering["tiers"][:-1]] == sizes


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("", "For the best layout, give --budget or --hot-hit-rate."),
        ("--hot-hit-rate 70%", "<- best"),
        ("--hot-hit-rate 70%", "cache:\n  tiers:\n    - {name: ssd"),
        ("--hot-hit-rate 80%", "with 80% hot hits: the most is 75.0%. A block's first read"),
        ("--hot-hit-rate 70% --hot-size 20%", "Try a larger --hot-size."),
        ("--budget 1 --hot-size 1MB", "size: 2MiB"),
        ("--budget 0.0001", "of which the origin has 0.000400"),
    ],
)
def test_the_text_gives_a_verdict(words, text):
    report, _ = simulate(ROUNDS, "-", *words.split())

    assert report.startswith("Simulated, not measured: 40 reads of 80.0 MB in 39 s, from 10 blocks")
    assert text in report


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--policy arc", "--policy: the policies are"),
        ("--hot-size 0", "--hot-size: the hot tier needs a size above 0"),
        ("--warm-size lots", '--warm-size: "lots" is not a size such as 500GB or 10%'),
        ("--hot-size 500", "a number without a unit is bytes"),
        ("--warm-size 1,5GB", "a comma starts the next size"),
        ("--hot 500GB", "sizes go in --hot-size"),
        ("--hot 0.1", "cold (0.2) must be at least 0, and below hot (0.1)"),
        ("--threshold 99", "threshold must be from 1 to 15"),
        ("--hot-hit-rate 80", '"80" is not a share from 0% to 100%'),
        ("--budget nan", '--budget: "nan" is not a number'),
        ("--prices 1,2", "--prices takes three"),
        ("--latencies 1,2,3", "is not a duration"),
        ("--in-flight 0", "--in-flight must be at least 1"),
        ("--dates iso", "--dates is day-first or month-first"),
        ("--hot " + ",".join(map(str, range(1, 41))), "make 1120 layouts, and the limit is 1000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_option_is_refused_before_the_trace_is_read(words, message):
    assert message in simulate("", "/no/such/trace", *words.split(), code=2)[1]


def test_the_page_replaces_no_trace_and_needs_a_folder(tmp_path):
    trace = tmp_path / "trace.csv"
    trace.write_text(ROUNDS)

    assert "would replace the trace" in simulate("", trace, "--html", trace, code=1)[1]
    assert "No such file" in simulate("", trace, "--html", tmp_path / "no/page.html", code=1)[1]
    assert trace.read_text() == ROUNDS


def test_the_page_shows_every_layout_and_the_name_stays_text(tmp_path):
    trace = tmp_path / '<img src=x onerror="alert(1)"> & é.csv'
    trace.write_text(SKEWED)
    report, _ = simulate("", trace, "--hot-hit-rate", "70%", "--html", tmp_path / "page.html")
    rows = [line.removesuffix("<- best") for line in report.split("\n\n")[1].splitlines()]
    best = next(line for line in report.splitlines() if line.endswith("<- best"))

    with Browser(tmp_path / "profile") as browser:
        browser.get((tmp_path / "page.html").as_uri())

        assert browser.texts("h1") == [f"Simulated tiers for {trace}"]
        assert (
            browser.texts("tr.best td") == [cell.strip() for cell in best.split("  ") if cell][:-1]
        )
        assert len(browser.texts("tr")) == len(rows)
        assert len(browser.texts("figure g circle")) == 6 * (len(rows) - 1)
        assert browser.texts("pre") == [report[report.index("cache:") :].strip()]
        assert browser.complaints() == []


def test_ctrl_c_stops_a_long_replay():
    words = [find_built("forefeed"), "simulate", "tiers", "-"]

    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"1,a,1TB\n" * 400 + b"2,b")
        process.stdin.close()

        # The warning comes once the trace has been read.
        assert b"cut short" in process.stderr.readline()
        process.send_signal(signal.SIGINT)

        try:
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()
