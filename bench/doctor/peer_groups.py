"""Groups of peers built on real servers' metrics, with injected faults.

The servers of the data set are not peers. So a group shares a stretch of one server's series, and
each machine adds noise of its own: that server's residuals from another stretch. A row of the data
set, which is five minutes there, stands for one scrape here.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

METRICS = 19
SCRAPE_SECONDS = 15
SCRAPES = 160
EPOCH = 1_800_000_000
MACHINE_COUNTS = (4, 8, 16, 32)
HEALTHY_SHARE = 1 / 3

# Sizes are in standard deviations of a metric's residuals, from its mean over this many rows.
TREND_ROWS = 9
OFFSET_SIZE = 0.3
GAIN_DEVIATION = 0.01

JITTER_SECONDS = 1
SKEW_SECONDS = 5
LOST_SHARE = 0.02
OUTAGE_SHARE = 0.2
OUTAGE_SCRAPES = (2, 8)

BLIPS_PER_MACHINE = 1
BLIP_SCRAPES = (1, 8)
BLIP_SIZES = (3, 10)

SHAPES = ("step", "ramp", "flapping", "noisy", "drop")
FAULT_SIZES = (2, 3, 5, 10)
FAULT_SCRAPES = (20, 80)
FAULT_METRICS = (1, 3)
FIRST_FAULT_SCRAPE = 20
FLAP_SCRAPES = (1, 3)

# A metric that hardly ever moves has no size to measure a fault by.
LEAST_DEVIATION = 0.005


@dataclass(frozen=True)
class Server:
    series: np.ndarray
    residuals: np.ndarray
    calm_starts: np.ndarray
    deviations: np.ndarray


@dataclass(frozen=True)
class Fault:
    machine: int
    shape: str
    size: int | None
    first: int
    end: int


@dataclass(frozen=True)
class Group:
    """`times` has NaN for a lost scrape. `values` is by machine, scrape and metric."""

    times: np.ndarray
    values: np.ndarray
    start: int
    fault: Fault | None


def machine_name(machine: int) -> str:
    return f"node{machine:02}"


@functools.cache
def read_server(path: Path) -> Server:
    """Noise is never taken from where the data set's authors saw an anomaly."""
    series = np.fromfile(path, "<f4").reshape(-1, METRICS).astype(float)
    labels = path.with_name(f"{path.stem}_label.u8")
    is_odd = np.fromfile(labels, np.uint8) if labels.exists() else np.zeros(len(series))

    padded = np.pad(series, ((TREND_ROWS // 2,) * 2, (0, 0)), mode="edge")
    residuals = series - np.lib.stride_tricks.sliding_window_view(padded, TREND_ROWS, 0).mean(-1)
    calm_starts = np.flatnonzero(np.convolve(is_odd, np.ones(SCRAPES), "valid") == 0)

    return Server(series, residuals, calm_starts, residuals[is_odd == 0].std(axis=0))


def between(random: np.random.Generator, bounds: tuple[int, int]) -> int:
    return int(random.integers(*bounds, endpoint=True))


def some_metrics(random: np.random.Generator, server: Server) -> np.ndarray:
    lively = np.flatnonzero(server.deviations >= LEAST_DEVIATION)
    return random.choice(lively, between(random, FAULT_METRICS), replace=False)


def healthy_machine(
    random: np.random.Generator, server: Server, shared: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Its times from the group's start, and its values."""
    times = (np.arange(SCRAPES) + random.random()) * SCRAPE_SECONDS
    times += random.uniform(-JITTER_SECONDS, JITTER_SECONDS, SCRAPES)

    rows = times / SCRAPE_SECONDS
    values = np.stack([np.interp(rows, np.arange(len(shared)), one) for one in shared.T], axis=1)
    values *= random.normal(1, GAIN_DEVIATION, METRICS)
    values += random.normal(0, OFFSET_SIZE, METRICS) * server.deviations
    values += server.residuals[random.choice(server.calm_starts) :][:SCRAPES]

    for _ in range(random.poisson(BLIPS_PER_MACHINE)):
        first, metrics = random.integers(SCRAPES), some_metrics(random, server)
        height = random.choice((-1, 1)) * random.uniform(*BLIP_SIZES) * server.deviations[metrics]
        values[first : first + between(random, BLIP_SCRAPES), metrics] += height

    times += random.uniform(-SKEW_SECONDS, SKEW_SECONDS)
    times[random.random(SCRAPES) < LOST_SHARE] = np.nan

    if random.random() < OUTAGE_SHARE:
        first = random.integers(SCRAPES)
        times[first : first + between(random, OUTAGE_SCRAPES)] = np.nan

    return times, values


def outline(random: np.random.Generator, shape: str, length: int) -> np.ndarray:
    """The course of a fault whose size is 1."""
    if shape == "ramp":
        return np.linspace(0, 2, length)
    if shape == "flapping":
        return 2.0 * (np.arange(length) // between(random, FLAP_SCRAPES) % 2 == 0)
    if shape == "noisy":
        return random.normal(0, 1, length)

    return np.ones(length)


def inject(random: np.random.Generator, server: Server, values: np.ndarray) -> Fault:
    machine, length = int(random.integers(len(values))), between(random, FAULT_SCRAPES)
    first = between(random, (FIRST_FAULT_SCRAPE, SCRAPES - length))
    shape, size = str(random.choice(SHAPES)), int(random.choice(FAULT_SIZES))
    stretch = values[machine, first : first + length]

    for metric in some_metrics(random, server):
        if shape == "drop":
            stretch[:, metric] = 0
        else:
            height = random.choice((-1, 1)) * size * server.deviations[metric]
            stretch[:, metric] += height * outline(random, shape, length)

    return Fault(machine, shape, None if shape == "drop" else size, first, first + length)


def make_group(folder: Path, split: str, seed: int) -> Group:
    """`split` is "train" or "test". Groups of different seeds do not overlap in time."""
    random = np.random.default_rng([seed, split == "test"])
    paths = sorted(folder.glob(f"*_{split}.f32"))
    server = read_server(paths[random.integers(len(paths))])
    shared = server.series[random.integers(len(server.series) - SCRAPES) :][: SCRAPES + 1]

    count = random.choice(MACHINE_COUNTS)
    machines = [healthy_machine(random, server, shared) for _ in range(count)]
    times, values = (np.stack(part) for part in zip(*machines, strict=True))
    fault = None if random.random() < HEALTHY_SHARE else inject(random, server, values)
    start = EPOCH + 2 * seed * SCRAPES * SCRAPE_SECONDS

    return Group(times + start, values, start, fault)


def write_group(group: Group, path: Path) -> None:
    form = "%.2f,%s" + ",%.4f" * METRICS
    lines = ["time,machine," + ",".join(f"metric{i:02}" for i in range(METRICS))]

    for machine, (times, values) in enumerate(zip(group.times, group.values, strict=True)):
        is_kept, name = ~np.isnan(times), machine_name(machine)
        scrapes = zip(times[is_kept].tolist(), values[is_kept].tolist(), strict=True)
        lines += [form % (time, name, *row) for time, row in scrapes]

    path.write_text("\n".join(lines) + "\n")


def write_faults(groups: list[Group], path: Path) -> None:
    lines = ["machine,start,end"]

    for group in groups:
        if fault := group.fault:
            start, end = (group.start + at * SCRAPE_SECONDS for at in (fault.first, fault.end))
            lines.append(f"{machine_name(fault.machine)},{start},{end}")

    path.write_text("\n".join(lines) + "\n")
