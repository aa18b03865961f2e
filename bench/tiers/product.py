"""Runs the `forefeed` command as a user does: the simulator, and a node with two folders."""

import contextlib
import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.gateway import programs
from bench.harness import environments
from bench.harness.errors import require
from bench.harness.servers import HOST
from bench.harness.settings import Settings
from bench.tiers.traces import Trace
from bench.tiers.workloads import HOT_LATENCY, WARM_LATENCY

POLICIES = ("learned", "heat", "lru", "frequency")


def forefeed(*words: object) -> dict:
    key = {"FOREFEED_KEY": f"{environments.ACCESS_KEY}:{environments.SECRET_KEY}"}
    command = [programs.forefeed(), *map(str, words), "--json"]
    done = subprocess.run(
        command, env=environments.variables() | key, capture_output=True, text=True
    )

    require(done.returncode == 0, f"forefeed {words[0]}: {done.stderr.strip()}")
    return json.loads(done.stdout)


def simulate(trace: Trace, *words: object) -> dict:
    """Checks that the simulator has read what the peers are given."""
    report = forefeed("simulate", "tiers", trace.path, *words)
    found = report["trace"]["reads"], report["trace"]["read_bytes"]
    expected = len(trace.keys), trace.read_bytes

    require(found == expected, f"the simulator counts reads and bytes of {found}, not {expected}")
    return report


def simulate_each(
    trace: Trace, policies: Sequence[str], hot_bytes: int, warm_bytes: int, *more: object
) -> dict[str, dict]:
    """The layout of each policy, with the default thresholds."""
    sizes = ["--hot-size", hot_bytes, "--warm-size", warm_bytes]
    layouts = simulate(trace, "--policy", ",".join(policies), *sizes, *more)["layouts"]

    require(len(layouts) == len(policies), f"the simulator tried {len(layouts)} layouts")
    return {layout["policy"]: layout for layout in layouts}


def simulate_one(trace: Trace, policy: str, hot_bytes: int, warm_bytes: int, *more: object) -> dict:
    return simulate_each(trace, [policy], hot_bytes, warm_bytes, *more)[policy]


@dataclass(frozen=True)
class Node(programs.Server):
    """With the commands that ask it."""

    def command(self, *words: object) -> dict:
        return forefeed(*words, "--node", f"http://{HOST}:{self.port}")

    def tiering(self) -> dict:
        return self.command("status")["tiering"]


@contextlib.contextmanager
def node(origin_url: str, hot_bytes: int, warm_bytes: int, **cache: object) -> Iterator[Node]:
    def tier(folder: Path, name: str, size_bytes: int, latency: str) -> Settings:
        return {"name": name, "dir": str(folder / name), "size": size_bytes, "latency": latency}

    with programs.scratch_folder() as folder:
        cache["tiers"] = [
            tier(folder, "hot", hot_bytes, HOT_LATENCY),
            tier(folder, "warm", warm_bytes, WARM_LATENCY),
        ]

        with programs.node(origin_url, cache, {"fresh_for": "1h"}) as server:
            yield Node(**vars(server))


def moved_bytes(tiering: dict) -> int:
    return sum(tier["promoted_bytes"] + tier["demoted_bytes"] for tier in tiering["tiers"])
