"""What every row works with: the options, and the public data sets."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from bench.harness import environments
from bench.harness.results import Table, Target

PRODUCT = "forefeed"


class Stage:
    def __init__(self, options: argparse.Namespace):
        self.options = options

    def conditions(self) -> dict[str, str]:
        return {
            "public data": str(self.options.data or "not given"),
            "figures": "QUICK: few cases" if self.options.quick else "each case is run once",
        }

    def data_set(self, name: str) -> Path | None:
        """Its folder under --data. A row that gets None returns `skipped`."""
        if self.options.data is None or not (self.options.data / name).is_dir():
            return None
        return self.options.data / name


def skipped(title: str, data_set: str, *targets: str) -> list[Table]:
    method = f"SKIPPED: this needs --data FOLDER, with the folder {data_set} in it."

    return [Table(title, method, "", "{}", True, [], [Target(text) for text in targets])]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds the public data sets")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the real jobs' logs here")
    parser.add_argument("--kept", type=Path, metavar="FOLDER", help="judge those, and run no job")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N", help="of the real jobs")


@contextlib.contextmanager
def open_stage(options: argparse.Namespace) -> Iterator[Stage]:
    environments.product_folder()

    yield Stage(options)
