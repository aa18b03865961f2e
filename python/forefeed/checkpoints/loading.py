"""The collective part of a load: all ranks open one checkpoint, and succeed or fail together."""

import os
import pathlib
from collections.abc import Iterable, MutableMapping
from typing import Any, NamedTuple

from forefeed import _native
from forefeed.checkpoints import storm
from forefeed.checkpoints.restore import Restore
from forefeed.checkpoints.run import UNSET, Run, with_context
from forefeed.checkpoints.stored import Stored
from forefeed.checkpoints.team import Team, machine
from forefeed.errors import CorruptError, Error, InvalidError, warn
from forefeed.evaluation import Urgency, pack_urgency

# In a larger job, ranks share one lease: each is an object that all the others would have to list.
OWN_LEASES_MAX = 16

_KEYS_MAX = 100


class Choice(NamedTuple):
    """What the rank that has found a checkpoint tells the others."""

    folder: bytes
    manifest: bytes
    near: Any = None  # its copy at a site

    @classmethod
    def of(cls, stored: Stored) -> "Choice":
        return cls(stored.folder, stored.native.manifest(), stored.native.describe_near())

    def open(self, run: Run, world_size: int) -> Stored:
        """The finder takes the origin's lease only if it reads there, so others may need theirs."""
        native = run.series.open(self.folder, self.manifest)

        if self.near is not None:
            native.join_near(self.near, world_size <= OWN_LEASES_MAX)
        return Stored(native)


def _explain_absence(path: pathlib.Path) -> None:
    """A job that finds nothing starts from scratch, which a wrong path should not bring about."""
    if os.path.isfile(path):
        raise InvalidError(f"{path} is a file, and a run's checkpoints are a folder")

    if os.path.isfile(path / ".metadata"):
        warn(f"{path} is not loaded: PyTorch wrote it, so it needs `forefeed checkpoint import`")
    elif not os.path.isdir(path / "catalog") and any(path.glob("step-*/manifest.json")):
        warn(f"{path} has lost its catalog; to load one of its step folders, give that as the URL")


def find(
    run: Run,
    step: int | None,
    leaseless: bool = False,
    keys: Iterable[str] = (),
    urgency: Urgency | None = None,
) -> Stored | None:
    """One process's own look. A site is asked for the weights under `keys`, or for all."""
    names = sorted(keys)
    packed_urgency = pack_urgency(urgency)

    try:
        native, waited_seconds = _native.visit_series(
            run.series,
            UNSET if step is None else step,
            leaseless,
            run.site,
            [name.encode() for name in names] if all(map(str.isprintable, names)) else [],
            packed_urgency,
        )
    except CorruptError as error:
        raise CorruptError(f"loading {run.url}: {error}{run.series.advise(None)}") from None
    except Error as error:
        raise with_context(error, f"loading {run.url}") from None

    run.counters.update({"site_wait_seconds": waited_seconds})

    if native is None and run.url.startswith("/"):
        _explain_absence(pathlib.Path(run.url))
    return None if native is None else Stored(native)


def advise(run: Run, stored: Stored) -> str:
    """What to add to the report of damage."""
    run.await_idle()
    return run.series.advise(stored.folder)


class Load:
    def __init__(self, run: Run, team: Team, hint: bool) -> None:
        self._run = run
        self._team = team
        self._stored: Stored | None = None
        self._in_company = False
        self._hints = hint and team.size > 1

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: object) -> None:
        if self._stored is not None:
            self._run.counters.update(self._stored.counters())
            self._stored.close()

    def open(
        self, step: int | None, keys: Iterable[Any] = (), urgency: Urgency | None = None
    ) -> Stored | None:
        """`keys` are those of this rank's state."""
        run, team = self._run, self._team
        names = set(map(str, keys))

        # Of so many, a site is asked for all weights anyway.
        names = {""} if len(names) > _KEYS_MAX else names

        def look_around() -> tuple[str, bytes | None, bool, int | None, set[str]]:
            has_offer = team.rank == 0 and run.await_offer() is not None
            return machine(), run.outbox, has_offer, step, names

        places = team.share(look_around)

        if len(steps := {str(place[3]) for place in places}) > 1:
            raise InvalidError(f"the ranks ask for different steps: {', '.join(sorted(steps))}")

        self._in_company = sum(place[0] == machine() for place in places) > 1

        # A save that is whole in the buffer that all ranks share need not be uploaded first.
        use_offer = step is None and places[0][2] and len({place[:2] for place in places}) == 1

        if not use_offer:
            team.share(run.finish_uploads)

        def choose() -> Choice | None:
            if use_offer:
                return None if run.offer is None else Choice(*run.offer)

            all_names = set().union(*(place[4] for place in places))
            self._stored = find(run, step, keys=all_names, urgency=urgency)
            return None if self._stored is None else Choice.of(self._stored)

        chosen = team.announce(choose)

        if chosen is not None:
            # Whether to hint decides which collectives follow, so all ranks must agree on it.
            self._hints = all(team.share(lambda: self._join(chosen))) and not use_offer
        return self._stored

    def _join(self, chosen: Choice) -> bool:
        """Returns whether this rank is for a hint."""
        if self._stored is None:
            self._stored = chosen.open(self._run, self._team.size)
        return self._hints and self._stored.native.uses_nodes()

    def into(self, stored: Stored, state: MutableMapping[Any, Any], strict: bool) -> None:
        team = self._team
        restore = Restore(stored, team.rank, team.size, strict)
        mismatches = restore.mismatches

        def plan() -> list[str]:
            restore.plan(state)
            return mismatches.unexpected if strict else []

        doubtful = set().union(*team.share(plan))

        if doubtful:
            claimed = set().union(*team.share(lambda: doubtful & mismatches.claimed))
            mismatches.unexpected = [name for name in mismatches.unexpected if name not in claimed]

        team.share(lambda: mismatches.report(stored.url))
        self._read(stored)
        team.share(restore.finish)

    def whole(self, stored: Stored) -> Any:
        restore = Restore(stored, self._team.rank, self._team.size, strict=False)
        state = []

        self._team.share(lambda: state.append(restore.decode_all()))
        self._read(stored)
        restore.finish()
        return state[0]

    def _hint(self, stored: Stored) -> None:
        def announce(tallies: list[dict[int, int]]) -> list[None]:
            storm.announce(stored, tallies)
            return [None] * len(tallies)

        self._team.decide(storm.tally(stored, stored.wants()), announce)

    def _read(self, stored: Stored) -> None:
        def read() -> tuple[str | None, bool]:
            try:
                stored.read(self._in_company)
            except CorruptError as error:
                return str(error), stored.native.near_is_damaged()
            return None, stored.native.near_is_damaged()

        if self._hints:
            self._hint(stored)

        damages, copies_are_damaged = zip(*self._team.share(read), strict=True)
        damage = next(filter(None, damages), None)

        if any(copies_are_damaged) and self._team.rank == 0:
            stored.native.report_near()

        if damage is not None:
            raise CorruptError(damage + self._team.announce(lambda: advise(self._run, stored)))
