"""Lists the rows of `bench/run tiers`."""

import sys

from bench.harness import command
from bench.tiers import stage
from bench.tiers.rows import blocks, default, drift, live, migration, mix, patterns, public

ROWS = {
    "mix": mix.recorded_run,
    "public": public.public_traces,
    "drift": drift.cheapest_layouts,
    "epochs": patterns.shuffled_epochs,
    "scan": patterns.one_pass_scan,
    "default": default.best_policy,
    "migration": migration.reads_beside_moves,
    "live": live.against_simulator,
    "blocks": blocks.many_blocks,
}

BENCHMARK = command.Benchmark("tiers", ROWS, stage.CONTENDERS, stage.open_stage, stage.add_options)

sys.exit(command.main(BENCHMARK))
