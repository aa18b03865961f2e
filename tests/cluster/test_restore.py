"""Real jobs that load through a real cluster, and the hints that come of it."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from forefeed.checkpoints import loading, storm
from forefeed.checkpoints.run import await_leases
from forefeed.torch import Checkpointer, PerRank, StorageReader
from safetensors.torch import save_file
from support.cluster import Cluster
from support.etcd import Etcd
from support.node import KEY, Node
from support.programs import find_built
from support.ranks import run_ranks
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, Shard

RANKS = 4
STEP = 7
WHOLE = torch.arange(4096.0).reshape(64, 64)

ALL = "weights-all-00000"
SHARDS = ["weights-shard-00000", "weights-shard-00001"]


def make_state(shards, factor=0):
    """One tensor that every rank has, and one in so many shards."""
    mesh = init_device_mesh("cpu", (RANKS // shards, shards))
    part = WHOLE.chunk(shards)[dist.get_rank() % shards] * factor
    sharded = DTensor.from_local(part, mesh, [Replicate(), Shard(0)])

    return {"model": {"common": WHOLE * factor, "sharded": sharded}}


def check(state):
    assert torch.equal(state["model"]["common"], WHOLE)
    assert torch.equal(state["model"]["sharded"].full_tensor(), WHOLE)


def short_names(files):
    pattern = r"(-000\.safetensors)?$"
    return {re.sub(pattern, "", each["url"].rpartition("/")[2]): each["readers"] for each in files}


def command(*words):
    words = [find_built("forefeed"), *map(str, words), "--json"]
    result = subprocess.run(words, capture_output=True, text=True, timeout=120)

    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def take_hints():
    """On rank 0: the readers that each hint in force names. The hints are cancelled."""
    hints = command("hint", "--list")["hints"] if dist.get_rank() == 0 else []

    for hint in hints:
        command("hint", "--cancel", hint["id"])

    dist.barrier()
    return [short_names(hint["files"]) for hint in hints]


def restore(url, shards, nodes=None, **options):
    state = make_state(shards)

    with Checkpointer(url, nodes=nodes) as checkpointer:
        assert checkpointer.load(state, **options) == STEP

    check(state)


def load(*arguments, **options):
    restore(*arguments, **options)
    return take_hints()


def load_with_dcp(url, shards, **options):
    state = make_state(shards)

    dcp.load(state, storage_reader=StorageReader(url, **options))
    await_leases()
    check(state)
    return take_hints()


def job(url, folder, lone_node, hung_node, etcd_process):
    found = {}

    with Checkpointer(url, buffer_dir=f"{folder}/buffer", nodes="") as checkpointer:
        state = make_state(2, factor=1) | {"own": PerRank(torch.ones(3))}
        checkpointer.save(STEP, state).wait()

    storm.TIMEOUT_SECONDS = 60
    found["same shards"] = load(url, 2)
    found["more shards"] = load(url, 4)
    found["no shards"] = load(url, 1)
    found["turned off"] = load(url, 2, hint=False)
    found["no cluster"] = load(url, 2, lone_node)

    found["dcp"] = load_with_dcp(url, 2)
    found["dcp, turned off"] = load_with_dcp(url, 2, hint=False)
    found["dcp, as a group"] = load_with_dcp(url, 2, process_group=dist.group.WORLD)

    loading.OWN_LEASES_MAX = RANKS - 1
    found["dcp, in a crowd"] = load_with_dcp(url, 2)

    storm.TIMEOUT_SECONDS = 0.1
    found["hung"] = load(url, 2, hung_node)

    os.kill(etcd_process, signal.SIGSTOP)
    restore(url, 2)
    return found


@pytest.fixture(scope="module")
def restored(tmp_path_factory, minio):
    """One job saves, and then loads in many ways, since starting one is what takes the time."""
    folder = tmp_path_factory.mktemp("restore")
    bucket = minio.make_bucket()
    mounts = {"runs": bucket.url}

    with contextlib.ExitStack() as stack:
        stack.callback(bucket.remove)
        monkeypatch = stack.enter_context(pytest.MonkeyPatch.context())
        minio.set_variables(monkeypatch)

        etcd = stack.enter_context(Etcd(tmp_path_factory.mktemp("etcd")))
        cluster = stack.enter_context(Cluster(folder, etcd, mounts, 2, reactive=False, lease="60s"))
        lone = stack.enter_context(Node(folder / "lone", mounts))
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        hung = f"127.0.0.1:{silent.getsockname()[1]}"

        monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
        monkeypatch.setenv("FOREFEED_NODES", cluster[0].url)

        try:
            arguments = (f"{bucket.url}/run", folder, lone.url, hung, etcd.process.pid)
            found = run_ranks(RANKS, job, *arguments)[0]
        finally:
            etcd.resume()

        monkeypatch.undo()
        yield found, bucket, cluster, lone


@pytest.fixture
def found(restored):
    return restored[0]


@pytest.fixture
def bucket_url(restored, monkeypatch):
    """For a client with neither the origin's keys nor its address."""
    _, bucket, cluster, _ = restored

    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    monkeypatch.setenv("FOREFEED_NODES", cluster[1].url)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    return bucket.url


