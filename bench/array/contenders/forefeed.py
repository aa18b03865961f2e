"""ff.Array, with its defaults but for the sizes of its caches."""

import time
from collections.abc import Iterator

import forefeed as ff

from bench.array import streams, table, workloads
from bench.array.job import Job
from bench.array.streams import Batches
from bench.harness.errors import require
from bench.harness.results import Reading


def open_array(rows: table.Rows, **options) -> ff.Array:
    return ff.Array(rows.path, dtype=table.DTYPE, shape=rows.shape, **options)


def open_for(job: Job) -> ff.Array:
    device = job.settings["device"]
    on_gpu = {"gpu_cache_size": job.scale.cache_bytes} if device == "cuda" else {}

    return open_array(job.rows, device=device, cache_size=job.scale.cache_bytes, **on_gpu)


def gathered(job: Job, array: ff.Array, batches: Batches) -> Iterator:
    if job.settings["is_ahead"]:
        return array.gather_ahead(batches, window=workloads.WINDOW)

    return (array[indices] for indices in batches)


def seconds_to_gather(job: Job, array: ff.Array, batches: Batches) -> float:
    """Nothing is fetched for these batches before the clock starts."""
    started = time.perf_counter()

    for indices, batch in zip(batches, gathered(job, array, batches), strict=True):
        job.rows.check_ends(indices, batch)

    seconds = time.perf_counter() - started

    job.rows.check_whole(indices, batch)
    return seconds


def counted_since(array: ff.Array, earlier: dict[str, float]) -> dict[str, float]:
    return {name: count - earlier[name] for name, count in array.stats().items()}


def run(job: Job) -> Reading:
    """The value is rows delivered a second."""
    stream = streams.load(job.stream_path)

    # CUDA starts and compiles its kernels here, outside the cap as the interpreter is.
    with open_for(job) as rehearsal:
        seconds_to_gather(job, rehearsal, [stream.warm_up[0]] * 2)

    job.join_cap()

    with open_for(job) as array:
        seconds_to_gather(job, array, stream.warm_up)
        earlier = array.stats()

        seconds = seconds_to_gather(job, array, stream.timed)
        counts = counted_since(array, earlier)

    rows = streams.count_rows(stream.timed)
    require(counts["rows"] == rows, f"{counts['rows']:,} rows were counted, of {rows:,}")

    details = {
        "hit_rate": 1 - counts["fetched_rows"] / rows,
        "fetched_rows_per_second": counts["fetched_rows"] / seconds,
        "reads_per_second": counts["reads"] / seconds,
        "read_bytes_per_second": counts["read_bytes"] / seconds,
    }

    note = (
        f"{details['hit_rate']:.0%} hits; {details['reads_per_second']:,.0f} reads/s, "
        f"{details['read_bytes_per_second'] / 1e6:,.0f} MB/s"
    )

    return Reading(rows / seconds, note, details)
