"""An origin with a cold store, and rules that are followed on a clock that is set ahead."""

import json
import subprocess
from pathlib import Path

from support.faults import wait_until
from support.node import Node
from support.programs import find_built, find_drive_program

OWN = ".forefeed-lifecycle/"
SIGNPOST = "forefeed.moved"

GOLDEN = Path(__file__).parents[1] / "golden"

# A mark whose time is long past.
RUN_OUT = b'{"checksum":"3a31823c4d4d5e5b","format":"forefeed-mark","version":1,"until_ns":1}'


def rule(action, after="90d", prefix="/", **more):
    applies = {} if action == "demote" else {"apply": True}
    return {"mount": "data", "prefix": prefix, "action": action, "after": after, **applies, **more}


def is_tenure(name):
    return name.startswith(f"{OWN}tenures/")


def contents(place):
    """Of all but the rules' own documents."""
    return {name: place.get(name) for name in place.everything() if not name.startswith(OWN)}


def names(place):
    return [name for name in place.everything() if not name.startswith(OWN)]


def outcomes(deeds):
    return sorted((deed["name"], deed["action"], deed["outcome"]) for deed in deeds)


class Estate:
    """The mount `data` is the place `origin`, and its cold store is the place `cold`."""

    def __init__(self, folder, origin, cold):
        self.folder = folder
        self.origin = origin
        self.cold = cold
        self.mount = {"url": origin.root, "cold_store": cold.root}
        self.rules = []

    def node(self, name="node", **config):
        return Node(self.folder / name, {"data": self.mount}, **config)

    def tiered_node(self, **config):
        """It has two folders, and makes its passes often."""
        tiers = [
            {"name": name, "dir": self.folder / name, "size": "1GB"} for name in ("ssd", "hdd")
        ]
        return self.node(cache={"tiers": tiers}, lifecycle_period="200ms", **config)

    def config(self):
        node = self.node("runner", lifecycle=self.rules)
        node.write_config()
        return node.folder / "node.yaml"

    def start(self, *words):
        words = [find_drive_program("drive_rules"), self.config(), *map(str, words)]
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def on_day(self, day, error=None):
        """Makes a pass, and returns its deeds."""
        return finish(self.start("pass", day), error)

    def kill_at(self, gate, day):
        """Kills a pass once the gate has one of its requests, and lets its tenure run out. False if
        the pass ends before that."""
        process = self.start("pass", day)
        wait_until(lambda: gate.reached.is_set() or process.poll() is not None)
        process.kill()
        process.communicate()

        if gate.reached.is_set():
            self.origin.put(max(filter(is_tenure, self.origin.everything())), RUN_OUT)
        return gate.reached.is_set()

    def watch(self, first_day, last_day, *reads):
        """As a node that ran for those days would. Each read is a day and a key."""
        finish(self.start("watch", first_day, last_day, *(part for read in reads for part in read)))

    def command(self, *words, code=0):
        words = [find_built("forefeed"), "lifecycle", "--config", self.config(), *words]
        result = subprocess.run(words, capture_output=True, text=True)

        assert result.returncode == code, result.stderr
        return result


def finish(process, error=None):
    output, errors = process.communicate()

    assert process.returncode == (error is not None), errors
    assert (error or "") in errors
    return [json.loads(line) for line in output.splitlines()]
