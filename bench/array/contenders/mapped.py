"""mmap with MADV_RANDOM, read from C by the number of threads that proves fastest."""

import ctypes
import mmap
import resource
import time

import numpy as np

from bench.array import streams, table
from bench.array.job import Job
from bench.harness.errors import require
from bench.harness.results import Reading

THREAD_COUNTS = (4, 8, 16, 32, 64, 128, 256)
WARM_UP_THREADS = 64

ADDRESS = ctypes.c_void_p
SIZE = ctypes.c_size_t


class Mapping:
    def __init__(self, job: Job):
        self.width = job.rows.width

        self.gather_rows = ctypes.CDLL(str(job.settings["library"])).gather_rows
        self.gather_rows.argtypes = [ADDRESS, ctypes.c_uint64, SIZE, ADDRESS, SIZE, ADDRESS, SIZE]
        self.gather_rows.restype = SIZE

        with job.rows.path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)

        memory.madvise(mmap.MADV_RANDOM)
        self.words = np.frombuffer(memory, table.DTYPE)
        self.buffers = np.ones((max(THREAD_COUNTS), self.width), table.DTYPE)

    def seconds_to_gather(self, indices: np.ndarray, threads: int) -> float:
        source = (self.words.ctypes.data, table.MULTIPLIER, self.width)
        wanted = (indices.ctypes.data, len(indices))

        started = time.perf_counter()
        right = self.gather_rows(*source, *wanted, self.buffers.ctypes.data, threads)
        seconds = time.perf_counter() - started

        require(right == len(indices), f"rows were wrong, or {threads} threads could not start")
        return seconds

    def sweep(self, indices: np.ndarray) -> dict[int, float]:
        """Rows a second by thread count. Going up and then down cancels a drift in the hit rate."""
        order = [*THREAD_COUNTS, *reversed(THREAD_COUNTS)]
        seconds = dict.fromkeys(THREAD_COUNTS, 0.0)

        for threads, part in zip(order, np.array_split(indices, len(order)), strict=True):
            seconds[threads] += self.seconds_to_gather(part, threads)

        return {threads: len(indices) / len(seconds) / spent for threads, spent in seconds.items()}

    def resident_bytes(self) -> int:
        """How much of the table is in the page cache."""
        pages = np.zeros(self.words.nbytes // mmap.PAGESIZE, np.uint8)
        place = (ADDRESS(self.words.ctypes.data), SIZE(self.words.nbytes))

        require(ctypes.CDLL(None).mincore(*place, ADDRESS(pages.ctypes.data)) == 0, "no mincore")
        return int(np.count_nonzero(pages & 1)) * mmap.PAGESIZE


def blocks_read() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def run(job: Job) -> Reading:
    stream = streams.load(job.stream_path)
    filling, sweeping = np.array_split(np.concatenate(stream.warm_up), 2)
    timed = np.concatenate(stream.timed)

    mapping = Mapping(job)
    job.join_cap()

    mapping.seconds_to_gather(filling, WARM_UP_THREADS)
    rates = mapping.sweep(sweeping)
    threads = max(rates, key=rates.get)

    earlier = blocks_read()
    seconds = mapping.seconds_to_gather(timed, threads)
    pages = (blocks_read() - earlier) * 512 / mmap.PAGESIZE

    resident = mapping.resident_bytes()
    is_capped = job.cap_path is None or resident <= job.scale.cap_bytes
    require(is_capped, f"the cap did not hold: {resident:,} bytes of the table are in memory")

    hit_rate = 1 - pages / len(timed)
    note = f"{hit_rate:.0%} hits in {resident / 2**20:,.0f} MiB; {threads} threads"
    swept = {f"rate_with_{count}_threads": rate for count, rate in rates.items()}

    return Reading(len(timed) / seconds, note, {"hit_rate": hit_rate, "threads": threads} | swept)
