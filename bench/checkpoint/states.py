"""Makes a workload's tensors, and checks them. Their bytes are random, so nothing compresses."""

from collections.abc import Iterator

import numpy as np
import torch

from bench.checkpoint import workloads
from bench.checkpoint.workloads import Workload
from bench.harness.errors import require

Tensors = dict[str, torch.Tensor]


def bytes_in(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(torch.uint8).view(-1)


def dtype_of(shape: workloads.Shape) -> torch.dtype:
    return torch.float32 if len(shape) == 1 else torch.bfloat16


def contents(workload: Workload) -> Iterator[tuple[str, np.ndarray]]:
    generator = np.random.SFC64(workloads.SEED)

    for name, shape in workload.shapes().items():
        yield name, generator.random_raw(workloads.bytes_of(shape) // 8).view(np.uint8)


def zeros(workload: Workload, device: str = "cpu") -> Tensors:
    """Each tensor is an allocation of its own, as a model's are, and has been touched."""
    return {
        name: torch.zeros(shape, dtype=dtype_of(shape), device=device)
        for name, shape in workload.shapes().items()
    }


def filled(workload: Workload, device: str = "cpu") -> Tensors:
    tensors = zeros(workload, device)

    for name, content in contents(workload):
        bytes_in(tensors[name]).copy_(torch.from_numpy(content))

    return tensors


def advance(tensors: Tensors, step: int) -> None:
    """Changes every tensor, so that no save can lean on the one before."""
    for tensor in tensors.values():
        bytes_in(tensor)[0] = step


def check(tensors: Tensors, workload: Workload, step: int) -> None:
    for name, content in contents(workload):
        content[0] = step
        is_same = np.array_equal(bytes_in(tensors[name]).cpu().numpy(), content)
        require(is_same, f"{name} was loaded with other bytes than were saved")
