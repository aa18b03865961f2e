"""Arrays that are larger than memory, indexed as NumPy's are."""

import collections
import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from forefeed import _native, arguments, array_source
from forefeed.array_keys import Selection, check_range, distinct, select
from forefeed.array_results import NumpyResults, Results, TorchResults, address_of, item_type
from forefeed.errors import ChangedError, InvalidError

_WINDOW_MAX = 1000

# Neighbouring rows of this size or more are a scan, which goes past the caches.
_SCAN_BYTES = 1 << 20

# Iterating, and what would otherwise copy more than it needs, go in steps of this size.
_STEP_BYTES = 16 << 20


def get_include() -> str:
    """The folder to give a compiler with -I, for <forefeed/array.cuh>."""
    return str(Path(__file__).parent / "include")


@dataclass(frozen=True)
class View:
    """`pointer` is a kernel's argument. Up to `slots` requests can be `outstanding()`."""

    pointer: int
    slots: int
    outstanding: Callable[[], int]


class Array:
    """The rows of .npy, safetensors or raw files on any store, behind caches of a set size.

    Several files follow each other along the first dimension. `tensor` names one in safetensors;
    `dtype`, `shape` and `offset` describe files with no header. `cache_size` bounds the host memory
    that the array uses, and ranks that give the same size share their cache. On "cuda" there is
    also a cache of `gpu_cache_size`, and results are PyTorch tensors. docs/arrays.md has the rest.
    """

    _gives_tensors = False

    def __init__(
        self,
        url: arguments.Url | Iterable[arguments.Url],
        *,
        tensor: str | None = None,
        dtype: Any = None,
        shape: int | Iterable[int] | None = None,
        offset: int = 0,
        mode: str = "r",
        device: Any = "cpu",
        cache_size: arguments.Size = "1GB",
        gpu_cache_size: arguments.Size | None = None,
        merge_gap: arguments.Size | None = None,
        threads: int | None = None,
        cache_dir: arguments.Url | None = None,
        disk_cache_size: arguments.Size | None = None,
        nodes: arguments.Nodes | None = None,
        **unknown: Any,
    ) -> None:
        arguments.refuse_unknown(unknown, Array)
        writable = arguments.choice("mode", mode, {"r": False, "r+": True})
        folder = None if cache_dir is None else arguments.location("cache_dir", cache_dir)

        self.device = array_source.device_name(device)
        gpu_cache_bytes = array_source.size_or_default("gpu_cache_size", gpu_cache_size)

        self._source = array_source.Source(
            urls=[arguments.anchored(each) for each in arguments.locations("url", url)],
            tensor=array_source.tensor_name(tensor),
            items=None if dtype is None else item_type(dtype),
            shape=None if shape is None else array_source.sides(shape, -1),
            offset=arguments.whole_number("offset", offset),
            device=self.device,
            cache_bytes=array_source.size_or_default("cache_size", cache_size),
            gpu_cache_bytes=0 if self.device == "cpu" else gpu_cache_bytes,
            merge_gap_bytes=array_source.size_or_default("merge_gap", merge_gap),
            threads=min(arguments.optional_number("threads", threads), 1024),
            cache_dir=None if folder is None else arguments.anchored(folder),
            disk_cache_bytes=array_source.size_or_default("disk_cache_size", disk_cache_size),
            nodes=arguments.node_list(nodes),
        )
        self._open(writable)

    @classmethod
    def create(cls, path: arguments.Url, shape: Any, dtype: Any, **options: Any) -> Self:
        """A new, writable array of zeros, in a file that takes room only as it is written."""
        if "mode" in options:
            raise InvalidError("a new array is always writable, and takes no mode")

        location = arguments.anchored(arguments.location("path", path))
        array_source.create_file(location, shape, dtype, options.get("tensor"))

        try:
            return cls(path, mode="r+", **options)
        except BaseException:
            array_source.remove_file(location)
            raise

    def _open(self, writable: bool) -> None:
        native = self._source.open(writable)

        try:
            self.url, type_name, found, host_rows, gpu_rows, self._slots = native.describe()
            items, shape = self._source.settle(self.url, type_name, found)

            gives_tensors = self._gives_tensors or self.device != "cpu"
            self._results: Results = (
                TorchResults(items, self.device) if gives_tensors else NumpyResults(items)
            )
        except BaseException:
            native.close()
            raise

        self.shape: tuple[int, ...] = shape
        self.dtype = self._results.dtype
        self.itemsize: int = items.stored.itemsize
        self.cached_rows = {"host": host_rows, "gpu": gpu_rows}
        self.writable = writable

        self._opened: _native.Array | None = native
        self._process = os.getpid()
        self._writing = threading.RLock()
        self._windows: set[_native.Window] = set()

    @property
    def _handle(self) -> _native.Array:
        """In another process the array opens again, for reading."""
        if self._opened is None:
            raise InvalidError(f"{self.url} is closed")

        if self._process != os.getpid():
            self._reopen(self._opened.marks())
        return self._opened

    def _reopen(self, marks: tuple[int, int]) -> None:
        self._open(writable=False)

        if not any(old == new for old, new in zip(marks, self._handle.marks(), strict=True)):
            self.close()
            raise ChangedError(f"{self.url} has changed since this array was opened; open it again")

    def __getstate__(self) -> tuple[array_source.Source, tuple[int, int]]:
        return self._source, self._handle.marks()

    def __setstate__(self, state: tuple[array_source.Source, tuple[int, int]]) -> None:
        self._source, marks = state
        self.device = self._source.device
        self._reopen(marks)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def _row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.itemsize

    @property
    def _step_rows(self) -> int:
        return max(_STEP_BYTES // max(self._row_bytes, 1), 1)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return (
            f"Array({self.url!r}, shape={self.shape}, dtype={self.dtype}, device={self.device!r})"
        )

    def __getitem__(self, key: Any) -> Any:
        selection = select(key, self.shape, keeps_gpu_indices=self.device != "cpu")

        if selection.rest is None:
            return self._shaped(self._gather(selection), selection)
        return self._gather_parts(selection)

    def _shaped(self, rows: Any, selection: Selection) -> Any:
        return rows.reshape(selection.shape + self.shape[1:]) if selection.shape else rows[0]

    def _is_scan(self, rows: Any) -> bool:
        is_dense = isinstance(rows, range) and rows.step == 1
        return is_dense and len(rows) > 1 and len(rows) * max(self._row_bytes, 1) >= _SCAN_BYTES

    def _gather(self, selection: Selection) -> Any:
        native, rows = self._handle, selection.rows
        room = self._results.room((len(rows), *self.shape[1:]))

        if self._is_scan(rows):
            native.read(rows.start, len(rows), room.address, room.stream)
            return room.rows

        indices = selection.indices()
        is_on_gpu = not isinstance(indices, np.ndarray)
        indices = indices.to(self.device) if is_on_gpu else indices

        native.gather(address_of(indices), len(rows), is_on_gpu, room.address, room.stream)
        return room.rows

    def _gather_parts(self, selection: Selection) -> Any:
        """Such as array[:, 3], whose rows need not fit in memory although its result does."""
        result = None

        for span, step in selection.steps(self._step_rows):
            part = self._results.pick(self._gather(step), step.key_for())

            if step is selection:
                return part
            if result is None:
                result = self._results.room((selection.shape[0], *part.shape[1:])).rows

            result[span] = part

        return result

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), self._step_rows):
            yield from self[start : start + self._step_rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if copy is False:
            raise InvalidError("an Array is not in memory, so it cannot be had without a copy")
        return np.asarray(self[:], dtype)

    def gather_ahead(self, batches: Iterable[Any], window: int = 8) -> Iterator[Any]:
        """Yields `array[indices]` for each batch, while the next `window` batches are fetched."""
        window = arguments.whole_number("window", window, least=0, most=_WINDOW_MAX)

        if not isinstance(batches, Iterable):
            raise InvalidError(f"batches must be an iterable of indices, not {batches!r}")
        return self._gather_ahead(iter(batches), window)

    def _gather_ahead(self, batches: Iterator[Any], depth: int) -> Iterator[Any]:
        waiting: collections.deque[Selection] = collections.deque()
        failure = None

        with self._window() as window:
            while True:
                # What is wrong with a coming batch is raised in its turn.
                try:
                    for key in batches if failure is None else ():
                        waiting.append(self._push(window, key))

                        if len(waiting) > depth:
                            break
                except Exception as error:
                    failure = error

                if not waiting:
                    break
                yield self._take(window, waiting.popleft())

        if failure is not None:
            raise failure

    @contextlib.contextmanager
    def _window(self) -> Iterator[_native.Window]:
        window = _native.Window(self._handle)
        self._windows.add(window)

        try:
            yield window
        finally:
            self._windows.discard(window)
            window.close()

    def _push(self, window: _native.Window, key: Any) -> Selection:
        selection = select(key, self.shape)
        indices = selection.indices()

        window.push(address_of(indices), len(indices))
        return selection.detached()

    def _take(self, window: _native.Window, selection: Selection) -> Any:
        with self._results.room_aside((len(selection.rows), *self.shape[1:])) as room:
            window.take(room.address, room.stream)

        if selection.rest is None:
            return self._shaped(room.rows, selection)
        return self._results.pick(room.rows, selection.key_for())

    def __setitem__(self, key: Any, value: Any) -> None:
        native = self._handle

        if not self.writable:
            raise InvalidError(
                f'{self.url} is read-only: only the process that opened it with mode="r+" may write'
            )

        selection = select(key, self.shape)
        stored = self._results.stored(value)

        with self._writing:
            if selection.rest is None:
                self._put(native, selection, _spread(stored, selection.shape + self.shape[1:]))
            else:
                self._put_parts(native, selection, stored)

    def _put_parts(self, native: _native.Array, selection: Selection, stored: Any) -> None:
        """Reads the rows, changes them, and writes them whole."""
        check_range(selection, len(self))

        for span, step in selection.steps(self._step_rows):
            rows, positions = distinct(step, len(self))
            block = self._results.stored(self._gather(rows))
            key = step.key_for(positions)
            shape = np.shape(block[key])

            if step is selection:
                block[key] = _spread(stored, shape)
            else:
                block[key] = _spread(stored, (selection.shape[0], *shape[1:]))[span]

            self._put(native, rows, block)

    def _put(self, native: _native.Array, selection: Selection, values: Any) -> None:
        rows = selection.rows
        values = values.reshape(len(rows), *self.shape[1:])

        if not isinstance(rows, range):
            block = np.ascontiguousarray(values)
            native.scatter(address_of(rows), len(rows), address_of(block))
            return

        for start in range(0, len(rows), self._step_rows):
            part = rows[start : start + self._step_rows]
            block = np.ascontiguousarray(values[start : start + len(part)])

            if part.step == 1:
                native.write(part.start, len(part), address_of(block))
            else:
                indices = Selection(part, ()).indices()
                native.scatter(address_of(indices), len(part), address_of(block))

    @contextlib.contextmanager
    def view(self, timeout: str | float = "30s") -> Iterator[View]:
        """Serves kernels that index the array themselves, through <forefeed/array.cuh>.

        Leaving waits for the GPU, and raises the first failure that a kernel met.
        """
        if self.device == "cpu":
            raise InvalidError(f'a view is for kernels: open {self.url} with device="cuda"')

        native = self._handle
        pointer = native.open_view(max(arguments.duration_ns("timeout", timeout), 1))

        try:
            yield View(pointer, self._slots, native.outstanding)
        finally:
            if self._opened is native:
                native.close_view()

    def stats(self) -> dict[str, int | float]:
        counters = self._handle.counters()
        return {name: n if name.endswith("_seconds") else int(n) for name, n in counters.items()}

    def flush(self) -> None:
        """Returns once all that was written will outlast a power cut."""
        self._handle.flush()

    def free(self) -> None:
        """Deletes a writable array's files, and closes it."""
        self._handle.remove()
        self.writable = False
        self.close()

    def close(self) -> None:
        """Flushes, and gives back the memory and the right to write."""
        native, self._opened = self._opened, None

        if native is None or self._process != os.getpid():
            return

        with contextlib.closing(native):
            for window in list(self._windows):
                window.close()

            try:
                native.close_view()
            finally:
                if self.writable:
                    native.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _spread(values: np.ndarray[Any, Any], shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
    """Broadcasts as assignment does, without copying."""
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values.reshape(values.shape[1:])

    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InvalidError(f"a value of shape {values.shape} does not fit {shape}") from None
