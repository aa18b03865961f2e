"""Checks an array's arguments, and opens or creates its files."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from forefeed import _native, arguments
from forefeed.array_results import ItemType, item_type
from forefeed.errors import InvalidError, UnsupportedError
from forefeed.safetensors_types import STORED_NAMES

# To the library, 0 asks for the default, and 1 byte is none.
_DEFAULT = 0
_NO_BYTES = 1


@dataclass(frozen=True)
class Source:
    """All that it takes to open the array again, in any process."""

    urls: list[bytes]
    tensor: str | None
    items: ItemType | None
    shape: tuple[int, ...] | None  # The first side may be -1.
    offset: int
    device: str
    cache_bytes: int
    gpu_cache_bytes: int
    merge_gap_bytes: int
    threads: int
    cache_dir: bytes | None
    disk_cache_bytes: int
    nodes: str | None

    def open(self, writable: bool) -> _native.Array:
        gpu = -1 if self.device == "cpu" else int(self.device.removeprefix("cuda:"))

        return _native.Array(
            self.urls,
            self.tensor,
            self._raw_layout(),
            writable,
            gpu,
            self.cache_bytes,
            self.gpu_cache_bytes,
            self.merge_gap_bytes,
            self.threads,
            self.cache_dir,
            self.disk_cache_bytes,
            self.nodes,
        )

    def _raw_layout(self) -> tuple[int, int, int, int]:
        if self.items is None:
            if self.offset:
                raise InvalidError("offset is for a file with no header, and needs dtype")
            return 0, 0, 0, 0

        rows, *sides = self.shape or (-1,)
        item_bytes = self.items.stored.itemsize
        row_bytes = arguments.whole_number("a row's size", item_bytes * math.prod(sides))

        return item_bytes, row_bytes, max(rows, 0), self.offset

    def settle(
        self, url: str, type_name: str, found: tuple[int, ...]
    ) -> tuple[ItemType, tuple[int, ...]]:
        """The array's type and shape, from what its files and its arguments say."""
        if type_name:
            items, shape = item_type(type_name), found
        else:
            assert self.items is not None
            items, shape = self.items, (found[0], *(self.shape or ())[1:])

        if self.items not in (None, items):
            assert self.items is not None
            raise InvalidError(f"{url} holds {items.name}, but dtype says {self.items.name}")
        if self.shape not in (None, shape, (-1, *shape[1:])):
            raise InvalidError(f"{url} has the shape {shape}, not {self.shape}")

        return items, shape


def size_or_default(option: str, value: arguments.Size | None) -> int:
    return _DEFAULT if value is None else max(arguments.size_bytes(option, value, 0), _NO_BYTES)


def tensor_name(tensor: Any) -> str | None:
    is_text = isinstance(tensor, str) and re.search("[\0\ud800-\udfff]", tensor) is None

    if tensor is not None and not is_text:
        raise InvalidError(f"tensor must be a name, not {tensor!r}")
    return None if tensor is None else str(tensor)


def sides(shape: Any, least_rows: int) -> tuple[int, ...]:
    given = tuple(shape) if isinstance(shape, Iterable) else (shape,)

    if not given:
        raise InvalidError("shape must have at least one dimension")

    rows = arguments.whole_number("shape", given[0], least_rows)
    return rows, *(arguments.whole_number("shape", side) for side in given[1:])


def device_name(device: Any) -> str:
    """Gives "cpu" or "cuda:N"."""
    name = f"cuda:{device}" if type(device) is int else str(device)

    if name == "cpu":
        return name
    if not re.fullmatch(r"cuda(:\d{1,4})?", name):
        raise InvalidError(f'device must be "cpu", "cuda" or "cuda:N", not {device!r}')

    try:
        import torch
    except ImportError:
        raise UnsupportedError("an array on a GPU gives tensors: pip install torch") from None

    try:
        return str(torch.empty(0, device=name).device)
    except (RuntimeError, AssertionError) as error:
        raise InvalidError(f"device {device!r} cannot be used: {error}") from None


def create_file(path: bytes, shape: Any, dtype: Any, tensor: str | None) -> None:
    items = item_type(dtype)

    if path.endswith(b".safetensors"):
        type_name = STORED_NAMES.get(items.name, items.name)
    elif items.is_numpys:
        type_name = items.stored.str
    else:
        raise UnsupportedError(
            f"a .npy file cannot hold {items.name}; end {os.fsdecode(path)} with .safetensors"
        )

    _native.create_array(path, type_name, sides(shape, 0), tensor_name(tensor))


def remove_file(path: bytes) -> None:
    """Takes back `create_file`. The library knows which file a path such as ~/x or file:// is."""
    native = _native.Array([path], None, (0, 0, 0, 0), True, -1, _NO_BYTES, 0, 0, 0, None, 0, "")

    native.remove()
    native.close()
