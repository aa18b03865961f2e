"""An open checkpoint or safetensors model, and the reading of its tensors into PyTorch's."""

import functools
import json
import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from forefeed import _native
from forefeed.checkpoints import tensors
from forefeed.checkpoints.capture import array_as_tensor
from forefeed.checkpoints.run import LEASE_THREAD, in_background, with_context
from forefeed.checkpoints.values import Decoder, Node, tag_of
from forefeed.errors import CorruptError, Error, UnsupportedError

# Tensors that cannot be filled where they lie pass through host memory of this size.
STAGING_BYTES = 512 * 2**20
_STAGING_ALIGNMENT = 64


class Info(NamedTuple):
    number: int
    dtype: torch.dtype | None  # None if this PyTorch lacks it
    shape: tensors.Shape
    paired: bool
    position: tuple[int, int]


class _Staged(NamedTuple):
    info: Info
    box: tensors.Box
    shared: bool
    on_gpu: bool
    deliver: Callable[[torch.Tensor], Any]

    @property
    def size_bytes(self) -> int:
        assert self.info.dtype is not None
        return math.prod(self.box[1]) * self.info.dtype.itemsize


def has_local_peers() -> bool:
    """Whether the launcher says that this machine has other ranks."""
    counts = (os.environ.get(name, "") for name in ("LOCAL_WORLD_SIZE", "SLURM_NTASKS_PER_NODE"))
    return any(count.isdecimal() and int(count) > 1 for count in counts)


def _locate(info: Info, box: tensors.Box | None) -> tuple[Any, ...]:
    if box is None:
        return info.number, None, None
    return (info.number, (*box[0], 0), (*box[1], 2)) if info.paired else (info.number, *box)


def _want(
    info: Info, box: tensors.Box | None, tensor: torch.Tensor, shared: bool
) -> tuple[Any, ...]:
    return *_locate(info, box), tensor.data_ptr(), tensor.nbytes, shared


def bare_want(info: Info, box: tensors.Box) -> tuple[Any, ...]:
    """One with no memory behind it, which is only to be counted."""
    assert info.dtype is not None
    return *_locate(info, box), 0, math.prod(box[1]) * info.dtype.itemsize, False


def _copy_into(tensor: torch.Tensor, source: torch.Tensor) -> None:
    """`copy_` refuses a tensor that is expanded, or was made in inference mode."""
    if type(tensor) in tensors.PLAIN_TYPES and 0 in tensor.stride():
        once = tuple(slice(1 if stride == 0 else None) for stride in tensor.stride())
        tensor, source = tensor[once], source[once]

    with torch.inference_mode() if tensor.is_inference() else torch.no_grad():
        tensor.copy_(source)


