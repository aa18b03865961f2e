"""Tables for tests of arrays, and CUDA's compiler."""

import io
import shutil
import subprocess

import forefeed as ff
import numpy as np
import pytest
from support.programs import REPOSITORY, missing


def on_each_device(gpu_mark):
    """Runs a test on the CPU, and again on a GPU. `bench/run gpu` finds files by that mark."""
    return pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu_mark)])


def noise(shape, dtype=np.uint8, seed=0):
    """Any bit patterns, NaNs among them, so compare with `assert_same`."""
    dtype = np.dtype(dtype)
    random = np.random.default_rng(seed)

    if dtype.kind in "bU":
        return random.integers(0, 2 if dtype.kind == "b" else 10**6, shape).astype(dtype)

    content = random.bytes(int(np.prod(shape)) * dtype.itemsize)
    return np.frombuffer(content, dtype).reshape(shape).copy()


def numbered(rows, columns):
    """Each item is its own place in the table, as int64."""
    return np.arange(rows * columns, dtype=np.int64).reshape(rows, columns)


def npy_bytes(table):
    file = io.BytesIO()
    np.save(file, table)
    return file.getvalue()


def saved(folder, table, name="table.npy"):
    np.save(folder / name, table)
    return folder / name


def on_host(rows):
    return rows.cpu().numpy() if hasattr(rows, "cpu") else rows


def assert_same(found, expected):
    found, expected = np.asarray(on_host(found)), np.asarray(expected)

    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes()


class Counted:
    """What an array's counters gain within a block."""

    def __init__(self, array):
        self._array = array

    def __enter__(self):
        self._before = self._array.stats()
        return self

    def __exit__(self, *_):
        vars(self).update({k: v - self._before[k] for k, v in self._array.stats().items()})


def run_nvcc(*words):
    installed = REPOSITORY.glob("build/environments/nvcc/lib/*/site-packages/nvidia/*/bin/nvcc")
    nvcc = shutil.which("nvcc") or next(installed, None) or missing("nvcc: run `make nvcc`")
    flags = ["-Werror", "all-warnings", "-I", ff.get_include()]

    done = subprocess.run([nvcc, *flags, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
