"""Data-parallel jobs whose every time a test chooses, as logs or Flight Recorder dumps."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

WORK_SECONDS = 0.2
TRANSFER_SECONDS = 0.01
BUCKET_BYTES = 1 << 24
EPOCH_SECONDS = 1_700_000_000

# Seconds more than usual, for a rank and a step.
Extra = Callable[[int, int], float]


def nothing(_rank, _step):
    return 0


def on_rank(culprit, seconds, steps=None) -> Extra:
    return lambda rank, step: seconds * (rank == culprit and (steps is None or step in steps))


@dataclass
class Job:
    """Each bucket is reduced while the rank works on, and a step ends with the last of them."""

    ranks: int = 4
    steps: int = 30
    buckets: int = 1
    work: Extra = nothing
    data: Extra = nothing
    checkpoint: Extra = nothing
    transfer: Callable[[int], float] = lambda _step: 0
    clocks: dict[int, float] = field(default_factory=dict)

    def _play_step(self, step, began, noise, rows):
        starts = []

        for rank in range(self.ranks):
            time = began

            for kind, extra in (("data", self.data), ("checkpoint", self.checkpoint)):
                seconds = extra(rank, step)
                rows[rank] += [{"kind": kind, "start": time, "end": time + seconds}] * (seconds > 0)
                time += seconds

            work = (WORK_SECONDS + self.work(rank, step)) * noise.uniform(0.99, 1.01)
            starts.append([time + work * (i + 1) / self.buckets for i in range(self.buckets)])

        ended = began

        for bucket in range(self.buckets):
            last = max(ended, *(times[bucket] for times in starts))
            ended = last + (TRANSFER_SECONDS + self.transfer(step)) * noise.uniform(0.97, 1.03)

            for rank, times in enumerate(starts):
                row = {"kind": "collective", "name": "all_reduce", "group": "world"}
                row |= {"sequence": step * self.buckets + bucket, "bytes": BUCKET_BYTES + bucket}
                rows[rank].append(row | {"start": times[bucket], "end": ended})

        for own in rows:
            own.append({"kind": "step", "step": step, "start": began, "end": ended})

        return ended

    def play(self) -> list[list[dict]]:
        rows = [[] for _ in range(self.ranks)]
        noise = random.Random(0)
        time = EPOCH_SECONDS

        for step in range(self.steps):
            time = self._play_step(step, time, noise, rows)

        return [
            [row | {name: row[name] + offset for name in ("start", "end")} for row in own]
            for own, offset in ((own, self.clocks.get(rank, 0)) for rank, own in enumerate(rows))
        ]


def write_logs(folder: Path, logs: list[list[dict]]) -> Path:
    for rank, rows in enumerate(logs):
        head = [
            {"kind": "rank", "rank": rank, "world_size": len(logs), "machine": f"node{rank}"},
            {"kind": "group", "group": "world", "members": f"0-{len(logs) - 1}"},
        ]
        lines = [json.dumps(row) + "\n" for row in head + rows]
        (folder / f"rank-{rank}.jsonl").write_text("".join(lines))

    return folder


def _entry(number, name, seconds):
    return {
        "record_id": number,
        "pg_id": 0,
        "process_group": ["0", "default_pg"],
        "collective_seq_id": number + 1,
        "p2p_seq_id": 0,
        "profiling_name": f"gloo:{name}",
        "time_created_ns": round(seconds * 10**9),
        "input_sizes": [[8]],
        "input_dtypes": ["Float"],
        "state": "completed",
        "retired": True,
        "is_p2p": False,
    }


def write_dumps(folder: Path, job: Job, begins_with_barrier=False) -> Path:
    """As Gloo leaves them: with no durations and no steps."""
    for rank, rows in enumerate(job.play()):
        began = EPOCH_SECONDS + job.clocks.get(rank, 0)
        calls = [("barrier", began - 0.002), ("all_gather", began - 0.001)] * begins_with_barrier
        calls += [(row["name"], row["start"]) for row in rows if row["kind"] == "collective"]
        dump = {
            "version": "2.9",
            "pg_config": {"0": {"name": "0", "ranks": str(list(range(job.ranks)))}},
            "entries": [_entry(number, *call) for number, call in enumerate(calls)],
        }
        (folder / f"dump_{rank}.json").write_text(json.dumps(dump))

    return folder


def _message(kind, peer, start, end):
    return {"kind": kind, "peer": peer, "start": start, "end": end, "bytes": BUCKET_BYTES}


def play_pipeline(stages: int, replicas: int, work: Extra, steps=30) -> list[list[dict]]:
    """One batch goes forward through the stages, and then all ranks meet."""
    rows = [[] for _ in range(stages * replicas)]
    began = EPOCH_SECONDS

    for step in range(steps):
        done = []

        for rank, own in enumerate(rows):
            time = began

            if rank >= replicas:
                sender = rank - replicas
                time = done[sender] + TRANSFER_SECONDS
                rows[sender].append(_message("send", rank, done[sender], time))
                own.append(_message("receive", sender, began, time))
                done[sender] = time

            done.append(time + WORK_SECONDS + work(rank, step))

        ended = max(done) + TRANSFER_SECONDS

        for own, time in zip(rows, done, strict=True):
            own.append({"kind": "collective", "group": "world", "start": time, "end": ended})
            own.append({"kind": "step", "step": step, "start": began, "end": ended})

        began = ended

    return rows


def play_sharded(paces: list[float], layers=24, steps=10) -> list[list[dict]]:
    """Each layer's weights are gathered on a stream of their own while the one before computes.
    The optimizer waits for the gradients' reduction."""
    rows = [[] for _ in paces]
    times = [0.0 for _ in paces]
    gathered = 0.0

    for step in range(steps):
        began = times

        for layer_seconds in [0.05] * layers + [0]:
            times = [max(time, gathered) for time in times]
            gathered = max(times) + TRANSFER_SECONDS / 5

            for own, time in zip(rows, times, strict=True):
                own.append({"kind": "collective", "group": "world", "start": time, "end": gathered})

            times = [time + layer_seconds * pace for time, pace in zip(times, paces, strict=True)]

        times = [max(time, gathered) + 0.1 * pace for time, pace in zip(times, paces, strict=True)]

        for own, start, end in zip(rows, began, times, strict=True):
            own.append({"kind": "step", "step": step, "start": start, "end": end})

    return rows
