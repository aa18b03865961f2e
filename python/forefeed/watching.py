"""Hands an evaluator each new checkpoint of a run. It needs no PyTorch."""

import dataclasses
import os
import threading
from collections.abc import Iterator
from typing import Any

from forefeed import _native, arguments
from forefeed.checkpoints.run import UNSET, Run, with_context
from forefeed.errors import Error, InvalidError
from forefeed.evaluation import Urgency, pack_urgency


@dataclasses.dataclass(frozen=True)
class NewCheckpoint:
    """A checkpoint that is ready to be evaluated."""

    step: int
    url: str  # its own, at the origin, which a Checkpointer takes in the place of the run's
    folder: str | None  # of its copy at the site
    model: str | None  # of the safetensors that the site has merged


class _Watch(Iterator[NewCheckpoint]):
    """Unlike a generator, it can go on after a TimeoutError."""

    def __init__(self, url: str, native: _native.Watcher, timeout_ns: int) -> None:
        self._url = url
        self._native = native
        self._timeout_ns = timeout_ns
        self._busy = threading.Lock()

    def __next__(self) -> NewCheckpoint:
        if not self._busy.acquire(blocking=False):
            raise InvalidError(f"watching {self._url}: another thread is waiting for the next one")

        try:
            found = self._native.next(self._timeout_ns)
        except Error as error:
            raise with_context(error, f"watching {self._url}") from None
        finally:
            self._busy.release()

        if isinstance(found, str):
            raise TimeoutError(f"watching {self._url}: {found}")

        step, url, folder, model = found
        return NewCheckpoint(step, os.fsdecode(url), _decode(folder), _decode(model))


def _decode(url: bytes | None) -> str | None:
    return None if url is None else os.fsdecode(url)


def watch_checkpoints(
    url: arguments.Url,
    *,
    site: arguments.Url | None = None,
    nodes: arguments.Nodes | None = None,
    after: int | None = None,
    every: int | None = None,
    timeout: str | float | None = None,
    urgency: Urgency | None = None,
    **unknown: Any,
) -> Iterator[NewCheckpoint]:
    """Yields each new checkpoint of the run once, in the order of their commits, without end.

    It starts with the newest that there is, or gives all whose step is above `after`; with `every`,
    only the multiples of that. With a site, each comes once its copy is whole, and if the site has
    a schedule, only those that it names. After `timeout` without a new one it raises TimeoutError.
    """
    arguments.refuse_unknown(unknown, watch_checkpoints)

    run = Run(url, nodes=nodes, site=site, buffered=False)
    native = _native.Watcher(
        run.series,
        run.site,
        None if after is None else arguments.whole_number("after", after),
        arguments.optional_number("every", every),
        pack_urgency(urgency),
    )

    return _Watch(
        run.url, native, UNSET if timeout is None else arguments.duration_ns("timeout", timeout)
    )
