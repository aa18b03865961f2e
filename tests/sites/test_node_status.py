"""What an operator is shown of sites: the status, the metrics, and the dashboard in Chromium."""

import pytest
from selenium.webdriver import Keys
from support.browser import Browser
from support.command import forefeed, report
from support.node import KEY, Node
from support.saves import save
from support.site_nodes import await_steps, report_of, site_at, whole_copy
from support.watching import TOKEN, Metrics, promtool

MARKUP = "<img src=x onerror=alert(1)><b>&amp;\x1b[2J"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Step 10 is whole at `west`, and has been read. Step 20 does not fit into `tiny`."""
    folder = tmp_path_factory.mktemp("sites")
    run = folder / "runs" / MARKUP
    config = {
        "metrics_token": TOKEN,
        "sites": [site_at(folder / "west", size="1MB"), site_at(folder / "tiny", "tiny", size=100)],
        "evaluations": [{"run": run, "steps": [10]}, {"run": run, "site": "tiny", "steps": [20]}],
    }

    for step in (10, 20):
        save(run, step)

    with Node(folder / "node", {"runs": run.parent}, **config) as started:
        await_steps(started, "whole", [10])
        await_steps(started, "failed", [20])
        whole_copy(started, run, 10)
        yield started


def test_the_command_shows_sites_and_transfers(node, monkeypatch):
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    text = forefeed("status", "--node", node.url).stdout
    rows = [line.split() for line in text.splitlines()]
    sites = report("status", "--node", node.url)["sites"]

    assert [site["name"] for site in sites["sites"]] == ["west", "tiny"]
    assert [transfer["step"] for transfer in sites["transfers"]] == [20, 10]

    assert any(row[:3] == ["west", "10", "whole"] and "100%" in row for row in rows)
    assert any(row[:2] == ["tiny", "20"] for row in rows)
    assert "full" in text
    assert "is an estimate" in text
    assert "\x1b" not in text


def test_the_metrics_are_the_reports(node):
    metrics = Metrics(node)
    west = report_of(node)["sites"][0]

    def of_both(name):
        return [metrics(f"forefeed_site_{name}", site=site) for site in ("west", "tiny")]

    promtool("check", "metrics", text=metrics.text)

    assert of_both("copies_total") == [1, 0]
    assert of_both("pending_copies") == [0, 1]
    assert of_both("capacity_bytes") == [1_000_000, 100]
    assert of_both("used_bytes")[0] == west["used"] > 0
    assert of_both("crossed_bytes_total")[0] == west["crossed"] > 0
    assert of_both("saved_seconds_total")[0] == pytest.approx(west["saved"], abs=1e-6)

    for name in ("failures_total", "errors", "lag_seconds"):
        assert [value > 0 for value in of_both(name)] == [False, True], name


def test_the_dashboard_shows_them_and_names_stay_text(node, tmp_path):
    with Browser(tmp_path) as browser:
        browser.emulate(1400, 1000)
        browser.get(node.url)
        browser.wait_for("#login")
        browser.find("[name=key]").send_keys(KEY[0])
        browser.find("[name=secret]").send_keys(KEY[1], Keys.ENTER)

        browser.wait_for("#transfers .state", "Whole")
        browser.wait_for("#site-cautions", "full")

        assert browser.texts("#sites td:first-child") == ["west", "tiny"]
        assert browser.texts("#transfers .file b") == [MARKUP, MARKUP]
        assert browser.texts("#site-copies img") == []
        assert all(text.count(MARKUP) <= 1 for text in browser.texts("#site-cautions p"))
        assert "estimate" in browser.texts("#site-copies")[0]

        browser.find("#logout").click()
        browser.wait_for("#login")

        assert browser.find("#transfers").get_attribute("innerHTML") == ""
        assert browser.complaints() == []
