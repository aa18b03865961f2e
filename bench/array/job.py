"""What a contender is told to do."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bench.array.table import Rows
from bench.array.workloads import Scale
from bench.harness.settings import Settings


@dataclass(frozen=True)
class Job:
    """`cap_path` is the list of a cgroup's processes, or None where no cap can be set."""

    rows: Rows
    stream_path: Path
    scale: Scale
    settings: Settings = field(default_factory=dict)
    cap_path: Path | None = None

    def join_cap(self) -> None:
        """A contender calls this once its code and the batches are loaded, and no row is."""
        self.rows.drop_from_page_cache()

        if self.cap_path is not None:
            self.cap_path.write_text(str(os.getpid()))
