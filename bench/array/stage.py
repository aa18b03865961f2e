"""What every row works with: the table, and contenders that run under a cap on memory."""

import argparse
import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.array import table, workloads
from bench.array.job import Job
from bench.array.workloads import MIB, Scale
from bench.formats.stage import call_in
from bench.harness import environments, folders, memory_cap, report
from bench.harness.results import Entry, Line, Reading, Role, Target, take_turns
from bench.harness.trials import Launchers

CONTENDERS = ("forefeed", "mmap", "numpy.memmap", "fio")
TRIAL_SECONDS_MAX = 600

# A line that starts with a contender's name is left out when --contenders leaves that out.
Plan = tuple[str, Role, Callable[[], Reading]]


class Stage:
    """With the device "cuda", trials run in this interpreter's own environment."""

    def __init__(
        self, options: argparse.Namespace, launchers: Launchers, scale: Scale, device: str
    ):
        self.options = options
        self.launchers = launchers
        self.scale = scale
        self.device = device
        self.obstacle = memory_cap.obstacle()

    def describe_table(self) -> str:
        return (
            f"The table is one file of {self.scale.table_bytes / 2**30:g} GiB with no header, so "
            "that no row straddles a page. Both ends of every row delivered are checked, on the "
            "clock, and all of Forefeed's last batch."
        )

    def describe_cap(self) -> str:
        if self.obstacle:
            return f"NO CAP COULD BE SET, so nothing is judged: {self.obstacle}."

        cache = f"{self.scale.cache_bytes / MIB:,.0f} MiB"
        on_gpu = f" It has {cache} of GPU memory too." if self.device == "cuda" else ""

        return (
            "Once its code is loaded, each contender joins a cgroup that caps memory and page "
            f"cache at a tenth of the table plus {self.scale.allowance_bytes // MIB} MiB for the "
            "batches in hand and the interpreter. mmap may cache pages in all of that; "
            f"Forefeed's cache_size is the tenth, {cache}.{on_gpu}"
        )

    def conditions(self) -> dict[str, str]:
        return {
            "figures": "QUICK: one short run on a small table"
            if self.options.quick
            else f"medians of {self.scale.repeats} runs, taken in turns; asides run once",
        }

    def rows(self, row_bytes: int) -> table.Rows:
        return table.provide(self.scale.table_bytes, row_bytes)

    def call(self, module: str, function: str, *arguments: Any) -> Any:
        """Calls a function in a new process, which is forked from one that has the imports."""
        if self.device == "cuda":
            launcher = self.launchers.get("forefeed.torch", environments.OWN, needs_product=True)
        else:
            launcher = self.launchers.get(module, "array", module.endswith("forefeed"))

        call = functools.partial(call_in, module, function, *arguments)
        variables = {"FOREFEED_CACHE_DIR": str(folders.SCRATCH / "cache")}

        return launcher.run(call, variables, TRIAL_SECONDS_MAX)

    def run_capped(self, contender: str, job: Job) -> Reading:
        with contextlib.ExitStack() as stack:
            if not self.obstacle:
                cap_path = stack.enter_context(memory_cap.capped_group(self.scale.cap_bytes))
                job = replace(job, cap_path=cap_path)

            return self.call(f"bench.array.contenders.{contender}", "run", job)

    def trial(
        self, contender: str, rows: table.Rows, stream_path: Path, **settings: Any
    ) -> Callable[[], Reading]:
        job = Job(rows, stream_path, self.scale, settings)
        return functools.partial(self.run_capped, contender, job)

    def product_plans(self, rows: table.Rows, stream_path: Path) -> list[Plan]:
        trial = functools.partial(self.trial, "forefeed", rows, stream_path, device=self.device)

        return [
            ("forefeed gather_ahead", Role.PRODUCT, trial(is_ahead=True)),
            ("forefeed array[index]", Role.ASIDE, trial(is_ahead=False)),
        ]

    def repeats(self, role: Role) -> int:
        if self.options.prepare:
            return 0

        return 1 if role is Role.ASIDE or self.options.sweep else self.scale.repeats

    def compete(self, plans: list[Plan]) -> list[Line]:
        entries = [
            Entry(Line(name, role), measure, self.repeats(role))
            for name, role, measure in plans
            if name.split()[0] in (self.options.contenders or CONTENDERS)
        ]

        take_turns(entries, report.announce)
        return [entry.line for entry in entries]

    def if_capped(self, target: Target) -> Target:
        return replace(target, is_met=None) if self.obstacle else target


@contextlib.contextmanager
def open_stage(options: argparse.Namespace, device: str = "cpu") -> Iterator[Stage]:
    scale = workloads.FULL if device == "cpu" else workloads.GPU

    with contextlib.closing(Launchers()) as launchers:
        yield Stage(options, launchers, workloads.QUICK if options.quick else scale, device)
