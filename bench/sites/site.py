"""A node with one site, at the far end of the link."""

import json
import time
from pathlib import Path

from support.network import Host
from support.node import Node

from bench.harness import folders, usage
from bench.harness.errors import require
from bench.harness.servers import BUCKET
from bench.sites.origin import RUNS, Run
from bench.sites.workloads import STEP

POLL = "1s"
WATCH_SECONDS = 0.05
COPY_SECONDS_MAX = 180


def schedule(run: Run, pattern: str = "*") -> dict:
    """Of every step that is saved. It takes the weights by default."""
    return {"run": run.url, "every": STEP} | ({} if pattern == "*" else {"tensors": [pattern]})


class Site(Node):
    """Has its defaults, but for how often it looks at the origin."""

    def __init__(self, place: Host, folder: Path, schedules: list[dict]):
        self.place = place

        super().__init__(
            folder,
            {"runs": f"s3://{BUCKET}/{RUNS}"},
            host=place.address,
            cache={"dir": folder / "cache"},
            sites=[{"name": "far", "url": folders.make_empty(folder / "copies"), "poll": POLL}],
            evaluations=schedules,
        )

    def start(self) -> "Site":
        with self.place.entered():
            return super().start()

    def disk_read_bytes(self) -> int:
        return usage.disk_read_bytes(self.process.pid)

    def transfers(self) -> dict[str, dict]:
        """By the URL of their run. Asking sends nothing over the link."""
        with self.place.entered():
            reply = self.ask("GET", "/-/sites")

        require(reply.status == 200, f"the site answered {reply.status} when asked for its status")
        return {each["run"]: each for each in json.loads(reply.body)["transfers"]}

    def await_copy(self, run: Run) -> dict:
        deadline = time.monotonic() + COPY_SECONDS_MAX

        while (transfer := self.transfers().get(run.url, {})).get("state") != "whole":
            require(transfer.get("state") != "failed", f"a copy failed: {transfer.get('error')}")
            require(time.monotonic() < deadline, f"a copy took more than {COPY_SECONDS_MAX} s")
            time.sleep(WATCH_SECONDS)

        return transfer
