"""What every row works with: the package from a wheel, and processes that can use the GPU."""

import argparse
import contextlib
import functools
import importlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench.array import stage as array_stage
from bench.harness import environments, folders
from bench.harness.errors import require
from bench.harness.results import Table
from bench.harness.trials import Launchers

CONTENDERS = ("dataloader", "dcp", *array_stage.CONTENDERS)
PACKAGES = ("numpy", "pillow", "pytest", "torch", "torchvision")

# Imported once. Every trial is forked from that process, which never starts CUDA.
PRELOADED = "bench.gpu.preloaded"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wheel", type=Path, metavar="FILE", help="default: the one that `make wheel` left in dist"
    )


def call_by_name(module: str, function: str, *arguments: Any) -> Any:
    """Imports late, so that the process that runs the benchmark need not load PyTorch."""
    return getattr(importlib.import_module(module), function)(*arguments)


class Stage:
    def __init__(self, options: argparse.Namespace, launchers: Launchers):
        self.options = options
        self.is_quick = options.quick
        self.launchers = launchers

    def conditions(self) -> dict[str, str]:
        return {
            "GPU": describe_gpu(),
            "packages": ", ".join(f"{name} {version_of(name)}" for name in PACKAGES),
        }

    def is_chosen(self, contender: str) -> bool:
        return contender in (self.options.contenders or CONTENDERS)

    def run(self, module: str, function: str, *arguments: Any) -> Any:
        """Calls a function in a new process. Its arguments and its result must pickle."""
        launcher = self.launchers.get(PRELOADED, environments.OWN, needs_product=True)
        call = functools.partial(call_by_name, module, function, *arguments)

        return launcher.run(call, {"FOREFEED_CACHE_DIR": str(folders.SCRATCH / "cache")})


def given_options(row: Callable[[argparse.Namespace], list[Table]]) -> Callable:
    """For a row of another benchmark, which sets its own stage."""
    return lambda stage: row(stage.options)


def version_of(package: str) -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return None


def describe_gpu() -> str:
    require(shutil.which("nvidia-smi") is not None, "there is no GPU: nvidia-smi was not found")

    query = ["--id=0", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True)

    require(answer.returncode == 0, f"there is no GPU: {answer.stdout.strip()}")
    return "{}, {}, driver {}".format(*answer.stdout.strip().split(", "))


def install(wheel: Path | None) -> Path:
    wheel = wheel or next((folders.CHECKOUT / "dist").glob("forefeed-*.whl"), None)

    require(wheel is not None, "there is no wheel in dist: run `make wheel`, or pass --wheel")
    require(wheel.is_file(), f"--wheel: there is no file {wheel}")

    folder = folders.make_empty(folders.WORK / "wheel")
    pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-index"]

    environments.run_step("installing the wheel", [*pip, "--no-deps", "--target", folder, wheel])
    return folder


def use_product(wheel: Path | None) -> None:
    """From here on this process can import it, and so can those that it starts."""
    if wheel or not os.environ.get("FOREFEED_BENCH_PACKAGE"):
        os.environ["FOREFEED_BENCH_PACKAGE"] = str(install(wheel))

    folder = str(environments.product_folder())

    sys.path.insert(0, folder)
    os.environ["PYTHONPATH"] += f"{os.pathsep}{folder}"


@contextlib.contextmanager
def open_stage(options: argparse.Namespace) -> Iterator[Stage]:
    lacking = [name for name in PACKAGES if version_of(name) is None]

    require(not lacking, f"{sys.executable} lacks {', '.join(lacking)}, and nothing is downloaded")
    use_product(options.wheel)

    with contextlib.closing(Launchers()) as launchers:
        yield Stage(options, launchers)
