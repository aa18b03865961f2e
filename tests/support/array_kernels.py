"""Runs the kernels in tests/array/kernels.cu. As a program, it takes every kernel of an array's
through its paces once, for compute-sanitizer to watch."""

import ctypes
import sys
from pathlib import Path

import forefeed as ff
import numpy as np
import torch
from support.arrays import assert_same, noise, numbered, saved

SOURCE = Path(__file__).parents[1] / "array/kernels.cu"


class Kernels:
    def __init__(self, library):
        self.path = library
        self._library = ctypes.CDLL(str(library))

    def start(self, name, view, indices, other=None, steps=0):
        """Returns the tensor that the kernel is filling, which also keeps the indices alive."""
        results = torch.empty(len(indices), dtype=torch.int64, device="cuda")
        results.given = torch.as_tensor(indices, device="cuda")

        addresses = view.pointer, (other or view).pointer, results.given.data_ptr()
        job = (ctypes.c_uint64 * 6)(*addresses, results.data_ptr(), len(indices), steps)

        assert getattr(self._library, f"start_{name}")(job) == 0
        return results

    def run(self, name, array, indices, steps=0, timeout="30s"):
        with array.view(timeout) as view:
            return self.start(name, view, indices, steps=steps)


def exercise(kernels, folder):
    random = np.random.default_rng(0)
    sizes = {"device": "cuda", "cache_size": "6MB", "gpu_cache_size": "200KB"}

    for columns in (1, 7, 100, 512, 4100):
        table = noise((4_000_000 // columns // 8 * 8, columns))
        indices = random.integers(-len(table), len(table), (4, 333))

        with ff.Array(saved(folder, table), mode="r+", **sizes) as array:
            for batch, rows in zip([*indices] * 2, array.gather_ahead([*indices] * 2), strict=True):
                assert_same(rows, table[batch])

            for key in (indices[0], slice(None)):
                array[key] = table[key] = 1
                assert_same(array[indices], table[indices])

    table = numbered(20_000, 20)
    indices = random.permutation(20_000)[:3000]

    with ff.Array(saved(folder, table), mode="r+", **sizes) as array:
        items = kernels.run("read_item", array, indices)
        counts = kernels.run("count_up", array, indices[:300], steps=2)

    assert_same(items, table[indices, np.arange(3000) % 20])
    assert_same(counts, table[indices[:300], 0] + 2)


if __name__ == "__main__":
    exercise(Kernels(sys.argv[1]), Path(sys.argv[2]))
    print("exercised")
