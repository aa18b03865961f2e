"""What a contender is told, what it must be able to do, and what is timed of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.checkpoint.workloads import Workload
from bench.harness.servers import BUCKET
from bench.harness.settings import Settings

MEBIBYTE = 1 << 20

# Returns once a save is committed.
Wait = Callable[[], object]


@dataclass(frozen=True)
class Job:
    """Checkpoints go under `prefix` in the bucket at `endpoint`, and local files in `folder`.
    With no endpoint, the prefix is in that folder too."""

    contender: str
    settings: Settings
    workload: Workload
    endpoint: str | None
    prefix: str
    folder: Path
    device: str = "cpu"

    @property
    def module(self) -> str:
        return f"bench.checkpoint.contenders.{self.contender}"

    @property
    def url(self) -> str:
        if self.endpoint is None:
            return str(self.folder / self.prefix)

        return f"s3://{BUCKET}/{self.prefix}"


@dataclass(frozen=True)
class Save:
    blocked_seconds: float
    seconds: float


@dataclass(frozen=True)
class Overlap:
    """`waiting_share` is the time that the step spent off its core, and `drift` is the change
    between the idle steps before and after. They tell a contender's harm from the machine's."""

    slowdown: float
    seconds: float
    waiting_share: float
    drift: float


class BaseContender:
    """Making one is not timed, so that is where clients are set up. It may move no data."""

    def __init__(self, job: Job):
        self.job = job
        self.settings = job.settings

    def save(self, step: int, tensors: dict) -> Wait | None:
        """Returns once the tensors may change, and returns None if the save is then committed."""
        raise NotImplementedError

    def load(self, step: int, tensors: dict) -> None:
        """Fills the tensors from `step`, which is the newest."""
        raise NotImplementedError

    def close(self) -> None:
        pass
