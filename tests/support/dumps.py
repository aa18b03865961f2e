"""Plays a job's calls until none can go on, and writes what its ranks would leave behind: Flight
Recorder dumps, or operation logs."""

import collections
import itertools
import json
import os
import pickle
from dataclasses import dataclass, replace

START_NS = 1_700_000_000 * 10**9
TICK_NS = 10**7
TIMEOUT_SECONDS = 600
STEPS = 6


@dataclass(frozen=True)
class Call:
    name: str
    members: tuple[int, ...]
    step: int
    peer: int | None = None
    elements: int = 8

    # What playing it adds.
    number: int = 0
    start_ns: int = 0
    is_finished: bool = False

    @property
    def group(self):
        return "-".join(map(str, (self.members[0], self.members[-1], len(self.members))))

    def channel(self, rank):
        ends = {"send": (rank, self.peer), "recv": (self.peer, rank)}
        return self.members, ends.get(self.name)


def programs(tensor=2, stages=2, replicas=2):
    """Each rank's calls, in a job that is parallel in three ways."""
    size = tensor * stages * replicas
    plans = []

    for rank in range(size):
        stage_size = tensor * replicas
        first = rank - rank % stage_size
        shards = tuple(range(rank - rank % tensor, rank - rank % tensor + tensor))
        copies = tuple(range(first + rank % tensor, first + stage_size, tensor))
        pipeline = tuple(range(rank % stage_size, size, stage_size))
        plans.append([])

        for step in range(STEPS):
            for before, after in itertools.permutations((rank - stage_size, rank + stage_size)):
                plans[rank] += [
                    Call("recv", pipeline, step, before),
                    Call("_all_gather_base", shards, step),
                    Call("_reduce_scatter_base", shards, step),
                    Call("send", pipeline, step, after),
                ]

            plans[rank].append(Call("all_reduce", copies, step))
            plans[rank].append(Call("all_reduce", tuple(range(size)), step, elements=1))

        plans[rank] = [call for call in plans[rank] if call.peer in (None, *pipeline)]

    return plans


def before_step(calls, step):
    return [call for call in calls if call.step < step]


def _numbered(rank, calls):
    counts = collections.Counter()

    for place, call in enumerate(calls):
        counts[call.channel(rank)] += 1
        yield replace(call, number=counts[call.channel(rank)], start_ns=START_NS + place * TICK_NS)


def play(plans, ahead=0):
    """What each rank has called in the end. With `ahead`, it queues so many more than it runs."""
    plans = [list(_numbered(rank, calls)) for rank, calls in enumerate(plans)]
    places = [0] * len(plans)
    is_moving = True

    while is_moving:
        meetings = collections.defaultdict(list)
        is_moving = False

        for rank, calls in enumerate(plans):
            for call in calls[places[rank] :][:1]:
                meetings[call.channel(rank), call.number, call.elements].append(rank)

        for ((members, ends), *_), present in meetings.items():
            if len(present) == len(ends or members):
                is_moving = True

                for rank in present:
                    places[rank] += 1

    return [
        [replace(call, is_finished=i < place) for i, call in enumerate(calls[: place + 1 + ahead])]
        for place, calls in zip(places, plans, strict=True)
    ]


def dump_of(rank, calls, ring=2000, only_active=False):
    ids = {call.group: None for call in calls}
    ids = {group: (place + rank) % len(ids) for place, group in enumerate(ids)}
    counts = collections.Counter()
    status, entries = {}, []

    for record, call in enumerate(calls):
        is_message = call.peer is not None
        counts[call.group, is_message] += 1
        name = call.name

        if is_message:
            arrow = "->" if name == "send" else "<-"
            name += f" {call.members.index(rank)}{arrow}{call.members.index(call.peer)}"

        progress = status.setdefault(str(ids[call.group]), {"last_completed_collective": -1})

        if call.is_finished:
            progress["last_completed_collective"] = counts[call.group, is_message]

        entries.append(
            {
                "record_id": record,
                "pg_id": ids[call.group],
                "process_group": (call.group, "undefined"),
                "collective_seq_id": counts[call.group, False],
                "p2p_seq_id": counts[call.group, True],
                "profiling_name": f"nccl:{name}",
                "time_created_ns": call.start_ns,
                "input_sizes": [[call.elements]],
                "input_dtypes": ["Float"],
                "state": "completed" if call.is_finished else "scheduled",
                "time_discovered_started_ns": None,
                "retired": call.is_finished,
                "timeout_ms": TIMEOUT_SECONDS * 1000,
                "is_p2p": is_message,
            }
        )

    return {
        "version": "2.9",
        "pg_config": {call.group: {"ranks": str(list(call.members))} for call in calls},
        "pg_status": status,
        "entries": [entry for entry in entries[-ring:] if not (only_active and entry["retired"])],
    }


def dumps_of(played, **options):
    return {rank: dump_of(rank, calls, **options) for rank, calls in enumerate(played)}


def write_dumps(folder, dumps, waited_seconds=None, encode=pickle.dumps):
    """Without `waited_seconds`, the files' times are those of a copy."""
    folder.mkdir(exist_ok=True)

    for rank, dump in dumps.items():
        path = folder / f"nccl_trace_rank_{rank}"
        path.write_bytes(encode(dump))

        if waited_seconds is not None:
            last_ns = max((entry["time_created_ns"] for entry in dump["entries"]), default=START_NS)
            os.utime(path, ns=(last_ns + int(waited_seconds * 1e9),) * 2)

    return folder


def log_of(rank, calls, waited_seconds):
    rows = [{"kind": "rank", "rank": rank, "machine": f"node{rank // 4}"}]
    groups = {call.group: call.members for call in calls}
    rows += [{"kind": "group", "group": name, "members": ranks} for name, ranks in groups.items()]

    for call in calls:
        kind = {"send": "send", "recv": "receive"}.get(call.name, "collective")
        start = call.start_ns / 1e9
        end = start + TICK_NS / 2e9 if call.is_finished else None

        rows.append(
            {"kind": kind, "name": call.name, "start": start, "end": end, "step": call.step}
            | {"group": call.group, "sequence": call.number, "peer": call.peer}
        )

    return [*rows, {"kind": "rank", "end": calls[-1].start_ns / 1e9 + waited_seconds}]


def logs_of(played, waited_seconds):
    return {rank: log_of(rank, calls, waited_seconds) for rank, calls in enumerate(played)}


def write_logs(folder, logs):
    folder.mkdir(exist_ok=True)

    for rank, rows in logs.items():
        (folder / f"rank-{rank}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    return folder
