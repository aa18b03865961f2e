"""Draws the loader benchmark's JPEGs on all the cores, and packs them."""

import functools
import multiprocessing
from pathlib import Path

import forefeed as ff

from bench.gpu import workloads
from bench.gpu.workloads import Data
from bench.harness import folders, usage
from bench.loader import samples


def file_of(folder: Path, number: int) -> Path:
    return folder / samples.picture_name(number % workloads.PICTURES)


def draw(folder: Path, number: int) -> None:
    file_of(folder, number).write_bytes(samples.picture(number))


def prepare() -> Data:
    folder = folders.DATA / f"gpu-jpeg-{workloads.SAMPLES}"
    data = Data(folder / "files", folder / "shards")

    if not (folder / "ready").exists():
        folders.make_empty(folder)
        data.files.mkdir()

        with multiprocessing.get_context("fork").Pool(usage.core_count()) as pool:
            pool.map(functools.partial(draw, data.files), range(workloads.PICTURES))

        records = (
            {"jpg": file_of(data.files, number).read_bytes(), "cls": number % workloads.CLASSES}
            for number in range(workloads.SAMPLES)
        )

        ff.pack(records, data.shards)
        (folder / "ready").touch()

    folders.read_into_page_cache(folder)
    return data
