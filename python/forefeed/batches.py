"""Wraps the C library's batches in arrays and sequences, and takes batches apart into samples."""

import io
import logging
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from forefeed.fields import Field, Kind
from forefeed.sequences import Bytes, Jsons, Texts

Batch: TypeAlias = dict[str, Any]

# Turns a NumPy array into the kind of array that a loader yields.
Convert: TypeAlias = Callable[[Any], Any]

RESERVED = ("__key__", "__source__", "__valid__")
CROP_NUMBERS = 5

_SEQUENCES = {Kind.RAW: Bytes, Kind.TEXT: Texts, Kind.JSON: Jsons}

# The first skips are warnings too, so the log stays off the terminal unless it is set up.
# Its handler must not silence the rest of the package, whose errors may have no other way out.
_log = logging.getLogger("forefeed.loader")
_log.addHandler(logging.NullHandler())


def wrap(made: Any, fields: Mapping[str, Field], is_mixed: bool, convert: Convert) -> Batch:
    """A column that is on a GPU is None."""
    valid, keys, columns, sources, _, _, skips = made
    batch: Batch = {"__key__": Texts(*_flat_arrays(*keys))}

    for skip in skips:
        _log.warning("skipped %s", skip)

    for (name, field), (data, extra) in zip(fields.items(), columns, strict=True):
        if data is None:
            batch[name] = None
        elif field.kind in _SEQUENCES:
            batch[name] = _SEQUENCES[field.kind](*map(convert, _flat_arrays(data, extra)))
        elif field.kind == Kind.NPY:
            batch[name] = _load_arrays(*_flat_arrays(data, extra), convert)
        else:
            batch[name] = convert(np.frombuffer(data, field.dtype).reshape(-1, *field.row_shape))

        if field.report_crop:
            crops = np.frombuffer(extra, np.int32).reshape(-1, CROP_NUMBERS)
            batch[f"{name}.crop"] = convert(crops)

        if field.kind == Kind.TOKENS and extra is not None:
            positions = np.frombuffer(extra, np.int64).reshape(-1, *field.row_shape)
            batch["position_ids"] = convert(positions)

    if is_mixed:
        batch["__source__"] = convert(np.frombuffer(sources, np.int64))

    batch["__valid__"] = convert(np.frombuffer(valid, np.bool_))
    return batch


def seeds_of(made: Any) -> list[int]:
    seeds: list[int] = np.frombuffer(made[4], np.uint64).tolist()
    return seeds


def has_valid_row(made: Any) -> bool:
    return any(made[0])


def as_stand_in(made: Any) -> Any:
    """For another loader, which must neither log its skips nor look for it on a GPU."""
    return *made[:5], None, []


def owner_of(made: Any) -> object:
    return made[5]


def samples_of(batch: Batch) -> Iterator[dict[str, Any]]:
    """Single numbers become Python's own; arrays stay views of the batch."""
    columns = [
        column.tolist() if getattr(column, "ndim", 0) == 1 else column for column in batch.values()
    ]

    for values in zip(*columns, strict=True):
        yield dict(zip(batch, values, strict=True))


def _flat_arrays(data: Any, offsets: Any) -> tuple[Any, Any]:
    return np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64)


def _load_array(content: Any) -> Any:
    """An empty row stands in a batch that has no good one."""
    array = np.load(io.BytesIO(content), allow_pickle=False) if len(content) else np.empty(0)
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _load_arrays(data: Any, offsets: Any, convert: Convert) -> Any:
    """One array with a row for each file if their headers are the same, and otherwise a list."""
    lengths = np.diff(offsets)

    if lengths[0] > 0 and (lengths == lengths[0]).all():
        files = data.reshape(len(lengths), -1)
        prefix = struct.Struct("<8xH" if files[0, 6] == 1 else "<8xI")
        start = prefix.size + prefix.unpack_from(files[0].data)[0]
        first = np.load(io.BytesIO(files[0]), allow_pickle=False)

        if (files[:, :start] == files[0, :start]).all() and first.flags.c_contiguous:
            items = np.ascontiguousarray(files[:, start : start + first.nbytes]).view(first.dtype)
            native = items.astype(first.dtype.newbyteorder("="), copy=False)
            return convert(np.require(native.reshape(len(files), *first.shape), requirements="A"))

    arrays = [_load_array(row) for row in Bytes(data, offsets)]

    if len({(array.shape, array.dtype) for array in arrays}) == 1:
        return convert(np.stack(arrays))
    return [convert(array) for array in arrays]
