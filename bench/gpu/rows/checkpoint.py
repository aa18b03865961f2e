"""How long a save from the GPU keeps training waiting, and how long the load back takes."""

import functools
from collections.abc import Callable
from typing import Any

from bench.checkpoint import workloads
from bench.checkpoint.job import Job
from bench.checkpoint.rows import blocked
from bench.gpu.stage import Stage
from bench.harness import folders
from bench.harness.errors import BenchError
from bench.harness.results import Line, Reading, Role, Table, judge
from bench.harness.settings import Settings

PROBES = "bench.checkpoint.probes"

# Timed, after the first.
SAVES = {"forefeed": 3, "dcp_files": 2, "copy": 5}

BLOCKED_METHOD = (
    "The time until the tensors may change again, from a process's second save on. Each save goes "
    "to a local folder, and is committed before the next. The limit copies the tensors into pinned "
    "memory with PyTorch."
)
LOAD_METHOD = "A new process fills its tensors from the page cache. Every byte is then compared."


def job_for(stage: Stage, contender: str, settings: Settings) -> Job:
    return Job(
        contender=contender,
        settings=settings,
        workload=workloads.QUICK if stage.is_quick else workloads.FULL,
        endpoint=None,
        prefix="origin",
        folder=folders.make_empty(folders.SCRATCH / "checkpoint"),
        device="cuda",
    )


def line_of(name: str, role: Role, measure: Callable[..., list[Reading]], *arguments: Any) -> Line:
    try:
        return Line(name, role, measure(*arguments))
    except BenchError as error:
        return Line(name, role, failure=str(error))


def time_saves(stage: Stage, job: Job) -> list[Reading]:
    first, *later = stage.run(PROBES, "time_saves", job, 1 + SAVES[job.contender], 1, 0)
    note = f"first save {1000 * first.blocked_seconds:,.0f}"

    return [Reading(1000 * save.blocked_seconds, note) for save in later]


def time_load(stage: Stage, job: Job) -> list[Reading]:
    return [Reading(stage.run(PROBES, "time_load", job, 1 + SAVES[job.contender]))]


def save_and_load(stage: Stage) -> list[Table]:
    saving = functools.partial(time_saves, stage)
    job = job_for(stage, "forefeed", {})
    saves, loads = [], []

    if stage.is_chosen("forefeed"):
        saves.append(line_of("forefeed", Role.PRODUCT, saving, job))
        loads.append(line_of("forefeed", Role.PRODUCT, time_load, stage, job))

    if stage.is_chosen("dcp"):
        saves.append(line_of("dcp async_save", Role.PEER, saving, job_for(stage, "dcp_files", {})))

    for way in ("foreach", "tensor"):
        copying = job_for(stage, "copy", {"by": way})
        saves.append(line_of(f"copy by={way}", Role.LIMIT, saving, copying))

    folders.remove(job.folder)

    title = f"Training blocked by a save of {job.workload} on a GPU"
    table = Table(title, BLOCKED_METHOD, "ms", "{:,.1f}", False, saves)

    text = f"within {blocked.TARGET}x of a copy into pinned memory"
    share = table.product_over(Role.LIMIT)
    table.targets = [judge(text, share, "{:.2f}x", lambda x: x <= blocked.TARGET)]

    return [table, Table("Loading it into the GPU", LOAD_METHOD, "s", "{:.2f}", False, loads)]
