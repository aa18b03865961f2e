"""forefeed checkpoint copy and wait, and export at a site."""

import json
import subprocess

import pytest
import torch
from forefeed.torch import Checkpointer
from safetensors.torch import load_file
from support import faults
from support.command import FOREFEED, forefeed, report
from support.evaluating import (
    PART_BYTES,
    copied_steps,
    flip_a_bit,
    parts_in,
    save,
    set_up_clients,
    site_node,
    state_of,
)

NODE = "http://127.0.0.1:1"


@pytest.fixture
def run(bucket, proxy, monkeypatch):
    set_up_clients(monkeypatch)
    save(f"{bucket.url}/run", 1, 2)
    return f"{bucket.url}/run"


def assert_is_model(folder, seed):
    assert torch.equal(load_file(f"{folder}/model.safetensors")["w"], state_of(seed)["model"]["w"])


def test_copy_takes_the_newest_weights_or_what_is_named(run, site, tmp_path):
    newest = report("checkpoint", "copy", run, site)

    assert (newest["step"], newest["state"], newest["model"]) == (2, "whole", None)
    assert parts_in(newest["bytes"]) == 2

    options = ["--step=1", "--tensors=mod*", "--merge", "--urgent", "--priority=9", "--severity=.5"]
    assert_is_model(report("checkpoint", "copy", run, site, *options)["model"], 1)

    assert newest["folder"] in forefeed("checkpoint", "copy", run, site).stdout
    assert "has a copy already" in forefeed("checkpoint", "copy", run, site, "--merge").stderr
    assert copied_steps(tmp_path / "site") == [1, 2]


def test_copy_says_why_it_fails(run, bucket, tmp_path, monkeypatch):
    with site_node(tmp_path, bucket, monkeypatch, size=PART_BYTES) as node:
        for words, cause in [
            ([run, node.url], "full"),
            ([run, f"{node.url}/east"], "no site east"),
            ([run, node.url, "--step=9"], "no checkpoint of step 9"),
            ([run, tmp_path / "store", "--tensors=nothing"], "none of the tensors"),
            ([f"{bucket.url}/empty", node.url], "no checkpoint there"),
        ]:
            assert cause in forefeed("checkpoint", "copy", *words, code=1).stderr


def test_a_node_copies_on_after_the_command_has_gone(run, node, tmp_path):
    assert report("checkpoint", "copy", run, node.url, "--no-wait")["step"] == 2
    faults.wait_until(lambda: copied_steps(tmp_path / "site") == [2])


def test_a_copy_that_is_killed_goes_on_where_it_stopped(run, proxy):
    weights = {"w": torch.arange(10 * 2**20, dtype=torch.int32)}
    Checkpointer(run).save(3, weights).wait()

    words = ["checkpoint", "copy", run, f"{run}-copies", "--connections=1"]
    proxy.reset()
    proxy.inject(faults.stall(), times=None, method="GET", path="/run/step-00000003", skip=5)

    def has_parts():
        return sum("partNumber" in each.path and each.status == 200 for each in proxy.requests) > 1

    with subprocess.Popen([*FOREFEED, *words]) as process:
        faults.wait_until(has_parts)
        process.kill()

    proxy.reset()
    folder = report(*words)["folder"]

    assert proxy.bytes < weights["w"].nbytes
    assert torch.equal(Checkpointer(folder).read()["w"], weights["w"])


@pytest.mark.parametrize(
    "words",
    [
        ["copy", "run", NODE, "--bandwidth=1Gbit/s"],
        ["copy", "run", "site", "--no-wait"],
        ["copy", "run", "site", "--severity=2"],
        ["copy", "run", "site", "--priority=11"],
        ["copy", "run", "site", "--connections=65"],
        ["wait", "run", "--step=1", "--after=0"],
        ["wait", "run", "--print=all"],
    ],
    ids=" ".join,
)
def test_wrong_usage(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert words[-1].partition("=")[0] in forefeed("checkpoint", *words, code=2).stderr


def test_wait_gives_a_url_that_export_reads_from_the_copy(run, node, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("FOREFEED_SITE", node.url)
    (url,) = forefeed("checkpoint", "wait", run, "--after=0").stdout.splitlines()

    proxy.reset()
    forefeed("checkpoint", "export", url, tmp_path / "model")

    assert_is_model(tmp_path / "model", 1)
    assert parts_in(proxy.bytes) == 0

    for path in tmp_path.glob("site/*/step-*/*.safetensors"):
        flip_a_bit(path)

    assert forefeed("checkpoint", "verify", url).stderr.count("warning") == 0

    result = forefeed("checkpoint", "export", url, tmp_path / "teacher", "--key=teacher")
    assert "the origin is read instead" in result.stderr


def test_wait_follows_with_a_line_for_each(run, node):
    words = [*FOREFEED, "checkpoint", "wait", run, "--nodes", node.url, "--follow", "--json"]

    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            lines = [json.loads(process.stdout.readline())]
            save(run, 3)
            lines.append(json.loads(process.stdout.readline()))
        finally:
            process.terminate()

    assert [(line["step"], bool(line["folder"])) for line in lines] == [(2, True), (3, True)]


def test_wait_for_one_step(run):
    assert forefeed("checkpoint", "wait", run, "--step=1", "--print=step").stdout == "1\n"

    result = forefeed("checkpoint", "wait", run, "--step=3", "--timeout=100ms", code=1)
    assert (result.stdout, "no new checkpoint" in result.stderr) == ("", True)


def test_following_goes_on_past_one_that_has_no_copy(run, tmp_path):
    folder = report("checkpoint", "copy", run, tmp_path / "site")["folder"]
    options = ["--site", tmp_path / "site", "--after=0", "--follow", "--print=folder"]
    result = forefeed("checkpoint", "wait", run, *options, "--timeout=0s", code=1)

    assert result.stdout == f"{folder}\n"
    assert "step 1 has no copy" in result.stderr
