"""A node whose tiers fill, fail and vanish under its readers."""

import json
import os
import subprocess

import pytest
from support.disks import LoopDisk
from support.driver import noise
from support.faults import wait_until
from support.node import Node
from support.tiered import MIB

OBJECT_BYTES = 1_000_000
OBJECTS = 24


class TieredNode(Node):
    """Its mount `data` has numbered objects, more of them than RAM holds."""

    def __init__(self, folder, hot_dir, hot_size="40MB", **settings):
        origin = folder / "origin"
        origin.mkdir()

        for number in range(OBJECTS):
            (origin / f"object-{number * 7919:x}").write_bytes(noise(OBJECT_BYTES, number))

        tiers = [
            {"name": "ssd", "dir": hot_dir, "size": hot_size, "latency": "1ms"},
            {"name": "hdd", "dir": folder / "hdd", "size": "100MB", "latency": "50ms"},
        ]
        cache = {"memory": "4MiB", "tiers": tiers, **settings}
        prefix = ["env", f"FOREFEED_REMOTE_PATHS={origin}"]

        super().__init__(folder / "node", {"data": origin}, prefix=prefix, cache=cache)

    def read(self, numbers):
        for number in numbers:
            assert self.get("data", f"object-{number * 7919:x}") == noise(OBJECT_BYTES, number)

    def status(self):
        return json.loads(self.ask("GET", "/-/status").body)

    def tier(self, name):
        return next(each for each in self.status()["tiering"]["tiers"] if each["name"] == name)

    def has_warned(self, text):
        return any(text in warning for warning in self.warnings())


@pytest.fixture
def disk(tmp_path):
    with LoopDisk(tmp_path, 64 * 2**20) as made:
        yield made


def test_a_full_tier_is_still_read_and_is_taken_back_when_it_has_room(tmp_path, disk):
    with TieredNode(tmp_path, disk.path) as node:
        node.read(range(8))
        wait_until(lambda: len(list(disk.path.glob("*/blocks/*/*000"))) == 8)
        ballast = disk.fill()

        node.read(range(8, 16))
        wait_until(lambda: node.has_warned("the tier ssd takes no more blocks"))
        assert node.tier("ssd")["state"] == "full"
        assert "No space left" in node.tier("ssd")["trouble"]

        node.read(range(20))
        wait_until(lambda: node.tier("hdd")["blocks"] == 12)
        assert node.tier("ssd")["read_bytes"] >= 8 * OBJECT_BYTES

        ballast.unlink()
        wait_until(lambda: node.has_warned("the tier ssd is back in service"))

        node.read(range(20, OBJECTS))
        wait_until(lambda: node.tier("ssd")["blocks"] >= 12)
        assert node.tier("ssd")["outages"] == 1


def test_a_failed_tier_is_let_go_and_comes_back_with_its_blocks(tmp_path, disk):
    with TieredNode(tmp_path, disk.path / "cache") as node:
        node.read(range(12))
        wait_until(lambda: len(list(disk.path.glob("cache/*/blocks/*/*000"))) == 12)
        subprocess.run(["sync", "--file-system", disk.path], check=True)
        disk.cut_power()

        node.read(range(4))
        wait_until(lambda: node.has_warned("the tier ssd is out of service"))
        assert node.tier("ssd")["state"] == "failed"

        node.read(range(12, OBJECTS))
        wait_until(lambda: node.tier("hdd")["blocks"] >= 12)

        wait_until(lambda: subprocess.run(["umount", disk.path]).returncode == 0)
        wait_until(lambda: "no longer mounted" in node.tier("ssd")["trouble"])
        assert os.listdir(disk.path) == []

        disk.mount_again()
        wait_until(lambda: node.tier("ssd")["state"] == "serving")

        node.read(range(4, 12))
        assert node.tier("ssd")["read_bytes"] == 8 * OBJECT_BYTES


def test_a_tier_that_is_unusable_at_the_start_joins_later(tmp_path):
    obstacle = tmp_path / "ssd"
    obstacle.touch()

    with TieredNode(tmp_path, obstacle / "cache") as node:
        assert node.has_warned("the tier ssd is out of service")
        node.read(range(4))
        wait_until(lambda: node.tier("hdd")["blocks"] == 4)

        obstacle.unlink()
        wait_until(lambda: node.tier("ssd")["state"] == "serving")

        node.read(range(4, 8))
        wait_until(lambda: node.tier("ssd")["blocks"] == 4)


def test_a_node_that_is_killed_while_blocks_move_fetches_nothing_again(tmp_path):
    with TieredNode(tmp_path, tmp_path / "ssd", "8MB", policy="lru") as node:
        node.read(range(OBJECTS))
        wait_until(lambda: len({f.name for f in tmp_path.glob("?*d/*/blocks/*/*000")}) == OBJECTS)

        for _ in range(3):
            node.read(range(OBJECTS))
            wait_until(lambda: node.status()["tiering"]["moves"] > 0)
            node.kill()
            node.start()

        node.read(range(OBJECTS))
        assert node.tier("origin")["read_bytes"] == 0


def test_read_ahead_that_a_hot_folder_turns_away_is_fetched_once(tmp_path):
    origin, content = tmp_path / "origin", noise(48 * MIB, 1)
    origin.mkdir()
    (origin / "hot").write_bytes(content[: 4 * MIB])
    (origin / "scanned").write_bytes(content)

    cache = {"memory": "16MiB", "dir": tmp_path / "cache", "size": "5MiB", "half_life": "1d"}
    prefix = ["env", f"FOREFEED_REMOTE_PATHS={origin}"]

    with Node(tmp_path / "node", {"data": origin}, prefix=prefix, cache=cache) as node:
        for _ in range(3):
            node.get("data", "hot")
        wait_until(lambda: len(list(tmp_path.glob("cache/*/blocks/*/*152"))) == 2)

        for start in range(0, len(content), MIB):
            piece = node.get("data", "scanned", Range=f"bytes={start}-{start + MIB - 1}")
            assert piece == content[start : start + MIB]

        assert json.loads(node.ask("GET", "/-/status").body)["totals"]["origin_bytes"] < 64 * MIB
