"""Makes the batches of row numbers beforehand, so that sampling is timed for nobody."""

import hashlib
import itertools
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.array import graph, workloads
from bench.array.workloads import Scale
from bench.formats.stage import made

Batches = list[np.ndarray]


@dataclass(frozen=True)
class Stream:
    warm_up: Batches
    timed: Batches

    def describe(self) -> str:
        rows = count_rows(self.timed) / len(self.timed)

        return (
            f"{len(self.timed)} batches of {rows:,.0f} rows are timed, "
            f"after {len(self.warm_up)} to warm up"
        )


def count_rows(batches: Batches) -> int:
    return sum(map(len, batches))


def take(source: Iterator[np.ndarray], rows: int) -> Batches:
    """Whole batches, and at least two windows of them."""
    batches = list(itertools.islice(source, 2 * workloads.WINDOW))

    while count_rows(batches) < rows:
        batches.append(next(source))

    return batches


def neighbourhoods(nodes: int, exponent: float) -> Iterator[np.ndarray]:
    random = np.random.default_rng(workloads.SEED)
    generated = graph.generate(nodes, workloads.MEAN_DEGREE, exponent, random)

    seed_count = round(nodes / workloads.NODES_PER_SEED)
    order = random.permutation(nodes)

    for first in range(0, nodes, seed_count):
        yield graph.sample(generated, order[first : first + seed_count], workloads.FAN_OUTS, random)


def make_neighbours(scale: Scale, row_bytes: int, exponent: float) -> Stream:
    nodes = scale.table_bytes // row_bytes
    source = neighbourhoods(nodes, exponent)

    warm_up = take(source, scale.timed_rows)
    is_named = np.zeros(nodes, bool)
    is_named[np.concatenate(warm_up)] = True

    while np.count_nonzero(is_named) < workloads.WARM_UP_FILLS * scale.cache_bytes / row_bytes:
        warm_up.append(next(source))
        is_named[warm_up[-1]] = True

    return Stream(warm_up, take(source, scale.timed_rows))


def make_uniform(scale: Scale, row_bytes: int) -> Stream:
    rows = scale.table_bytes // row_bytes
    random = np.random.default_rng(workloads.SEED)

    size = rows // workloads.ROWS_PER_UNIFORM_INDEX
    source = (random.integers(rows, size=size) for _ in itertools.count())

    return Stream(list(itertools.islice(source, workloads.WINDOW)), take(source, scale.timed_rows))


def provide(make: Callable[..., Stream], *arguments: object) -> Path:
    """The stream's file. It is made again if a parameter has changed."""
    recipe = Path(workloads.__file__).read_text() + repr((make.__name__, arguments))
    name = hashlib.sha256(recipe.encode()).hexdigest()[:12]

    def fill(folder: Path) -> None:
        (folder / "stream").write_bytes(pickle.dumps(make(*arguments)))

    return made(f"array-batches-{name}", fill) / "stream"


def load(path: Path) -> Stream:
    return pickle.loads(path.read_bytes())
