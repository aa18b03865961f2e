"""Version 1 of the formats, as they were first written. The golden files never change."""

import collections
import datetime
import os
import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from forefeed.torch import Checkpointer, PerRank
from support.ranks import run_ranks
from support.saves import TWO_PARTS, assert_bucket_has_only, command, hash_of
from support.states import bits_of
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

GOLDEN = Path(__file__).parents[1] / "golden"

pytestmark = pytest.mark.filterwarnings("error::forefeed.ForefeedWarning")

VALUES = {
    "plain": [None, True, 7, 0.25, "größe"],
    "odd": [2**70, float("inf"), 1j, b"\0\xff", bytearray(b"a"), "\0"],
    "groups": [(1, 2), {3}, frozenset([4]), collections.deque([5], 9), range(1, 8, 2)],
    "maps": [{1: "one"}, collections.OrderedDict(b=1), collections.Counter("aab"), Namespace(a=1)],
    "places": [Path("/data"), datetime.date(2026, 1, 2), datetime.timedelta(1, 2, 3)],
    "torch": [torch.bfloat16, torch.device("cpu"), torch.Size([2, 3])],
    "numpy": [np.arange(3, dtype=np.int16), np.float32(1.5)],
}


def make_state(scale):
    """As one of two ranks. With a scale of 1 it is what was saved; with 0, where it is loaded."""
    model = torch.nn.Linear(3, 2, bias=False)
    model.weight.data = torch.arange(6.0).reshape(2, 3) * scale
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5 * scale, momentum=0.5)

    if scale:
        optimizer.state[model.weight]["momentum_buffer"] = torch.full([2, 3], 0.125)

    table = torch.arange(15, dtype=torch.bfloat16).reshape(3, 5) * scale
    phases = torch.tensor([1 + 2j], dtype=torch.complex128) * scale

    return {
        "model": model,
        "optim": optimizer,
        "table": distribute_tensor(table, init_device_mesh("cpu", (2,)), [Shard(1)]),
        "tied": [phases, phases],
        "own": PerRank(torch.tensor(dist.get_rank() + 1) * scale),
        "values": VALUES if scale else None,
    }


def load_golden(url):
    state, expected = make_state(0), make_state(1)

    assert Checkpointer(url).load(state) == 20
    assert bits_of(state.pop("own").value) == bits_of(expected.pop("own").value)
    assert bits_of(state) == bits_of(expected)


def test_the_golden_run_opens_whole(tmp_path):
    run = shutil.copytree(GOLDEN / "checkpoint-v1", tmp_path / "run")

    run_ranks(2, load_golden, run)
    command("verify", run)

    # Step 10 was retired, and its grace has passed.
    assert command("prune", run) == {"retired": 0, "deleted": 1, "waiting": 0}


def make_upload_state():
    return {"own": PerRank(torch.arange(4)), "zeros": torch.zeros(TWO_PARTS)}


def test_the_golden_upload_is_finished(proxy, bucket, tmp_path):
    """It was killed after its first part. The zeros are left out of its larger file."""
    golden = GOLDEN / "upload-v1"
    buffer = tmp_path / f"forefeed-buffer-v1-user-{os.geteuid()}"

    buffer.mkdir(0o700)
    outbox = shutil.copytree(golden / "outbox", buffer / hash_of(f"{proxy.url} {bucket.url}"))

    with next(outbox.rglob("weights-*")).open("ab") as file:
        file.write(bytes(4 * TWO_PARTS))
    for mark in (golden / "catalog").iterdir():
        bucket.put(f"catalog/{mark.name}", mark.read_bytes())

    Checkpointer(bucket.url, buffer_dir=tmp_path).wait()

    # This server has never heard of the upload, so all is sent again after that.
    first = next(each.path for each in proxy.requests if "partNumber=" in each.path)
    assert "partNumber=2" in first

    state = Checkpointer(bucket.url).read()
    expected = make_upload_state()

    assert bits_of(state) == bits_of({**expected, "own": expected["own"].value})
    assert_bucket_has_only([30], bucket)
