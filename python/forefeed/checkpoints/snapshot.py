"""The copy of a rank's tensors that a save works from, in memory that is kept between saves."""

import array
import contextlib
import ctypes
import os
from collections.abc import Sequence
from typing import Any

import torch

from forefeed import _native
from forefeed.checkpoints import tensors
from forefeed.checkpoints.inventory import Inventory, Kind, Piece
from forefeed.errors import ExistsError, warn

# By the numbers of enum fore_role and enum fore_audience.
_ROLES = {Kind.WEIGHT: 0, Kind.BUFFER: 0, Kind.OPTIMIZER: 1, Kind.OTHER: 2, Kind.OWN: 2}
_ALL, _SHARD, _OWN = range(3)

# A few cores fill the memory's bandwidth.
_COPY_THREADS_MAX = 8


def copy_threads() -> int:
    """The trainer waits meanwhile, so this rank's whole share of the cores is free."""
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    share = len(os.sched_getaffinity(0)) // (max(int(ranks), 1) if ranks.isdecimal() else 1)

    return min(max(share, 1), _COPY_THREADS_MAX)


def _entry_of(piece: Piece, source: int) -> tuple[Any, ...]:
    stored_type = tensors.stored_type(piece.dtype)
    assert stored_type is not None

    shape, extent = tuple(piece.shape), tuple(piece.extent)
    start = (0,) * len(shape) if piece.box is None else piece.box[0]
    audience = _OWN if piece.kind is Kind.OWN else _ALL if extent == shape else _SHARD

    if tensors.is_paired(stored_type[1]):
        shape, start, extent = (*shape, 2), (*start, 0), (*extent, 2)
    return piece.name, *stored_type, shape, start, extent, _ROLES[piece.kind], audience, source


class Snapshot:
    def __init__(self) -> None:
        self.native = _native.Snapshot()

        self._places: list[int] = []  # of the pieces to copy; -1 for one that is tied to another
        self._address = 0
        self._offsets: list[int] = []
        self._views: dict[int, torch.Tensor] = {}
        self._pinned_by: int | None = None  # a process id

    def __del__(self) -> None:
        self._unpin()

    def lay_out(self, pieces: Sequence[Piece], writes: Sequence[int], rank: int) -> None:
        firsts: dict[int, int] = {}
        entries = [
            _entry_of(pieces[place], firsts.setdefault(pieces[place].source, number))
            for number, place in enumerate(writes)
        ]

        self._views.clear()
        self._places = [
            place if firsts[pieces[place].source] == number else -1
            for number, place in enumerate(writes)
        ]

        try:
            layout = self.native.lay_out(entries, rank, self._pinned_by is not None)
        except ExistsError:
            self._unpin()
            layout = self.native.lay_out(entries, rank, False)

        self._address, size_bytes, self._offsets = layout

        if self._pinned_by is None and not all(pieces[place].on_host for place in writes):
            self._pin(size_bytes)

    def take_all(self, inventory: Inventory, rank: int) -> None:
        """For a rank that has been told just what to write."""
        pieces = inventory.describe().pieces

        self.lay_out(pieces, range(len(pieces)), rank)
        self.fill(inventory)

    def fill(self, inventory: Inventory) -> None:
        addresses = array.array(
            "Q", [inventory.addresses[place] if place >= 0 else 0 for place in self._places]
        )
        others = [
            number
            for number, address in enumerate(addresses)
            if address == 0 and self._places[number] >= 0
        ]
        devices = set()

        # A GPU copies while the host does.
        with torch.inference_mode():
            for number in others:
                tensor = inventory.tensors[self._places[number]]

                if tensor.numel() > 0:
                    self._view(number, tensor).copy_(tensor, non_blocking=tensor.is_cuda)
                    devices.add(tensor.device)

        self.native.fill(addresses.tobytes(), copy_threads())

        for device in devices:
            if device.type == "cuda":
                torch.cuda.current_stream(device).synchronize()

    def _view(self, number: int, like: torch.Tensor) -> torch.Tensor:
        if number not in self._views:
            size_bytes = like.numel() * like.element_size()
            memory = (ctypes.c_char * size_bytes).from_address(
                self._address + self._offsets[number]
            )
            self._views[number] = torch.frombuffer(memory, dtype=like.dtype).view(like.shape)

        return self._views[number]

    def _pin(self, size_bytes: int) -> None:
        if not torch.cuda.is_available():
            return

        runtime: Any = torch.cuda.cudart()  # type: ignore[no-untyped-call]
        portable = 1

        if int(runtime.cudaHostRegister(self._address, size_bytes, portable)) == 0:
            self._runtime, self._pinned_by = runtime, os.getpid()
            return

        # CUDA keeps the failure, and PyTorch would blame it on the next kernel that it starts.
        with contextlib.suppress(RuntimeError):
            torch.ones(1, device="cuda")

        warn("the memory for snapshots could not be pinned, so saves will block for longer")

    def _unpin(self) -> None:
        if self._pinned_by is not None and self._pinned_by == os.getpid():
            self._runtime.cudaHostUnregister(self._address)
        self._pinned_by = None
