"""Rules over checkpoints, which go by their catalogs."""

import json
import shutil

import forefeed as ff
import pytest
from support.faults import answer, wait_until
from support.lifecycle import names, rule
from support.saves import command, hash_of, loaded_seed, save


def sealed(name, **members):
    rest = '",' + json.dumps({"format": name, "version": 1, **members})[1:]
    return f'{{"checksum":"{hash_of(rest)}{rest}'.encode()


def save_steps(estate, steps):
    for step in steps:
        save(estate.origin.url("runs/a"), step)


def step_of(name):
    return int(name.split("step-")[1].split("-")[0])


def steps_at(place):
    return sorted({step_of(name) for name in names(place) if name.endswith(".safetensors")})


def fates(deeds):
    return {step_of(deed["name"]): (deed["action"], deed["outcome"]) for deed in deeds}


def test_all_but_the_newest_expire_unless_that_is_asked_for_too(estate):
    save_steps(estate, [1, 2, 3])
    estate.rules = [rule("expire")]

    assert estate.on_day(89) == []
    assert fates(estate.on_day(91)) == {1: ("expire", "done"), 2: ("expire", "done")}
    assert steps_at(estate.origin) == [3]
    assert loaded_seed(estate.origin.url("runs/a")) == 3

    estate.rules = [rule("expire", newest_kept=0)]
    assert fates(estate.on_day(91)) == {3: ("expire", "done")}
    assert names(estate.origin) == []


def test_a_checkpoint_whose_manifest_is_gone_is_not_the_newest(folders):
    save_steps(folders, [1, 2])
    next(folders.origin.folder.glob("runs/a/step-00000002-*/manifest.json")).unlink()
    folders.rules = [rule("expire")]

    assert folders.on_day(91) == []


@pytest.mark.parametrize("action", ["move", "expire"])
def test_a_lease_keeps_the_files_and_an_unfinished_save_is_left(folders, action):
    save_steps(folders, [1, 2, 3])
    run = folders.origin.folder / "runs/a"
    (run / "catalog/commit-0000000003").unlink()

    attempt = next(run.glob("step-00000001-*")).name
    lease = run / f"catalog/{attempt}.lease-1"
    lease.write_bytes(sealed("forefeed-mark", until_ns=2**62))
    folders.rules = [rule(action)]

    assert fates(folders.on_day(91)) == {1: (action, "waiting")}
    assert steps_at(folders.origin) == [1, 2, 3]

    lease.unlink()
    folders.rules = [rule(action, newest_kept=0)]
    found = fates(folders.on_day(91))
    assert (found[1], found[3]) == ((action, "done"), (action, "skipped"))
    assert steps_at(folders.origin) == ([3] if action == "move" else [2, 3])


@pytest.mark.parametrize("action", ["move", "expire"])
def test_a_checkpoint_that_a_site_has_booked_waits(folders, action):
    save_steps(folders, [1, 2, 3])
    booking = {"every": 2, "steps": [], "keep": 5, "hold_ns": 2**60, "until_ns": 2**62}
    folders.origin.put("runs/a/catalog/booking-1", sealed("forefeed-booking", **booking))
    folders.rules = [rule(action)]

    assert fates(folders.on_day(91)) == {1: (action, "done"), 2: (action, "waiting")}
    assert steps_at(folders.origin) == [2, 3]


def test_a_moved_checkpoint_loads_until_its_run_retires_it(estate):
    url = estate.origin.url("runs/a")
    save_steps(estate, [1, 2, 3])
    estate.rules = [rule("move", newest_kept=0)]

    assert set(fates(estate.on_day(91)).values()) == {("move", "done")}
    assert (steps_at(estate.origin), steps_at(estate.cold)) == ([], [1, 2, 3])
    assert (loaded_seed(url), loaded_seed(url, 1)) == (3, 1)
    assert command("prune", url, "--keep", 2)["deleted"] == 1

    assert fates(estate.on_day(0)) == {1: ("tidy", "done")}
    assert steps_at(estate.cold) == [2, 3]

    estate.rules = [rule("expire")]
    assert fates(estate.on_day(91)) == {2: ("expire", "done")}
    assert {step_of(name) for name in names(estate.cold)} == {3}


def test_a_moved_checkpoint_that_cannot_be_reached_is_not_passed_over(folders):
    save_steps(folders, [1, 2])
    folders.rules = [rule("move", newest_kept=0)]
    folders.on_day(91)
    shutil.rmtree(next(folders.cold.folder.glob("runs/a/step-00000002-*")))

    with pytest.raises(ff.UnavailableError, match="a lifecycle rule has moved it to"):
        loaded_seed(folders.origin.url("runs/a"))


def test_an_archived_checkpoint_says_how_to_restore_it(buckets, proxy):
    save_steps(buckets, [1])
    proxy.inject(answer(403, "InvalidObjectState"), times=None, method="GET", path=".safetensors")

    with pytest.raises(ff.ArchivedError, match="aws s3api restore-object"):
        loaded_seed(buckets.origin.url("runs/a"), buffer_dir=buckets.folder / "empty")


def test_a_node_pins_the_newest_and_demotes_the_older(buckets):
    def pinned_steps():
        pins = json.loads(node.ask("GET", "/-/pins").body)["pins"]
        return sorted(step_of(pin["url"]) for pin in pins if pin["state"] == "held")

    save_steps(buckets, [1, 2])
    rules = [{"mount": "data", "prefix": "runs", "newest_hot": 2, "action": "demote"}]

    with buckets.tiered_node(lifecycle=rules) as node:
        wait_until(lambda: pinned_steps() == [1, 2])
        assert node.events("lifecycle") == []

        save_steps(buckets, [3])
        wait_until(lambda: pinned_steps() == [2, 3] and node.events("lifecycle"))

    assert fates(node.events("lifecycle")) == {1: ("demote", "done")}
    assert steps_at(buckets.origin) == [1, 2, 3]
