"""Splits an index into the rows that it needs, and what NumPy or PyTorch then does with them."""

import importlib
import math
import operator
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from forefeed.errors import RowIndexError

_DLPACK_CPU = 1


@dataclass(frozen=True)
class Selection:
    """`rows` is a range, or flat int64 indices, which are a tensor only if they are on a GPU.

    With no `rest`, the result is those rows with `shape` in the place of their first dimension.
    Otherwise it is `rows[rest]`, once `rest[place]` has been filled in.
    """

    rows: Any
    shape: tuple[int, ...]
    rest: tuple[Any, ...] | None = None
    place: int = 0

    def key_for(self, positions: Any = None) -> tuple[Any, ...]:
        """The index into the gathered rows. `positions` says where each of `rows` went."""
        assert self.rest is not None

        if isinstance(self.rows, range):
            first: Any = slice(None) if self.shape else 0
        else:
            first = np.arange(len(self.rows)) if positions is None else positions
            first = first.reshape(self.shape)

        return (*self.rest[: self.place], first, *self.rest[self.place + 1 :])

    def steps(self, step_rows: int) -> Iterator[tuple[slice, "Selection"]]:
        """Cuts a selection with a `rest` along its result's first dimension, if it can be cut."""
        assert self.rest is not None

        if len(self.rows) <= step_rows or not self._result_follows_rows():
            yield slice(None), self
            return

        width = math.prod(self.shape[1:])
        step = max(step_rows // width, 1)

        for start in range(0, self.shape[0], step):
            span = slice(start, min(start + step, self.shape[0]))
            rows = self.rows[span.start * width : span.stop * width]
            rest = tuple(part[span] if self._runs_with_rows(part) else part for part in self.rest)

            yield span, Selection(rows, (span.stop - span.start, *self.shape[1:]), rest)

    def _runs_with_rows(self, part: Any) -> bool:
        if isinstance(self.rows, range) or not isinstance(part, np.ndarray):
            return False
        return part.ndim == len(self.shape) and len(part) == self.shape[0]

    def _broadcasts_along_rows(self, part: Any) -> bool:
        if _is_mask(part) or part.ndim > len(self.shape):
            return False
        return part.ndim < len(self.shape) or len(part) in (1, self.shape[0])

    def _result_follows_rows(self) -> bool:
        rest = self.rest or ()
        arrays = [part for part in rest if isinstance(part, np.ndarray)]

        if self.place != 0 or any(isinstance(part, bool) for part in rest):
            return False

        if not isinstance(self.rows, range):
            return self.shape[0] > 1 and all(map(self._broadcasts_along_rows, arrays))

        # NumPy moves the dimensions of index arrays to the front if anything stands between them.
        places = [place for place, part in enumerate(rest) if isinstance(part, np.ndarray | int)]
        return not arrays or places[-1] - places[0] == len(places) - 1

    def detached(self) -> "Selection":
        """With copies of the arrays in `rest`, which their owner may then change."""
        if self.rest is None:
            return self

        rest = tuple(part.copy() if isinstance(part, np.ndarray) else part for part in self.rest)
        return replace(self, rest=rest)

    def indices(self) -> Any:
        rows = self.rows
        is_range = isinstance(rows, range)

        return np.arange(rows.start, rows.stop, rows.step, dtype=np.int64) if is_range else rows


def select(key: Any, shape: tuple[int, ...], keeps_gpu_indices: bool = False) -> Selection:
    given = key if isinstance(key, tuple) else (key,)
    parts = [_plain(part, keeps_gpu_indices and len(given) == 1) for part in given]
    place = _find_first_dimension(parts, len(shape))

    if _is_mask(parts[place]):
        parts[place : place + 1] = _unmask(parts[place], shape)

    rows, leading = _rows_of(parts[place], shape[0])
    is_all_there_is = place == 0 and all(map(_takes_everything, parts[1:]))

    return Selection(rows, leading, None if is_all_there_is else tuple(parts), place)


def _plain(part: Any, keeps_gpu_indices: bool) -> Any:
    """None, an ellipsis, a slice, an int, a bool, or an array of whole numbers or of bools."""
    if part is None or part is Ellipsis or isinstance(part, slice | int):
        return part

    if not isinstance(part, np.ndarray) and hasattr(part, "__dlpack_device__"):
        part = _from_framework(part, keeps_gpu_indices)

        if not isinstance(part, np.ndarray):
            return part

    array = np.asarray(part)

    if array.size == 0 and not isinstance(part, np.ndarray):
        array = array.astype(np.int64)
    if array.dtype.kind not in "iub":
        raise RowIndexError(
            f"an index must be whole numbers, a slice or a mask, not {array.dtype} ({part!r:.60})"
        )

    return array.item() if array.ndim == 0 else array


def _from_framework(part: Any, keeps_gpu_indices: bool) -> Any:
    torch = sys.modules.get("torch")

    if torch is None or not isinstance(part, torch.Tensor):
        if part.__dlpack_device__()[0] == _DLPACK_CPU:
            return np.asarray(part)

        part = importlib.import_module("torch").from_dlpack(part)

    if part.is_floating_point() or part.is_complex():
        raise RowIndexError(f"an index must be whole numbers, a slice or a mask, not {part.dtype}")

    if keeps_gpu_indices and part.is_cuda and part.ndim > 0 and part.dtype.is_signed:
        return part
    return part.cpu().numpy()


def _is_mask(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.dtype == bool


def _takes_everything(part: Any) -> bool:
    return part is Ellipsis or (isinstance(part, slice) and part == slice(None))


def _dimensions_taken(part: Any) -> int:
    if part is None or part is Ellipsis or isinstance(part, bool):
        return 0
    return int(part.ndim) if _is_mask(part) else 1


def _find_first_dimension(parts: list[Any], dimensions: int) -> int:
    """The place of the part that indexes rows. Adds one if that is left implicit."""
    taken = sum(map(_dimensions_taken, parts))

    if taken > dimensions:
        raise RowIndexError(f"too many indices: {taken} for an array of {dimensions} dimensions")
    if sum(part is Ellipsis for part in parts) > 1:
        raise RowIndexError("an index can only have a single ellipsis")

    for place, part in enumerate(parts):
        if part is Ellipsis and taken < dimensions:
            parts.insert(place, slice(None))

        if _dimensions_taken(parts[place]) > 0:
            return place

    parts.append(slice(None))
    return len(parts) - 1


def _unmask(mask: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if mask.shape != shape[: mask.ndim]:
        raise RowIndexError(f"a mask of shape {mask.shape} does not match an array of {shape}")
    return tuple(np.nonzero(mask))


def _refuse(index: int, row_count: int) -> RowIndexError:
    return RowIndexError(f"index {index} is out of range for {row_count} rows")


def _rows_of(part: Any, row_count: int) -> tuple[Any, tuple[int, ...]]:
    if isinstance(part, slice):
        rows = range(row_count)[part]
        return (rows if len(rows) > 1 else range(rows.start, rows.start + len(rows))), (len(rows),)

    if isinstance(part, int):
        if not -row_count <= part < row_count:
            raise _refuse(part, row_count)

        row = operator.index(part) % row_count
        return range(row, row + 1), ()

    if not isinstance(part, np.ndarray):
        return part.long().reshape(-1).contiguous(), tuple(part.shape)

    # As int64 it would turn negative, and count from the end.
    if part.dtype.kind == "u" and part.itemsize == 8 and part.size and part.max() >= row_count:
        raise _refuse(int(part.max()), row_count)

    return np.require(part, np.int64, ["C", "A", "E"]).reshape(-1), part.shape


def check_range(selection: Selection, row_count: int) -> None:
    if not isinstance(rows := selection.rows, range):
        outside = rows[(rows < -row_count) | (rows >= row_count)]

        if outside.size:
            raise _refuse(int(outside[0]), row_count)


def distinct(selection: Selection, row_count: int) -> tuple[Selection, Any]:
    """The selection's rows with no repeats, and where each of its own is among them."""
    rows, positions = selection.rows, None

    if not isinstance(rows, range):
        rows, positions = np.unique(rows % max(row_count, 1), return_inverse=True)
    return Selection(rows, (len(rows),)), positions
