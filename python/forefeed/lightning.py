"""Checkpoints for Lightning's Trainer and for Fabric.

Saves and removals happen in the background, one after another, in the order of Lightning's calls.
Only rank 0 makes those calls, so nothing here uses the job's process group.
"""

import importlib
import importlib.util
import logging
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from typing import Any

from forefeed import arguments
from forefeed.checkpoints.loading import Load, find
from forefeed.checkpoints.run import Run, Saving, Signal, await_leases, in_background
from forefeed.checkpoints.saver import Saver
from forefeed.checkpoints.team import Team
from forefeed.errors import InvalidError, NotFoundError
from forefeed.lightning_paths import Place, open_filesystem

__all__ = ["CheckpointIO", "find_last"]

# `lightning` and `pytorch_lightning` each have a copy of the base class.
_FABRICS = ("lightning.fabric", "lightning_fabric")

_log = logging.getLogger("forefeed")


def _find_base() -> Any:
    imported = [name for name in _FABRICS if name in sys.modules]
    installed = [name for name in _FABRICS if importlib.util.find_spec(name.partition(".")[0])]

    if not imported + installed:
        raise ImportError("forefeed.lightning needs Lightning: pip install lightning")
    return importlib.import_module(f"{(imported + installed)[0]}.plugins").CheckpointIO


class _Alone(Team):
    def __init__(self) -> None:
        self.group, self.rank, self.size = None, 0, 1


class _Source(Run):
    def resume(self) -> None:
        """Each rank loads by itself. If one finished an old upload, they could see different
        checkpoints."""


class _Destination(Run):
    """The run of one save, which starts writing when the work before it has ended."""

    def __init__(self, place: Place, earlier: Signal | None) -> None:
        self._place = place
        self._target = place.choose_target()
        self._earlier = earlier

        self.ended = Signal()
        self.is_durable = False

        super().__init__(self._target, keep=1, grace=0)
        self.url = self.url if place.folder is None else place.url

    def start(self, step: int, work: Callable[[], None]) -> Saving:
        def work_in_turn() -> None:
            try:
                if self._earlier is not None:
                    self._earlier.wait()

                with self._place.writing(self._target):
                    work()
                self.is_durable = True
            finally:
                # Local copies are kept by run, so they would pile up with Lightning's paths.
                if self.outbox is not None:
                    shutil.rmtree(self.outbox, ignore_errors=True)
                self.ended.set()

        return super().start(step, work_in_turn)


class _RovingSaver(Saver):
    """Takes its snapshot's memory along from one run to the next."""

    def move_to(self, run: Run) -> None:
        self._run, self.series = run, run.series


