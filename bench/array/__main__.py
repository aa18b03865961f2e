"""Lists the rows of `bench/run array`."""

import sys

from bench.array import stage
from bench.array.rows import neighbours, uniform
from bench.harness import command

ROWS = {
    "neighbours": neighbours.neighbour_sampling,
    "uniform": uniform.uniform_rows,
}

sys.exit(command.main(command.Benchmark("array", ROWS, stage.CONTENDERS, stage.open_stage)))
