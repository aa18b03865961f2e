"""Flight Recorder dumps in all their forms, sound and damaged."""

import gzip
import json
import pickle

import pytest
from support.command import report
from support.dumps import Call, before_step, dumps_of, play, programs, write_dumps
from support.intake import write

PAIR = (0, 1)


@pytest.fixture
def dumps():
    """Rank 2 has stopped."""
    plans = programs()
    plans[2] = before_step(plans[2], 4)

    return dumps_of(play(plans))


def examine(folder):
    """The ranks behind a hang, or None; and the caveats."""
    found = report("doctor", folder)
    hangs = [finding["ranks"] for finding in found["findings"] if finding["kind"] == "hang"]

    return hangs[0] if hangs else None, " ".join(found["caveats"])


def as_json(dump):
    return json.dumps(dump, sort_keys=True).encode()


ENCODERS = {
    **{f"protocol {n}": lambda dump, n=n: pickle.dumps(dump, n) for n in range(2, 6)},
    "json": as_json,
    "indented": lambda dump: json.dumps(dump, indent=2).encode("utf-16"),
    "gzip": lambda dump: gzip.compress(pickle.dumps(dump)),
}


@pytest.mark.parametrize("form", ENCODERS)
def test_forms(tmp_path, dumps, form):
    for dump in dumps.values():
        dump["zeal"] = [2**80, -1, -(2**40), 0.5, (), (1, 2, 3, 4), "é" * 300, {1: None}]

    assert examine(write_dumps(tmp_path, dumps, encode=ENCODERS[form]))[0] == [2]


NAMES = [
    "_dump_{}",
    "job77-rank{}-try3.pkl",
    "2025-06-01_{:03}.json",
    "dump_{}_20250601_v2 (1).pkl",
    "local_rank_0_rank_{}_try3",
    "rank{}/dump.pkl",
]


@pytest.mark.parametrize("name", NAMES)
def test_the_name_gives_the_rank(tmp_path, dumps, name):
    for rank, dump in dumps.items():
        write(tmp_path / name.format(rank), pickle.dumps(dump))

    assert examine(tmp_path)[0] == [2]


def test_names_that_are_not_the_global_ranks_accuse_nobody(tmp_path, dumps):
    for rank, dump in dumps.items():
        write(tmp_path / f"from-one/trace_{rank + 1}", pickle.dumps(dump))
        write(tmp_path / f"by-machine/{rank}_node{rank // 4}", pickle.dumps(dump))

    for folder, cause in [("from-one", "not in its groups"), ("by-machine", "have one rank")]:
        ranks, caveats = examine(tmp_path / folder)

        assert not ranks
        assert cause in caveats


@pytest.mark.parametrize("encode", [pickle.dumps, as_json])
def test_a_cut_dump_is_no_culprit(tmp_path, dumps, encode):
    path = write_dumps(tmp_path, dumps, encode=encode) / "nccl_trace_rank_6"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    ranks, caveats = examine(tmp_path)

    assert ranks == [2]
    assert "nccl_trace_rank_6" in caveats and "cut short" in caveats


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize(("protocol", "opcode"), [(2, " GLOBAL"), (5, " STACK_GLOBAL")])
def test_code_is_refused(tmp_path, dumps, protocol, opcode):
    dumps[6]["extra"] = Touch(tmp_path / "touched")
    folder = write_dumps(tmp_path / "job", dumps, encode=lambda dump: pickle.dumps(dump, protocol))
    ranks, caveats = examine(folder)

    assert ranks == [2]
    assert opcode in caveats
    assert not (tmp_path / "touched").exists()


def test_limits(tmp_path, dumps):
    loop, deep, doubled = [], [], [0]
    loop.append(loop)

    for _ in range(150):
        deep = [deep]
    for _ in range(50):
        doubled = [doubled, doubled]

    dumps[0]["extra"], dumps[4]["extra"], dumps[6]["extra"] = loop, deep, doubled
    _, caveats = examine(write_dumps(tmp_path, dumps))

    assert "holds itself" in caveats
    assert "nested over 100 deep" in caveats
    assert "repeats its values" in caveats


def batched(dump):
    """As NCCL records a batch: its entries never change, and one more closes it."""
    entries = []

    for entry in dump["entries"]:
        entries.append(entry | {"state": "scheduled", "retired": False})
        entries.append(entry | {"profiling_name": "nccl:coalesced", "input_sizes": []})

    return [entry | {"record_id": record} for record, entry in enumerate(entries)]


@pytest.mark.parametrize("only_active", [False, True])
def test_batches_have_the_state_of_their_end(tmp_path, dumps, only_active):
    for dump in dumps.values():
        dump["entries"] = [each for each in batched(dump) if not (only_active and each["retired"])]

    assert examine(write_dumps(tmp_path, dumps))[0] == [2]


def test_groups_that_share_a_name(tmp_path):
    plans = [[Call("barrier", members, 0)] * 9 for members in (PAIR, PAIR, (2, 3), (2, 3))]
    plans[2:] = [plans[2][:5], plans[3][:4]]

    def rename(dump):
        return as_json(dump).replace(b"2-3-2", b"0-1-2")

    assert examine(write_dumps(tmp_path, dumps_of(play(plans)), encode=rename))[0] == [3]


@pytest.mark.parametrize(("backend", "expected"), [("gloo", None), ("nccl", [])])
def test_retired_is_finished_only_with_gloo(tmp_path, backend, expected):
    dumps = dumps_of(play([[Call("barrier", PAIR, 0)] * 5] * 2))

    for dump in dumps.values():
        dump["entries"][-1] |= {"state": "scheduled", "profiling_name": f"{backend}:barrier"}

    assert examine(write_dumps(tmp_path, dumps))[0] == expected
