"""The Checkpointer."""

import contextlib
import gc
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from forefeed import arguments, waits
from forefeed.checkpoints.heralds import Heralds
from forefeed.checkpoints.loading import Load
from forefeed.checkpoints.run import Run, Saving, await_leases
from forefeed.checkpoints.saver import Saver
from forefeed.checkpoints.team import Team
from forefeed.errors import InvalidError
from forefeed.evaluation import Evaluation, Urgency

_COUNTERS = ("origin_bytes", "origin_requests", "retries", "cache_bytes", "site_bytes", "saves")
_TIMES = ("blocked_seconds", "site_wait_seconds")


class Checkpointer:
    """Saves and loads the checkpoints of one run, under one URL.

    `keep` is how many of the newest stay (None keeps all), and those whose step is a multiple of
    `keep_every` stay too. The files of any other go `grace` after it was retired. `buffer_dir` is
    the local folder in which a save waits for its upload. `save` and `load` are collective over
    `process_group`, by default the whole job. Reads go through `nodes` where they can.

    A trainer has checkpoints copied to where they are evaluated with `evaluate`. An evaluator names
    the `site` whose copies it loads.
    """

    def __init__(
        self,
        url: arguments.Url,
        keep: int | None = 3,
        buffer_dir: arguments.Url | None = None,
        process_group: Any = None,
        *,
        keep_every: int | None = None,
        grace: str | float | None = None,
        nodes: arguments.Nodes | None = None,
        site: arguments.Url | None = None,
        evaluate: Evaluation | Iterable[Evaluation] | None = None,
        **unknown: Any,
    ) -> None:
        arguments.refuse_unknown(unknown, Checkpointer)

        self._group = process_group
        self._run = Run(url, buffer_dir, keep, keep_every, grace, nodes, site)
        self._heralds = Heralds(self._run, evaluate)
        self._saver = Saver(self._run)
        self._busy = threading.Lock()

        self.url = self._run.url

        team = Team(process_group)

        # One process takes all that a dead job left here, so that it can tell whether it is whole.
        if team.rank == 0 and (process_group or os.environ.get("LOCAL_RANK", "0") == "0"):
            self._run.resume()

        # Before its job has formed, every process takes itself for the first.
        if team.rank == 0 and (process_group or os.environ.get("RANK", "0") == "0"):
            self._heralds.open()

    def __enter__(self) -> "Checkpointer":
        return self

    def __exit__(self, _kind: object, failure: object, _traceback: object) -> None:
        self._close(has_crashed=isinstance(failure, Exception | KeyboardInterrupt))

    def __repr__(self) -> str:
        return f"Checkpointer({self.url!r})"

    def save(
        self,
        step: int,
        state: Mapping[Any, Any],
        *,
        urgent: bool = False,
        rewind: bool = False,
        evaluate: bool | Urgency | None = None,
    ) -> Saving:
        """Returns once the state has been copied; the rest goes on in the background.

        It first waits for the last save, and raises its failure if `wait` has not; `urgent`
        abandons that save instead. A step below the newest needs `rewind`. With `evaluate`, this
        step is copied to the sites urgently, whatever their schedules say.
        """
        began = time.perf_counter()
        step = arguments.whole_number("step", step)
        self._heralds.check(evaluate)

        if not isinstance(state, Mapping):
            raise InvalidError(
                f"state must be a dict, such as {{'model': model}}, not {type(state).__name__}"
            )

        with self._turn("save") as team:
            announce = self._heralds.prepare(team.rank, step, evaluate)
            saving = self._saver.save(team, step, state, bool(urgent), bool(rewind), announce)
            self._heralds.follow()

        self._run.counters.update({"saves": 1, "blocked_seconds": time.perf_counter() - began})
        return saving

    def load(
        self,
        state: MutableMapping[Any, Any],
        step: int | None = None,
        *,
        strict: bool = True,
        hint: bool = True,
        urgency: Urgency | None = None,
    ) -> int | None:
        """Loads the newest checkpoint, or that of `step`, into `state`, and returns its step.

        Returns None if the run has none. `strict=False` loads what fits, casting where needed.
        Reading through a cluster, it first says which files many ranks want, unless `hint=False`.
        `urgency` places the copy that it waits for among the others of its site.
        """
        step = None if step is None else arguments.whole_number("step", step)

        if not isinstance(state, MutableMapping):
            raise InvalidError(
                f"state must be a dict, such as {{'model': model}}, not {type(state).__name__}"
            )

        with self._turn("load") as team, Load(self._run, team, bool(hint)) as load:
            stored = load.open(step, state, urgency)

            if stored is not None:
                load.into(stored, state, bool(strict))
            return None if stored is None else stored.step

    def read(
        self, step: int | None = None, *, hint: bool = True, urgency: Urgency | None = None
    ) -> dict[Any, Any] | None:
        """The whole of a checkpoint as new values, with whole tensors on the CPU. Collective."""
        step = None if step is None else arguments.whole_number("step", step)

        with self._turn("load") as team, Load(self._run, team, bool(hint)) as load:
            stored = load.open(step, urgency=urgency)
            return None if stored is None else dict(load.whole(stored))

    def wait(self) -> None:
        """Waits for the last save, and raises its failure unless that has been raised already."""
        if not self._run.follow_fork():
            with waits.waiting("checkpoint", "wait"):
                self._run.settle()

    def wait_for_copies(self, timeout: str | float | None = None) -> None:
        """Waits for the last save, and until the sites of `evaluate` have what is due to them.

        Raises what keeps a copy from arriving, or TimeoutError. Only rank 0 waits for sites.
        """
        seconds = None if timeout is None else arguments.duration_ns("timeout", timeout) / 1e9
        deadline = None if seconds is None else time.monotonic() + seconds

        if not self._run.follow_fork() and not self._run.await_idle(seconds):
            raise TimeoutError(f"the last save to {self.url} is not finished after {seconds} s")

        self.wait()
        self._heralds.await_copies(deadline)

    def close(self) -> None:
        """Waits, also for the copies that this process makes, and gives back the memory of the
        snapshot. A later save takes it anew."""
        self._close(has_crashed=False)

    def _close(self, has_crashed: bool) -> None:
        try:
            self.wait()
            self._heralds.close(has_crashed)
        finally:
            self._saver = Saver(self._run)
            await_leases()

    def stats(self) -> dict[str, float]:
        """This process's counters. docs/checkpoints.md describes them."""
        counted = self._run.counters
        direct = self._run.series.counters()
        whole = {name: int(counted[name] + direct.get(name, 0)) for name in _COUNTERS}

        return whole | {name: float(counted[name]) for name in _TIMES}

    @contextlib.contextmanager
    def _turn(self, name: str) -> Iterator[Team]:
        if not self._busy.acquire(blocking=False):
            raise InvalidError(
                "this Checkpointer is in the middle of another call; in a signal handler, set a "
                "flag and save from the training loop"
            )

        # A few objects for each tensor would set off a full collection, which can take longer than
        # the copy. Nearly all of them are gone again by the end.
        was_collecting = gc.isenabled()
        gc.disable()

        try:
            self._run.follow_fork()
            if self._saver.series is not self._run.series:
                self._saver = Saver(self._run)

            with waits.waiting("checkpoint", name):
                yield Team(self._group)
        finally:
            self._busy.release()
            if was_collecting:
                gc.enable()
