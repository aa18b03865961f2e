"""Lists the rows that the array gives to `bench/run gpu`. Each takes that command's options."""

import argparse
import functools
from collections.abc import Callable

from bench.array.rows import hits, neighbours, uniform
from bench.array.stage import Stage, open_stage
from bench.harness.results import Table


def on_gpu(row: Callable[[Stage], list[Table]], options: argparse.Namespace) -> list[Table]:
    with open_stage(options, "cuda") as stage:
        return row(stage)


ROWS = {
    "hits": functools.partial(on_gpu, hits.cached_rows),
    "neighbours": functools.partial(on_gpu, neighbours.neighbour_sampling),
    "uniform": functools.partial(on_gpu, uniform.uniform_rows),
}
