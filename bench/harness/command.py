"""The command line and the course of a run, which are the same for every benchmark."""

import argparse
import contextlib
import fcntl
import resource
import signal
import sys
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import folders, report
from bench.harness.errors import BenchError
from bench.harness.results import Table


@dataclass(frozen=True)
class Benchmark:
    """`open` yields what each row is called with; its `conditions()` head the report."""

    name: str
    rows: dict[str, Callable[[Any], list[Table]]]
    contenders: Collection[str]
    open: Callable[[argparse.Namespace], contextlib.AbstractContextManager]
    add_options: Callable[[argparse.ArgumentParser], None] = lambda parser: None


def add_list_option(parser: argparse.ArgumentParser, option: str, known: Collection[str]) -> None:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(known)}")
        return text.split(",")

    parser.add_argument(option, type=parse, metavar="NAME,...", help=f"of: {', '.join(known)}")


def parse_options(benchmark: Benchmark) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=f"bench/run {benchmark.name}",
        epilog="Exits 1 if a target is missed or a contender fails. FOREFEED_BENCH_DIR moves what "
        "is generated; FOREFEED_BENCH_PACKAGE names a folder with an already built package.",
    )

    parser.add_argument("--quick", action="store_true", help="less data, one run, fewer peers")
    add_list_option(parser, "--only", benchmark.rows)
    add_list_option(parser, "--contenders", benchmark.contenders)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--sweep", action="store_true", help="run every candidate setting once")
    parser.add_argument("--prepare", action="store_true", help="make the data and measure nothing")
    benchmark.add_options(parser)

    return parser.parse_args()


@contextlib.contextmanager
def work_folder() -> Iterator[None]:
    """Takes the work folder for this run alone, and leaves no scratch files in it."""
    folders.LOGS.mkdir(parents=True, exist_ok=True)

    with (folders.WORK / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchError(f"another run is using {folders.WORK}") from None

        try:
            folders.make_empty(folders.SCRATCH)
            yield
        finally:
            folders.remove(folders.SCRATCH)


def prepare_rows(benchmark: Benchmark, options: argparse.Namespace) -> bool:
    with benchmark.open(options) as subject:
        tables = [table for row in options.only for table in benchmark.rows[row](subject)]

    failures = {line.failure for table in tables for line in table.lines if line.failure}
    print("\n".join(sorted(failures)) or f"The data is ready under {folders.DATA}.")

    return not failures


def measure_rows(benchmark: Benchmark, options: argparse.Namespace) -> bool:
    conditions = {"machine": report.describe_machine(), "checkout": report.describe_checkout()}
    started = time.monotonic()
    rows = {}

    with benchmark.open(options) as subject:
        conditions |= subject.conditions()

        for name, condition in conditions.items():
            report.print_paragraph(f"{name}: {condition}")

        for row in options.only:
            rows[row] = benchmark.rows[row](subject)

            for table in rows[row]:
                report.print_table(row, table)

            if options.json:
                report.write_json(options.json, conditions, rows)

    has_passed = report.print_summary(rows)
    print(f"The run took {time.monotonic() - started:.0f} s.")

    return has_passed


def main(benchmark: Benchmark) -> int:
    options = parse_options(benchmark)
    options.only = options.only or list(benchmark.rows)

    # However we are asked to stop, our servers stop with us.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)

    _, files_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))

    try:
        with work_folder():
            run = prepare_rows if options.prepare else measure_rows
            return 0 if run(benchmark, options) else 1
    except BenchError as error:
        print(f"bench/run: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("\nbench/run: interrupted", file=sys.stderr)

    return 1
