"""The loader and checkpoints for PyTorch. The package needs PyTorch only for this module."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import torch

from forefeed import arguments, array, batches, loader, torch_gpu
from forefeed.batches import Batch
from forefeed.checkpoints.checkpointer import Checkpointer
from forefeed.checkpoints.importing import import_checkpoint
from forefeed.checkpoints.per_rank import RNG, PerRank
from forefeed.checkpoints.run import Saving
from forefeed.checkpoints.safetensors import load_safetensors
from forefeed.dataset import Dataset
from forefeed.errors import Error, InvalidError
from forefeed.fields import Field
from forefeed.mix import Mix
from forefeed.tokens import Tokens
from forefeed.torch_dataset import IterableDataset, as_tensor
from forefeed.transforms import Apply, Place

if TYPE_CHECKING:
    from forefeed.checkpoints.storage import StorageReader, StorageWriter

__all__ = [
    "RNG",
    "Array",
    "Checkpointer",
    "IterableDataset",
    "Loader",
    "PerRank",
    "Saving",
    "StorageReader",
    "StorageWriter",
    "import_checkpoint",
    "load_safetensors",
]

# How torchtitan, Accelerate, Lightning and PyTorch's own guides name data-parallel dimensions.
_DATA_PARALLEL_PREFIXES = ("dp", "ddp", "fsdp", "data", "batch", "replica", "shard")


def __getattr__(name: str) -> Any:
    """Importing torch.distributed.checkpoint takes a second, which only its users should pay."""
    if name not in ("StorageReader", "StorageWriter"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    from forefeed.checkpoints import storage

    return getattr(storage, name)


class Array(array.Array):
    """`forefeed.Array`, giving tensors on the CPU too, of any of PyTorch's types."""

    _gives_tensors = True


class Loader(loader.Loader):
    """`forefeed.Loader`, yielding tensors over the batch's own memory.

    `device` moves each batch's arrays there; raw and text fields stay on the host. A GPU gets them
    ahead of the loop, and with `decode="gpu"` also decodes the JPEGs: see docs/gpu-batches.md.
    `mesh`, a DeviceMesh, gives the rank and world size from its data-parallel dimensions, so that
    ranks that differ only in the others get the same batches.
    """

    def __init__(
        self,
        dataset: Dataset | Mix,
        batch_size: int,
        fields: Mapping[str, Field] | None = None,
        *,
        device: torch.device | str | int | None = None,
        decode: Literal["cpu", "gpu"] = "cpu",
        mesh: Any = None,
        **options: Any,
    ) -> None:
        if mesh is not None:
            if options.get("rank") is not None or options.get("world_size") is not None:
                raise InvalidError("pass either mesh, or rank and world_size, but not both")
            options["rank"], options["world_size"] = _data_parallel_coordinates(mesh)

        self.device = None if device is None else _usable_device(device)
        self._side_stream: torch_gpu.SideStream | None = None
        decodes_on_gpu = arguments.choice("decode", decode, {"cpu": False, "gpu": True})

        if self.device is not None and self.device.type == "cuda":
            given = options.get("transform"), options.get("batch_transform")

            self._route = torch_gpu.choose_route(self.device, decodes_on_gpu, given != (None, None))
            self._gpu = self.device.index
            self._side_stream = torch_gpu.SideStream(self.device)
        elif decodes_on_gpu:
            raise InvalidError(f'decode="gpu" needs device="cuda", not {device!r}')

        super().__init__(dataset, batch_size, fields, **options)

    _convert = staticmethod(as_tensor)

    def _surround(self, apply: Apply) -> Apply:
        if self._side_stream is None:
            return apply
        return functools.partial(self._side_stream.transform, apply)

    def _wrap(self, made: Any) -> Batch:
        batch = super()._wrap(made)

        if self._route == torch_gpu.TO_HOST or self._side_stream is None:
            return batch
        if self._transformer is None:
            return self._unload(made, batch)

        with self._side_stream.entered():
            return self._side_stream.send(self._unload(made, batch))

    def _unload(self, made: Any, batch: Batch) -> Batch:
        if self.device is None or batches.owner_of(made) is None:
            return batch

        first = self.dataset.datasets[0] if isinstance(self.dataset, Mix) else self.dataset
        has_positions = isinstance(first, Tokens) and first.boundaries

        return torch_gpu.unload(made, batch, self._fields, has_positions, self.device)

    def _read(self, place: Place) -> tuple[Batch, Place]:
        batch, after = self._read_making_room(place)

        if self.device is None and self._transformer is None:
            return batch, after

        if self._side_stream is not None and self._transformer is not None:
            batch = self._side_stream.hand_over(batch)
        elif self._side_stream is not None:
            batch = self._side_stream.fetch(batch)

        return {name: self._finish(column) for name, column in batch.items()}, after

    def _read_making_room(self, place: Place) -> tuple[Batch, Place]:
        """PyTorch keeps the memory that it has freed, which may be all that the GPU had left."""
        try:
            return super()._read(place)
        except Error as error:
            if self._route == torch_gpu.TO_HOST or "out of memory" not in str(error):
                raise

        torch.cuda.empty_cache()
        return super()._read(place)

    def _finish(self, column: Any) -> Any:
        column = torch_gpu.adopt(column)

        if self.device is not None and isinstance(column, torch.Tensor):
            return column.to(self.device)
        return column


def _usable_device(device: torch.device | str | int) -> torch.device:
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        lacks_gpu = str(device).startswith("cuda") and not torch.cuda.is_available()
        remedy = "; it needs an NVIDIA GPU, its driver, and PyTorch for CUDA" if lacks_gpu else ""

        raise InvalidError(f"device {device!r} cannot be used: {error}{remedy}") from None


def _data_parallel_coordinates(mesh: Any) -> tuple[int, int]:
    if not hasattr(mesh, "get_coordinate"):
        raise InvalidError(f"mesh must be a DeviceMesh, not {mesh!r}")

    coordinates = mesh.get_coordinate()
    names = mesh.mesh_dim_names

    if coordinates is None:
        raise InvalidError("this process is not part of the mesh")
    if not names and mesh.ndim == 1:
        return coordinates[0], mesh.size(0)

    dimensions = [
        dimension
        for dimension, name in enumerate(names or ())
        if name.lower().startswith(_DATA_PARALLEL_PREFIXES)
    ]

    if not dimensions:
        raise InvalidError(
            f"cannot tell which of the mesh's dimensions {names} are data-parallel; "
            'name them "dp" or "dp_...", or pass rank and world_size'
        )

    rank, world_size = 0, 1
    for dimension in dimensions:
        rank = rank * mesh.size(dimension) + coordinates[dimension]
        world_size *= mesh.size(dimension)
    return rank, world_size