class CheckpointIO(_find_base()):  # type: ignore[misc]
    """A plugin that saves in the background and without pickle: `plugins=[CheckpointIO()]`."""

    def __init__(self) -> None:
        for name in filter(sys.modules.__contains__, _FABRICS):
            sys.modules[name].plugins.CheckpointIO.register(CheckpointIO)

        self._forget()

    def _forget(self) -> None:
        self._process = os.getpid()
        self._savers: list[_RovingSaver] = []
        self._savings: list[Saving] = []  # that nobody has waited for; at most two
        self._busy_urls: set[str] = set()
        self._last_work: Signal | None = None
        self._newest: _Destination | None = None
        self._newest_step: int | None = None

    def __reduce__(self) -> Any:
        return type(self), ()

    def save_checkpoint(
        self, checkpoint: Mapping[str, Any], path: arguments.Url, storage_options: Any = None
    ) -> None:
        """Returns once the checkpoint has been copied.

        It first waits for earlier saves and raises their failure, unless this is the second save
        of one step, as ModelCheckpoint makes for `save_last`.
        """
        if storage_options is not None:
            raise InvalidError("storage_options is not supported; settings come from variables")
        if not isinstance(checkpoint, Mapping):
            raise InvalidError(f"checkpoint must be a dict, not {type(checkpoint).__name__}")

        self._follow_fork()

        place = Place(path)
        step = checkpoint.get("global_step")
        step = step if type(step) is int and step >= 0 else None

        if not self._may_overlap(place, step):
            self.wait()

        place.refuse_file()
        place.make_parent()

        destination = _Destination(place, self._last_work)
        saver = self._choose_saver(destination)

        self._savings.append(saver.save(_Alone(), step or 0, checkpoint, False, True))
        self._busy_urls.add(place.url)
        self._newest, self._newest_step = destination, step
        self._last_work = destination.ended

        # With save_last="link", Lightning moves the link here as soon as this call returns.
        if place.has_link_beside():
            self.wait()

    def load_checkpoint(
        self, path: arguments.Url, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        """The checkpoint as new values on the CPU. Nothing is unpickled, so `weights_only` has no
        effect."""
        if map_location is not None and str(map_location) != "cpu":
            raise InvalidError(f"map_location can only be the CPU, not {map_location!r}")

        self.wait()

        place = Place(path)
        place.refuse_file()
        source = _Source(place.url)

        with Load(source, _Alone(), hint=False) as load:
            stored = load.open(None)

            if stored is None:
                raise NotFoundError(f"there is no complete checkpoint at {source.url}")
            return dict(load.whole(stored))

    def remove_checkpoint(self, path: arguments.Url) -> None:
        """Removes it once the latest save is durable, and not at all if that fails."""
        self._follow_fork()

        place = Place(path)
        earlier, newest, ended = self._last_work, self._newest, Signal()

        def remove_in_turn() -> None:
            try:
                if earlier is not None:
                    earlier.wait()
                if newest is None or newest.is_durable:
                    await_leases()
                    place.remove()
            except Exception as error:
                _log.warning("an old checkpoint was not removed: %s", error)
            finally:
                ended.set()

        in_background(remove_in_turn)
        self._busy_urls.add(place.url)
        self._last_work = ended

    def wait(self) -> None:
        """Waits for this process's saves and removals, and raises the failure of a save once."""
        self._follow_fork()

        if self._last_work is not None:
            self._last_work.wait()

        self._busy_urls.clear()

        while self._savings:
            self._savings.pop(0).wait()

    def teardown(self) -> None:
        """Waits, and gives back the memory of the snapshots."""
        try:
            self.wait()
        finally:
            self._savers = []

    def _may_overlap(self, place: Place, step: int | None) -> bool:
        is_second = len(self._savings) == 1 and step is not None and step == self._newest_step

        return is_second and not self._savings[0].done() and place.url not in self._busy_urls

    def _choose_saver(self, run: Run) -> Saver:
        """One whose snapshot no save is reading."""
        number = len(self._savings)

        while len(self._savers) <= number:
            self._savers.append(_RovingSaver(run))

        self._savers[number].move_to(run)
        return self._savers[number]

    def _follow_fork(self) -> None:
        if self._process != os.getpid():
            self._forget()


def find_last(dirpath: arguments.Url) -> str | None:
    """The newest complete `last*.ckpt` in a folder, or None: a value for `ckpt_path`.

    Lightning's own `ckpt_path="last"` finds only local ones.
    """
    folder = Place(dirpath).url
    filesystem, path = open_filesystem(folder)
    found = []

    try:
        names = [os.path.basename(name.rstrip("/")) for name in filesystem.ls(path, detail=False)]
    except FileNotFoundError:
        return None

    for name in names:
        if not name.startswith("last") or not name.endswith(".ckpt"):
            continue

        place = Place(f"{folder}/{name}")
        place.refuse_file()

        # A site would copy each one's weights, and only its name is wanted.
        stored = find(_Source(place.url, site=""), None)

        if stored is not None:
            found.append((_start_of(stored.folder), f"{folder}/{name}"))
            stored.close()

    return max(found)[1] if found else None


def _start_of(attempt_folder: bytes) -> int:
    """An attempt's name ends with the time at which it began."""
    return int(attempt_folder.rpartition(b"-")[2], 16)
