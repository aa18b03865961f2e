"""Records a training run's accesses, and replays them with and without their intents."""

import contextlib
import functools
import importlib
from pathlib import Path

from bench.gateway import programs
from bench.harness import environments, folders, report
from bench.harness.results import Table, judge
from bench.harness.servers import BUCKET
from bench.harness.trials import Launcher
from bench.tiers import hit_rates, peers, traces
from bench.tiers.stage import Stage
from bench.tiers.traces import Trace
from bench.tiers.workloads import Mix

TRAINING = "bench.tiers.training"
PREFIX = "tiers/mix"
POINTS_MAX = 2

METHOD = (
    "Real loaders and checkpointers ran against MinIO: {mix.epochs} shuffled epochs of "
    "{train:,.0f} MB, each followed by a save of {model:,.0f} MB, a load of that, and a pass over "
    "{validation:,.0f} MB of validation data; and one more load half way. Their log has {trace}, "
    "and its intents. Blocks differ in size, so hits are counted in bytes: what was read less what "
    "was fetched, in vain or not. Belady and libCacheSim's others see each block as pages of "
    "4 KiB, which makes Belady the bound for that measure."
)


def train(mix: Mix, folder: Path) -> None:
    """Imports late, so that the process that runs the benchmark never loads PyTorch."""
    importlib.import_module(TRAINING).run(mix, f"s3://{BUCKET}/{PREFIX}", folder)


@functools.cache
def record(stage: Stage) -> Trace:
    mix = stage.workload.mix
    path = folders.SCRATCH / "mix.csv"
    launcher = Launcher(TRAINING, environments.name_for("tiers"), needs_product=True)

    report.announce("recording a training run")
    stage.store.remove(PREFIX)

    with contextlib.closing(launcher), programs.scratch_folder() as folder:
        variables = {
            "AWS_ENDPOINT_URL": stage.store.url,
            "FOREFEED_ACCESS_LOG": str(path),
            "FOREFEED_CACHE_DIR": str(folder / "cache"),
            "FOREFEED_CACHE_SIZE": str(round(min(mix.shares) * mix.data_bytes)),
        }
        launcher.run(functools.partial(train, mix, folder), variables)

    stage.store.remove(PREFIX)
    return traces.recorded(path)


@functools.cache
def replay(stage: Stage, share: float, has_intents: bool) -> Table:
    mix = stage.workload.mix
    trace = record(stage)
    words = [] if has_intents else ["--no-intents"]
    lines = hit_rates.compare(stage, trace, round(share * mix.data_bytes), *words)

    method = METHOD.format(
        mix=mix,
        trace=trace,
        train=mix.train_bytes / 1e6,
        validation=(mix.data_bytes - mix.train_bytes) / 1e6,
        model=mix.tensors * mix.tensor_bytes / 1e6,
    )

    title = f"A recorded run {'with' if has_intents else 'without'} intents, {share:.0%} cached"
    is_first = has_intents and share == mix.shares[0]

    return hit_rates.table_of(title, method if is_first else "The same log.", lines)


def replays(stage: Stage, has_intents: bool) -> list[Table]:
    return [replay(stage, share, has_intents) for share in stage.workload.mix.shares]


def recorded_run(stage: Stage) -> list[Table]:
    if stage.options.prepare:
        return []

    informed = replays(stage, has_intents=True)

    for table, share in zip(informed, stage.workload.mix.shares, strict=True):
        text = f"within {POINTS_MAX} points of Belady with {share:.0%} cached"
        lead = hit_rates.lead_over(table, peers.BELADY)
        table.targets = [judge(text, lead, "{:+.2f}", lambda x: x >= -POINTS_MAX)]

    return informed + replays(stage, has_intents=False)
