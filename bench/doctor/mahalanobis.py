"""The baseline: each machine's Mahalanobis distance from its peers, over all metrics at once.

It gets what helps it: alignment, a robust covariance, a continuity rule, and a search for its best
features, window, threshold and duration.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.doctor.peer_groups import SCRAPE_SECONDS, SCRAPES, Group

FEATURES = ("mean", "median", "mean and movement")
WINDOWS = (1, 4, 8)
DURATIONS = (8, 12, 16, 20, 24)
THRESHOLDS = np.geomspace(1.1, 8, 60)

KEPT_SHARE = 0.8
REFITS = 2
SHRINKAGES = (0.1, 0.6)
LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Setting:
    features: str
    window: int
    shrinkage: float
    duration: int
    threshold: float

    def __str__(self) -> str:
        return (
            f"{self.features} of {self.window} scrapes, shrinkage {self.shrinkage}, over "
            f"{self.threshold:.2f} times the usual distance for {self.duration} windows"
        )


def align(group: Group) -> np.ndarray:
    grid = group.start + (np.arange(SCRAPES) + 0.5) * SCRAPE_SECONDS
    aligned = np.empty_like(group.values)

    for machine, times in enumerate(group.times):
        is_kept = ~np.isnan(times)

        for metric, values in enumerate(group.values[machine, is_kept].T):
            aligned[machine, :, metric] = np.interp(grid, times[is_kept], values)

    return aligned - np.median(aligned, axis=0)


def describe(residuals: np.ndarray, features: str, window: int) -> np.ndarray:
    windows = sliding_window_view(residuals, window, axis=1)
    points = np.median(windows, axis=-1) if features == "median" else windows.mean(axis=-1)

    if features == "mean and movement":
        points = np.concatenate([points, windows.std(axis=-1)], axis=-1)

    return points - np.median(points, axis=0)


def distances(points: np.ndarray, shrinkage: float) -> np.ndarray:
    """By machine and window, over their median. The covariance leaves out the furthest points."""
    flat = kept = points.reshape(-1, points.shape[-1])

    for _ in range(REFITS + 1):
        covariance = kept.T @ kept / len(kept)
        diagonal = np.diag(shrinkage * np.diag(covariance) + LEAST_VARIANCE)
        squares = (flat @ np.linalg.inv((1 - shrinkage) * covariance + diagonal) * flat).sum(axis=1)
        kept = flat[squares <= np.quantile(squares, KEPT_SHARE)]

    return np.sqrt(squares / np.median(squares)).reshape(points.shape[:2])


def held(distance: np.ndarray, duration: int) -> np.ndarray:
    """For each machine, the greatest distance that it kept for so many windows on end."""
    return sliding_window_view(distance, duration, axis=1).min(axis=-1).max(axis=-1)


def accuse(group: Group, setting: Setting) -> set[int]:
    points = describe(align(group), setting.features, setting.window)
    scores = held(distances(points, setting.shrinkage), setting.duration)

    return set(np.flatnonzero(scores > setting.threshold).tolist())


def tune(groups: list[Group]) -> Setting:
    """The setting with the best F1 on these groups."""
    aligned = [align(group) for group in groups]
    is_faulty = np.array(
        [
            group.fault is not None and group.fault.machine == machine
            for group in groups
            for machine in range(len(group.times))
        ]
    )
    results = {}

    for features, window in itertools.product(FEATURES, WINDOWS):
        if window == 1 and features != "mean":
            continue

        described = [describe(residuals, features, window) for residuals in aligned]

        for shrinkage in SHRINKAGES:
            measured = [distances(points, shrinkage) for points in described]

            for duration in DURATIONS:
                scores = np.concatenate([held(distance, duration) for distance in measured])
                is_named = scores > THRESHOLDS[:, None]
                f1 = 2 * (is_named & is_faulty).sum(1) / (is_named.sum(1) + is_faulty.sum())
                threshold = float(THRESHOLDS[f1.argmax()])

                results[Setting(features, window, shrinkage, duration, threshold)] = f1.max()

    return max(results, key=results.get)
