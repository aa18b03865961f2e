"""Prints tables of results, and writes the same as JSON."""

import dataclasses
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from bench.harness import folders, usage
from bench.harness.results import Line, Role, Table, Target, ratio

PAGE_COLUMNS = 100
VERDICTS = {True: "met", False: "MISSED", None: "not judged"}
CLEAR_LINE = "\r\x1b[K"


def announce(activity: str) -> None:
    """Shows on a terminal what is running, on one line that the next output replaces."""
    if sys.stderr.isatty():
        print(f"{CLEAR_LINE}{activity[:79]}", end="", file=sys.stderr, flush=True)


def print_paragraph(text: str, indent: str = "") -> None:
    print(textwrap.fill(text, PAGE_COLUMNS, initial_indent=indent, subsequent_indent=indent))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    return (
        f"{usage.core_count()} cores of {model[1] if model else platform.machine()}, "
        f"{memory_bytes / 2**30:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start"
    )


def describe_checkout() -> str:
    if shutil.which("git") is None:
        return "unknown"

    command = ["git", "-C", folders.CHECKOUT, "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"


def line_cells(table: Table, line: Line) -> list[str]:
    name = f"limit: {line.name}" if line.role is Role.LIMIT else line.name

    if line.median is None:
        return [name, "FAILED", "", "", line.failure or ""]

    number = table.number_format.format
    spread = f"{number(min(line.values))} to {number(max(line.values))}"
    share = None if line.role is Role.PRODUCT else ratio(table.best(Role.PRODUCT), line.median)

    return [
        name,
        number(line.median),
        spread if len(line.values) > 1 else "",
        "" if share is None else f"{share:.2f}x",
        line.middle_reading.note,
    ]


def print_grid(grid: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]

    for name, *numbers, note in grid:
        aligned = (cell.rjust(width) for cell, width in zip(numbers, widths[1:-1], strict=True))
        print("  ".join(["", name.ljust(widths[0]), *aligned, note]).rstrip())


def print_target(target: Target) -> None:
    measured = f" ({target.measured})" if target.measured else ""
    print(f"  target: {target.text}: {VERDICTS[target.is_met]}{measured}")


def print_table(row: str, table: Table) -> None:
    announce("")
    print(f"\n[{row}] {table.title}")
    print_paragraph(table.method, indent="  ")
    print()

    heading = ["", table.unit, "spread", "forefeed/this", ""]
    print_grid([heading, *(line_cells(table, line) for line in table.lines)])

    for target in table.targets:
        print_target(target)

    sys.stdout.flush()


def print_summary(rows: dict[str, list[Table]]) -> bool:
    """Returns whether no target was missed and nobody failed."""
    tables = [(row, table) for row, tables in rows.items() for table in tables]
    verdicts = [target.is_met for _, table in tables for target in table.targets]
    problems = []

    for row, table in tables:
        missed = (target for target in table.targets if target.is_met is False)
        problems += [f"MISSED [{row}] {target.text} ({target.measured})" for target in missed]
        problems += [f"FAILED [{row}] {line.name}" for line in table.lines if line.failure]

    counts = (f"{verdicts.count(verdict)} {word.lower()}" for verdict, word in VERDICTS.items())
    print("\n  ".join([f"\nTargets: {', '.join(counts)}.", *problems]))

    return not problems


def table_as_json(table: Table) -> dict:
    lines = [
        dataclasses.asdict(line) | {"role": line.role.value, "median": line.median}
        for line in table.lines
    ]

    return dataclasses.asdict(table) | {"lines": lines}


def write_json(path: Path, conditions: dict[str, str], rows: dict[str, list[Table]]) -> None:
    described = {row: [table_as_json(table) for table in tables] for row, tables in rows.items()}
    path.write_text(json.dumps({"conditions": conditions, "rows": described}, indent=2) + "\n")
