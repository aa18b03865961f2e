"""A node with two small tiers, and the commands that speak to it."""

import json
import os
import subprocess
from pathlib import Path

from support.datasets import content_of
from support.node import KEY, PATIENCE_SECONDS, Node, wait_until
from support.programs import find_built
from support.watching import TOKEN, status_of

MIB = 1 << 20


def tiered_cache(folder: Path, hot: str = "32MiB", cold: str = "32MiB", **more) -> dict:
    """Both folders are on one disk, so their latencies are set."""
    tiers = [
        {"name": "ssd", "dir": folder / "ssd", "size": hot, "price": 0.8, "latency": "0.1ms"},
        {"name": "hdd", "dir": folder / "hdd", "size": cold, "price": 0.15, "latency": "10ms"},
    ]
    return {"memory": "16MiB", "tiers": tiers, "migration": {"rate": "1GB/s"}, **more}


def tiered_node(folder: Path, url: object, **config) -> Node:
    """Its mount is `data`."""
    config = {"cache": tiered_cache(folder), "metrics_token": TOKEN, **config}
    return Node(folder / "node", {"data": url}, **config)


def fill(bucket, prefix: str, count: int, size: int = 2 * MIB) -> dict[str, bytes]:
    objects = {
        f"{prefix}/{number:02}": content_of(f"{prefix}{number}", size) for number in range(count)
    }

    for key, content in objects.items():
        bucket.put(key, content)
    return objects


def read_all(node: Node, objects: dict[str, bytes]) -> None:
    for key, content in objects.items():
        assert node.get("data", key) == content


def fetched_bytes(proxy, path: str = "") -> int:
    return sum(each.bytes for each in proxy.requests if each.status == 206 and path in each.path)


def tiers_of(node: Node) -> dict[str, dict]:
    return {tier["name"]: tier for tier in status_of(node)["tiering"]["tiers"]}


def run(node: Node, *words: object, code: int = 0, key=KEY) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [find_built("forefeed"), *map(str, words), "--node", node.url],
        env={**os.environ, "FOREFEED_KEY": ":".join(key)},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )

    assert result.returncode == code, result.stdout + result.stderr
    return result


def answer_of(node: Node, *words: object, **options) -> dict:
    return json.loads(run(node, *words, "--json", **options).stdout)


def call(node: Node, path: str, *urls: object, key=KEY) -> tuple[int, dict]:
    """With URLs it is a POST."""
    body = json.dumps({"urls": urls}).encode() if urls else None
    reply = node.ask("POST" if urls else "GET", path, body=body, key=key)

    return reply.status, json.loads(reply.body)


def pins_of(node: Node, key=KEY) -> dict[str, dict]:
    return {pin["url"]: pin for pin in call(node, "/-/pins", key=key)[1]["pins"]}


def await_pin(node: Node, url: str, **wanted: object) -> dict:
    wait_until(lambda: wanted.items() <= pins_of(node).get(url, {}).items())
    return pins_of(node)[url]
