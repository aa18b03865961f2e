"""Runs a case. Each rank is forked from a server that has imported PyTorch, into a network
namespace of its own, where a web server on loopback is its storage."""

import contextlib
import gc
import io
import multiprocessing.connection
import multiprocessing.forkserver
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from support import faults
from support.network import DEVICE, Network, join_namespace, own_namespace
from support.servers import WebServer

from bench.doctor.gloo_cases import (
    BATCH,
    HEALTHY_STEP_SECONDS,
    SAMPLE_BYTES,
    SHAPES,
    STEP_SECONDS,
    WIDTH,
    Case,
)
from bench.harness import environments, folders
from bench.harness.errors import BenchError, require

TRAINER = "bench.doctor.gloo_trainer"
DATASET = folders.DATA / "doctor-samples"
SAMPLES = 8192
CLASSES = 10

# So small that a loader reads only a few steps ahead, in a job of a few seconds.
SHARD_BYTES = 160_000

GRADIENT_BYTES = 4 * WIDTH * (WIDTH + 1)

PATIENCE_SECONDS = 300

# Their recorders write once a second, so the other ranks show a wait of 1.5 s at least.
HANG_SECONDS = 2.6


def be_rank(function: str, namespace: str, place: tuple, pipe, *arguments: object) -> None:
    trainer = sys.modules[TRAINER]

    # A collection would visit, and so copy, every page of what the server has imported.
    gc.freeze()
    join_namespace(namespace)
    os.environ["GLOO_SOCKET_IFNAME"] = DEVICE

    getattr(trainer, function)(trainer.Seat(*place, pipe.send), *arguments)


def sample_of(number: int) -> dict[str, object]:
    file = io.BytesIO()
    np.save(file, np.random.default_rng(number).random(SAMPLE_BYTES // 4, np.float32))

    return {"npy": file.getvalue(), "cls": number % CLASSES}


def pack_samples() -> None:
    import forefeed

    samples = map(sample_of, range(SAMPLES))

    with contextlib.suppress(forefeed.ExistsError):
        forefeed.pack(samples, DATASET, shard_size=SHARD_BYTES)


class Cluster:
    def __init__(self, network: Network):
        self._network = network

    def run(self, case: Case, folder: Path, function: str = "train", *arguments: object) -> list:
        """Returns what the ranks announced. The logs are under `folder`, in "trace"."""
        context = multiprocessing.get_context("forkserver")
        pipe, ranks_pipe = context.Pipe(duplex=False)
        ranks = []

        with contextlib.ExitStack() as stack:
            stack.callback(self._network.restore)
            self._throttle_link(case)

            for rank, host in enumerate(self._network.hosts[: case.world_size]):
                with host.entered():
                    storage = stack.enter_context(WebServer(DATASET))
                    namespace = stack.enter_context(open(own_namespace(), "rb"))

                self._throttle_storage(case, rank, storage)
                path = f"/proc/{os.getpid()}/fd/{namespace.fileno()}"
                given = (function, path, (case, rank, folder, storage.url), ranks_pipe, *arguments)
                ranks.append(context.Process(target=be_rank, args=given))

            for rank in ranks:
                rank.start()
                stack.callback(rank.join)

            for rank in ranks:
                stack.callback(rank.kill)

            return self._watch(case, ranks, pipe)

    def _throttle_link(self, case: Case) -> None:
        """A ring all-reduce then takes all of the longer step that the sleep leaves."""
        if case.fault == "link":
            ring_bytes = 2 * GRADIENT_BYTES * (case.replicas - 1) / case.replicas
            seconds = case.factor * HEALTHY_STEP_SECONDS - STEP_SECONDS

            self._network.hosts[case.rank].cap(ring_bytes / seconds)

    @staticmethod
    def _throttle_storage(case: Case, rank: int, storage: WebServer) -> None:
        if case.fault == "storage" and rank == case.rank:
            bytes_per_second = BATCH * SAMPLE_BYTES / (case.factor * HEALTHY_STEP_SECONDS)
            storage.inject(faults.throttle(bytes_per_second), times=None, path=".tar")

    @staticmethod
    def _watch(case: Case, ranks: list, pipe) -> list:
        if case.kind == "hang":
            multiprocessing.connection.wait([pipe, *(r.sentinel for r in ranks)], PATIENCE_SECONDS)
            time.sleep(HANG_SECONDS)
            require(pipe.poll() and all(r.is_alive() for r in ranks), f"{case.name} did not hang")
            return []

        running = {rank.sentinel: rank for rank in ranks}

        while running:
            ended = multiprocessing.connection.wait(running, PATIENCE_SECONDS)
            require(bool(ended), f"{case.name} hangs")

            for rank in map(running.pop, ended):
                rank.join()
                require(rank.exitcode == 0, f"{case.name}: a rank ended with {rank.exitcode}")

        return [pipe.recv() for _ in ranks if pipe.poll()]


@contextlib.contextmanager
def open_cluster() -> Iterator[Cluster]:
    product = str(environments.product_folder())

    sys.path.insert(0, product)
    os.environ["PYTHONPATH"] = f"{product}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"

    multiprocessing.set_forkserver_preload([TRAINER, __name__])
    multiprocessing.forkserver.ensure_running()
    pack_samples()

    try:
        network = Network(max(stages * replicas for stages, replicas in SHAPES))
    except (pytest.skip.Exception, pytest.fail.Exception) as error:
        raise BenchError(error.msg) from None

    with network:
        yield Cluster(network)
