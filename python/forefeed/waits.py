"""Marks where the trainer waits for data or a checkpoint, for the recorder and for PyTorch's
profiler. With neither at work, a mark does nothing."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["data", "checkpoint"]

# The recorder's, while there is one.
listener: Callable[[Kind, str], AbstractContextManager[None]] | None = None

_UNMARKED = contextlib.nullcontext()


def waiting(kind: Kind, name: str) -> AbstractContextManager[None]:
    recorded = _UNMARKED if listener is None else listener(kind, name)
    profiler = sys.modules.get("torch.autograd.profiler")

    if getattr(profiler, "_is_profiler_enabled", False):
        return _annotated(profiler, kind, recorded)
    return recorded


@contextlib.contextmanager
def _annotated(profiler: Any, kind: Kind, recorded: AbstractContextManager[None]) -> Iterator[None]:
    with profiler.record_function(f"forefeed.{kind}"), recorded:
        yield
