"""A node with a site: its routes, who may use them, and its reloads."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.faults import Gate, wait_until
from support.node import KEY, Node
from support.saves import names_in, save
from support.serving import Serving
from support.site_nodes import (
    assert_holds_weights,
    await_steps,
    granted,
    offers_of,
    post,
    report_of,
    site_at,
    whole_copy,
)

ROUTES = ["notices", "surveys", "copies"]

READER = ("reader", "reader-secret")
EVALUATOR = ("evaluator", "evaluator-secret")
TEAM = ("team", "team-secret")

KEYS = [
    {"id": KEY[0], "secret": KEY[1]},
    {"id": READER[0], "secret": READER[1], "read_only": True},
    {"id": EVALUATOR[0], "secret": EVALUATOR[1], "mounts": ["runs", "west"]},
    {"id": TEAM[0], "secret": TEAM[1], "mounts": ["other"]},
]


@pytest.fixture
def run(tmp_path):
    save(tmp_path / "runs/a", 10)
    return tmp_path / "runs/a"


@pytest.fixture
def node(tmp_path, run):
    (tmp_path / "other").mkdir()
    mounts = {"runs": run.parent, "other": {"url": tmp_path / "other", "anonymous": True}}

    with Node(tmp_path / "node", mounts, keys=KEYS, sites=[site_at(tmp_path / "copies")]) as made:
        yield made


def sources_of(node, key=KEY):
    return {each["run"]: each["source"] for each in report_of(node, key)["runs"]}


def test_one_option_makes_a_site_whose_copies_the_node_serves(tmp_path, run, monkeypatch):
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))

    with Serving(tmp_path, run.parent, "--site", tmp_path / "new/copies") as node:
        offer = whole_copy(node, "s3://runs/a/", 10)
        key = Path(offer["folder"]).relative_to(tmp_path / "new")

        assert node.ready["sites"] == ["copies"]
        assert json.loads(node.ask("GET", "/-/mounts").body)["sites"] == ["copies"]
        assert node.ask("GET", f"/{key}/manifest.json").status == 200
        assert node.ask("PUT", "/copies/file", body=b"x").status == 403

        assert offers_of(node, run)[10]["folder"] == offer["folder"]
        assert list(sources_of(node)) == [str(run)]
        assert node.warnings() == []

    assert_holds_weights(offer)


def test_a_node_without_sites_says_so(tmp_path):
    with Node(tmp_path / "node", {"runs": "s3://bucket"}) as node:
        for route in ROUTES:
            status, answer = post(node, route, "s3://bucket/a")
            assert (status, "has no site" in answer["error"]) == (404, True)

        assert node.ask("GET", "/-/sites").status == 404
        assert "sites" not in json.loads(node.ask("GET", "/-/mounts").body)


def test_a_key_reaches_only_its_own_runs_and_sites(tmp_path, node, run):
    name = offers_of(node, run)[10]["name"]

    def statuses(key, url=run):
        return [post(node, route, url, key, name=name)[0] for route in ROUTES]

    assert statuses(EVALUATOR) == [200, 200, 200]
    assert statuses(READER) == [403, 200, 200]
    assert statuses(TEAM) == statuses(None) == [403, 403, 403]

    assert post(node, "notices", "s3://other/b", TEAM, schedule={"every": 1})[0] == 200
    assert "may not read the site west" in post(node, "surveys", "s3://other/b", TEAM)[1]["error"]
    assert post(node, "notices", "s3://other/b", EVALUATOR)[0] == 403

    (tmp_path / "runs/link").symlink_to(tmp_path / "node")
    assert statuses(KEY, "s3://runs/link/absent") == statuses(KEY, tmp_path / "node") == [403] * 3

    assert list(sources_of(node, EVALUATOR)) == [str(run)]
    assert list(sources_of(node, TEAM)) == [str(tmp_path / "other/b")]
    assert report_of(node, TEAM)["sites"] == report_of(node, TEAM)["transfers"] == []


def test_a_mistake_in_a_request_is_named(node, run):
    for url, members, cause in [
        ("a", {}, "whole URL"),
        (run, {"site": "east"}, "no site east; the node has west"),
        (run, {"schedule": {"evry": 1}}, "evry"),
        ("s3://west/a", {}, "within the site west"),
    ]:
        status, answer = post(node, "notices", url, **members)
        assert (status, cause in answer["error"]) == (400, True), answer

    for body in (b"", b"{", b"[]", b"\xff"):
        assert node.ask("POST", "/-/sites/copies", body=body).status == 400

    assert node.ask("GET", "/-/sites/copies").status == 405
    assert sources_of(node) == {}


def test_a_notice_outlasts_the_node(node, run):
    granted(node, "notices", run, schedule={"every": 20})
    node.kill()

    save(run, 20)
    node.start()
    await_steps(node, "whole", [20])


@pytest.mark.parametrize("read_only", [False, True])
def test_only_a_writable_mount_gets_a_booking(tmp_path, run, read_only):
    mounts = {"runs": {"url": run.parent, "read_only": read_only}}
    config = {"sites": [site_at(tmp_path / "copies")], "evaluations": [{"run": run, "every": 10}]}
    before = names_in(run)

    with Node(tmp_path / "node", mounts, **config) as node:
        await_steps(node, "whole", [10])
        wait_until(lambda: report_of(node)["runs"][0]["booked"] != read_only)

    assert (names_in(run) == before) == read_only


def test_a_reload_changes_evaluations_but_not_sites(tmp_path, node, run):
    node.config["evaluations"] = [{"run": "s3://runs/a", "steps": [10], "ttl": "1d"}]
    assert node.reload()["event"] == "reloaded"

    await_steps(node, "whole", [10])
    assert report_of(node)["runs"][0]["schedule"]["ttl"] == 86400

    node.config["sites"] = [site_at(tmp_path / "moved"), site_at(tmp_path / "new", "east")]
    node.config["evaluations"].append({"run": "s3://runs/b", "site": "east", "every": 1})
    node.reload()
    mounts = json.loads(node.ask("GET", "/-/mounts").body)["mounts"]

    assert node.warnings()[-1].endswith("sites take effect after a restart")
    assert [mount["url"] for mount in mounts[2:]] == [str(tmp_path / "copies")]
    assert sources_of(node) == {str(run): "config"}

    del node.config["evaluations"]
    node.reload()
    assert "config" not in sources_of(node).values()


def test_reads_of_manifests_teach_an_interval(node, run):
    for step in (20, 30):
        save(run, step)

    for manifest in sorted(run.glob("*/manifest.json")):
        node.get("runs", str(manifest.relative_to(run.parent)))

    wait_until(lambda: [each["interval"] for each in report_of(node)["runs"]] == [10])
    save(run, 40)
    wait_until(lambda: offers_of(node, run)[40]["state"] == "whole")

    copy = offers_of(node, run)[40]["folder"].partition("/copies/")[2]
    node.get("west", f"{copy}/manifest.json")
    assert sources_of(node) == {str(run): "learned"}


def test_a_node_that_stops_ends_the_requests_that_wait(tmp_path, bucket, proxy):
    sites = [site_at(tmp_path / "copies")]

    with Gate() as gate, Node(tmp_path / "node", {"runs": bucket.url}, sites=sites) as node:
        proxy.inject(gate, times=None)

        with ThreadPoolExecutor() as pool:
            asked = pool.submit(post, node, "surveys", f"{bucket.url}/a")
            gate.wait()

            assert node.stop() == 0
            assert asked.result()[0] == 503


def test_a_profile_reaches_a_bucket_at_another_endpoint(
    tmp_path, bucket, secure_minio, monkeypatch
):
    far = secure_minio.make_bucket()
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(
        f"[profile far]\nendpoint_url = {secure_minio.url}\nregion = eu-north-1\n"
        f"aws_access_key_id = {secure_minio.access_key}\n"
        f"aws_secret_access_key = {secure_minio.secret_key}\n"
    )
    monkeypatch.setenv("AWS_CA_BUNDLE", str(secure_minio.certificate.public))
    save(f"{bucket.url}/a", 10)

    sites = [site_at(far.url, profile="far")]

    with Node(tmp_path / "node", {"runs": bucket.url}, sites=sites) as node:
        offer = whole_copy(node, f"{bucket.url}/a", 10)
        assert len(json.loads(node.ask("GET", "/-/mounts").body)["mounts"]) == 1

    secure_minio.set_variables(monkeypatch)
    assert_holds_weights(offer)
    far.remove()
