"""Endless sources of normalised random crops and their labels, on the GPU."""

import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import forefeed as ff
import forefeed.torch
import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler

from bench.gpu import pictures, workloads
from bench.gpu.workloads import Data, Feed
from bench.harness import usage
from bench.harness.errors import require
from bench.loader import workloads as crops
from bench.loader.contenders import torch_batches

Batches = Iterator[tuple[torch.Tensor, torch.Tensor]]

SHAPE = (workloads.BATCH_SIZE, 3, crops.CROP_SIZE, crops.CROP_SIZE)
ENDLESS = 10**9


def synthetic(feed: Feed, data: Data) -> Batches:
    """One batch, already in the type and the layout that the model wants."""
    images = torch.randn(SHAPE, device="cuda").to(torch.bfloat16, memory_format=torch.channels_last)
    labels = torch.randint(workloads.CLASSES, SHAPE[:1], device="cuda")

    return itertools.repeat((images, labels))


def from_forefeed(feed: Feed, data: Data) -> Batches:
    os.environ["FOREFEED_JPEG_ENGINES"] = str(int(feed.uses_engines))

    normal = {"mean": crops.NORMAL_MEAN, "std": crops.NORMAL_STD, "dtype": "float32"}
    image = ff.image(crops.CROP_SIZE, crop="random", flip=True, **normal)
    loader = forefeed.torch.Loader(
        ff.Dataset(data.shards),
        workloads.BATCH_SIZE,
        {"jpg": image, "cls": ff.integer()},
        device="cuda",
        decode=feed.decode,
        threads=feed.threads,
    )

    while True:
        for batch in loader:
            yield batch["jpg"], batch["cls"]

        require(loader.stats()["gpu_fallbacks"] == 0, "the CPU decoded in place of the GPU")


class JpegFiles(Dataset):
    def __init__(self, folder: Path):
        self.folder = folder

    def __len__(self) -> int:
        return workloads.SAMPLES

    def __getitem__(self, number: int) -> dict:
        jpeg = pictures.file_of(self.folder, number).read_bytes()
        return {"jpg": jpeg, "cls": number % workloads.CLASSES}


def worker_count(feed: Feed) -> int:
    return feed.threads or usage.core_count()


def from_dataloader(feed: Feed, data: Data) -> Batches:
    """As NVIDIA's examples do it: pinned uint8, sent and normalised one batch ahead."""
    files = JpegFiles(data.files)
    loader = DataLoader(
        files,
        workloads.BATCH_SIZE,
        sampler=RandomSampler(files, num_samples=ENDLESS),
        collate_fn=functools.partial(torch_batches.decode_batch, "torchvision", "uint8"),
        num_workers=worker_count(feed),
        pin_memory=True,
    )

    factor, offset = torch_batches.PIXEL_FACTOR.cuda(), torch_batches.PIXEL_OFFSET.cuda()
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()
    ready = None

    for images, labels in loader:
        main.wait_stream(side)

        with torch.cuda.stream(side):
            images = torch.addcmul(offset, images.cuda(non_blocking=True), factor)
            labels = labels.cuda(non_blocking=True)

        images.record_stream(main)
        labels.record_stream(main)

        if ready is not None:
            yield ready
        ready = images, labels


OPENERS = {"synthetic": synthetic, "forefeed": from_forefeed, "dataloader": from_dataloader}


def open_feed(feed: Feed, data: Data) -> Batches:
    return OPENERS[feed.contender](feed, data)
