"""What an evaluator is told, and what it reports."""

import importlib
from dataclasses import dataclass

from bench.sites.workloads import Model

EVALUATOR = "bench.sites.evaluator"


@dataclass(frozen=True)
class Loaded:
    seconds: float
    disk_bytes: int  # that the evaluator itself read, past the page cache


@dataclass(frozen=True)
class Job:
    """Loads the weights that match `pattern`. Without a `site`, it reads the URL on demand."""

    model: Model
    url: str
    site: str | None = None
    pattern: str = "*"
    is_urgent: bool = False

    def __call__(self) -> Loaded:
        """Imports late, so that the process that runs the benchmark never loads PyTorch."""
        return importlib.import_module(EVALUATOR).load(self)
