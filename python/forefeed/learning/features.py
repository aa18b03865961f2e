"""A bounded sample of the lines that `forefeed doctor --features` writes."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

KEPT_PER_CLASS = 50_000

# The columns after the features.
LAST_COLUMNS = ("label", "robust", "forest")


@dataclass(frozen=True)
class Examples:
    """`weights` says how many operations each example stands for."""

    names: list[str]
    features: NDArray[np.float32]
    is_abnormal: NDArray[np.bool_]
    weights: NDArray[np.float64]


class Sample:
    """Keeps both classes apart, since abnormal operations may be very rare."""

    def __init__(self, seed: int):
        self.names: list[str] = []
        self.counts = [0, 0]
        self.labelled_count = 0

        self._kept: list[list[str]] = [[], []]
        self._random = random.Random(seed)

    def read(self, lines: Iterable[str]) -> None:
        """An operation that has no label takes the verdict of the robust statistics."""
        rest = iter(lines)
        self.names = next(rest, "").split(",")[: -len(LAST_COLUMNS)]

        for line in rest:
            if not line.endswith("\n"):
                break

            features, label, robust, _ = line.rsplit(",", len(LAST_COLUMNS))
            self.labelled_count += bool(label)
            self._offer(features, int(label or robust))

    def _offer(self, features: str, verdict: int) -> None:
        kept = self._kept[verdict]
        self.counts[verdict] += 1

        if len(kept) < KEPT_PER_CLASS:
            kept.append(features)
        elif (place := int(self._random.random() * self.counts[verdict])) < KEPT_PER_CLASS:
            kept[place] = features

    def examples(self) -> Examples:
        sizes = [len(kept) for kept in self._kept]
        rows = [line.split(",") for kept in self._kept for line in kept]
        features = np.array([[float(cell or "nan") for cell in row] for row in rows], np.float32)
        weights = np.repeat(np.divide(self.counts, sizes), sizes)

        return Examples(self.names, features, np.repeat([False, True], sizes), weights)
