"""Made-up metrics of a few machines, saved as the doctor reads them."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

EPOCH = 1_800_000_000
Course = Callable[[int, np.ndarray], np.ndarray]


def during(times: np.ndarray, start: float, end: float = np.inf) -> np.ndarray:
    return (times >= start) & (times < end)


def busy(level: float, seed: int = 0, noise: float = 0.02) -> Course:
    """A course that all machines follow, each with its own noise."""
    random = np.random.default_rng(seed)

    return lambda _, times: level * (random.normal(1, noise, len(times)) + np.sin(times / 200) / 10)


def faulty(
    course: Course, machine: int, factor: float, start: float, end: float = np.inf
) -> Course:
    def changed(which: int, times: np.ndarray) -> np.ndarray:
        return course(which, times) * np.where(
            during(times, start, end) & (which == machine), factor, 1
        )

    return changed


def scrapes(machines: int = 6, seconds: float = 1800, interval: float = 15) -> list[np.ndarray]:
    """Each machine's times from the start, with a phase and jitter of its own."""
    random = np.random.default_rng(1)
    count = round(seconds / interval)

    return [
        (np.arange(count) + random.random() + random.uniform(0, 0.1, count)) * interval
        for _ in range(machines)
    ]


def write_table(
    path: Path,
    metrics: dict[str, Course],
    times: list[np.ndarray] | None = None,
    skews: dict[int, float] | None = None,
) -> Path:
    """CSV, of machines named node0 and so on."""
    lines = [",".join(["time", "machine", *metrics])]

    for machine, moments in enumerate(times or scrapes()):
        stamps = EPOCH + moments + (skews or {}).get(machine, 0)
        columns = [course(machine, moments) for course in metrics.values()]

        for stamp, *values in zip(stamps, *columns, strict=True):
            lines.append(f"{stamp:.2f},node{machine}," + ",".join(f"{x:.10g}" for x in values))

    path.write_text("\n".join(lines) + "\n")
    return path


def write_parts(path: Path, metric: str, parts: list[tuple[int, dict[str, str], Course]]) -> Path:
    """An answer of Prometheus. A part is a machine, more labels and a course."""
    times = np.arange(0, 1200, 15.0)
    result = [
        {
            "metric": {"__name__": metric, "instance": f"node{machine}", **labels},
            "values": [
                [EPOCH + time, f"{value:.8g}"]
                for time, value in zip(times, course(machine, times), strict=True)
            ],
        }
        for machine, labels, course in parts
    ]

    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    path.write_text(json.dumps(answer))

    return path
