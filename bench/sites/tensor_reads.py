"""Reads a sample of the weights one tensor after another, as a loader without a plan would."""

import contextlib
import http.client
import time
from concurrent.futures import ThreadPoolExecutor

from bench.checkpoint.workloads import bytes_of
from bench.harness.errors import require
from bench.harness.results import Reading
from bench.harness.servers import BUCKET
from bench.sites import states
from bench.sites.stage import Stage
from bench.sites.workloads import RANKS

PATIENCE_SECONDS = 60

# A path, an offset and a length.
Range = tuple[str, int, int]


def choose_sample(stage: Stage) -> list[str]:
    """Evenly spaced in the order of size, and then put back into the model's."""
    shapes = states.weights_of(stage.model)
    by_size = sorted(shapes, key=lambda name: bytes_of(shapes[name]))
    spacing = len(by_size) // stage.workload.sampled_tensors
    chosen = set(by_size[spacing // 2 :: spacing])

    return [name for name in shapes if name in chosen]


def ranges_of(manifest: dict, attempt: str, name: str) -> list[Range]:
    tensor = manifest["tensors"][name]

    return [
        (
            f"/{BUCKET}/{attempt}/{manifest['files'][piece['file']]['name']}",
            piece["offset"],
            bytes_of(piece.get("extent", tensor["shape"])),
        )
        for piece in sorted(tensor["pieces"], key=lambda piece: piece.get("start", []))
    ]


def fetch(connection: http.client.HTTPConnection, wanted: Range) -> bytes:
    path, offset, length = wanted

    connection.request("GET", path, headers={"Range": f"bytes={offset}-{offset + length - 1}"})
    return connection.getresponse().read()


def read_in_turn(stage: Stage, tensors: list[list[Range]]) -> tuple[float, list[bytes]]:
    """A tensor's shards are read at once, over connections that are open already."""
    address = (stage.link.near.address, stage.origin.store.port)

    with (
        stage.link.far.entered(),
        ThreadPoolExecutor(RANKS) as pool,
        contextlib.ExitStack() as ends,
    ):
        connections = [http.client.HTTPConnection(*address, PATIENCE_SECONDS) for _ in range(RANKS)]
        list(pool.map(http.client.HTTPConnection.connect, connections))

        for connection in connections:
            ends.callback(connection.close)

        started = time.monotonic()
        contents = [b"".join(pool.map(fetch, connections, ranges)) for ranges in tensors]

        return time.monotonic() - started, contents


def measure(stage: Stage) -> Reading:
    shapes = states.weights_of(stage.model)
    names = choose_sample(stage)

    with stage.origin.run(stage.model) as run:
        manifest, attempt = stage.origin.manifest(run), stage.origin.attempt(run)
        seconds, contents = read_in_turn(
            stage, [ranges_of(manifest, attempt, name) for name in names]
        )

    for name, content in zip(names, contents, strict=True):
        is_same = content == states.content_of(name, shapes[name]).tobytes()
        require(is_same, f"{name} was read with other bytes than were saved")

    note = f"EXTRAPOLATED from {len(names)} tensors in {seconds:.1f} s"
    return Reading(seconds * len(shapes) / len(names), note)
