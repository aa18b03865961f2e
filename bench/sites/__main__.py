"""Lists the rows of `bench/run sites`."""

import sys

from bench.harness import command, environments
from bench.harness.errors import BenchError

# This process plays the trainer's ranks, so the product is imported here.
try:
    sys.path.insert(0, str(environments.product_folder()))
except BenchError as error:
    sys.exit(f"bench/run: {error}")

from bench.sites import stage
from bench.sites.rows import bulk, link, scheduled, traffic, urgent

ROWS = {
    "link": link.limits,
    "scheduled": scheduled.evaluations,
    "urgent": urgent.beside_copies,
    "bulk": bulk.copies,
    "bytes": traffic.choices,
}

BENCHMARK = command.Benchmark("sites", ROWS, stage.CONTENDERS, stage.open_stage, stage.add_options)

sys.exit(command.main(BENCHMARK))
