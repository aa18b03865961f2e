"""Loads at a site, and watching a run for new checkpoints."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import forefeed as ff
import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from forefeed.torch import Checkpointer, StorageReader
from support import faults
from support.cluster import Cluster
from support.command import report
from support.etcd import Etcd
from support.evaluating import (
    copied_steps,
    flip_a_bit,
    load,
    parts_in,
    save,
    set_up_clients,
    site_node,
    state_of,
)
from support.far_site import FarSite
from support.node import Node
from support.ranks import run_ranks
from support.servers import Proxy
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor


@pytest.fixture
def run(bucket, proxy, tmp_path, monkeypatch):
    """Steps 1 and 2, from a trainer whose buffer the evaluators do not see."""
    set_up_clients(monkeypatch)
    save(f"{bucket.url}/run", 1, 2, buffer_dir=tmp_path / "trainer")
    return f"{bucket.url}/run"


@pytest.fixture
def node(run, bucket, tmp_path, monkeypatch):
    with site_node(tmp_path, bucket, monkeypatch) as node:
        yield node


def steps_from(watch, count):
    return [new.step for new in itertools.islice(watch, count)]


def test_a_copy_is_made_on_demand_and_then_costs_one_listing(run, node, proxy):
    seed, first = load(run, "model", site=node.url, urgency=ff.Urgency(9, 0.5, "70GB"))

    assert (seed, parts_in(first["site_bytes"]), first["origin_bytes"]) == (2, 1, 0)
    assert first["site_wait_seconds"] > 0

    proxy.reset()
    seed, second = load(run, "model", site=f"{node.url}/west")

    assert (seed, parts_in(second["site_bytes"]), second["site_wait_seconds"]) == (2, 1, 0)
    assert second["origin_requests"] == 0
    assert [each.path for each in proxy.requests if "step-" in each.path] == []


def test_what_the_copy_lacks_comes_from_the_origin_under_a_lease(run, node, proxy):
    load(run, "model", site=node.url)
    proxy.reset()
    _, stats = load(run, "model", "teacher", "optim", site=node.url)

    assert parts_in(stats["site_bytes"]) == 1
    assert parts_in(stats["origin_bytes"]) >= 2
    assert any(".lease-" in each.path for each in proxy.requests)


def test_the_site_is_the_variable_or_a_node_that_has_one(run, node, bucket, tmp_path, monkeypatch):
    with Node(tmp_path / "plain", {"runs": bucket.url}) as plain, Proxy(plain.port) as watched:
        assert load(run, "model", nodes=watched.url)[1]["site_bytes"] == 0
        assert [each.path for each in watched.requests if "/-/" in each.path] == ["/-/mounts"] * 2

        assert load(run, "model", nodes=[node.url, plain.url])[1]["site_bytes"] > 0
        assert load(run, "model", nodes=node.url, site="")[1]["site_bytes"] == 0

    monkeypatch.setenv("FOREFEED_SITE", node.url)

    assert load(run, "model")[1]["site_bytes"] > 0
    assert load(run, "model", site="")[1]["site_bytes"] == 0


def test_a_step_that_is_saved_again_is_never_stale(run, node):
    load(run, "model", site=node.url)
    save(run, 2, seed=77)
    seed, stats = load(run, "model", site=node.url)

    assert (seed, parts_in(stats["site_bytes"])) == (77, 1)


def test_a_retired_checkpoint_loads_as_far_as_its_copy_goes(run, node):
    load(run, "model", step=1, site=node.url)
    save(run, 3, keep=1, grace=0)

    assert load(run, "model", step=1, site=node.url)[0] == 1

    with pytest.raises(ff.NotFoundError, match="the origin has retired it"):
        load(run, "optim", step=1, site=node.url)
    with pytest.raises(ff.NotFoundError, match="no checkpoint of step 2"):
        load(run, "model", step=2, site=node.url)


@pytest.mark.parametrize(
    ("name", "harm"),
    [("*.safetensors", flip_a_bit), ("*.safetensors", Path.unlink), ("source.json", flip_a_bit)],
)
def test_a_damaged_copy_is_passed_over_and_made_anew(run, node, tmp_path, name, harm):
    load(run, "model", site=node.url)
    harm(next(tmp_path.glob(f"site/*/step-*/{name}")))

    with pytest.warns(ff.ForefeedWarning, match="the origin is read instead") as caught:
        seed, stats = load(run, "model", site=node.url)

    assert (seed, parts_in(stats["origin_bytes"]) > 0, len(caught)) == (2, True, 1)
    assert load(run, "model", site=node.url)[1]["origin_bytes"] == 0


def test_a_site_that_is_down_or_full_costs_one_warning(
    run, bucket, dead_endpoint, tmp_path, monkeypatch
):
    with site_node(tmp_path, bucket, monkeypatch, size="10kB") as node:
        for site, cause in [(dead_endpoint, "connect"), (node.url, "full")]:
            with pytest.warns(ff.ForefeedWarning, match=cause) as caught:
                seed, stats = load(run, "model", site=site)

            assert (seed, stats["site_bytes"], len(caught)) == (2, 0, 1)


@pytest.mark.filterwarnings("error::forefeed.ForefeedWarning")
@pytest.mark.parametrize(("name", "mounted"), [("eu", "/run"), ("west", "")])
def test_a_nodes_bucket_is_read_through_it_at_any_endpoint(
    run, bucket, minio, tmp_path, monkeypatch, name, mounted
):
    """The first site's mount has another name, and the second site lies within the runs' mount."""
    sites = [{"name": name, "url": f"{bucket.url}/copies"}]

    with Node(tmp_path / "node", {"runs": bucket.url + mounted}, sites=sites) as node:
        copy = report("checkpoint", "copy", run, node.url, "--tensors=model")["folder"]
        assert load(copy, "model", nodes=node.url)[0] == 2

        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{minio.port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "stranger")

        assert parts_in(load(run, "model", site=node.url)[1]["site_bytes"]) == 1


def test_a_store_is_read_where_it_has_a_copy(run, tmp_path):
    report("checkpoint", "copy", run, tmp_path / "site", "--step", 1)

    assert parts_in(load(run, "model", step=1, site=tmp_path / "site")[1]["site_bytes"]) == 1
    assert load(run, "model", site=tmp_path / "site")[1]["site_bytes"] == 0
    assert copied_steps(tmp_path / "site") == [1]


def test_an_empty_run_and_a_lone_folder_are_as_without_a_site(run, node, bucket, tmp_path):
    (tmp_path / "store").mkdir()

    save(tmp_path / "local", 5)
    shutil.copytree(next(tmp_path.glob("local/step-*")), tmp_path / "lone")

    assert Checkpointer(f"{bucket.url}/empty", site=node.url).read() is None
    assert load(tmp_path / "lone", "model", site=tmp_path / "store")[0] == 5


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_pytorchs_load_reads_the_copy(run, node, proxy):
    for _ in range(2):
        proxy.reset()
        state = {"model": state_of(0)["model"]}
        dcp.load(state, storage_reader=StorageReader(run, site=node.url))

        assert torch.equal(state["model"]["w"], state_of(2)["model"]["w"])
    assert [each.path for each in proxy.requests if "step-" in each.path] == []


def load_shards(url, site, folder):
    """From a whole copy, then from one whose last bytes, which are rank 1's, are damaged."""
    mesh = init_device_mesh("cpu", (2,))
    whole = torch.arange(2**20, dtype=torch.int32)
    outcomes = []

    def sharded(tensor):
        return {"model": {"w": distribute_tensor(tensor, mesh, [Shard(0)])}}

    with Checkpointer(url, buffer_dir=folder / "trainer") as checkpointer:
        checkpointer.save(3, sharded(whole)).wait()

    for turn in range(3):
        state = sharded(torch.zeros_like(whole))

        with warnings.catch_warnings(record=True) as caught, Checkpointer(url, site=site) as loader:
            loader.load(state)

        assert torch.equal(state["model"]["w"].full_tensor(), whole)
        outcomes.append((loader.stats()["origin_bytes"] // 2**21, len(caught)))

        if turn == 0 and dist.get_rank() == 0:
            flip_a_bit(max(folder.glob("site/*/step-*/*.safetensors")))
        dist.barrier()

    state = sharded(torch.zeros_like(whole))
    dcp.load(state, storage_reader=StorageReader(url, site=site, process_group=dist.group.WORLD))

    assert torch.equal(state["model"]["w"].full_tensor(), whole)
    return outcomes


def test_ranks_load_their_shards_and_only_the_first_asks(run, node, tmp_path):
    with Proxy(node.port) as watched:
        first, second = run_ranks(2, load_shards, run, watched.url, tmp_path)

    assert first == [(0, 0), (0, 0), (0, 0)]
    assert second == [(0, 0), (1, 1), (0, 0)]
    assert sum(each.path.endswith("/surveys") for each in watched.requests) == 4


def load_on_each_rank(url, nodes):
    return parts_in(load(url, "model", "optim", nodes=nodes)[1]["site_bytes"])


def test_hints_name_the_files_that_are_read(run, bucket, tmp_path):
    config = {"sites": [{"name": "west", "url": f"{bucket.url}/copies"}]}

    with (
        Etcd(tmp_path / "etcd") as etcd,
        Cluster(tmp_path, etcd, {"runs": run}, 2, config) as cluster,
    ):
        node = cluster.nodes[0]

        assert run_ranks(2, load_on_each_rank, run, node.url) == [1, 1]
        hints = json.loads(node.ask("GET", "/-/hints").body)["hints"]

    urls = [file["url"] for hint in hints for file in hint["files"]]
    assert sorted(("/copies/" in url, "/weights-" in url) for url in urls) == [
        (False, False),
        (True, True),
    ]


@pytest.fixture
def interruptible():
    """A shell's background jobs start with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_ends_the_wait_for_a_copy(run, node, proxy, interruptible):
    proxy.inject(faults.stall(), times=None, path=".safetensors")

    def interrupt():
        faults.wait_until(lambda: any(".safetensors" in each.path for each in proxy.requests))
        os.kill(os.getpid(), signal.SIGINT)

    proxy.requests.clear()

    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt)
        load(run, "model", site=node.url)


def test_watching_follows_the_origin_without_a_site(tmp_path):
    save(tmp_path, 1, 2, 3, 4, keep=None)
    watch = ff.watch_checkpoints(tmp_path, timeout=0)
    newest = next(watch)

    assert (newest.step, newest.folder, newest.model) == (4, None, None)
    assert load(newest.url, "model")[0] == 4

    with pytest.raises(TimeoutError, match="no new checkpoint"):
        next(watch)

    save(tmp_path, 4, 5, 6, keep=None)

    assert steps_from(watch, 3) == [4, 5, 6]
    assert steps_from(ff.watch_checkpoints(tmp_path, after=1, every=2), 3) == [2, 4, 6]


def test_a_watch_is_of_a_run_and_for_one_thread(run, proxy):
    newest = next(watch := ff.watch_checkpoints(run, timeout=0))

    with pytest.raises(ff.InvalidError, match="that is one checkpoint"):
        ff.watch_checkpoints(newest.url)

    with ThreadPoolExecutor() as pool, faults.Gate() as gate:
        proxy.inject(gate)
        pool.submit(next, watch)
        gate.wait()

        with pytest.raises(ff.InvalidError, match="another thread"):
            next(watch)


def test_watching_an_empty_run_misses_none_and_needs_no_pytorch(tmp_path):
    watch = ff.watch_checkpoints(tmp_path, timeout=0)

    with pytest.raises(TimeoutError):
        next(watch)

    save(tmp_path, 1, 2)
    assert steps_from(watch, 2) == [1, 2]

    program = "import sys, forefeed; next(forefeed.watch_checkpoints(sys.argv[1]))"
    subprocess.check_call(
        [sys.executable, "-c", f"{program}; assert 'torch' not in sys.modules", tmp_path]
    )


def test_watching_a_site_gives_the_scheduled_ones_whole(run, node):
    save(run, 3, 4, 5, keep=None, evaluate=ff.Evaluation(node.url, every=2, merge=True))
    watch = ff.watch_checkpoints(run, site=node.url, after=0)

    for step in (2, 4):
        new = next(watch)

        assert new.step == step
        assert os.path.exists(f"{new.folder}/manifest.json")
        assert os.path.exists(f"{new.model}/model.safetensors")

        seed, stats = load(new.url, "model", site=node.url)
        assert (seed, stats["origin_bytes"]) == (step, 0)


def test_watching_rides_out_a_restart(run, node):
    watch = ff.watch_checkpoints(run, site=node.url, timeout=0.3)
    assert next(ff.watch_checkpoints(run, site=node.url)).step == next(watch).step == 2

    node.kill()
    save(run, 3)

    with (
        pytest.warns(ff.ForefeedWarning, match="still watching") as caught,
        pytest.raises(TimeoutError, match="connect"),
    ):
        next(watch)

    node.start()
    load(run, "model", site=node.url)

    assert (next(watch).step, len(caught)) == (3, 1)


@pytest.mark.filterwarnings("ignore:still watching")
def test_watching_rides_out_a_cut_link(run, minio, bucket, tmp_path):
    with FarSite(tmp_path, minio, bucket) as site:
        watch = ff.watch_checkpoints(run, site=site.url, after=1, timeout=0.3)
        site.fetch(2)
        assert next(watch).step == 2

        site.link.inject(faults.stall(), times=None, path=".safetensors")
        save(run, 3, 4, keep=None)
        site.fetch(3, wait=0)
        site.link.down()

        with pytest.raises(TimeoutError):
            next(watch)

        site.link.reset()
        site.link.up()
        arrivals = []

        def has_both():
            with contextlib.suppress(TimeoutError):
                arrivals.append(next(watch))
            return len(arrivals) == 2

        faults.wait_until(has_both)

    assert [(new.step, new.folder is not None) for new in arrivals] == [(3, True), (4, True)]


def test_a_checkpoint_that_cannot_be_copied_holds_up_no_other(run, node, bucket):
    [key] = bucket.keys_with("step-00000001", "weights-")
    bucket.put(key, bytes(len(bucket.get(key))))
    watch = ff.watch_checkpoints(run, site=node.url, after=0, timeout=30)

    with pytest.warns(ff.ForefeedWarning) as caught:
        damaged, sound = next(watch), next(watch)

    assert (damaged.step, damaged.folder) == (1, None)
    assert (sound.step, sound.folder is not None) == (2, True)
    assert "step 1 comes without a copy" in str(caught[-1].message)


def test_watching_with_a_wrong_key_is_an_error(run, node, monkeypatch):
    monkeypatch.setenv("FOREFEED_KEY", "trainer:wrong")

    with pytest.raises(ff.DeniedError, match="watching"):
        next(ff.watch_checkpoints(run, site=node.url))
