"""Reads what the recorder has written, without the doctor."""

import json
from decimal import Decimal
from pathlib import Path


def runs_in(folder) -> list[Path]:
    return sorted(Path(folder).iterdir())


def rows_of(run: Path, rank: int) -> list[dict]:
    """As they were written, but for one that is being written now."""
    texts = [path.read_text() for path in sorted(run.glob(f"rank-{rank}.*.jsonl"))]
    lines = [line for text in texts for line in text.split("\n")[:-1]]

    return [json.loads(line, parse_float=Decimal) for line in lines]


def operations_of(run: Path, rank: int, *kinds: str) -> list[dict]:
    """The last row of each operation of these kinds, in order of starting."""
    rows = [row for row in rows_of(run, rank) if row["kind"] in kinds]
    last = {(row["start"], row["kind"], row["name"], row.get("group")): row for row in rows}

    return sorted(last.values(), key=lambda row: row["start"])


def columns(rows: list[dict], *names: str) -> list[tuple]:
    return [tuple(row.get(name) for name in names) for row in rows]
