"""Lists the rows of `bench/run doctor`."""

import sys

from bench.doctor import stage
from bench.harness import command

ROWS = {}

BENCHMARK = command.Benchmark("doctor", ROWS, [stage.PRODUCT], stage.open_stage, stage.add_options)

sys.exit(command.main(BENCHMARK))
