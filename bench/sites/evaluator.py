"""An evaluator: a process that has imported PyTorch, and loads a model into whole tensors."""

import os
import time

import forefeed
import numpy as np
import torch
from forefeed.torch import Checkpointer

from bench.checkpoint.states import bytes_in, dtype_of
from bench.harness import usage
from bench.harness.errors import require
from bench.sites import states
from bench.sites.job import Job, Loaded
from bench.sites.workloads import STEP


def load(job: Job) -> Loaded:
    """The tensors exist and have been touched beforehand, and every byte is compared afterwards."""
    shapes = states.weights_of(job.model, job.pattern)
    tensors = {name: torch.zeros(shape, dtype=dtype_of(shape)) for name, shape in shapes.items()}
    state = {"model": {name.removeprefix("model."): each for name, each in tensors.items()}}

    site = {"site": job.site} if job.site else {}
    urgency = {"urgency": forefeed.Urgency(severity=1)} if job.is_urgent else {}
    read_before = usage.disk_read_bytes(os.getpid())

    started = time.monotonic()
    checkpointer = Checkpointer(job.url, **site)
    checkpointer.load(state, step=STEP, strict=job.pattern == "*", **urgency)
    ended = time.monotonic()

    disk_bytes = usage.disk_read_bytes(os.getpid()) - read_before
    checkpointer.close()

    for name, shape in shapes.items():
        is_same = np.array_equal(bytes_in(tensors[name]).numpy(), states.content_of(name, shape))
        require(is_same, f"{name} was loaded with other bytes than were saved")

    return Loaded(ended - started, disk_bytes)
