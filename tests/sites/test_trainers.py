"""A trainer that has its checkpoints copied to sites."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import forefeed as ff
import pytest
import torch
import torch.distributed as dist
from forefeed.torch import Checkpointer
from support import faults
from support.evaluating import (
    copied_steps,
    load,
    parts_in,
    save,
    set_up_clients,
    site_node,
    state_of,
)
from support.programs import REPOSITORY
from support.ranks import run_ranks, run_script
from support.saves import listed
from support.servers import Proxy

NODE = "http://127.0.0.1:1"


@pytest.fixture
def run(bucket, monkeypatch):
    set_up_clients(monkeypatch)
    return f"{bucket.url}/run"


def bookings_in(bucket):
    return [key for key in bucket.keys() if "/catalog/booking" in key]  # noqa: SIM118


@pytest.mark.parametrize(
    ("site", "options", "words"),
    [
        ("", {}, "site: it is empty"),
        ("http://host/a/b", {}, "HOST:PORT"),
        (NODE, {"every": 0}, "every must be at least 1"),
        (NODE, {"steps": []}, "steps is empty"),
        (NODE, {"steps": range(2000)}, "more than 1000"),
        (NODE, {"tensors": [5]}, "tensors must be"),
        (NODE, {"keep": 0}, "keep must be"),
        (NODE, {"ttl": "soon"}, "ttl"),
        (NODE, {"priority": 11}, "priority must be"),
        (NODE, {"bandwidth": "1Gbit/s"}, "for a site that is a store"),
        ("localhost:1", {"profile": "west"}, "for a site that is a store"),
        ("s3://west", {"bandwidth": "fast"}, "not a rate"),
        ("s3://west", {"merge": True}, "for a site that is a node"),
    ],
)
def test_a_mistake_in_an_evaluation_raises_at_once(site, options, words):
    with pytest.raises(ff.InvalidError, match=words):
        ff.Evaluation(site, **options)


def test_other_mistakes_do_too(tmp_path):
    for words, mistake in {
        "severity must": lambda: ff.Urgency(severity=float("nan")),
        "priority must": lambda: ff.Urgency(priority=11),
        "must be a forefeed.Evaluation": lambda: Checkpointer(tmp_path, evaluate=NODE),
        "twice": lambda: Checkpointer(tmp_path, evaluate=[ff.Evaluation(NODE)] * 2),
        "needs a site": lambda: Checkpointer(tmp_path).save(1, {}, evaluate=True),
        "must be a forefeed.Urgency": lambda: Checkpointer(tmp_path).load({}, urgency=5),
    }.items():
        with pytest.raises(ff.InvalidError, match=words):
            mistake()


def test_scheduled_and_urgent_steps_arrive(run, site, tmp_path):
    evaluation = ff.Evaluation(site, every=4, steps=[1], tensors="model")

    with Checkpointer(run, keep=None, evaluate=evaluation) as checkpointer:
        for step in range(1, 6):
            urgency = ff.Urgency(severity=1) if step == 3 else None
            checkpointer.save(step, state_of(step), evaluate=urgency).wait()

        checkpointer.wait_for_copies()
        assert copied_steps(tmp_path / "site") == [1, 3, 4]

    _, stats = load(run, "model", "teacher", step=4, site=site)
    assert (parts_in(stats["site_bytes"]), stats["site_wait_seconds"]) == (1, 0)


def test_without_steps_only_urgent_ones_do(run, site, tmp_path):
    with Checkpointer(run, evaluate=ff.Evaluation(site, tensors="optim")) as checkpointer:
        checkpointer.save(1, state_of(1), evaluate=True).wait()
        checkpointer.save(2, state_of(2))
        checkpointer.wait_for_copies()

    assert copied_steps(tmp_path / "site") == [1]
    assert parts_in(load(run, "optim", step=1, site=site)[1]["site_bytes"]) == 1


def test_the_trainer_books_for_a_node_until_that_is_back(run, node, bucket, tmp_path, caplog):
    node.kill()
    evaluation = ff.Evaluation(node.url, steps=[1])

    with Checkpointer(run, keep=1, grace=0, evaluate=evaluation) as checkpointer:
        for step in range(1, 5):
            checkpointer.save(step, state_of(step), evaluate=step == 2).wait()

        with pytest.raises(ff.UnavailableError, match="copying checkpoints to"):
            checkpointer.wait_for_copies()

        (own_booking,) = bookings_in(bucket)
        assert listed(run) == [1, 2, 4]

        node.start()
        checkpointer.wait_for_copies()
        faults.wait_until(lambda: own_booking not in bookings_in(bucket))
        checkpointer.save(5, state_of(5)).wait()

    assert copied_steps(tmp_path / "site") == [1, 2]
    assert len(bookings_in(bucket)) == 1
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_a_node_that_hangs_holds_no_save_up(run, node):
    with Proxy(node.port) as hanging:
        hanging.inject(faults.stall(), times=None)
        checkpointer = Checkpointer(run, keep=1, evaluate=ff.Evaluation(hanging.url, steps=[1]))

        for step in (1, 2):
            checkpointer.save(step, state_of(step)).wait()

        assert listed(run) == [1, 2]

        with pytest.raises(TimeoutError):
            checkpointer.wait_for_copies(timeout=0.1)

    with pytest.warns(ff.ForefeedWarning, match="copying checkpoints to"):
        checkpointer.close()


def test_a_full_node_fails_only_the_wait_for_it(run, bucket, tmp_path, monkeypatch):
    with (
        site_node(tmp_path, bucket, monkeypatch, size="10kB") as node,
        Checkpointer(run, evaluate=ff.Evaluation(node.url, every=1)) as checkpointer,
    ):
        checkpointer.save(1, state_of(1)).wait()

        with pytest.raises(ff.Error, match="full"):
            checkpointer.wait_for_copies()
        checkpointer.save(2, state_of(2)).wait()


def test_a_store_that_cannot_be_written_is_a_warning(run, tmp_path):
    (tmp_path / "file").touch()

    with pytest.warns(ff.ForefeedWarning, match="copying checkpoints to"):
        save(run, 1, 2, evaluate=ff.Evaluation(tmp_path / "file/site", every=1))
    assert listed(run) == [1, 2]


def test_a_bucket_is_reached_with_its_profile(minio, bucket, tmp_path, monkeypatch):
    keys = [os.environ[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")]

    Path(os.environ["AWS_CONFIG_FILE"]).write_text(
        f"[profile west]\nendpoint_url = http://127.0.0.1:{minio.port}\n"
        f"aws_access_key_id = {keys[0]}\naws_secret_access_key = {keys[1]}\n"
    )
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "stranger")
    save(tmp_path / "run", 1, evaluate=ff.Evaluation(bucket.url, every=1, profile="west"))

    with pytest.warns(ff.ForefeedWarning, match="denied"):
        load(tmp_path / "run", "model", site=bucket.url)

    monkeypatch.setenv("FOREFEED_SITE_PROFILE", "west")
    assert parts_in(load(tmp_path / "run", "model", site=bucket.url)[1]["site_bytes"]) >= 1


def save_without_closing(url, sites):
    evaluate = [ff.Evaluation(site, every=1, bandwidth="100MB/s") for site in sites]
    checkpointer = Checkpointer(url, evaluate=evaluate)
    names = []

    for path in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):  # a thread has ended
            names.append(path.read_text())

    checkpointer.save(1, state_of(1))
    dist.barrier()
    return names.count("fore-herald\n")


def test_only_the_first_rank_copies_and_its_exit_waits(run, tmp_path):
    sites = [tmp_path / "east", tmp_path / "west"]

    assert run_ranks(2, save_without_closing, run, sites) == [2, 0]
    assert [copied_steps(site) for site in sites] == [[1], [1]]


def crash_while_copying(url, site):
    """The copies would take minutes. One is cut short by its block, and one by the program."""
    evaluation = ff.Evaluation(site, every=1, bandwidth="1kB/s")
    state = {"w": torch.zeros(2**22)}

    with contextlib.suppress(RuntimeError), Checkpointer(f"{url}-a", evaluate=evaluation) as first:
        first.save(1, state)
        raise RuntimeError

    Checkpointer(url, evaluate=evaluation).save(1, state)
    raise RuntimeError("the loss is NaN")


def test_a_crash_waits_for_its_save_but_not_for_copies(run, tmp_path):
    program = f"import sys, {__name__} as tests; tests.crash_while_copying(*sys.argv[1:])"
    result = subprocess.run(
        [sys.executable, "-c", program, run, tmp_path / "site"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        timeout=60,
    )

    assert result.stderr.endswith("RuntimeError: the loss is NaN\n")
    assert (listed(run), listed(f"{run}-a"), copied_steps(tmp_path / "site")) == ([1], [1], [])


def save_across_fork(url, site):
    with Checkpointer(url, evaluate=ff.Evaluation(site, every=1)) as checkpointer:
        checkpointer.save(1, state_of(1))
        checkpointer.wait_for_copies()

        if (child := os.fork()) == 0:
            try:
                checkpointer.save(2, {"seed": 2})
                checkpointer.save(3, state_of(3))
                checkpointer.close()
            finally:
                os._exit(0)

        os.waitpid(child, 0)
        checkpointer.save(4, state_of(4))


def test_both_sides_of_a_fork_go_on(run, node, tmp_path):
    run_ranks(None, save_across_fork, run, node.url)
    faults.wait_until(lambda: {3, 4} <= set(copied_steps(tmp_path / "site")))


def test_the_example(run, tmp_path):
    program = REPOSITORY / "examples/evaluate_checkpoints.py"
    places = [run, tmp_path / "site"]

    run_script(program, "train", *places)
    output = run_script(program, "evaluate", *places)
    rows = re.findall(r"step (\d+): loss (\S+), [1-9]\d* bytes", output)

    assert [step for step, _ in rows] == ["10", "20", "30"]
    assert float(rows[-1][1]) < float(rows[0][1])


def test_a_site_that_holds_the_run_is_refused_and_a_missing_one_is_named(tmp_path):
    url = tmp_path / "run"

    for site in (url, tmp_path):
        with pytest.raises(ff.InvalidError, match="the run lies within the site"):
            Checkpointer(url, evaluate=ff.Evaluation(site, every=1))

    Checkpointer(url).save(1, {"best": 2}).wait()

    with pytest.warns(ff.ForefeedWarning, match="cpoies.*No such file"):
        assert Checkpointer(url, site=tmp_path / "cpoies").read() == {"best": 2}
