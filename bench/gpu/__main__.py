"""Lists the rows of `bench/run gpu`."""

import sys

from bench.array import gpu as array
from bench.gpu import stage
from bench.gpu.rows import batches, checkpoint, tests
from bench.harness import command

ROWS = {
    "tests": tests.run_all,
    "resnet": batches.resnet,
    "loaders": batches.loaders,
    "checkpoint": checkpoint.save_and_load,
    **{name: stage.given_options(row) for name, row in array.ROWS.items()},
}

BENCHMARK = command.Benchmark("gpu", ROWS, stage.CONTENDERS, stage.open_stage, stage.add_options)

sys.exit(command.main(BENCHMARK))
