"""Makes tensors of batches on a GPU. All of them come from PyTorch's own allocator."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from forefeed import _native, batches, nvidia_libraries
from forefeed.batches import Batch
from forefeed.errors import Error, UnsupportedError, warn
from forefeed.fields import Field, Kind
from forefeed.torch_dataset import as_tensor

# The numbers are those of enum fore_route.
TO_HOST, TO_GPU, DECODE_ON_GPU = range(3)


def choose_route(device: torch.device, decodes: bool, is_transformed: bool) -> int:
    """TO_HOST leaves the copy to a `SideStream`."""
    if torch.version.cuda is None and decodes:
        raise UnsupportedError('decode="gpu" needs an NVIDIA GPU, and PyTorch for CUDA')
    if torch.version.cuda is None or (is_transformed and not decodes):
        return TO_HOST

    cuda_major = int(torch.version.cuda.partition(".")[0])
    nvidia_libraries.load_compiler(cuda_major)

    if decodes:
        nvidia_libraries.load_jpeg_decoder(cuda_major)
        return DECODE_ON_GPU

    try:
        _native.check_gpu(device.index)
    except Error as error:
        warn(f"batches are normalised on the CPU, and copied only when they are due: {error}")
        return TO_HOST
    return TO_GPU


def unload(
    made: Any, batch: Batch, fields: Mapping[str, Field], has_positions: bool, device: torch.device
) -> Batch:
    """Completes a batch whose arrays the library has sent ahead, on the current stream."""
    tensors: Batch = {}

    def address_for(name: str, dtype: str, *row_shape: int) -> int:
        shape = (len(batch["__key__"]), *row_shape)
        tensors[name] = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
        return int(tensors[name].data_ptr())

    def addresses_for(name: str, field: Field) -> tuple[int, int, int]:
        is_positioned = has_positions and field.kind == Kind.TOKENS

        return (
            address_for(name, field.dtype, *field.row_shape) if batch[name] is None else 0,
            address_for(f"{name}.crop", "int32", batches.CROP_NUMBERS) if field.report_crop else 0,
            address_for("position_ids", "int64", *field.row_shape) if is_positioned else 0,
        )

    _native.unload_batch(
        batches.owner_of(made),
        torch.cuda.current_stream(device).cuda_stream,
        address_for("__valid__", "bool"),
        address_for("__source__", "int64") if "__source__" in batch else 0,
        [addresses_for(name, field) for name, field in fields.items()],
    )
    return batch | tensors


def adopt(column: Any) -> Any:
    """A transform may have made NumPy arrays, and ones that PyTorch cannot wrap as they lie."""
    if isinstance(column, np.ndarray):
        return as_tensor(np.require(column, requirements=["C", "W"]))
    return column


class SideStream:
    """For what the library does not send: what transforms give, and .npy fields."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream: Any = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def entered(self) -> Any:
        return torch.cuda.stream(self._stream)

    def send(self, batch: Batch) -> Batch:
        """Queues the copy of each array that is on the host."""
        with self.entered():
            return {name: self._send_column(adopt(column)) for name, column in batch.items()}

    def fetch(self, batch: Batch) -> Batch:
        """The same, for the current stream to use."""
        waiting = {name: column for name, column in batch.items() if _is_on_host(column)}

        if not waiting:
            return batch

        sent = self.send(waiting)
        torch.cuda.current_stream(self._device).wait_stream(self._stream)
        return batch | self.hand_over(sent)

    def transform(
        self, apply: Callable[[Batch, list[int]], Batch], batch: Batch, seeds: list[int]
    ) -> Batch:
        """For a transform's thread. Returns once the result is on the GPU."""
        if batch["__valid__"].is_cuda:
            with self.entered():
                batch = self.send(apply(batch, seeds))
        else:
            batch = self.send(apply(batch, seeds))

        done: Any = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
        self._stream.record_event(done).synchronize()
        return batch

    def hand_over(self, batch: Batch) -> Batch:
        """Keeps this stream from using the memory again while the current one still reads it."""
        current = torch.cuda.current_stream(self._device)

        for tensor in _tensors_in(batch):
            if tensor.device == self._device and tensor.layout is torch.strided:
                tensor.record_stream(current)
        return batch

    def _send_column(self, column: Any) -> Any:
        if not _is_on_host(column):
            return column

        pinned = torch.empty_like(column, pin_memory=True).copy_(column)
        return pinned.to(self._device, non_blocking=True)


def _is_on_host(column: Any) -> bool:
    """Other kinds of tensor are left to an ordinary `.to()`."""
    return (
        type(column) is torch.Tensor
        and column.is_cpu
        and column.layout is torch.strided
        and not (column.is_nested or column.is_quantized)
    )


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item)
