"""Sites in a cluster: one member copies each run, any member answers, and another takes over."""

import json

import pytest
from support.cluster import Cluster
from support.command import forefeed
from support.etcd import Etcd
from support.faults import Gate, wait_until
from support.node import KEY
from support.saves import TWO_PARTS, save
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
from support.watching import VIEWER, keys_with_viewer


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as server:
        yield server


@pytest.fixture
def run(bucket):
    return f"{bucket.url}/a"


@pytest.fixture
def cluster(tmp_path, etcd, bucket, proxy):
    config = {"sites": [site_at(tmp_path / "copies")], "keys": keys_with_viewer("west")}

    with Cluster(tmp_path, etcd, {"runs": bucket.url}, 3, config) as made:
        yield made


def copier_in(nodes):
    wait_until(lambda: any(report_of(node)["transfers"] for node in nodes))
    [copier] = [node for node in nodes if report_of(node)["transfers"]]
    return copier


def sites_of(node, key=KEY):
    return json.loads(node.ask("GET", "/-/cluster", key=key).body)["sites"]


def test_every_member_answers_for_the_one_that_copies(cluster, run, monkeypatch):
    save(run, 10)
    offers = [whole_copy(node, run, 10) for node in cluster]
    owner = copier_in(cluster)
    other = next(node for node in cluster if node is not owner)

    assert offers == [offers[0]] * 3
    assert_holds_weights(offers[0], nodes="")
    assert post(other, "copies", run)[0] == post(owner, "copies", run)[0] == 400

    wait_until(lambda: sites_of(other)["sites"][0]["copies"] == 1)
    assert [each["node"] for each in sites_of(other)["transfers"]] == [owner.name]
    assert sites_of(other, VIEWER)["transfers"] == sites_of(other, VIEWER)["runs"] == []

    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    assert f"{run}, by {owner.name}" in forefeed("status", "--node", other.url).stdout

    # A request that has been passed on goes no further.
    body = json.dumps({"survey": {"run": run}}).encode()
    assert other.ask("POST", "/-/peer/sites", body=body, key=cluster.peer_key).status == 421


def test_a_draining_member_hands_its_runs_on(cluster, run):
    for node in cluster:
        node.config["evaluations"] = [{"run": run, "every": 10}]
        node.reload()

    save(run, 10)
    owner = copier_in(cluster)
    others = [node for node in cluster if node is not owner]

    await_steps(owner, "whole", [10])
    assert owner.ask("PUT", f"/-/cluster/draining/{owner.name}").status == 200
    await_steps(owner, "whole", [])
    save(run, 20)

    wait_until(lambda: sum(report_of(node)["sites"][0]["copies"] for node in others) == 1)
    assert report_of(owner)["sites"][0]["copies"] == 1
    assert [offer["state"] for offer in offers_of(owner, run).values()] == ["whole", "whole"]


def test_a_copy_ends_although_its_owner_is_killed_midway(cluster, run, proxy):
    save(run, 10, TWO_PARTS)

    with Gate() as gate:
        proxy.inject(gate, method="GET", path=".safetensors", times=None)
        granted(cluster[0], "notices", run, schedule={"every": 10})
        gate.wait()

        assert all(report_of(node)["runs"][0]["source"] == "notice" for node in cluster)
        copier_in(cluster).kill()
        proxy.reset()

    # It is still a member, so each answers in its place.
    assert [list(offers_of(node, run)) for node in cluster.running()] == [[10], [10]]

    cluster.await_members(2)
    wait_until(lambda: offers_of(cluster.running()[0], run)[10]["state"] == "whole")
    assert_holds_weights(offers_of(cluster.running()[1], run)[10], TWO_PARTS, nodes="")


def test_an_owner_that_hangs_is_passed_over(cluster, run):
    save(run, 10)
    whole_copy(cluster[0], run, 10)

    owner = copier_in(cluster)
    other = next(node for node in cluster if node is not owner)
    owner.pause()

    assert offers_of(other, run)[10]["state"] == "whole"
