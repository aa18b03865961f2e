"""numpy.memmap as people use it: one thread, and the kernel's read-ahead left on."""

import time

import numpy as np

from bench.array import streams, table, workloads
from bench.array.job import Job
from bench.harness.results import Reading

ROWS_AT_ONCE = 32


def rate_within(job: Job, mapped: np.memmap, indices: np.ndarray) -> float:
    """Rows a second, over as many as there is time for."""
    started = time.perf_counter()
    done = 0

    while done < len(indices) and time.perf_counter() - started < job.scale.bounded_seconds:
        part = indices[done : done + ROWS_AT_ONCE]

        job.rows.check_ends(part, mapped[part])
        done += len(part)

    return done / (time.perf_counter() - started)


def run(job: Job) -> Reading:
    stream = streams.load(job.stream_path)
    random = np.random.default_rng(workloads.SEED)

    # It may not get through one batch, whose first rows are its seeds and the least likely to hit.
    warm_up = random.permutation(np.concatenate(stream.warm_up))
    timed = random.permutation(np.concatenate(stream.timed))

    mapped = np.memmap(job.rows.path, table.DTYPE, "r", shape=job.rows.shape)
    job.join_cap()

    rate_within(job, mapped, warm_up)
    note = f"for {job.scale.bounded_seconds} s, after as long to warm up"

    return Reading(rate_within(job, mapped, timed), note)
