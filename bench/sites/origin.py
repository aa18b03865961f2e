"""Keeps one checkpoint of each model in MinIO, and lends out runs that hold it and are new."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.harness import folders, report
from bench.harness.servers import BUCKET, ObjectStore
from bench.sites.trainer import Trainer
from bench.sites.workloads import Model

SAVED = "sites/saved"
RUNS = "sites/runs"
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Run:
    prefix: str

    @property
    def url(self) -> str:
        return f"s3://{BUCKET}/{self.prefix}"


class Origin:
    def __init__(self, store: ObjectStore):
        self.store = store
        folders.remove(self._folder(RUNS))

    def saved(self, model: Model) -> Run:
        """Is saved once, and lasts from one benchmark run to the next."""
        run = Run(f"{SAVED}/{model.name}")

        if not any(self._folder(run.prefix).glob("catalog/commit-*")):
            report.announce(f"saving {model.weights}")
            self.store.remove(run.prefix)
            Trainer(model).save(run.url)

        return run

    @contextlib.contextmanager
    def empty_run(self) -> Iterator[Run]:
        run = Run(f"{RUNS}/{uuid.uuid4().hex[:8]}")

        try:
            yield run
        finally:
            folders.remove(self._folder(run.prefix))

    @contextlib.contextmanager
    def run(self, model: Model) -> Iterator[Run]:
        """Nobody has cached, leased or booked it. Its objects are hard links to the saved ones, and
        its weights are in the page cache, so the origin's disk stays out of the figures."""
        saved = self._folder(self.saved(model).prefix)

        for weights in saved.glob("step-*/weights-*"):
            folders.read_into_page_cache(weights)

        with self.empty_run() as run:
            shutil.copytree(saved, self._folder(run.prefix), copy_function=os.link)
            yield run

    def attempt(self, run: Run) -> str:
        """The prefix of its checkpoint's files."""
        [folder] = self._folder(run.prefix).glob("step-*")
        return f"{run.prefix}/{folder.name}"

    def manifest(self, run: Run) -> dict:
        reply = self.store.client.get_object(Bucket=BUCKET, Key=f"{self.attempt(run)}/{MANIFEST}")
        return json.load(reply["Body"])

    def _folder(self, prefix: str) -> Path:
        return self.store.data_folder / BUCKET / prefix
