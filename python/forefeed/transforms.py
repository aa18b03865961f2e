"""Runs the user's Python transforms on threads of the loader's, some batches ahead of the loop."""

import collections
import contextlib
import dataclasses
import os
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np

from forefeed import batches
from forefeed.batches import Batch, Convert
from forefeed.errors import Error, ForefeedWarning, InvalidError

Transform: TypeAlias = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any]]

# An epoch, and how many of its samples have been delivered over all ranks.
Place: TypeAlias = tuple[int, int]

# Gives the batch at a place, its rows' seeds, and the place after it.
Read: TypeAlias = Callable[[Place], tuple[Batch, list[int], Place]]

# Transforms a batch, given its rows' seeds.
Apply: TypeAlias = Callable[[Batch, list[int]], Batch]


@dataclasses.dataclass(frozen=True)
class Transforms:
    per_sample: Transform | None
    per_batch: Transform | None
    convert: Convert

    def __post_init__(self) -> None:
        for name, given in (("transform", self.per_sample), ("batch_transform", self.per_batch)):
            if given is not None and not callable(given):
                raise InvalidError(f"{name} must be a function of (dict, rng), not {given!r}")

    def apply(self, batch: Batch, seeds: list[int]) -> Batch:
        reserved = {name: batch[name] for name in batches.RESERVED if name in batch}

        if self.per_sample is not None:
            samples = [
                _call("transform", self.per_sample, sample, seed, f'sample "{sample["__key__"]}"')
                for sample, seed in zip(batches.samples_of(batch), seeds, strict=True)
            ]
            batch = _collate(samples, reserved["__key__"], self.convert) | reserved

        if self.per_batch is not None:
            subject = f'the batch that starts with sample "{reserved["__key__"][0]}"'
            seed = [sum(seeds), len(seeds)]
            batch = reserved | _call("batch_transform", self.per_batch, batch, seed, subject)

        return batch


def _call(option: str, function: Transform, given: Batch, seed: Any, subject: str) -> Batch:
    try:
        result = function(given, np.random.default_rng(seed))
    except Exception as error:
        error.add_note(f"in forefeed's {option} of {subject}")
        raise

    if not isinstance(result, Mapping):
        raise InvalidError(f"{option} must return a dict, but for {subject} returned {result!r}")
    return dict(result)


def _collate(samples: list[Batch], keys: Any, convert: Convert) -> Batch:
    names = [name for name in samples[0] if name not in batches.RESERVED]

    for key, sample in zip(keys, samples, strict=True):
        if odd := (sample.keys() ^ names) - set(batches.RESERVED):
            raise InvalidError(
                f'transform returned {odd.pop()!r} for only one of samples "{keys[0]}" and "{key}"'
            )

    return {name: _join([sample[name] for sample in samples], convert) for name in names}


def _join(values: list[Any], convert: Convert) -> Any:
    """Numbers, and arrays of one shape, become one array. Anything else stays a list."""
    torch = sys.modules.get("torch")

    if len({getattr(value, "shape", ()) for value in values}) > 1:
        return values
    if torch is not None and all(isinstance(value, torch.Tensor) for value in values):
        return torch.stack(values)
    if all(isinstance(value, int | float | np.ndarray | np.number | np.bool_) for value in values):
        return convert(np.array(values))

    return values


@dataclasses.dataclass(frozen=True)
class _Job:
    place: Place
    after: Place
    result: Future[Batch]


class Transformer:
    """The caller's thread reads batches, so waits stay interruptible. Ours only transform."""

    def __init__(self, apply: Apply, thread_count: int) -> None:
        self.wait_seconds = 0.0

        self._apply = apply
        self._thread_count = thread_count
        self._jobs: collections.deque[_Job] = collections.deque()
        self._threads: ThreadPoolExecutor | None = None
        self._process = os.getpid()

    def take(self, place: Place, read: Read, is_ready: Callable[..., bool]) -> tuple[Batch, Place]:
        """The transformed batch at a place, and the place after it."""
        if self._process != os.getpid():
            self._jobs, self._threads, self._process = collections.deque(), None, os.getpid()

        # A job is kept until the next is wanted, in case its batch does not reach the caller.
        if self._jobs and self._jobs[0].after == place:
            self._jobs.popleft()
        if self._jobs and self._jobs[0].place != place:
            self.forget()
        if not self._jobs:
            self._start(place, read)

        job = self._jobs[0]
        self._read_ahead(read, is_ready)

        started = time.perf_counter()
        error = job.result.exception()
        self.wait_seconds += time.perf_counter() - started

        if error is not None:
            self.forget()

            # It would pass for the end of the epoch.
            if isinstance(error, StopIteration):
                raise RuntimeError("a transform raised StopIteration") from error
            raise error

        self._read_ahead(read, is_ready)
        return job.result.result(), job.after

    def forget(self) -> None:
        while self._jobs and self._process == os.getpid():
            self._jobs.pop().result.cancel()

    def close(self) -> None:
        self.forget()

        if self._threads is not None and self._process == os.getpid():
            self._threads.shutdown()
        self._threads = None

    def _start(self, place: Place, read: Read) -> None:
        batch, seeds, after = read(place)

        if self._threads is None:
            self._threads = ThreadPoolExecutor(self._thread_count, "forefeed-transform")

        result = self._threads.submit(self._apply, batch, seeds)
        self._jobs.append(_Job(place, after, result))

    def _read_ahead(self, read: Read, is_ready: Callable[..., bool]) -> None:
        """Stops at the end of an epoch, so that the counters are exact there. An error is left to
        come again when its batch is wanted."""
        with contextlib.suppress(Error, ForefeedWarning):
            while len(self._jobs) <= self._thread_count + 1:
                epoch, position = self._jobs[-1].after

                if position == 0 or not is_ready(epoch, position):
                    return
                self._start((epoch, position), read)
