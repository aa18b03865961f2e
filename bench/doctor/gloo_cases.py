"""The real jobs, and what is injected into each. A case follows from its fault and its seed."""

import random
from dataclasses import dataclass

STEPS = 36
STEP_SECONDS = 0.05  # of the sleep that stands for the accelerator
HEALTHY_STEP_SECONDS = 0.075  # about, with the work of the CPU
JITTER = 0.02
MICRO_BATCHES = 2
METRICS_EVERY = 5

BATCH = 8
SAMPLE_BYTES = 16_384
WIDTH = 256

# Stages, and replicas of each. One stage is DistributedDataParallel.
SHAPES = ((1, 4), (2, 2), (1, 6), (2, 3), (1, 8), (2, 4), (1, 5), (3, 2))

FACTORS = (1.3, 2.0)
SPIKES = 6
PERIODS = (4, 6)

HEALTHY = "healthy"

# Each fault, and the kind of finding that is right for it.
KINDS = {
    "slow": "compute",
    "slow-later": "compute",
    "spikes": "compute",
    "periodic": "compute",
    "link": "network",
    "storage": "data",
    "sleeps": "hang",
    "stopped": "hang",
    "skips": "hang",
}


@dataclass(frozen=True)
class Case:
    """`factor` is by how much the fault stretches the rank's computation, or else about by how
    much it stretches a step. It acts in `faulty_steps`."""

    fault: str
    seed: int
    stages: int
    replicas: int
    rank: int | None = None
    factor: float = 1
    faulty_steps: tuple[int, ...] = ()
    sleep_seconds: float = STEP_SECONDS

    @property
    def name(self) -> str:
        return f"{self.fault}-{self.stages}x{self.replicas}-{self.seed}"

    @property
    def world_size(self) -> int:
        return self.stages * self.replicas

    @property
    def kind(self) -> str | None:
        return KINDS.get(self.fault)

    def stage_of(self, rank: int) -> int:
        return rank // self.replicas

    def reads_data(self, rank: int) -> bool:
        """The first stage needs the samples, and the last their labels."""
        return self.stage_of(rank) in (0, self.stages - 1)


def faulty_steps(fault: str, chance: random.Random) -> list[int]:
    middle = range(STEPS // 2 - METRICS_EVERY, STEPS // 2 + METRICS_EVERY + 1)

    if fault == "slow-later":
        return list(range(chance.choice(middle), STEPS))
    if fault == "spikes":
        return sorted(chance.sample(range(METRICS_EVERY, STEPS), SPIKES))
    if fault == "periodic":
        period = chance.randint(*PERIODS)
        return list(range(chance.randrange(period), STEPS, period))
    if fault == "skips":
        return [chance.choice([step for step in middle if step % METRICS_EVERY == 0])]
    if KINDS[fault] == "hang":
        return [chance.choice(middle)]

    return list(range(STEPS))


def case_of(fault: str, seed: int) -> Case:
    chance = random.Random(f"{fault} {seed}")
    healthy = Case(fault, seed, *SHAPES[seed % len(SHAPES)])

    if fault == HEALTHY:
        return healthy

    ranks = range(healthy.world_size)
    rank = chance.choice([each for each in ranks if fault != "storage" or healthy.reads_data(each)])
    factor = round(chance.uniform(*FACTORS), 2)
    steps = tuple(faulty_steps(fault, chance))

    return Case(fault, seed, healthy.stages, healthy.replicas, rank, factor, steps)


def faulty_cases(count: int, first_seed: int) -> list[Case]:
    """The faults and the shapes each take turns, so 72 in a row have every pair of them."""
    faults = list(KINDS)
    return [case_of(faults[seed % len(faults)], seed) for seed in _seeds(count, first_seed)]


def healthy_cases(count: int, first_seed: int) -> list[Case]:
    return [case_of(HEALTHY, seed) for seed in _seeds(count, first_seed)]


def _seeds(count: int, first: int) -> range:
    return range(first, first + count)
