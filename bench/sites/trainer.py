"""Saves a model's state as its ranks would, with the library that lies under `Checkpointer`. Going
past PyTorch lets one process play all of them."""

import array
import json
from concurrent.futures import ThreadPoolExecutor

from forefeed import _native

from bench.cluster.checkpoints import ALL, OPTIMIZER, SHARD, WEIGHTS, open_series
from bench.sites import states
from bench.sites.workloads import RANKS, STEP, Model


def take_snapshot(model: Model, rank: int) -> _native.Snapshot:
    roles = {WEIGHTS: states.weights_of(model), OPTIMIZER: states.moments_of(model)}
    entries = []
    contents = []

    for role, shapes in roles.items():
        for name, shape in shapes.items():
            dtype, audience = ("F32", ALL) if len(shape) == 1 else ("BF16", SHARD)

            for piece in states.pieces_of(name, shape)[rank : rank + 1]:
                box = shape, piece.start, piece.extent

                entries.append((name, dtype, None, *box, role, audience, len(entries)))
                contents.append(piece.content())

    snapshot = _native.Snapshot()
    snapshot.lay_out(entries, rank, False)
    snapshot.fill(array.array("Q", [each.ctypes.data for each in contents]).tobytes(), 1)

    return snapshot


def describe_state(model: Model) -> str:
    """The notes of a state that is two dicts of tensors, "model" and "optim"."""
    trees: dict[str, dict] = {}

    for name in states.weights_of(model) | states.moments_of(model):
        top, _, key = name.partition(".")
        trees.setdefault(top, {"dict": {}})["dict"][key] = {"tensor": name}

    return json.dumps({"state": {"dict": trees}, "models": {}})


class Trainer:
    """Has its snapshots from the start, so that a save is only the upload and the commit."""

    def __init__(self, model: Model):
        self.notes = describe_state(model)
        self.snapshots = [take_snapshot(model, rank) for rank in range(RANKS)]

    def save(self, run_url: str) -> None:
        """Returns once the checkpoint is committed."""
        ticket = open_series(run_url).issue_ticket(STEP, False)

        def save_share(rank: int) -> None:
            notes = self.notes if rank == 0 else None
            open_series(run_url).save(self.snapshots[rank], ticket, rank, RANKS, notes, "{}")

        with ThreadPoolExecutor(RANKS) as pool:
            list(pool.map(save_share, range(RANKS)))
