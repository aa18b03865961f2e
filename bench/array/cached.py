"""Times gathers of rows that are all in one kind of memory. It runs in a trial, with a GPU."""

import functools
import time
from collections.abc import Callable
from types import SimpleNamespace

import forefeed as ff
import torch

from bench.array import table, workloads
from bench.array.contenders.forefeed import counted_since, open_array
from bench.harness import usage
from bench.harness.errors import require
from bench.harness.results import Entry, Line, Reading, Role, take_turns

DEVICE = "cuda"
REPEATS = 5
TIMED_SECONDS = 0.05

# The cache that is measured has room to spare, and the one below it is too small to matter.
ROOM = 2
LOWER_CACHE_BYTES = 256 * workloads.MIB

LOADING_PASSES_MAX = 6
HIT_SHARE_MIN = 0.999
COUNTERS = {"GPU": "gpu_hits", "pinned": "host_hits"}

Gather = Callable[[torch.Tensor], torch.Tensor]


def expected_rows(indices: torch.Tensor, width: int) -> torch.Tensor:
    return table.words_at(indices[:, None] * width + torch.arange(width, device=DEVICE))


def seen_from_gpu(pinned: torch.Tensor) -> torch.Tensor:
    """A CUDA tensor over the same memory."""
    interface = {
        "shape": tuple(pinned.shape),
        "typestr": table.DTYPE.str,
        "data": (pinned.data_ptr(), False),
        "version": 2,
    }

    holder = SimpleNamespace(__cuda_array_interface__=interface, memory=pinned)
    seen = torch.as_tensor(holder, device=DEVICE)

    require(seen.is_cuda and seen.data_ptr() == pinned.data_ptr(), "the pinned rows were copied")
    return seen


def kernel_gathers(words: torch.Tensor) -> dict[str, Gather]:
    wide = words.view(torch.complex128)

    return {
        "index_select": functools.partial(torch.index_select, words, 0),
        "index_select, 16 B": functools.partial(torch.index_select, wide, 0),
        "tensor[index]": words.__getitem__,
        "tensor[index], 16 B": wide.__getitem__,
    }


def host_gather(pinned: torch.Tensor, batch_rows: int) -> Gather:
    staging = torch.empty((batch_rows, pinned.shape[1]), dtype=pinned.dtype, pin_memory=True)
    torch.set_num_threads(usage.core_count())

    def gather(indices: torch.Tensor) -> torch.Tensor:
        torch.index_select(pinned, 0, indices.cpu(), out=staging)
        return staging.to(DEVICE, non_blocking=True)

    return gather


def plain_gathers(level: str, words: torch.Tensor, batch_rows: int) -> dict[str, Gather]:
    if level == "GPU":
        return kernel_gathers(words)

    pinned = torch.empty(words.shape, dtype=words.dtype, pin_memory=True).copy_(words)
    on_host = {"CPU gather and copy": host_gather(pinned, batch_rows)}

    return kernel_gathers(seen_from_gpu(pinned)) | on_host


class Contest:
    def __init__(self, rows: table.Rows, level: str, working_set_bytes: int):
        self.rows = rows
        self.level = level
        self.row_count = working_set_bytes // rows.row_bytes
        self.batch_rows = workloads.HIT_BATCH_BYTES // rows.row_bytes

        torch.manual_seed(workloads.SEED)
        self.in_order = torch.arange(self.row_count, device=DEVICE)
        self.batches = torch.randperm(self.row_count, device=DEVICE).split(self.batch_rows)

    def hit_share(self, array: ff.Array, earlier: dict[str, float]) -> float:
        counts = counted_since(array, earlier)
        return counts[COUNTERS[self.level]] / counts["rows"]

    def load(self, array: ff.Array) -> None:
        """In the file's order, which makes for large reads, until the level has taken all."""
        for _ in range(LOADING_PASSES_MAX):
            earlier = array.stats()

            for indices in self.in_order.split(self.batch_rows):
                array[indices]

            if self.hit_share(array, earlier) == 1:
                return

    def check(self, gather: Gather) -> None:
        for indices in self.batches:
            words = gather(indices).view(torch.int64)
            is_right = torch.equal(words, expected_rows(indices, self.rows.width))

            require(is_right, "a row differs from the table's")

    def measure(self, gather: Gather) -> Reading:
        """The check before it also wakes the GPU and fills PyTorch's allocator."""
        self.check(gather)
        torch.cuda.synchronize()

        started = time.perf_counter()
        passes = 0

        while (seconds := time.perf_counter() - started) < TIMED_SECONDS:
            for indices in self.batches:
                gather(indices)
                torch.cuda.synchronize()

            passes += 1

        rate = passes * self.row_count / seconds
        return Reading(rate / 1e6, f"{rate * self.rows.row_bytes / 1e9:,.0f} GB/s")

    def measure_product(self, array: ff.Array) -> Reading:
        earlier = array.stats()
        reading = self.measure(array.__getitem__)
        share = self.hit_share(array, earlier)

        require(share >= HIT_SHARE_MIN, f"only {share:.2%} of the rows hit {self.level} memory")
        return Reading(reading.value, f"{reading.note}; {share:.2%} hits", {"hit_rate": share})


def compete(rows: table.Rows, level: str, working_set_bytes: int) -> list[Line]:
    contest = Contest(rows, level, working_set_bytes)
    gathers = plain_gathers(level, expected_rows(contest.in_order, rows.width), contest.batch_rows)

    if level == "GPU":
        sizes = {"gpu_cache_size": ROOM * working_set_bytes, "cache_size": LOWER_CACHE_BYTES}
    else:
        sizes = {"gpu_cache_size": 0, "cache_size": ROOM * working_set_bytes}

    with open_array(rows, device=DEVICE, **sizes) as array:
        contest.load(array)

        product = functools.partial(contest.measure_product, array)
        entries = [Entry(Line("forefeed", Role.PRODUCT), product, REPEATS)]

        for name, gather in gathers.items():
            plain = functools.partial(contest.measure, gather)
            entries.append(Entry(Line(name, Role.PEER), plain, REPEATS))

        take_turns(entries, print)

    return [entry.line for entry in entries]
