"""Hooks the recorder into PyTorch's optimizers, loaders and collectives, and takes it out again."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook as call_after_optimizers
from torch.optim.optimizer import register_optimizer_step_pre_hook as call_before_optimizers
from torch.utils.data import dataloader

from forefeed import waits
from forefeed.recording.communication import Communication
from forefeed.recording.operations import Operations
from forefeed.recording.patches import patched, uncompiled
from forefeed.recording.steps import StepFinder


class TorchHooks:
    def __init__(
        self,
        operations: Operations,
        on_step: Callable[[], None],
        on_new_group: Callable[[], None],
    ) -> None:
        self._undo = contextlib.ExitStack()
        self._communication: Communication | None = None

        self._watch_optimizers(on_step)
        self._watch_loader(dataloader.DataLoader, "__iter__")
        self._watch_loader(dataloader._BaseDataLoaderIter, "__next__")

        if torch.distributed.is_available():
            self._communication = Communication(operations, on_new_group, self._undo)

    def collect(self, is_last: bool) -> None:
        """On the writing thread, before it writes."""
        if self._communication is not None:
            self._communication.collect(is_last)

    def leave_parent(self) -> None:
        """In a forked child, which has none of the backend's threads, and maybe their locks."""
        if self._communication is not None:
            self._communication.stop()
            self._communication = None

    def remove(self) -> None:
        if self._communication is not None:
            self._communication.close()

        self._undo.close()

    def _watch_optimizers(self, on_step: Callable[[], None]) -> None:
        finder = StepFinder()

        def before(*_: object) -> None:
            finder.optimizer_begins()

        def after(optimizer: object, *_: object) -> None:
            if finder.optimizer_ends(id(optimizer)):
                on_step()

        self._undo.enter_context(call_before_optimizers(uncompiled(before)))
        self._undo.enter_context(call_after_optimizers(uncompiled(after)))

    def _watch_loader(self, owner: type, method: str) -> None:
        original = getattr(owner, method)

        @functools.wraps(original)
        def marked(loader: object) -> Any:
            with waits.waiting("data", "DataLoader"):
                return original(loader)

        self._undo.enter_context(patched(owner, method, marked))