class Stored(Decoder):
    """Collects what is wanted, and then reads it all at once. Decoding a tree wants its tensors."""

    def __init__(self, native: _native.Stored) -> None:
        self.native = native
        self.folder, self.url, self.step, self.world_size = native.describe()
        self.tensors: dict[str, Info] = {}

        for number, (name, dtype, view, shape, file, offset) in enumerate(native.tensors()):
            paired = tensors.is_paired(view)
            shape = shape[:-1] if paired else shape
            self.tensors[name] = Info(
                number, tensors.torch_type(dtype, view), shape, paired, (file, offset)
            )

        self._shards = tensors.Shards()
        self._direct: dict[Any, tuple[torch.Tensor, tuple[Any, ...]]] = {}
        self._staged: list[_Staged] = []
        self._owners: dict[Any, str] = {}

        # Pairs of names that were saved with different values, and are wanted in one place.
        self.clashes: list[tuple[str, str]] = []

        # How many ranks load, and whether what is wanted now is for this rank alone.
        self.reader_count = 1
        self.private = False

    def close(self) -> None:
        """Giving a lease back to a distant store takes a round trip that nobody need wait for."""
        has_near_copy = bool(self.native.near_counters())

        if self.folder.startswith(b"/") and not has_near_copy:
            self.native.close()
        else:
            in_background(self.native.close, LEASE_THREAD)

    def counters(self) -> dict[str, float]:
        near = self.native.near_counters()
        site_bytes = near.get("origin_bytes", 0) + near.get("cache_bytes", 0)

        return self.native.counters() | {"site_bytes": site_bytes}

    def notes(self, rank: int) -> tuple[Node, dict[str, Node]]:
        """The tree of the state, and those of one rank's own parts."""
        notes, rank_notes = map(json.loads, self.native.notes(rank))
        return (notes or {}).get("state", {"dict": {}}), rank_notes or {}

    def info(self, name: str) -> Info:
        info = self.tensors.get(name)

        if info is None:
            raise CorruptError(f"the state names a tensor {name} that no rank stored")
        if info.dtype is None:
            raise UnsupportedError(f"{name} has a type that this PyTorch lacks")
        return info

    def fill(self, name: str, tensor: torch.Tensor) -> None:
        """The tensor has the stored shape. It may be sharded, on any device, of any type."""
        if not tensors.is_sharded(tensor):
            self._occupy(name, tensor)
            self.fill_part(name, None, tensor, not self.private)
            return

        shared = tensors.has_replicas(tensor, self.reader_count)

        for box, shard in self._shards.of(tensor, name):
            self._occupy(name, shard)
            self.fill_part(name, box, shard, shared)

    def _occupy(self, name: str, tensor: torch.Tensor) -> None:
        memory = tensors.identify_memory(tensor)
        owner = name if memory is None else self._owners.setdefault(memory, name)

        if self.info(owner).position != self.info(name).position and self._differ(owner, name):
            self.clashes.append((owner, name))

    @functools.cached_property
    def _listing(self) -> dict[str, Any]:
        """Empty for files that have no manifest."""
        return dict(json.loads(self.native.manifest() or "{}").get("tensors", {}))

    def _differ(self, *names: str) -> bool:
        """Whether checksums show that two tensors do."""
        first, second = (
            {
                str((piece.get("start"), piece.get("extent"))): piece["xxh3"]
                for piece in self._listing.get(name, {}).get("pieces", [])
            }
            for name in names
        )
        return any(first[box] != second[box] for box in first.keys() & second.keys())

    def fill_part(
        self, name: str, box: tensors.Box | None, tensor: torch.Tensor, shared: bool
    ) -> None:
        info = self.info(name)

        if (
            tensor.layout is not torch.strided
            or not tensors.is_flat(tensor)
            or tensor.dtype != info.dtype
        ):
            tensors.check_usable(tensor, name)
            self.stage(name, box, shared, functools.partial(_copy_into, tensor), tensor.is_cuda)
        elif tensor.numel() > 0:
            # Of tied tensors the last counts, as in load_state_dict.
            self._direct[tensor.data_ptr(), tensor.nbytes] = (
                tensor,
                _want(info, box, tensor, shared),
            )

    def stage(
        self,
        name: str,
        box: tensors.Box | None,
        shared: bool,
        deliver: Callable[[torch.Tensor], Any],
        on_gpu: bool = False,
    ) -> None:
        """`deliver` is lent a tensor with the box's elements, for the length of the call."""
        info = self.info(name)
        self._staged.append(
            _Staged(info, box or ((0,) * len(info.shape), info.shape), shared, on_gpu, deliver)
        )

    def allocate(self, name: str, device: Any = "cpu") -> torch.Tensor:
        info = self.info(name)
        tensor = torch.empty(info.shape, dtype=info.dtype, device=device)

        self.fill(name, tensor)
        return tensor

    def decode_live(self, node: Node, like: Any) -> Any:
        if tag_of(node) == "array":
            return self._decode_array(node)
        if tag_of(node) != "tensor":
            return super().decode_live(node, like)

        name = node["tensor"]
        info = self.info(name)

        if not isinstance(like, torch.Tensor) or like.is_meta:
            return self.allocate(name)
        if like.shape != info.shape or like.dtype != info.dtype or self._is_taken(like):
            return self.allocate(name, like.device)

        self.fill(name, like)
        return like

    def _is_taken(self, tensor: torch.Tensor) -> bool:
        """An object may start with one placeholder under several keys."""
        if tensors.is_sharded(tensor):
            return False
        return 0 in tensor.stride() or tensors.identify_memory(tensor) in self._owners

    def _decode_array(self, node: Node) -> Any:
        dtype = np.dtype(node["type"])

        if dtype.hasobject:
            raise CorruptError(f"{node['array']} claims to be an array of objects")

        array = np.empty(node["shape"], dtype)
        self.fill(node["array"], array_as_tensor(array))
        return array

    def wants(self) -> list[tuple[Any, ...]]:
        """What the next read will fetch."""
        direct = [want for _, want in self._direct.values()]
        return direct + [bare_want(each.info, each.box) for each in self._staged]

    def read(self, in_company: bool = False) -> None:
        direct, self._direct = self._direct, {}
        staged, self._staged = sorted(self._staged, key=lambda each: each.info.position), []
        in_company = in_company or has_local_peers()
        self._owners.clear()

        try:
            self.native.load([want for _, want in direct.values()], in_company)
            self._read_staged(staged, in_company)
        except Error as error:
            raise with_context(error, f"loading {self.url}") from None

        # Autograd must hear of writes that went past PyTorch.
        for tensor, _ in direct.values():
            if not tensor.is_inference():
                torch.autograd.graph.increment_version(tensor)

    def _read_staged(self, staged: list[_Staged], in_company: bool) -> None:
        sizes = [-(-each.size_bytes // _STAGING_ALIGNMENT) * _STAGING_ALIGNMENT for each in staged]
        capacity = max([min(sum(sizes), STAGING_BYTES), *sizes])
        pinned = any(each.on_gpu for each in staged)
        memory = torch.empty(capacity, dtype=torch.uint8, device="cpu", pin_memory=pinned)

        batch: list[tuple[_Staged, torch.Tensor]] = []
        used = 0

        for each, size in zip(staged, sizes, strict=True):
            if used + size > capacity:
                self._read_batch(batch, in_company)
                batch, used = [], 0

            assert each.info.dtype is not None
            batch.append(
                (
                    each,
                    memory[used : used + each.size_bytes].view(each.info.dtype).view(each.box[1]),
                )
            )
            used += size

        if batch:
            self._read_batch(batch, in_company)

    def _read_batch(self, batch: list[tuple[_Staged, torch.Tensor]], in_company: bool) -> None:
        self.native.load(
            [_want(each.info, each.box, tensor, each.shared) for each, tensor in batch], in_company
        )

        with torch.no_grad():
            for each, tensor in batch:
                each.deliver(tensor)
