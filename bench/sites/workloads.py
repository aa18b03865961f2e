"""What is saved, what is evaluated, and over what link. These were fixed before any tuning."""

from dataclasses import dataclass

from bench.checkpoint import workloads as checkpoint
from bench.harness.long_link import Shape

LINK = Shape(round_trip_ms=100, bits_per_second=1_000_000_000)

RANKS = 8
STEP = 1000
BACKGROUND_COPIES = 8

# A schedule's `tensors` that takes about half of each file, in alternating stretches.
PART = "model.layers.*.attention.*"


@dataclass(frozen=True)
class Model:
    """Each matrix is sharded by rows over the ranks, and each vector is replicated. `moments` are
    the optimizer's: each is a tensor like every weight, which no evaluation needs."""

    weights: checkpoint.Workload
    moments: tuple[str, ...] = ("exp_avg", "exp_avg_sq")

    @property
    def name(self) -> str:
        return f"{self.weights.size_bytes}-{self.weights.tensor_count}-{len(self.moments)}"


@dataclass(frozen=True)
class Workload:
    model: Model
    background: Model  # of each other run; so large that its copy outlasts an urgent load
    repeats: int
    sampled_tensors: int
    ramp_seconds: float  # that streams get to fill the link, before anything is timed
    steady_seconds: float


FULL = Workload(
    model=Model(checkpoint.Workload(1_000_000_000, 3000)),
    background=Model(checkpoint.Workload(2_000_000_000, 3000), moments=()),
    repeats=3,
    sampled_tensors=100,
    ramp_seconds=3,
    steady_seconds=4,
)

QUICK = Workload(
    model=Model(checkpoint.Workload(100_000_000, 300)),
    background=Model(checkpoint.Workload(600_000_000, 300), moments=()),
    repeats=1,
    sampled_tensors=5,
    ramp_seconds=1,
    steady_seconds=0.5,
)
