"""The table: a file with no header, so that rows are aligned, whose every word tells its place."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.formats.stage import made
from bench.harness.errors import require

DTYPE = np.dtype("int64")

# Word number n is (n + 1) times this, wrapped. As it is odd, no two are equal and none is zero.
MULTIPLIER = 0x2545F4914F6CDD1D

STEP_BYTES = 1 << 20


def words_at(places: np.ndarray) -> np.ndarray:
    return (places + 1) * MULTIPLIER


def write(path: Path, size_bytes: int) -> None:
    step = STEP_BYTES // DTYPE.itemsize

    with path.open("wb") as file:
        for first in range(0, size_bytes // DTYPE.itemsize, step):
            file.write(words_at(np.arange(first, first + step, dtype=DTYPE)))


@dataclass(frozen=True)
class Rows:
    """The file, seen as rows of one size."""

    path: Path
    row_bytes: int

    @property
    def count(self) -> int:
        return self.path.stat().st_size // self.row_bytes

    @property
    def width(self) -> int:
        return self.row_bytes // DTYPE.itemsize

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.width

    def check_columns(self, indices: np.ndarray, columns: np.ndarray, words: np.ndarray) -> None:
        expected = words_at(indices[:, None] * self.width + columns)
        require(np.array_equal(words, expected), "a row differs from the table's")

    def check_ends(self, indices: np.ndarray, batch) -> None:
        """The first and last word of each row, which is cheap enough to do while being timed."""
        last = self.width - 1
        self.check_columns(indices, np.array([0, last]), on_host(batch[:, ::last]))

    def check_whole(self, indices: np.ndarray, batch) -> None:
        require(tuple(batch.shape) == (len(indices), self.width), "a batch has the wrong shape")
        step = STEP_BYTES // self.row_bytes

        for first in range(0, len(indices), step):
            part = slice(first, first + step)
            self.check_columns(indices[part], np.arange(self.width), on_host(batch[part]))

    def drop_from_page_cache(self) -> None:
        """Pages that are there already would count against nobody's cap."""
        with self.path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def on_host(words) -> np.ndarray:
    """Takes an array of NumPy or a tensor of PyTorch."""
    return words if isinstance(words, np.ndarray) else words.cpu().numpy()


def provide(size_bytes: int, row_bytes: int) -> Rows:
    folder = made(f"array-table-{size_bytes}", lambda into: write(into / "table.bin", size_bytes))
    return Rows(folder / "table.bin", row_bytes)
