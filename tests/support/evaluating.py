"""A run in a bucket, a node with a site for it, and states whose parts can be told apart."""

import contextlib
from pathlib import Path

import torch
from forefeed.torch import Checkpointer
from support.node import KEY, Node

ELEMENTS = 50_000
PART_BYTES = 4 * ELEMENTS


def state_of(seed):
    """Two models and an optimizer's state, each of PART_BYTES."""
    parts = {
        key: {"w": torch.arange(ELEMENTS, dtype=torch.int32) * 1000 + seed * 10 + number}
        for number, key in enumerate(["model", "teacher", "optim"])
    }
    return parts | {"seed": seed}


def save(url, *steps, seed=None, **options):
    with Checkpointer(url, **options) as checkpointer:
        for step in steps:
            checkpointer.save(step, state_of(step if seed is None else seed)).wait()


def load(url, *keys, step=None, urgency=None, **options):
    """Returns the seed and the counters, and fails unless all that was read has that seed."""
    state = {key: state_of(0)[key] for key in (*keys, "seed")}

    with Checkpointer(url, **options) as checkpointer:
        checkpointer.load(state, step, urgency=urgency)

    for key in keys:
        assert torch.equal(state[key]["w"], state_of(state["seed"])[key]["w"])
    return state["seed"], checkpointer.stats()


def parts_in(count_bytes):
    """Manifests come to less than one."""
    return count_bytes // PART_BYTES


def copied_steps(site):
    manifests = Path(site).glob("*/step-*/manifest.json")
    return sorted(int(path.parent.name.split("-")[1]) for path in manifests)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-2] ^= 1
    path.write_bytes(content)


def set_up_clients(monkeypatch):
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    monkeypatch.setenv("FOREFEED_CACHE_SIZE", "0")
    monkeypatch.setenv("FOREFEED_HEDGE_AFTER", "0s")


@contextlib.contextmanager
def site_node(folder, bucket, monkeypatch, **settings):
    """Its site is `folder / "site"`, which clients take for a distant one. It looks at a run only
    when it is asked or told, unless the settings have a `poll`."""
    site = {"name": "west", "url": str(folder / "site"), "poll": "1h", **settings}

    with Node(folder / "node", {"runs": bucket.url}, sites=[site]) as node:
        monkeypatch.setenv("FOREFEED_REMOTE_PATHS", site["url"])
        yield node
