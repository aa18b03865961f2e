"""The windows that `forefeed doctor --windows` writes, as examples to learn from."""

import itertools
import json
import random
from collections import defaultdict
from collections.abc import Iterable

from forefeed.learning.faults import Fault

KEPT_PER_METRIC = 20_000

# Metrics have grids of their own, so their windows are matched by the period that they fall in.
PERIOD_SECONDS = 120


class Examples:
    """A sample of each metric's healthy windows, and each machine's scores period by period."""

    def __init__(self, faults: list[Fault], seed: int):
        self.healthy: dict[str, list[list[float]]] = defaultdict(list)
        self.seen: dict[str, int] = defaultdict(int)
        self.scores: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
        self.faulty: set[tuple[str, int]] = set()

        self._random = random.Random(seed)
        self._faults: dict[str, list[Fault]] = defaultdict(list)

        for fault in faults:
            self._faults[fault.machine].append(fault)

    def _sample(self, metric: str, values: list[float]) -> None:
        kept = self.healthy[metric]
        self.seen[metric] += 1

        if len(kept) < KEPT_PER_METRIC:
            kept.append(values)
        elif (place := self._random.randrange(self.seen[metric])) < KEPT_PER_METRIC:
            kept[place] = values

    def add(self, lines: Iterable[str]) -> int:
        """Returns how many windows the lines held."""
        count = 0

        for row in map(json.loads, itertools.islice(lines, 1, None)):
            metric, machine = row["metric"], row["machine"]
            faults = self._faults.get(machine, [])
            count += len(row["windows"])

            for window in row["windows"]:
                middle = (window["start"] + window["end"]) / 2
                period = (machine, int(middle // PERIOD_SECONDS))

                if any(fault.start <= middle <= fault.end for fault in faults):
                    self.faulty.add(period)
                else:
                    self._sample(metric, window["values"])

                if self._faults:
                    scores = self.scores[period]
                    scores[metric] = max(scores.get(metric, 0), abs(window["score"]))

        return count
