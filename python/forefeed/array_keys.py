"""Splits an index into the rows that it needs, and what NumPy or PyTorch then does with them."""

import importlib
import operator
import sys
from dataclasses import dataclass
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

        parts = (*self.rest[: self.place], first, *self.rest[self.place + 1 :])

        # Beside an array, NumPy takes a number as one more array, and PyTorch has to be told.
        if any(isinstance(part, np.ndarray) for part in parts):
            return tuple(np.array([part]) if type(part) is int else part for part in parts)
        return parts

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


def distinct(selection: Selection, row_count: int) -> tuple[Any, Any]:
    """The selection's rows with no repeats, and where each of its own is among them."""
    rows = selection.rows

    if isinstance(rows, range):
        return rows, None

    outside = rows[(rows < -row_count) | (rows >= row_count)]

    if outside.size:
        raise _refuse(int(outside[0]), row_count)
    return np.unique(rows % max(row_count, 1), return_inverse=True)
