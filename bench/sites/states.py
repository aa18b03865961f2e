"""Says which pieces a model's state has, and makes their bytes: random, so nothing compresses."""

import fnmatch
import zlib
from dataclasses import dataclass

import numpy as np

from bench.checkpoint.workloads import Shape, bytes_of
from bench.sites.workloads import RANKS, Model

WORD_BYTES = 8


@dataclass(frozen=True)
class Piece:
    """What one rank writes of a tensor."""

    name: str
    rank: int
    start: Shape
    extent: Shape

    def content(self) -> np.ndarray:
        generator = np.random.SFC64([zlib.crc32(self.name.encode()), self.rank])
        return generator.random_raw(bytes_of(self.extent) // WORD_BYTES).view(np.uint8)


def weights_of(model: Model, pattern: str = "*") -> dict[str, Shape]:
    """By their names in a checkpoint."""
    shapes = {f"model.{name}": shape for name, shape in model.weights.shapes().items()}
    return {name: shape for name, shape in shapes.items() if fnmatch.fnmatchcase(name, pattern)}


def moments_of(model: Model) -> dict[str, Shape]:
    return {
        f"optim.{name}.{moment}": shape
        for name, shape in model.weights.shapes().items()
        for moment in model.moments
    }


def needed_bytes(model: Model, pattern: str = "*") -> int:
    return sum(map(bytes_of, weights_of(model, pattern).values()))


def pieces_of(name: str, shape: Shape) -> list[Piece]:
    if len(shape) == 1:
        return [Piece(name, 0, (0,), shape)]

    rows, columns = shape
    edges = [rows * rank // RANKS for rank in range(RANKS + 1)]

    return [
        Piece(name, rank, (edges[rank], 0), (edges[rank + 1] - edges[rank], columns))
        for rank in range(RANKS)
    ]


def content_of(name: str, shape: Shape) -> np.ndarray:
    return np.concatenate([piece.content() for piece in pieces_of(name, shape)])
