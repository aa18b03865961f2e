"""A node follows its rules by itself."""

import json

import forefeed as ff
from support import offloading
from support.command import forefeed
from support.faults import wait_until
from support.lifecycle import names, outcomes, rule
from support.node import KEY, Node, refusal_of


def status_of(node):
    return json.loads(node.ask("GET", "/-/status").body)["lifecycle"]


def test_a_rule_is_followed_from_the_reload_that_applies_it(folders, monkeypatch):
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    folders.origin.put("old/a", b"text")
    rules = [rule("move", "0s", "old", apply=False)]

    with folders.node(lifecycle=rules) as node:
        wait_until(lambda: status_of(node)["last_pass"]["proposed"] == 1)
        assert folders.origin.everything() == ["old/a"]

        rules[0]["apply"] = True
        assert node.reload()["event"] == "reloaded"
        wait_until(lambda: status_of(node)["last_pass"]["done"] == 1)

        assert outcomes(node.events("lifecycle")) == [("old/a", "move", "done")]
        assert (names(folders.origin), node.get("data", "old/a")) == ([], b"text")
        assert b'lifecycle_bytes_total{action="move"} 4\n' in node.ask("GET", "/-/metrics").body
        assert "move    1 objects, 4 B" in forefeed("status", "--node", node.url).stdout

        rules[0]["action"] = "expire"
        node.reload()
        wait_until(lambda: status_of(node)["actions"]["expire"] == {"objects": 1, "bytes": 4})
        assert refusal_of(node.get, "data", "old/a") == "NoSuchKey"


def test_what_is_unread_is_demoted_also_on_a_read_only_mount(buckets, proxy):
    for name in ["read", "unread"]:
        buckets.origin.put(name, bytes(100_000))
    buckets.mount |= {"read_only": True, "only_through_nodes": True}

    with buckets.tiered_node() as node:
        for name in ["read", "unread"]:
            node.get("data", name)

        # Reads are watched from the first of these on.
        for after in ["30d", "1s"]:
            node.config["lifecycle"] = [rule("demote", after)]
            node.reload()
            node.get("data", "read")

        wait_until(lambda: node.events("lifecycle"))
        passes = status_of(node)["passes"]
        wait_until(lambda: status_of(node)["passes"] > passes + 1)

    assert outcomes(node.events("lifecycle")) == [("unread", "demote", "done")]
    assert {request.method for request in proxy.requests} <= {"GET", "HEAD"}


def test_a_rule_may_not_change_what_another_mount_has(folders, tmp_path):
    mounts = {"data": folders.mount, "view": {"url": folders.origin.url("set"), "read_only": True}}
    node = Node(tmp_path / "runner", mounts, lifecycle=[rule("expire")])
    node.write_config()

    errors = forefeed("lifecycle", "--config", node.folder / "node.yaml", code=2).stderr
    assert "this rule would also change the mount view" in errors


def test_a_node_transforms_a_moved_dataset(buckets, monkeypatch):
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    monkeypatch.setenv("FOREFEED_OFFLOAD_LATENESS", "1h")
    options = {"shuffle": False, "batch_size": 2}
    expected = offloading.local_batches(offloading.pack(buckets.origin.url("set")), 1, **options)
    buckets.rules = [rule("move")]
    buckets.on_day(91)

    with buckets.node(transforms=offloading.NEVER_BUSY) as node:
        dataset = ff.Dataset(buckets.origin.url("set"), nodes=node.url)

        with offloading.open_loader(dataset, nodes=node.url, offload=True, **options) as loader:
            assert offloading.contents_of(next(iter(loader))) == expected[0]
            assert loader.stats()["offloaded"] >= 2
