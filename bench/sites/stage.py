"""What every row works with: the link, the origin at its near end, and sites and evaluators at its
far end. The thread that opens a stage is at the near end until it closes."""

import argparse
import contextlib
import dataclasses
import functools
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from support.node import KEY

from bench.gateway import programs
from bench.harness import environments, folders, report, servers, usage
from bench.harness.errors import BenchError, require
from bench.harness.long_link import LongLink
from bench.harness.results import Entry, Line, Reading, Role, take_turns
from bench.harness.settings import Settings
from bench.harness.trials import TRIAL_SECONDS_MAX, Launcher
from bench.sites import states, tuning, workloads
from bench.sites.job import EVALUATOR, Job, Loaded
from bench.sites.origin import Origin
from bench.sites.site import Site
from bench.sites.workloads import LINK, RANKS

PRODUCT = "forefeed"
CONTENDERS = (PRODUCT, "on-demand", "tensor-by-tensor", "rclone", "bare")
ENVIRONMENT = "sites"

# The evaluator's tensors, and a copy in the page cache.
FRESH_COPIES = 2

# For what a killed process has left in its sockets and in the link's queue.
QUIET_SECONDS = 0.15
QUIET_BYTES = 100_000


class Stage:
    def __init__(
        self, options: argparse.Namespace, link: LongLink, origin: Origin, evaluators: Launcher
    ):
        self.options = options
        self.is_quick = options.quick
        self.workload = workloads.QUICK if options.quick else workloads.FULL
        self.repeats = 1 if options.sweep else self.workload.repeats
        self.model = self.workload.model
        self.needed_bytes = states.needed_bytes(self.model)
        self.link = link
        self.origin = origin
        self.evaluators = evaluators

    def conditions(self) -> dict[str, str]:
        return {
            "link": f"EMULATED by a delay line between two network namespaces: "
            f"{self.link.shape}. TCP's buffers are raised at both ends, for everyone",
            "places": "MinIO and the trainer are at the near end. The node, its site's folder and "
            "the evaluators are at the far end. All share the cores and the disk",
            "state": f"weights of {self.model.weights}, of which 60% are under 16 KB, and "
            f"{len(self.model.moments)} moments of each; random bytes, saved by {RANKS} ranks",
            "peers": f"rclone {programs.VERSIONS['rclone']}",
            "figures": "QUICK: less data, one run and less context"
            if self.is_quick
            else f"medians of {self.repeats}",
        }

    def entries(
        self, name: str, role: Role, measure: Callable[..., Reading], *arguments: object
    ) -> list[Entry]:
        """One, unless --contenders leaves out the name's first word."""
        if name.split()[0].rstrip(",") not in (self.options.contenders or CONTENDERS):
            return []

        return [Entry(Line(name, role), functools.partial(measure, self, *arguments), self.repeats)]

    def tuned_entries(
        self, contender: str, role: Role, measure: Callable[["Stage", Settings], Reading]
    ) -> list[Entry]:
        """With its best settings, or with each candidate."""
        finalists = 1 if self.is_quick else tuning.FINALISTS[contender]
        entries = []

        for settings in tuning.CANDIDATES[contender][: None if self.options.sweep else finalists]:
            name = " ".join([contender, *(f"{key}={value}" for key, value in settings.items())])
            entries += self.entries(name, role, measure, settings)

        return entries

    def take_turns(self, entries: list[Entry]) -> list[Line]:
        if not self.options.prepare:
            take_turns(entries, report.announce)

        return [entry.line for entry in entries]

    def settle(self) -> None:
        """Leaves the disk and the link with nothing to do for the trial before."""
        os.sync()
        usage.touch_free_memory(FRESH_COPIES * self.needed_bytes)

        while True:
            earlier = self.link.crossed()
            time.sleep(QUIET_SECONDS)

            if self.link.crossed().since(earlier).wire_bytes < QUIET_BYTES:
                return

    @contextlib.contextmanager
    def site(self, *schedules: dict) -> Iterator[Site]:
        """A new node, with no copies and an empty cache. Its log is kept."""
        with programs.scratch_folder() as folder:
            try:
                with Site(self.link.far, folder, list(schedules)) as site:
                    yield site
            except AssertionError as error:
                raise BenchError(f"the node failed: {error}") from None
            finally:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy(folder / "log", folders.LOGS / "bench.sites.node.log")

    def evaluate(self, job: Job, connections: int | None = None) -> Loaded:
        """In a new process at the far end, with an empty cache."""
        with programs.scratch_folder() as folder:
            tuned = {"FOREFEED_CONNECTIONS": str(connections)} if connections else {}
            return self.evaluators.run(job, self.variables(folder) | tuned)

    def run_far(self, command: list[str | Path]) -> float:
        """Runs a program at the far end, with an empty cache. Returns the seconds that it took."""
        with programs.scratch_folder() as folder, self.link.far.entered():
            variables = environments.variables() | self.variables(folder)
            name = Path(command[0]).name
            started = time.monotonic()

            try:
                done = subprocess.run(
                    command, env=variables, capture_output=True, timeout=TRIAL_SECONDS_MAX
                )
            except subprocess.TimeoutExpired:
                raise BenchError(f"{name} took more than {TRIAL_SECONDS_MAX} s") from None

            require(done.returncode == 0, f"{name} failed: {done.stderr.decode().strip()}")
            return time.monotonic() - started

    def variables(self, folder: Path) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.origin.store.url,
            "FOREFEED_KEY": ":".join(KEY),
            "FOREFEED_CACHE_DIR": str(folder / "cache"),
            "FOREFEED_BUFFER_DIR": str(folder / "buffer"),
        }


def launch_evaluators(link: LongLink) -> Launcher:
    """Ahead of all trials, or background copies would run on while PyTorch is imported."""
    with link.far.entered():
        return Launcher(EVALUATOR, ENVIRONMENT, needs_product=True)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--congestion-control",
        choices=("cubic", "bbr", "reno"),
        default=LINK.congestion_control,
        help="of every connection over the link (default: %(default)s)",
    )


@contextlib.contextmanager
def open_stage(options: argparse.Namespace) -> Iterator[Stage]:
    # Nothing can be installed from inside the namespaces.
    programs.installed("rclone")
    environments.python(ENVIRONMENT)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]

    os.environ["FOREFEED_TEST_BUILD"] = str(programs.forefeed().parent)
    shape = dataclasses.replace(LINK, congestion_control=options.congestion_control)

    try:
        with (
            LongLink(shape) as link,
            link.near.entered(),
            servers.minio(host=link.near.address) as store,
            contextlib.closing(launch_evaluators(link)) as evaluators,
        ):
            stage = Stage(options, link, Origin(store), evaluators)
            os.environ |= stage.variables(folders.SCRATCH / "trainer")

            for model in (stage.model, stage.workload.background):
                stage.origin.saved(model)

            yield stage
    except (pytest.skip.Exception, pytest.fail.Exception) as error:
        raise BenchError(error.msg) from None
