"""Lists the rows of `bench/run doctor`."""

import sys

from bench.doctor import stage
from bench.doctor.rows import cost, gloo, hangs, machines, simulated, stragglers
from bench.harness import command

ROWS = {
    "faults": gloo.faults,
    "healthy": gloo.healthy,
    "hangs": hangs.measure,
    "stragglers": stragglers.run,
    "simulated": simulated.run,
    "machines": machines.faulty_machines,
    "cost": cost.recorder_cost,
}

BENCHMARK = command.Benchmark("doctor", ROWS, [stage.PRODUCT], stage.open_stage, stage.add_options)

sys.exit(command.main(BENCHMARK))
