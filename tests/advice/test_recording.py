"""Real loaders and a real node record their accesses, and the logs replay."""

import csv
import random

import forefeed as ff
import pytest
from support.datasets import pack_numbered
from support.loading import finish, make_loader, one_pass, start_reader, wait_until
from support.node import Node
from support.traces import advice

COUNT = 200
SIZE = 50_000


@pytest.fixture
def origin(tmp_path, monkeypatch):
    pack_numbered(tmp_path / "origin", COUNT, SIZE)
    monkeypatch.setenv("FOREFEED_REMOTE_PATHS", str(tmp_path / "origin"))
    return tmp_path / "origin"


def rows_of(log):
    with log.open() as file:
        return list(csv.DictReader(file))


def test_two_loaders_share_a_log_that_replays(origin, tmp_path, monkeypatch):
    log = tmp_path / "logs/accesses.csv"
    monkeypatch.setenv("FOREFEED_ACCESS_LOG", str(log))

    for reader in [start_reader(origin, epochs=2, seed=seed) for seed in (1, 2)]:
        finish(reader)

    rows = rows_of(log)
    reads = [row for row in rows if row["event"] == "read"]
    report = advice(log.read_text(), "--policy lru --hot-size 200%")

    assert {row["version"] for row in rows} == {"1"}
    assert len({row["plan"] for row in reads if row["next_tick"]}) == 2
    assert report["trace"]["reads"] == len(reads)
    assert report["trace"]["distinct_bytes"] == pytest.approx(COUNT * SIZE, rel=0.05)
    assert report["trace"]["read_bytes"] == sum(int(row["bytes"]) for row in reads)
    assert report["trace"]["read_bytes"] >= 2 * COUNT * SIZE
    assert report["layouts"][0]["fetched_bytes"] == report["trace"]["distinct_bytes"]


def test_a_log_that_cannot_be_written_is_a_warning(origin, tmp_path, monkeypatch):
    monkeypatch.setenv("FOREFEED_ACCESS_LOG", str(tmp_path))

    with pytest.warns(Warning) as caught, make_loader(ff.Dataset(origin)) as loader:
        wait_until(lambda: one_pass(loader) and len(caught) > 0)

    assert len(caught) == 1
    assert f"cannot record accesses in {tmp_path}: opening: Is a" in str(caught[0].message)


def test_a_node_records_what_it_served(origin, tmp_path):
    draw = random.Random(4)
    names = [draw.choice(["apple", "pear", "quince", "fig", "plum", "lime"]) for _ in range(40)]
    log = tmp_path / "accesses.csv"

    for name in names:
        (origin / name).write_bytes(bytes(SIZE))

    node = Node(tmp_path / "node", {"data": str(origin)})
    node.config["cache"]["record"] = str(log)

    with node:
        for name in names:
            node.get("data", name)

    report = advice(log.read_text(), "--policy learned --hot-size 1GB --memory 256MB")

    assert (report["trace"]["reads"], report["trace"]["read_bytes"]) == (40, 40 * SIZE)
    assert report["layouts"][0]["hit_rate"] == (40 - 6) / 40
