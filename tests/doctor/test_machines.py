"""The doctor names the machine that stays apart from its peers, and no other."""

import re

import numpy as np
import pytest
from support.command import forefeed, report
from support.machine_metrics import busy, during, faulty, scrapes, write_parts, write_table

UTILISATION = "DCGM_FI_DEV_GPU_UTIL"
CONGESTION = "node_infiniband_port_transmit_wait_total"


@pytest.fixture
def examine(tmp_path):
    def run(metrics, *options, **layout):
        return report("doctor", write_table(tmp_path / "metrics.csv", metrics, **layout), *options)

    return run


def named(result) -> list[str]:
    return [machine for finding in result["findings"] for machine in finding["machines"]]


def caveats(result) -> str:
    return " ".join(result["caveats"])


def summed(course):
    return lambda machine, times: 1e6 * machine + np.cumsum(15 * course(machine, times))


def test_a_finding_says_who_when_and_what_to_check(examine):
    times = [np.arange(0, 1800, 15.0)] * 6
    (finding,) = examine({UTILISATION: faulty(busy(80), 2, 0.5, 900)}, times=times)["findings"]

    assert (finding["kind"], finding["machines"]) == ("machine", ["node2"])
    assert (finding["metric"], finding["pattern"]) == (UTILISATION, "lasting")
    assert "From 2027-01-15 08:15:00 UTC, for 15 min" in finding["evidence"]
    assert "is lower" in finding["verdict"]
    assert "nvidia-smi" in finding["advice"]


@pytest.mark.parametrize("machines", [3, 4, 40])
def test_fleets_of_any_size(examine, machines):
    metrics = {"calm": busy(5, seed=1), "load": faulty(busy(5), 1, 1.3, 600, 1200)}

    assert named(examine(metrics, times=scrapes(machines))) == ["node1"]


@pytest.mark.parametrize("interval", [1, 15, 60, 300])
def test_what_lasts_counts_at_any_interval_and_a_blip_does_not(examine, interval):
    unit = max(60, interval)
    course = faulty(busy(5), 1, 2, 10 * unit, 16 * unit)
    course = faulty(course, 3, 50, 20 * unit, 23 * unit)

    assert named(examine({"load": course}, times=scrapes(6, 30 * unit, interval))) == ["node1"]


def test_the_continuity_can_be_set(examine):
    metrics = {"load": faulty(busy(5), 1, 2, 600, 720)}

    assert named(examine(metrics)) == []
    assert named(examine(metrics, "--continuity", "1m")) == ["node1"]
    assert named(examine(metrics, "--continuity", "0s")) == ["node1"]


def test_one_odd_reading_of_a_rarely_read_machine_does_not_last(examine):
    times = [*scrapes(5, 3600, 15), np.arange(0, 3600, 300.0)]
    course = faulty(faulty(busy(5), 5, 9, 1100, 1300), 0, 2, 2000)

    assert named(examine({"load": course}, times=times)) == ["node0"]


def test_an_unsteady_machine_is_found(examine):
    calm, wild = busy(5), busy(5, noise=0.3)

    def course(machine, times):
        is_wild = during(times, 900) & (machine == 4)
        return np.where(is_wild, wild(machine, times), calm(machine, times))

    (finding,) = examine({"load": course})["findings"]

    assert finding["machines"] == ["node4"]
    assert "less steady" in finding["verdict"]


def test_identical_and_nearly_identical_machines_raise_nothing(examine):
    def constant(_, times):
        return np.full(len(times), 7.0)

    metrics = {"zero": busy(0), "same": constant, "near": faulty(constant, 1, 1.02, 600)}
    result = examine(metrics)

    assert (named(result), result["caveats"]) == ([], [])
    assert named(examine({"far": faulty(constant, 1, 1.2, 600)})) == ["node1"]


def test_noise_that_jumps_or_wanders_raises_nothing(examine):
    random = np.random.default_rng(0)
    metrics = {
        UTILISATION: lambda _, times: 100.0 * (random.random(len(times)) < 0.8),
        "wandering": lambda _, times: 50 + random.normal(0, 0.5, len(times)).cumsum(),
    }

    assert named(examine(metrics, times=scrapes(24, 3600))) == []


