"""What a trial does with a contender, in the trial's own process."""

import contextlib
import importlib
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist

from bench.checkpoint import states
from bench.checkpoint.job import BaseContender, Job, Overlap, Save
from bench.harness import usage
from bench.harness.errors import require

# A contender's own buffers, its local files, and the server's page cache.
FRESH_COPIES = 3

STEP_ROUNDS = 20_000
STEPPING_SECONDS_MAX = 20


def has_cuda(job: Job) -> bool:
    return torch.cuda.is_available()


def opened(job: Job) -> contextlib.closing[BaseContender]:
    return contextlib.closing(importlib.import_module(job.module).Contender(job))


def finish_queued_work(job: Job) -> None:
    if job.device == "cuda":
        torch.cuda.synchronize()


def time_saves(
    job: Job, count: int, torch_threads: int = 1, fresh_copies: int = FRESH_COPIES
) -> list[Save]:
    """Saves steps 1 to `count`, each once the one before is committed."""
    tensors = states.filled(job.workload, job.device)
    torch.set_num_threads(torch_threads)
    saves = []

    with opened(job) as contender:
        for step in range(1, count + 1):
            states.advance(tensors, step)

            if fresh_copies > 0:
                usage.touch_free_memory(fresh_copies * job.workload.size_bytes)

            finish_queued_work(job)
            started = time.perf_counter()
            wait = contender.save(step, tensors)

            finish_queued_work(job)
            blocked_seconds = time.perf_counter() - started

            if wait:
                wait()
            saves.append(Save(blocked_seconds, time.perf_counter() - started))

    return saves


def time_load(job: Job, step: int) -> float:
    tensors = states.zeros(job.workload, job.device)

    with opened(job) as contender:
        usage.touch_free_memory(FRESH_COPIES * job.workload.size_bytes)

        started = time.perf_counter()
        contender.load(step, tensors)

        finish_queued_work(job)
        seconds = time.perf_counter() - started

        states.check(tensors, job.workload, step)

    return seconds


def python_step() -> int:
    """About a millisecond of work that holds the interpreter's lock throughout."""
    total = 0

    for number in range(STEP_ROUNDS):
        total += number * number % 7

    return total


def mean_step_seconds(
    core: int, seconds_max: float, is_over: Callable[[], bool] = lambda: False
) -> float:
    """Only this thread moves to the core, and only while it steps."""
    usual_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    started = time.perf_counter()
    count = 0

    while count == 0 or not (is_over() or time.perf_counter() - started > seconds_max):
        python_step()
        count += 1

    seconds = time.perf_counter() - started
    os.sched_setaffinity(0, usual_cores)

    return seconds / count


def time_overlaps(job: Job, count: int, core: int, idle_seconds: float) -> list[Overlap]:
    """Steps through each of `count` saves after the first, and for a while between them."""
    usage.confine(os.getpid(), os.sched_getaffinity(0) - {core})
    tensors = states.filled(job.workload)
    overlaps = []

    with opened(job) as contender, ThreadPoolExecutor(1) as waiter:
        waiter.submit(contender.save(1, tensors)).result()
        before = mean_step_seconds(core, idle_seconds)

        for step in range(2, count + 2):
            states.advance(tensors, step)
            committed = waiter.submit(contender.save(step, tensors))

            started, started_running = time.perf_counter(), time.thread_time()
            during = mean_step_seconds(core, STEPPING_SECONDS_MAX, committed.done)
            seconds = time.perf_counter() - started
            waiting_share = 1 - (time.thread_time() - started_running) / seconds
            committed.result()

            after = mean_step_seconds(core, idle_seconds)
            slowdown = during / ((before + after) / 2) - 1
            overlaps.append(Overlap(slowdown, seconds, waiting_share, after / before - 1))
            before = after

    return overlaps


def load_as_rank(job: Job, step: int, rank: int, world_size: int) -> None:
    os.environ["LOCAL_RANK"] = str(rank)
    os.environ["LOCAL_WORLD_SIZE"] = str(world_size)
    meeting = dist.FileStore(str(job.folder / "ranks"), world_size)
    dist.init_process_group("gloo", store=meeting, rank=rank, world_size=world_size)

    tensors = states.zeros(job.workload)

    with opened(job) as contender:
        dist.barrier()
        contender.load(step, tensors)
        states.check(tensors, job.workload, step)

    dist.barrier()
    dist.destroy_process_group()


def load_on_ranks(job: Job, step: int, world_size: int) -> None:
    forking = multiprocessing.get_context("fork")
    ranks = [
        forking.Process(target=load_as_rank, args=(job, step, rank, world_size))
        for rank in range(world_size)
    ]

    for process in ranks:
        process.start()

    for rank, process in enumerate(ranks):
        process.join()
        require(process.exitcode == 0, f"rank {rank} ended with status {process.exitcode}")
