"""The collective part of a save: ranks agree on what is written by whom, and take a snapshot."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from forefeed.checkpoints import agreement, replicas, tensors, values
from forefeed.checkpoints.capture import Capture
from forefeed.checkpoints.inventory import Description, Inventory, Piece
from forefeed.checkpoints.run import Run, Saving, with_context
from forefeed.checkpoints.snapshot import Snapshot
from forefeed.checkpoints.team import Team
from forefeed.errors import Error, InvalidError


class _Report(NamedTuple):
    step: int
    has_changed: bool
    notes_digest: bytes
    ticket: Any  # rank 0's


class Saver:
    """Keeps the plan of the last save, so that the next needs two small exchanges and a copy."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.series = run.series
        self._shards = tensors.Shards()
        self._snapshot = Snapshot()
        self._planned: tuple[int, int, list[Piece]] | None = None
        self._description: Description | None = None
        self._duty = agreement.Duty([], {})

    def save(
        self,
        team: Team,
        step: int,
        state: Mapping[Any, Any],
        urgent: bool,
        rewind: bool,
        announce: Callable[[], None] = lambda: None,
    ) -> Saving:
        """`announce` is called in the background, before the upload."""
        capture = Capture(team.rank, self._shards)
        notes: dict[str, Any] = {}
        text = ""

        def prepare() -> _Report:
            nonlocal text

            self._run.settle(step, urgent)
            notes.update(state=capture.take(state), models=capture.models)
            text = values.dump(notes)
            self._description = capture.inventory.describe(self._description)

            return _Report(
                step,
                self._planned != (team.rank, team.size, capture.inventory.pieces),
                hashlib.blake2b(text.encode(), digest_size=16).digest() if team.size > 1 else b"",
                issue_ticket(self._run, step, rewind) if team.rank == 0 else None,
            )

        reports = team.share(prepare)
        steps = sorted({report.step for report in reports})
        digests = [report.notes_digest for report in reports]

        if len(steps) > 1:
            raise InvalidError(f"ranks are saving different steps: {steps}")

        if len(set(digests)) > 1:
            is_first = digests.index(digests[team.rank]) == team.rank
            text = team.decide(notes if is_first else None, _merge_notes)

        self._take_snapshot(team, capture.inventory, any(report.has_changed for report in reports))

        series, snapshot = self.series, self._snapshot
        share = (reports[0].ticket, team.rank, team.size)
        rank_text = values.dump(capture.rank_tree)

        def upload() -> None:
            announce()
            series.save(snapshot.native, *share, text, rank_text)

        return self._run.start(step, upload)

    def _take_snapshot(self, team: Team, inventory: Inventory, replan: bool) -> None:
        if replan:
            self._planned = None
            self._duty = team.decide(inventory.pieces, agreement.assign)

        def fill() -> None:
            if replan:
                self._snapshot.lay_out(inventory.pieces, self._duty.writes, team.rank)
                self._planned = (team.rank, team.size, inventory.pieces)
            self._snapshot.fill(inventory)

        replicas.compare(team, inventory, self._duty, fill)


def issue_ticket(run: Run, step: int, rewind: bool) -> Any:
    try:
        return run.series.issue_ticket(step, rewind)
    except Error as error:
        raise with_context(error, f"saving step {step} to {run.url}") from None


def _merge_notes(reports: list[Any]) -> list[str]:
    merged = dict(reports[0])

    for rank, notes in enumerate(reports):
        if rank > 0 and notes is not None:
            merged["state"] = agreement.merge(merged["state"], notes["state"], "", rank)
            merged["models"] = notes["models"] | merged["models"]

    return [values.dump(merged)] + [""] * (len(reports) - 1)
