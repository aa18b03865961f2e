"""What an array's rows come as: NumPy arrays, or tensors. Also the names of their types."""

import contextlib
import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from forefeed import arguments
from forefeed.errors import InvalidError, UnsupportedError
from forefeed.safetensors_types import PLAIN_NAMES, STORED_NAMES


@dataclass(frozen=True)
class ItemType:
    """`stored` is the type itself, or for one that NumPy lacks, an integer of its size."""

    name: str
    stored: np.dtype[Any]

    @property
    def is_numpys(self) -> bool:
        return not self.name.startswith(("bfloat16", "float8_"))


def item_type(dtype: Any) -> ItemType:
    """Takes a type of NumPy or PyTorch, or its name there or in a file."""
    name = PLAIN_NAMES.get(dtype, dtype) if isinstance(dtype, str) else dtype
    plain_name = str(getattr(name, "__name__", name)).removeprefix("torch.")

    if plain_name == "bfloat16":
        return ItemType(plain_name, np.dtype(np.int16))
    if plain_name.startswith("float8_") and plain_name in STORED_NAMES:
        return ItemType(plain_name, np.dtype(np.uint8))

    try:
        stored = np.dtype(plain_name if str(name).startswith("torch.") else name)
    except (TypeError, ValueError):
        raise InvalidError(f"dtype must be a type of NumPy or PyTorch, not {dtype!r}") from None

    if stored.hasobject or stored.itemsize == 0 or stored.subdtype is not None:
        raise InvalidError(f"dtype must have plain items of a fixed size, and {stored} has not")
    return ItemType(str(stored) if stored.kind in "SUV" else arguments.type_name(stored), stored)


@dataclass(frozen=True)
class Room:
    """New rows, to be filled."""

    rows: Any
    address: int
    stream: int = 0


class Results(Protocol):
    dtype: Any

    def room(self, shape: tuple[int, ...]) -> Room: ...

    def room_aside(self, shape: tuple[int, ...]) -> contextlib.AbstractContextManager[Room]:
        """Room that can be filled without waiting for the work that the caller has queued."""

    def stored(self, value: Any) -> np.ndarray[Any, Any]:
        """The value on the host, in the stored type."""

    def pick(self, rows: Any, key: tuple[Any, ...]) -> Any:
        """`rows[key]`, by NumPy's rules."""


class NumpyResults:
    def __init__(self, items: ItemType) -> None:
        self.dtype = items.stored if items.is_numpys else _extra_numpy_type(items.name)

    def room(self, shape: tuple[int, ...]) -> Room:
        rows = np.empty(shape, self.dtype)
        return Room(rows, address_of(rows))

    def room_aside(self, shape: tuple[int, ...]) -> contextlib.AbstractContextManager[Room]:
        return contextlib.nullcontext(self.room(shape))

    def stored(self, value: Any) -> np.ndarray[Any, Any]:
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            value = value.float() if str(value.dtype) == "torch.bfloat16" else value

        return np.asarray(value, self.dtype)

    def pick(self, rows: Any, key: tuple[Any, ...]) -> Any:
        return rows[key]


class TorchResults:
    def __init__(self, items: ItemType, device: str) -> None:
        import torch

        self._torch = torch
        self._items = items
        self._device = torch.device(device)
        self._side_stream: Any = None
        self.dtype: Any = getattr(torch, items.name, None)

        if not isinstance(self.dtype, torch.dtype):
            raise UnsupportedError(
                f"PyTorch has no type for {items.name}; forefeed.Array reads it on the CPU"
            )

    def room(self, shape: tuple[int, ...]) -> Room:
        rows = self._torch.empty(shape, dtype=self.dtype, device=self._device)
        stream = self._torch.cuda.current_stream(self._device).cuda_stream if rows.is_cuda else 0

        return Room(rows, rows.data_ptr(), stream)

    @contextlib.contextmanager
    def room_aside(self, shape: tuple[int, ...]) -> Iterator[Room]:
        if self._device.type != "cuda":
            yield self.room(shape)
            return

        cuda: Any = self._torch.cuda
        self._side_stream = self._side_stream or cuda.Stream(self._device, priority=-1)

        with cuda.stream(self._side_stream):
            room = self.room(shape)

        yield room
        room.rows.record_stream(cuda.current_stream(self._device))

    def stored(self, value: Any) -> np.ndarray[Any, Any]:
        if isinstance(value, np.ndarray | np.generic):
            value = np.array(value, value.dtype.newbyteorder("="), order="C")

        tensor = self._torch.as_tensor(value, dtype=self.dtype, device="cpu").detach()
        tensor = tensor.resolve_conj().resolve_neg()

        return np.asarray(tensor.view(getattr(self._torch, self._items.stored.name)).numpy())

    def pick(self, rows: Any, key: tuple[Any, ...]) -> Any:
        """PyTorch has rules of its own for all but the plainest keys, so NumPy does the others."""
        if all(map(_is_plain, key)):
            return rows[key]

        picked = np.array(self.stored(rows)[key], order="C")
        return self._torch.from_numpy(picked).view(self.dtype).to(self._device)


def _is_plain(part: Any) -> bool:
    if isinstance(part, slice):
        return (
            all(type(n) is int and abs(n) < 2**62 for n in (part.start or 0, part.stop or 0))
            and part.step is None
        )
    return part is None or part is Ellipsis or type(part) is int


def address_of(array: Any) -> int:
    is_numpy = isinstance(array, np.ndarray)
    return int(array.__array_interface__["data"][0] if is_numpy else array.data_ptr())


def _extra_numpy_type(name: str) -> np.dtype[Any]:
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        raise UnsupportedError(
            f"NumPy has no {name}: use forefeed.torch.Array, or pip install ml_dtypes"
        ) from None

    return np.dtype(scalar)