def readers(common, shard):
    return {ALL: common} | dict.fromkeys(SHARDS, shard)


def test_a_load_names_what_its_ranks_want(found):
    assert found["same shards"] == [readers(4, 2)]
    assert found["more shards"] == [readers(4, 2)]
    assert found["no shards"] == [readers(4, 4)]


def test_so_does_a_storage_reader(found):
    for way in ["dcp", "dcp, as a group", "dcp, in a crowd"]:
        assert found[way] == [readers(4, 2)]


def test_a_load_goes_on_without_a_hint(found, restored):
    for way in ["turned off", "dcp, turned off", "no cluster", "hung"]:
        assert found[way] == []

    assert json.loads(restored[3].ask("GET", "/-/intents").body)["tasks"] == []


def test_ranks_that_share_a_lease_leave_it_to_run_out(restored):
    keys = restored[1].keys()

    assert sum(".lease-" in key for key in keys) == 2


def test_a_prologue_finds_the_checkpoint_through_the_nodes(bucket_url):
    made = command("hint", f"{bucket_url}/run", "--world-size", 2048, "--manifest-readers", 2048)

    assert made["checkpoint"] == {"step": STEP, "world_size": 2048, "shards": 2}
    assert short_names(made["files"]) == readers(2048, 1024) | {"manifest.json": 2048}
    assert made["ready"] and {file["replicas"] for file in made["files"]} == {2}

    words = ["hint", "s3://runs/run", "--world-size", RANKS, "--step", STEP, "--no-wait"]
    own = {f"other-own-0000{rank}": 1 for rank in range(RANKS)}
    weights = readers(4, 4) | {"manifest.json": 1}

    assert short_names(command(*words, "--shards", 1)["files"]) == weights | own
    assert short_names(command(*words, "--shards", 1, "--weights-only")["files"]) == weights


def test_a_prologue_takes_plain_safetensors(restored, bucket_url, tmp_path):
    save_file({"weight": WHOLE}, tmp_path / "file")
    restored[1].put("plain/model.safetensors", (tmp_path / "file").read_bytes())

    for url in [f"{bucket_url}/plain", f"{bucket_url}/plain/model.safetensors"]:
        made = command("hint", url, "--world-size", 64, "--no-wait")

        assert short_names(made["files"]) == {"model.safetensors": 64}


def test_the_simulator_takes_the_same_checkpoint(bucket_url):
    simulated = command("simulate", "restore", f"{bucket_url}/run", "--world-size", 64)

    assert simulated["read_bytes"] == 64 * (WHOLE.nbytes + WHOLE.nbytes // 2)
