"""How fast JPEGs become batches on the GPU: behind ResNet-50, and with nothing to wait for."""

from bench.gpu import workloads
from bench.gpu.stage import Stage
from bench.gpu.workloads import Feed, Timing
from bench.harness import usage
from bench.harness.errors import BenchError
from bench.harness.results import Line, Reading, Role, Table, judge, ratio

SYNTHETIC = Feed("synthetic")
ON_CPU = Feed("forefeed")
ON_GPU = Feed("forefeed", "gpu")
ON_ONE_THREAD = Feed("forefeed", "gpu", threads=1)
ON_PROCESSORS = Feed("forefeed", "gpu", uses_engines=False)
DATALOADER = Feed("dataloader")

LINES = {
    SYNTHETIC: ("synthetic data", Role.LIMIT),
    ON_CPU: ("forefeed", Role.PRODUCT),
    ON_GPU: ('forefeed decode="gpu"', Role.PRODUCT),
    ON_ONE_THREAD: ('forefeed decode="gpu", 1 thread', Role.ASIDE),
    ON_PROCESSORS: ('forefeed decode="gpu", no JPEG engines', Role.ASIDE),
    DATALOADER: ("dataloader", Role.PEER),
}

WORK = (
    f"Synthetic JPEGs of ImageNet's sizes, from the page cache, become normalised random 224 crops "
    f"in batches of {workloads.BATCH_SIZE}. Forefeed reads shards, with its defaults. The "
    "DataLoader reads files with a worker for each core and torchvision's decoder, and sends "
    "pinned uint8 one batch ahead on a side stream. CPU time is that of all threads and workers. "
)
TRAINING = (
    "The step is eager: bf16 autocast, channels last, tuned cuDNN and fused SGD. Synthetic data is "
    "one batch that is already in the model's type and layout. Each run is {} steps, after {}."
)
ALONE = "Batches are taken as fast as they come. Each run starts once the queue has been emptied."


def role_of(feed: Feed) -> tuple[str, Role]:
    return LINES.get(feed, (f"dataloader workers={feed.threads}", Role.PEER))


def with_fewer_workers(timings: dict[Feed, Timing]) -> dict[Feed, Timing]:
    """For --sweep. The trainer and the pinning thread need cores too."""
    counts = (max(usage.core_count() * eighths // 8, 1) for eighths in (7, 6, 4))
    return timings | {Feed("dataloader", threads=count): timings[DATALOADER] for count in counts}


def measure(stage: Stage, timings: dict[Feed, Timing], trains: bool) -> dict[Feed, Line]:
    timings = with_fewer_workers(timings) if stage.options.sweep else timings
    chosen = {
        feed: timing
        for feed, timing in timings.items()
        if feed == SYNTHETIC or stage.is_chosen(feed.contender)
    }
    lines = {feed: Line(*role_of(feed)) for feed in chosen}

    try:
        data = stage.run("bench.gpu.pictures", "prepare")
        rates = stage.run("bench.gpu.probes", "take_turns", data, chosen, trains) if chosen else {}
    except BenchError as error:
        return {feed: Line(*role_of(feed), failure=str(error)) for feed in chosen}

    for feed, line in lines.items():
        line.readings = [
            Reading(rate.pictures_a_second, f"{rate.cpu_ms_each:.2f} CPU ms each")
            for rate in rates[feed]
        ]

    return lines


def table_of(title: str, method: str, lines: dict[Feed, Line]) -> Table:
    return Table(title, WORK + method, "pictures/s", "{:,.0f}", True, list(lines.values()))


def resnet(stage: Stage) -> list[Table]:
    timing = Timing(6, 20, 1) if stage.is_quick else Timing(6, 30, 3)
    once = Timing(timing.settling_steps, timing.timed_steps, 1)

    timings = dict.fromkeys([SYNTHETIC, ON_CPU, ON_GPU, DATALOADER], timing)
    lines = measure(stage, timings | dict.fromkeys([ON_ONE_THREAD, ON_PROCESSORS], once), True)

    method = TRAINING.format(timing.timed_steps, timing.settling_steps)
    table = table_of("ResNet-50 in bf16, from JPEG shards", method, lines)

    for feed in (ON_CPU, ON_GPU):
        share = ratio(lines[feed].median, lines[SYNTHETIC].median) if feed in lines else None
        text = f'{workloads.TARGET_SHARE:.0%} of the synthetic rate with decode="{feed.decode}"'

        table.targets.append(judge(text, share, "{:.1%}", lambda x: x >= workloads.TARGET_SHARE))

    return [table]


def loaders(stage: Stage) -> list[Table]:
    repeats = 1 if stage.is_quick else 3
    workers = usage.core_count()

    timings = dict.fromkeys([ON_CPU, ON_GPU, ON_ONE_THREAD], Timing(8, 40, repeats))
    timings[ON_PROCESSORS] = Timing(8, 20, 1)

    # Its workers each queue two batches, and deliver in rounds.
    timings[DATALOADER] = Timing(2 * workers, 3 * workers, repeats)

    return [table_of("Batches on the GPU, with no model", ALONE, measure(stage, timings, False))]
