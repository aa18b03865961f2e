"""Lists the rows of `bench/run gpu`."""

import sys

from bench.gpu import stage
from bench.gpu.rows import tests
from bench.harness import command

ROWS = {
    "tests": tests.run_all,
}

BENCHMARK = command.Benchmark("gpu", ROWS, stage.CONTENDERS, stage.open_stage, stage.add_options)

sys.exit(command.main(BENCHMARK))
