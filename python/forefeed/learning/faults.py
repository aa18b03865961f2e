"""Reads the list of known faults: CSV with the columns machine, start and end."""

import codecs
import csv
import datetime
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from forefeed.errors import InvalidError

COLUMNS = ("machine", "start", "end")

# Larger numbers are milliseconds or finer, since as seconds they would lie past the year 5000.
SECONDS_MAX = 1e11


class Fault(NamedTuple):
    machine: str
    start: float
    end: float


def _seconds(text: str) -> float:
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        moment = datetime.datetime.fromisoformat(text.removesuffix(" UTC"))
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()

    for _ in range(3):
        if seconds > SECONDS_MAX:
            seconds /= 1000

    return seconds


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The line and the three cells of each row below the header."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)

        for header in reader:
            names = [name.strip().lower() for name in header]

            if all(column in names for column in COLUMNS):
                for row in reader:
                    cells = dict(zip(names, row, strict=False))
                    yield reader.line_num, [cells.get(column, "").strip() for column in COLUMNS]

                return

    raise ValueError("no line names the columns machine, start and end")


def _fault(line: int, machine: str, start: str, end: str) -> Fault:
    try:
        fault = Fault(machine, _seconds(start), _seconds(end))
    except ValueError:
        raise ValueError(
            f"line {line}: {start!r} and {end!r} are not both seconds since 1970, or dates such as "
            "2027-01-02 13:04:05"
        ) from None

    if not (machine and fault.start < fault.end):
        raise ValueError(f"line {line}: a fault needs a machine, and an end after its start")

    return fault


def read(path: Path) -> list[Fault]:
    try:
        data = path.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else "utf-8-sig", "replace")

        return [_fault(line, *cells) for line, cells in _rows(text) if any(cells)]
    except OSError as error:
        raise InvalidError(f"{path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise InvalidError(f"{path}: {error}") from None
