"""What a trial does with feeds, in the trial's own process."""

import itertools
import time
from collections.abc import Callable

import torch
import torchvision

from bench.gpu import feeds, workloads
from bench.gpu.workloads import Data, Feed, Rate, Timing
from bench.harness import usage
from bench.harness.errors import require
from bench.loader import workloads as crops

Step = Callable[[torch.Tensor, torch.Tensor], None]

MEAN_LEVELS_MAX = 0.5
CHANNEL_LEVELS_MAX = 6


def resnet_step() -> Step:
    torch.backends.cudnn.benchmark = True

    model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)

    def step(images: torch.Tensor, labels: torch.Tensor) -> None:
        images = images.to(torch.bfloat16, memory_format=torch.channels_last)

        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)

        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def as_levels(images: torch.Tensor) -> torch.Tensor:
    mean, std = (images.new_tensor(each) for each in (crops.NORMAL_MEAN, crops.NORMAL_STD))
    return (images * std.view(3, 1, 1) + mean.view(3, 1, 1)) * 255


def check_first_batches(sources: dict[Feed, feeds.Batches]) -> None:
    """Ours must all be the same crops. A peer draws its own, so only its colours can be checked."""
    ours = []

    for feed, source in sources.items():
        images, labels = next(source)
        require(images.is_cuda and images.shape == feeds.SHAPE, f"{feed} gave {images.shape}")

        if feed.contender != "synthetic":
            colours = as_levels(images).mean((0, 2, 3)).cpu()
            off = (colours - torch.tensor(crops.PICTURE_CHANNEL_MEANS)).abs().max()
            require(off < CHANNEL_LEVELS_MAX, f"{feed} gave the colours {colours}")

        if feed.contender == "forefeed":
            ours.append((as_levels(images), labels))
            off = (ours[-1][0] - ours[0][0]).abs().mean((1, 2, 3)).max()
            require(off < MEAN_LEVELS_MAX and labels.equal(ours[0][1]), f"{feed} gave other crops")


def take_steps(source: feeds.Batches, step: Step, count: int) -> None:
    for images, labels in itertools.islice(source, count):
        step(images, labels)

    torch.cuda.synchronize()


def measure(source: feeds.Batches, step: Step, timing: Timing) -> Rate:
    take_steps(source, step, timing.settling_steps)

    started_cpu, started = usage.cpu_seconds(), time.perf_counter()
    take_steps(source, step, timing.timed_steps)
    seconds, cpu_seconds = time.perf_counter() - started, usage.cpu_seconds() - started_cpu

    count = timing.timed_steps * workloads.BATCH_SIZE
    return Rate(count / seconds, 1000 * cpu_seconds / count)


def wait_until_quiet() -> None:
    """The feed that has had its turn first fills its queue, on cores that the next one needs."""
    while True:
        earlier = usage.cpu_seconds()
        time.sleep(0.1)

        if usage.cpu_seconds() - earlier < 0.05:
            return


def take_turns(data: Data, timings: dict[Feed, Timing], trains: bool) -> dict[Feed, list[Rate]]:
    """All feeds share one process, so that they meet the same model and the same cuDNN kernels."""
    sources = {feed: feeds.open_feed(feed, data) for feed in timings}
    rates = {feed: [] for feed in timings}

    check_first_batches(sources)
    step = resnet_step() if trains else lambda images, labels: None

    for repeat in range(max(timing.repeats for timing in timings.values())):
        for feed, timing in timings.items():
            if repeat < timing.repeats:
                wait_until_quiet()
                rates[feed].append(measure(sources[feed], step, timing))

    return rates
