"""Walks a graph from inside a CUDA kernel, with the graph and its features on disk.

    python examples/walk_graph.py FOLDER

It makes a power-law graph in FOLDER if none is there, and needs a GPU, PyTorch and nvcc.
"""

import argparse
import contextlib
import ctypes
import subprocess
import time
from pathlib import Path

import forefeed as ff
import numpy as np
import torch

NAMES = ("offsets", "neighbours", "features")
MEAN_DEGREE = 16
FEATURES = 128
CHECKED_WALKERS = 200


def make_graph(folder: Path, nodes: int) -> None:
    random = np.random.default_rng(0)
    degrees = random.poisson(MEAN_DEGREE, nodes)
    popular = (nodes * random.random(degrees.sum()) ** 4).astype(np.int64)

    np.save(folder / "offsets.npy", np.concatenate([[0], np.cumsum(degrees)]))
    np.save(folder / "neighbours.npy", random.permutation(nodes)[popular])
    np.save(folder / "features.npy", random.random((nodes, FEATURES), np.float32))


def build_kernel(folder: Path) -> ctypes.CDLL:
    library = folder.resolve() / "walk_graph.so"
    source = Path(__file__).with_suffix(".cu")
    flags = ["-arch=native", "-shared", "-Xcompiler", "-fPIC", "-I", ff.get_include()]

    subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
    return ctypes.CDLL(str(library))


def walk_on_gpu(kernel: ctypes.CDLL, arrays: list[ff.Array], walkers: int, steps: int):
    ends = torch.empty(walkers, dtype=torch.int64, device="cuda")
    sums = torch.empty(walkers, dtype=torch.float32, device="cuda")

    # Leaving a view waits for the kernel, and raises any error that it met.
    with contextlib.ExitStack() as stack:
        views = [stack.enter_context(array.view()) for array in arrays]

        failure = kernel.start_walks(
            *(ctypes.c_void_p(view.pointer) for view in views),
            ctypes.c_longlong(walkers),
            ctypes.c_int(steps),
            ctypes.c_void_p(ends.data_ptr()),
            ctypes.c_void_p(sums.data_ptr()),
        )

    if failure:
        raise SystemExit(f"the kernel did not start: CUDA error {failure}")
    return ends.cpu().numpy(), sums.cpu().numpy()


def walk_in_python(folder: Path, walker: int, steps: int) -> tuple[int, np.float32]:
    offsets, neighbours, features = (np.load(folder / f"{name}.npy", "r") for name in NAMES)
    node, total = walker % len(features), np.float32(0)

    for step in range(steps):
        draw = (walker * 1000003 + step + 1) * 0x9E3779B97F4A7C15 % 2**64 >> 33

        if degree := int(offsets[node + 1] - offsets[node]):
            node = neighbours[offsets[node] + draw % degree]
        total += features[node, 0]

    return node, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=2_000_000)
    parser.add_argument("--walkers", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--cache-size", default="200MB", help="for each array, at each level")
    options = parser.parse_args()

    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)

    if not (folder / "features.npy").exists():
        make_graph(folder, options.nodes)

    kernel = build_kernel(folder)
    arrays = [
        ff.Array(folder / f"{name}.npy", device="cuda", cache_size=options.cache_size)
        for name in NAMES
    ]

    started = time.perf_counter()
    ends, sums = walk_on_gpu(kernel, arrays, options.walkers, options.steps)
    seconds = time.perf_counter() - started

    requests = sum(array.stats()["kernel_requests"] for array in arrays)
    print(f"{options.walkers * options.steps:,} steps in {seconds:.2f} s", end=", ")
    print(f"with {requests:,} requests to the host")

    checked = range(0, options.walkers, max(options.walkers // CHECKED_WALKERS, 1))

    for walker in checked:
        if walk_in_python(folder, walker, options.steps) != (ends[walker], sums[walker]):
            raise SystemExit(f"walker {walker} went another way in Python")

    print(f"{len(checked)} walks were checked against NumPy")


if __name__ == "__main__":
    main()