def test_what_differs_by_nature_accuses_nobody(examine):
    metrics = {
        "node_boot_time_seconds": faulty(busy(1e9, noise=0), 1, 1.5, 900),
        "memory_size": lambda machine, times: np.full(len(times), 2e12 if machine == 2 else 1e12),
        "energy": lambda machine, times: 1e5 * (machine == 3) + 300 * times,
        "log_lines": faulty(busy(5), 0, 3, 0),
    }
    result = examine(metrics)

    assert named(result) == []
    assert "node0 differs from its peers in log_lines throughout" in caveats(result)


def test_a_fault_on_top_of_a_natural_difference_is_found(examine):
    course = faulty(faulty(busy(5), 0, 1.2, 0), 0, 3, 2000, 2400)

    assert named(examine({"load": course}, times=scrapes(6, 7200))) == ["node0"]


def test_a_gpu_that_was_always_idle_is_found_but_not_a_stage_of_them(examine):
    course = faulty(busy(80), 2, 0.3, 0)
    (finding,) = examine({UTILISATION: course})["findings"]

    assert (finding["machines"], finding["pattern"]) == (["node2"], "throughout")
    assert named(examine({UTILISATION: faulty(course, 3, 0.3, 0)})) == []


def test_counters_become_rates_whatever_their_resets(examine):
    counter = summed(faulty(busy(1000), 4, 5, 900))

    def with_resets(machine, times):
        values = counter(machine, times)
        reset = 30 + 10 * machine

        return values - during(times, times[reset]) * values[reset]

    times = [np.arange(0, 1800, 15.0)] * 6
    (finding,) = examine({CONGESTION: with_resets}, times=times)["findings"]

    assert finding["machines"] == ["node4"]
    assert "a second" in finding["evidence"]


def test_gaps_nan_and_infinity_neither_hide_nor_accuse(examine):
    random = np.random.default_rng(0)
    course = faulty(busy(5), 1, 2, 600, 960)

    def damaged(machine, times):
        wild = random.choice([np.nan, np.inf, -np.inf, 1e308], len(times))
        return np.where(random.random(len(times)) < 0.1, wild, course(machine, times))

    times = [moments[random.random(len(moments)) > 0.1] for moments in scrapes()]

    assert named(examine({"load": damaged}, times=times)) == ["node1"]


def test_a_long_gap_is_not_filled(examine):
    times = scrapes()
    times[3] = times[3][~during(times[3], 600, 1200)]
    result = examine({"load": faulty(busy(5), 3, 4, 570, 1230)}, times=times)

    assert named(result) == []
    assert "node3 has no readings of load" in caveats(result)


def test_a_machine_that_stops_reporting_is_found_but_not_one_that_joins_late(examine):
    times = scrapes()
    times[3], times[4] = times[3][:60], times[4][60:]
    (finding,) = examine({"load": busy(5), "other": busy(9)}, times=times)["findings"]

    assert "node3 stopped reporting" in finding["verdict"]


@pytest.mark.parametrize("skew", [20, -300, 7200])
def test_a_wrong_clock_accuses_nobody(examine, skew):
    result = examine({"load": faulty(busy(5, noise=0.001), 1, 2, 900)}, skews={4: skew})

    assert named(result) == ["node1"]
    assert ("clock of machine node4" in caveats(result)) == (abs(skew) > 60)


def test_stray_times_do_not_stretch_the_grid(examine):
    times = [np.append(-1e9, moments) for moments in scrapes()]
    result = examine({"load": faulty(busy(5), 1, 2, 900)}, times=times)

    assert named(result) == ["node1"]
    assert "mostly gaps" in caveats(result)


@pytest.mark.parametrize(
    ("times", "cause"), [(scrapes(2), "only two machines"), (scrapes(6, 120), "too short")]
)
def test_too_little_evidence_is_said(examine, times, cause):
    result = examine({UTILISATION: faulty(busy(80), 1, 0, 30)}, times=times)

    assert named(result) == []
    assert cause in caveats(result)


def test_metrics_are_tried_in_the_published_order(examine):
    metrics = {
        "a_metric": faulty(faulty(busy(5), 0, 9, 300), 2, 9, 300),
        UTILISATION: faulty(busy(80), 1, 0.1, 300),
        "pfc_rate": faulty(busy(100), 2, 2, 900),
    }
    result = examine(metrics, times=scrapes(12))

    assert named(result) == ["node2", "node1", "node0"]
    assert result["findings"][0]["metric"] == "pfc_rate"
    assert "Also a_metric was higher" in result["findings"][0]["evidence"]


