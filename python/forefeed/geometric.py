"""A feature store for PyTorch Geometric, whose tables may be arrays larger than memory."""

import importlib
import importlib.util
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from forefeed import Array
from forefeed.errors import Error, InvalidError, UnsupportedError

__all__ = ["FeatureStore", "NoFeatureError"]

# A node type, an edge type, or None in a homogeneous graph; and the feature's name.
_Key = tuple[str | tuple[str, str, str] | None, str]
_Table = Array | torch.Tensor


def _import_geometric() -> Any:
    """Release 2.8 hands two classes to torch.jit.script as it loads, and PyTorch 2.16 has no such
    function. They work as plain classes, so a stand-in serves for the time of the import."""
    if importlib.util.find_spec("torch_geometric") is None:
        raise ImportError("forefeed.geometric needs PyTorch Geometric: pip install torch-geometric")

    if hasattr(torch.jit, "script"):
        return importlib.import_module("torch_geometric.data")

    vars(torch.jit)["script"] = lambda definition: definition

    try:
        return importlib.import_module("torch_geometric.data")
    finally:
        del vars(torch.jit)["script"]


_geometric = _import_geometric()


class NoFeatureError(Error, KeyError):
    """The store has no feature with that group and name."""

    __str__ = Error.__str__


class _TensorAttr(_geometric.TensorAttr):  # type: ignore[misc, name-defined]
    def is_set(self, key: str) -> bool:
        """The base class compares with !=, which a NumPy index answers once for each element."""
        return getattr(self, key) is not getattr(_geometric.TensorAttr, key)


def _key_of(attr: Any) -> _Key:
    return attr.group_name, attr.attr_name


def _title(key: _Key) -> str:
    group, name = key
    return f"feature {name!r}" if group is None else f"feature {name!r} of {group!r}"


def _check_type(key: _Key, dtype: np.dtype[Any]) -> None:
    try:
        torch.from_numpy(np.empty(0, dtype))
    except (TypeError, ValueError):
        raise UnsupportedError(
            f"{_title(key)} is of NumPy's type {dtype}, which makes no tensor; "
            "for bfloat16 and float8, open it as forefeed.torch.Array"
        ) from None


def _as_table(key: _Key, value: Any) -> _Table:
    if not isinstance(value, Array | torch.Tensor | np.ndarray):
        raise InvalidError(
            f"{_title(key)} must be an ff.Array, a tensor or a NumPy array, "
            f"not {type(value).__name__}"
        )

    if value.ndim == 0:
        raise InvalidError(f"{_title(key)} must have rows, and is a single number")

    if isinstance(value.dtype, np.dtype):
        _check_type(key, value.dtype)

    return torch.as_tensor(value) if isinstance(value, np.ndarray) else value


def _on_host(index: Any) -> Any:
    return index.cpu().numpy() if isinstance(index, torch.Tensor) else index


def _is_every_row(index: Any, row_count: int) -> bool:
    if isinstance(index, slice):
        return index.start in (None, 0) and index.stop in (None, row_count) and not index.step
    return np.array_equal(_on_host(index), np.arange(row_count))


def _index_for(table: _Table, index: Any) -> Any:
    """A tensor on the host cannot be indexed from a GPU."""
    if isinstance(table, torch.Tensor) and isinstance(index, torch.Tensor):
        return index.to(table.device)
    return index


class FeatureStore(_geometric.FeatureStore):  # type: ignore[misc, name-defined]
    """Holds each feature as an `ff.Array` or as a tensor in memory, and gives tensors.

    A key of `features` is a name, or in a heterogeneous graph a pair of a type and a name. The
    arrays stay the caller's: removing a feature neither closes its array nor deletes its file.
    """

    def __init__(self, features: Mapping[Any, Any] | None = None):
        super().__init__(_TensorAttr)
        self._tables: dict[_Key, _Table] = {}

        for name, value in (features or {}).items():
            key = (None, name) if isinstance(name, str) else name

            if not (isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str)):
                raise InvalidError(f"a feature's key must be a name or (type, name), not {name!r}")

            self._tables[key] = _as_table(key, value)

    def _find(self, key: _Key) -> _Table:
        if key not in self._tables:
            known = ", ".join(map(_title, self._tables)) or "nothing"
            raise NoFeatureError(f"the store has no {_title(key)}; it has {known}")

        return self._tables[key]

    def _put_tensor(self, tensor: Any, attr: Any) -> bool:
        """With no index, sets the feature. With one, writes those rows of it."""
        key = _key_of(attr)

        if attr.index is not None and key in self._tables:
            self._write_rows(key, attr.index, tensor)
            return True

        table = _as_table(key, tensor)

        if attr.index is not None and not _is_every_row(attr.index, len(table)):
            raise InvalidError(
                f"{_title(key)} is new, so it must be put whole and in order: pass index=None"
            )

        self._tables[key] = table
        return True

    def _write_rows(self, key: _Key, index: Any, rows: Any) -> None:
        table = self._tables[key]

        if isinstance(rows, Array):
            raise InvalidError(f"an array can only replace all of {_title(key)}: pass index=None")

        if isinstance(table, torch.Tensor):
            rows = torch.as_tensor(rows, dtype=table.dtype, device=table.device)

        table[_index_for(table, index)] = rows

    def update_tensor(self, tensor: Any, *args: Any, **kwargs: Any) -> bool:
        """The base class would remove the feature first, and with it all the other rows."""
        return bool(self.put_tensor(tensor, *args, **kwargs))

    def _get_tensor(self, attr: Any) -> torch.Tensor:
        key = _key_of(attr)
        table = self._find(key)

        if str(table.device).startswith("cuda") and torch.utils.data.get_worker_info() is not None:
            raise UnsupportedError(
                f"{_title(key)} is on a GPU, which a loader's workers cannot use: pass "
                "filter_per_worker=False, so that they only sample"
            )

        index = slice(None) if attr.index is None else _index_for(table, attr.index)
        return torch.as_tensor(table[index])

    def _remove_tensor(self, attr: Any) -> bool:
        return self._tables.pop(_key_of(attr), None) is not None

    def _get_tensor_size(self, attr: Any) -> tuple[int, ...] | None:
        """Reads no row."""
        table = self._tables.get(_key_of(attr))

        if table is None:
            return None

        index = slice(None) if attr.index is None else _on_host(attr.index)
        chosen = np.broadcast_to(False, len(table))[index]

        return (*chosen.shape, *table.shape[1:])

    def get_all_tensor_attrs(self) -> list[Any]:
        """New ones on each call, since loaders set their indices."""
        return [_TensorAttr(group, name) for group, name in self._tables]
