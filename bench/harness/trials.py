"""Runs a function in a fresh process of a contender's environment, and returns its result."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
from collections.abc import Callable
from typing import Any

from bench.harness import environments, folders
from bench.harness.errors import BenchError, require

TRIAL_SECONDS_MAX = 180
CLEAN_UP_SECONDS_MAX = 10


class Launcher:
    """The handle on a trial server, which has imported `module` in the named environment."""

    def __init__(self, module: str, environment: str, needs_product: bool = False):
        python = environments.python(environment)
        variables = environments.variables(environment)

        if needs_product:
            variables["PYTHONPATH"] += f"{os.pathsep}{environments.product_folder()}"

        self.log_path = folders.LOGS / f"{module}.log"
        self.connection, theirs = multiprocessing.Pipe()
        program = f"import bench.harness.trial_server as s; s.serve({theirs.fileno()}, {module!r})"

        with theirs, self.log_path.open("w") as log:
            self.server = subprocess.Popen(
                [python, "-c", program],
                env=variables,
                cwd=folders.SCRATCH,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

        self.import_failure = self.receive()

    def close(self) -> None:
        self.server.kill()
        self.server.wait()
        self.connection.close()

    def receive(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            raise BenchError(f"the trial server died: see {self.log_path}") from None

    def stop_trial(self, process_id: int) -> None:
        for request in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process_id, request)

            if self.connection.poll(CLEAN_UP_SECONDS_MAX):
                return

    def wait_for_trial(self, seconds_max: float) -> None:
        process_id = self.receive()
        has_ended = False

        try:
            has_ended = self.connection.poll(seconds_max)
        finally:
            if not has_ended:
                self.stop_trial(process_id)

        status = self.receive()
        require(has_ended, f"took more than {seconds_max} s: see {self.log_path}")
        require(status == 0, f"died with status {status}: see {self.log_path}")

    def run(
        self,
        call: Callable[[], Any],
        variables: dict[str, str] | None = None,
        seconds_max: float = TRIAL_SECONDS_MAX,
    ) -> Any:
        """Returns call(), made in a new process. The call and its result must pickle."""
        require(self.import_failure is None, f"{self.import_failure}: see {self.log_path}")
        require(self.server.poll() is None, f"the trial server died: see {self.log_path}")

        temporary = folders.make_empty(folders.SCRATCH / "tmp")
        outcome_path = temporary / "outcome"

        self.connection.send((call, {"TMPDIR": str(temporary), **(variables or {})}, outcome_path))
        self.wait_for_trial(seconds_max)

        require(outcome_path.exists(), f"left no result: see {self.log_path}")
        outcome = pickle.loads(outcome_path.read_bytes())
        require(outcome.failure is None, f"{outcome.failure}: see {self.log_path}")

        return outcome.value


class Launchers:
    """Starts each launcher when it is first needed, and tries a failed installation only once."""

    def __init__(self):
        self.started: dict[str, Launcher] = {}
        self.failures: dict[str, str] = {}

    def get(self, module: str, environment: str = "peers", needs_product: bool = False) -> Launcher:
        if module not in self.started and module not in self.failures:
            try:
                self.started[module] = Launcher(module, environment, needs_product)
            except BenchError as error:
                self.failures[module] = str(error)

        if module in self.failures:
            raise BenchError(self.failures[module])

        return self.started[module]

    def close(self) -> None:
        for launcher in self.started.values():
            launcher.close()
