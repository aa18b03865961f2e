"""Which rank of which run this process is. Each run has a folder of its own, so that a restart
neither mixes with the run before nor replaces it."""

import os
import sys
import time
from dataclasses import dataclass

_VARIABLES = (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS"))


@dataclass(frozen=True)
class Identity:
    run: str
    rank: int
    world_size: int


def new_run_name() -> str:
    """Names sort by time."""
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(3).hex()}"


def in_job(proposed_run: str, recording: int) -> Identity | None:
    """None until torch.distributed has begun. The run gets the name that reaches the job's store
    first, so no rank waits for another. `recording` counts this process's earlier recorders."""
    distributed = sys.modules.get("torch.distributed")

    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return None

    # torchrun's store may outlive a restart.
    key = f"forefeed/run/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}/{recording}"
    store = distributed.distributed_c10d._get_default_store()
    run = store.compare_set(key, "", proposed_run).decode() or proposed_run

    return Identity(run, distributed.get_rank(), distributed.get_world_size())


def alone() -> Identity:
    """Of a process that has joined no job."""
    run = new_run_name()

    for names in _VARIABLES:
        rank, world_size = (os.environ.get(name, "") for name in names)

        if rank.isdecimal() and world_size.isdecimal() and int(rank) < int(world_size):
            return Identity(run, int(rank), int(world_size))

    return Identity(run, 0, 1)