def test_a_rack_of_faulty_machines_is_cut_short(examine):
    course = busy(5)

    for machine in range(18):
        course = faulty(course, machine, 3, 900)

    result = examine({"load": course}, times=scrapes(80))

    assert len(named(result)) == 16
    assert set(named(result)) < {f"node{machine}" for machine in range(18)}
    assert "More machines stand apart" in caveats(result)


@pytest.mark.parametrize("label", ["{gpu}", "{machine}{gpu}"], ids=["alike", "unique"])
def test_one_bad_gpu_of_eight_shows(tmp_path, label):
    good = busy(80)
    bad = faulty(good, 2, 0.7, 600)
    parts = [
        (machine, {"gpu": label.format(machine=machine, gpu=gpu)}, bad if gpu == 5 else good)
        for machine in range(4)
        for gpu in range(8)
    ]
    (finding,) = report("doctor", write_parts(tmp_path / "a.json", UTILISATION, parts))["findings"]

    assert finding["machines"] == ["node2"]
    assert ("gpu=5" if label == "{gpu}" else "its lowest part") in finding["verdict"]


def test_cores_count_together(tmp_path):
    idle = busy(0.6)
    crowded = faulty(idle, 1, 0.3, 600)
    one_thread = faulty(crowded, 3, 0, 600)
    parts = [
        (machine, {"cpu": str(core), "mode": "idle"}, summed(crowded if core else one_thread))
        for machine in range(5)
        for core in range(24)
    ]
    path = write_parts(tmp_path / "a.json", "node_cpu_seconds_total", parts)

    assert named(report("doctor", path)) == ["node1"]


def restless_fleet(restless: int, end: float = np.inf) -> dict:
    """Eight metrics, of which node4 has more noise in the first few from second 900 on."""

    def metric(seed):
        calm, wild = busy(5, seed, noise=0.01), busy(5, seed, noise=0.045)

        def course(machine, times):
            is_wild = during(times, 900, end) & (machine == 4) & (seed < restless)
            return np.where(is_wild, wild(machine, times), calm(machine, times))

        return course

    return {f"load{seed}": metric(seed) for seed in range(8)}


def test_slight_unrest_adds_up_over_metrics(examine):
    (finding,) = examine(restless_fleet(3))["findings"]

    assert finding["machines"] == ["node4"]
    assert finding["evidence"].count("less steady") == 2
    assert re.search(r"by 0\.2\d+, against a median of 0\.0\d+ on 6", finding["evidence"])


@pytest.mark.parametrize(("restless", "end"), [(8, np.inf), (3, 1080)], ids=["all", "brief"])
def test_slight_unrest_of_all_metrics_or_for_a_moment_is_no_fault(examine, restless, end):
    assert named(examine(restless_fleet(restless, end))) == []


def test_a_few_rare_readings_that_are_high_by_chance_raise_nothing(examine):
    metrics = {f"load{seed}": busy(5, seed, noise=0.15) for seed in range(40)}

    assert named(examine(metrics, times=scrapes(5, 3600, 60))) == []


def test_half_of_the_machines_are_named_in_a_caveat(examine):
    course = faulty(faulty(busy(80), 1, 0.3, 900), 2, 0.3, 900)
    result = examine({UTILISATION: course}, times=scrapes(4))

    assert named(result) == []
    assert "do not behave alike" in result["verdict"]
    assert "two groups" in caveats(result)
    assert "on node1 and node2," in caveats(result)
    assert examine({UTILISATION: course}, times=scrapes(8))["caveats"] == []


def test_the_one_of_three_that_did_not_change_is_not_accused(examine):
    course = faulty(faulty(busy(80), 1, 0.3, 900), 2, 0.3, 900)
    result = examine({UTILISATION: course}, times=scrapes(3))

    assert named(result) == []
    assert "node0 kept its level" in caveats(result)


def test_a_machine_that_is_accused_is_not_also_excused(examine):
    result = examine({"load": faulty(busy(5), 1, 2, 900), "log_lines": faulty(busy(5), 1, 3, 0)})

    assert (named(result), result["caveats"]) == (["node1"], [])


def test_a_single_scrape_is_told_what_it_lacks(tmp_path):
    (tmp_path / "node0.txt").write_text("# TYPE node_load1 gauge\nnode_load1 0.5\n")
    text = forefeed("doctor", tmp_path / "node0.txt").stdout

    assert "single scrape" in text
    assert "--prometheus" in text
    assert "0 metrics" not in text
