"""Makes traces, and runs `forefeed simulate tiers` on them."""

import json
import random
import subprocess
from typing import Any

from support.programs import find_built

# 2027-01-12 23:58:00 UTC. The traces go on past midnight, to a day that can be no month.
START_SECONDS = 1799798280

Read = tuple[float, str, int]


def skewed_reads(count: int, objects: int = 200) -> list[Read]:
    """Four reads in five go to the first eighth of the objects."""
    draw = random.Random(1)
    popular = objects // 8
    numbers = [
        draw.randrange(popular) if draw.random() < 0.8 else draw.randrange(popular, objects)
        for _ in range(count)
    ]

    return [
        (START_SECONDS + 1.25 * place, f"données/{number}.tar", 1000 * (1001 + 7 * number))
        for place, number in enumerate(numbers)
    ]


def plain_csv(reads: list[Read]) -> str:
    return "time,key,size\n" + "".join(f"{time},{key},{size}\n" for time, key, size in reads)


def simulate(trace: str | bytes, *words: object, code: int = 0) -> tuple[str, str]:
    """What the command prints, and its messages, with the trace on its standard input."""
    result = subprocess.run(
        [find_built("forefeed"), "simulate", "tiers", *map(str, words)],
        input=trace.encode() if isinstance(trace, str) else trace,
        capture_output=True,
        timeout=120,
    )
    messages = result.stderr.decode(errors="replace")

    assert result.returncode == code, messages
    return result.stdout.decode(), messages


def advice(trace: str | bytes, words: str = "") -> Any:
    return json.loads(simulate(trace, "-", "--json", *words.split())[0])
