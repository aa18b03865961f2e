"""Runs a trace through libCacheSim's policies, and through a cache that never evicts.

libCacheSim is given pages of size 1. Its ARC adapts in steps of 1 whatever the sizes, and would
hardly adapt at all to blocks in bytes; and Belady is the best possible only where sizes are equal.
"""

import functools
from pathlib import Path

import libcachesim
import numpy as np

from bench.tiers.traces import Trace

LRU, ARC, S3_FIFO, NEVER_EVICT, BELADY = "lru", "arc", "s3-fifo", "never-evict", "belady"
NAMES = (LRU, ARC, S3_FIFO, NEVER_EVICT, BELADY)

CACHES = {
    LRU: libcachesim.LRU,
    ARC: libcachesim.ARC,
    S3_FIFO: libcachesim.S3FIFO,
    BELADY: libcachesim.Belady,
}

# The table grows by itself, and the default takes 128 MiB for each cache.
HASH_BITS = 16
PAGE_BYTES_MIN = 4096

# Of an "oracle general" trace. `next` counts requests from 1, and is -1 for a block's last.
REQUEST = np.dtype([("time", "<u4"), ("key", "<u8"), ("size", "<u4"), ("next", "<i8")])


def page_bytes(trace: Trace) -> int:
    """A whole block, where all have one size."""
    return max(int(np.gcd.reduce(trace.sizes)), PAGE_BYTES_MIN)


def pages_of(trace: Trace) -> np.ndarray:
    """Each read becomes one of each of its block's pages, of which it has the nearest number."""
    counts = np.maximum(np.rint(trace.sizes / page_bytes(trace)).astype(np.int64), 1)
    places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

    return np.repeat(trace.keys, counts) * counts.max() + places


@functools.cache
def oracle_file(trace: Trace) -> Path:
    pages = pages_of(trace)
    order = np.argsort(pages, kind="stable")
    is_repeat = pages[order[1:]] == pages[order[:-1]]

    requests = np.zeros(len(order), REQUEST)
    requests["time"] = np.arange(len(order))
    requests["key"] = pages + 1
    requests["size"] = 1
    requests["next"] = -1
    requests["next"][order[:-1][is_repeat]] = order[1:][is_repeat] + 1

    path = trace.path.with_suffix(".oracleGeneral")
    requests.tofile(path)
    return path


def fetched_without_evicting(trace: Trace, capacity_bytes: int) -> int:
    firsts = trace.first_reads
    kept = firsts[np.cumsum(trace.sizes[firsts]) <= capacity_bytes]
    is_missed = ~np.isin(trace.keys, trace.keys[kept])

    return int(trace.sizes[kept].sum() + trace.sizes[is_missed].sum())


def fetched_bytes(name: str, trace: Trace, capacity_bytes: int) -> float:
    if name == NEVER_EVICT:
        return fetched_without_evicting(trace, capacity_bytes)

    kind = libcachesim.TraceType.ORACLE_GENERAL_TRACE
    reader = libcachesim.TraceReader(str(oracle_file(trace)), kind)
    cache = CACHES[name](capacity_bytes // page_bytes(trace), hashpower=HASH_BITS)
    missed_share, _ = cache.process_trace(reader)

    return missed_share * int(trace.sizes.sum())
