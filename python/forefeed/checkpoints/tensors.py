"""What a checkpoint needs to know of a tensor: its type's name in a file, and its local shards."""

import functools
from typing import Any, TypeAlias

import torch

from forefeed.errors import InvalidError, UnsupportedError
from forefeed.safetensors_types import PLAIN_NAMES, STORED_NAMES

Shape: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[Shape, Shape]  # start and extent

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


# Types that are stored as another. Complex numbers get a last dimension of two.
_VIEWS = {"complex128": "F64", "complex32": "F16", "float4_e2m1fn_x2": "U8"}


@functools.cache
def stored_type(dtype: torch.dtype) -> tuple[str, str | None] | None:
    """Its name in safetensors, and its own where that is a different type."""
    name = str(dtype).removeprefix("torch.")

    if name in _VIEWS:
        return _VIEWS[name], name
    return (STORED_NAMES[name], None) if name in STORED_NAMES else None


@functools.cache
def torch_type(stored: str, view: str | None) -> torch.dtype | None:
    return vars(torch).get(view if view in _VIEWS else PLAIN_NAMES[stored])


def is_paired(view: str | None) -> bool:
    return view is not None and view.startswith("complex")


def is_sharded(tensor: torch.Tensor) -> bool:
    """DTensor and its kin, by the protocols that PyTorch's own planners use."""
    return type(tensor) not in PLAIN_TYPES and (
        hasattr(tensor, "__create_chunk_list__") or hasattr(tensor, "local_shards")
    )


def is_flat(tensor: torch.Tensor) -> bool:
    """Whether its elements lie in host memory just as they are stored."""
    return (
        type(tensor) in PLAIN_TYPES
        and tensor.is_cpu
        and tensor.is_contiguous()
        and not tensor.is_conj()
        and not tensor.is_neg()
    )


def identify_memory(tensor: torch.Tensor) -> Any:
    """What tied tensors have in common, or None where that cannot be told."""
    if type(tensor) not in PLAIN_TYPES or tensor.layout is not torch.strided or tensor.numel() == 0:
        return None

    view = tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()
    return tensor.device, tensor.data_ptr(), view


def check_usable(tensor: torch.Tensor, name: str) -> None:
    if torch.nn.parameter.is_lazy(tensor):
        raise InvalidError(f"{name} belongs to a lazy module that has not run yet")
    if tensor.is_meta:
        raise InvalidError(f"{name} is on the meta device, and has no memory; call to_empty first")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise UnsupportedError(f"{name} is sparse or nested; keep its parts as dense tensors")


def _chunks_of(tensor: Any) -> list[Box]:
    return [(tuple(chunk.offsets), tuple(chunk.sizes)) for chunk in tensor.__create_chunk_list__()]


class Shards:
    """Finds this rank's shards of tensors, and remembers the arithmetic from save to save."""

    def __init__(self) -> None:
        self._known: dict[Any, list[Box]] = {}

    def of(self, tensor: Any, name: str) -> list[tuple[Box, torch.Tensor]]:
        if hasattr(tensor, "local_shards"):
            return [
                ((tuple(shard.metadata.shard_offsets), tuple(shard.tensor.shape)), shard.tensor)
                for shard in tensor.local_shards()
            ]

        if hasattr(tensor, "placements") and type(tensor._local_tensor) in PLAIN_TYPES:
            return self._of_dtensor(tensor, name)

        from torch.distributed.checkpoint.metadata import MetadataIndex

        return [
            (box, tensor.__get_tensor_shard__(MetadataIndex(name, box[0], place)))
            for place, box in enumerate(_chunks_of(tensor))
        ]

    def _of_dtensor(self, tensor: Any, name: str) -> list[tuple[Box, torch.Tensor]]:
        key = (tensor.device_mesh, tensor.placements, tensor.shape)

        if key not in self._known:
            if any(placement.is_partial() for placement in tensor.placements):
                raise InvalidError(f"{name} is a partial DTensor; redistribute it first")

            is_member = tensor.device_mesh.get_coordinate() is not None
            self._known[key] = _chunks_of(tensor) if is_member else []

        with torch.no_grad():
            return [(box, tensor.to_local()) for box in self._known[key]]


def has_replicas(tensor: Any, world_size: int) -> bool:
    """Whether another rank holds the same shards of this sharded tensor."""
    return hasattr(tensor, "placements") and (
        tensor.device_mesh.size() < world_size
        or any(
            placement.is_replicate() and tensor.device_mesh.size(dimension) > 1
            for dimension, placement in enumerate(tensor.placements)
        )
    )
