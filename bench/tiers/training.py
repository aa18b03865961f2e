"""A real training run's reads and writes, in a process of its own that records its accesses."""

import time
import zlib
from pathlib import Path

import forefeed
import numpy as np
import torch
from forefeed.torch import Checkpointer

from bench.harness.errors import require
from bench.tiers.workloads import SEED, Mix

LOADER_MEMORY = "64MB"


def pack(url: str, count: int, sample_bytes: int) -> None:
    generator = np.random.default_rng(zlib.crc32(url.encode()))
    samples = ({"__key__": f"{n:08}", "bin": generator.bytes(sample_bytes)} for n in range(count))

    forefeed.pack(samples, url)


def weights_at(mix: Mix, step: int) -> dict[str, torch.Tensor]:
    shape = (mix.tensors, mix.tensor_bytes)
    generator = torch.Generator().manual_seed(step)
    noise = torch.randint(256, shape, dtype=torch.uint8, generator=generator)

    return {f"layer{number}": row.clone() for number, row in enumerate(noise)}


def read_epoch(mix: Mix, loader: forefeed.Loader, count: int) -> None:
    keys = []

    for batch in loader:
        keys += batch["__key__"]
        time.sleep(mix.step_seconds)

    require(len(keys) == len(set(keys)) == count, "an epoch did not give each sample once")


def load(mix: Mix, url: str, step: int, buffer: Path) -> None:
    """With an empty buffer, since a load from the saver's would pass by the cache."""
    saved = weights_at(mix, step)
    model = {name: torch.zeros_like(tensor) for name, tensor in saved.items()}

    checkpointer = Checkpointer(url, buffer_dir=buffer)
    checkpointer.load({"model": model}, step=step)
    checkpointer.close()

    is_same = all(torch.equal(model[name], saved[name]) for name in saved)
    require(is_same, "a checkpoint was loaded with other bytes than were saved")


def run(mix: Mix, prefix: str, folder: Path) -> None:
    """The environment names the cache and the access log."""
    train_url, validation_url, run_url = (f"{prefix}/{name}" for name in ("train", "val", "run"))
    common = {"batch_size": mix.batch_size, "memory": LOADER_MEMORY, "epochs": mix.epochs}
    window_bytes = mix.train_bytes // mix.windows

    pack(train_url, mix.train_samples, mix.sample_bytes)
    pack(validation_url, mix.validation_samples, mix.sample_bytes)

    train_data, validation_data = forefeed.Dataset(train_url), forefeed.Dataset(validation_url)
    train = forefeed.Loader(train_data, seed=SEED, shuffle_window=window_bytes, **common)
    validation = forefeed.Loader(validation_data, shuffle=False, **common)
    checkpointer = Checkpointer(run_url, buffer_dir=folder / "trainer")

    for epoch in range(1, mix.epochs + 1):
        read_epoch(mix, train, mix.train_samples)
        checkpointer.save(epoch, {"model": weights_at(mix, epoch)}).wait()

        load(mix, run_url, epoch, folder / "evaluator")
        read_epoch(mix, validation, mix.validation_samples)

        if epoch == mix.epochs // 2:
            load(mix, run_url, epoch, folder / "evaluator")

    for each in (train, validation, checkpointer):
        each.close()
