"""Three ranks over Gloo, in two windows of the profiler. They fork, to import PyTorch only once."""

import multiprocessing
import sys

import torch
from torch import distributed, profiler


def train(rank: int, folder: str) -> None:
    distributed.init_process_group("gloo", f"file://{folder}/store", world_size=3, rank=rank)
    pair = distributed.new_group([1, 2])
    schedule = profiler.schedule(wait=0, warmup=1, active=2, repeat=2)

    def save(window: profiler.profile) -> None:
        window.export_chrome_trace(f"{folder}/traces/{rank}-{window.step_num}.json.gz")

    with profiler.profile(schedule=schedule, on_trace_ready=save, record_shapes=True) as window:
        for batch in torch.utils.data.DataLoader(torch.ones(6, 5)):
            distributed.all_reduce(batch)

            if rank > 0:
                distributed.broadcast(batch, 1, group=pair)
                (distributed.send if rank == 1 else distributed.recv)(batch, 3 - rank)

            with profiler.record_function("forefeed.checkpoint"):
                distributed.barrier()
            window.step()


if __name__ == "__main__":
    # The profiler would spend seconds on importing the compiler, to read one of its settings.
    getattr(torch, "_lazy_modules", set()).discard("_inductor")

    context = multiprocessing.get_context("fork")
    ranks = [
        context.Process(target=train, args=(rank, sys.argv[1]), daemon=True) for rank in range(3)
    ]

    for process in ranks:
        process.start()
    for process in ranks:
        process.join(100)

    sys.exit(any(process.exitcode != 0 for process in ranks))
