"""What a site copies, when, and for how long it keeps it."""

import shutil

import pytest
import torch
from forefeed import Evaluation
from forefeed.torch import RNG, Checkpointer, PerRank
from safetensors.torch import load_file
from support import faults
from support.far_site import FarSite
from support.faults import Gate, wait_until
from support.ranks import Job
from support.saves import TWO_PARTS, command, listed, save, state_of
from support.states import bits_of

ALL = {"tensors": ["*"]}


@pytest.fixture
def far(tmp_path, minio, bucket):
    return lambda schedule=None, **site: FarSite(tmp_path, minio, bucket, schedule, **site)


def trained_state():
    """With tied, empty and odd-sized tensors, and one that spans parts."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(size, 7) for size in (7, 7, 7)))
    model[2].weight = model[0].weight
    model.register_buffer("table", torch.rand(5_000_001))
    model.register_buffer("flags", torch.tensor([True, False, True]))
    model.register_buffer("nothing", torch.empty(0))

    optimizer = torch.optim.Adam(model.parameters())
    model(torch.rand(7)).sum().backward()
    optimizer.step()

    extras = {"average": torch.rand(1_000_000), "note": "kept", "pair": (torch.ones(2), 1)}
    return {"model": model, "optim": optimizer, "rng": RNG(), "extras": extras, "best": 0.5}


def test_only_the_weights_of_scheduled_steps_cross_and_make_a_run_of_their_own(far):
    state = trained_state()

    with far({"every": 10, "steps": [3], "merge": True}) as site:
        with Checkpointer(site.run, keep=None) as checkpointer:
            for step in (3, 5, 10):
                checkpointer.save(step, state).wait()

        site.await_only([3, 10])
        model = site.offers()[10]["model"]

        assert [offer["state"] for offer in site.offers().values()] == ["whole", "absent", "whole"]
        assert not [each for each in site.link.requests if "/optimizer-" in each.path]

    command("verify", site.shelf)
    copied = Checkpointer(site.shelf).read()

    assert sorted(copied) == ["best", "extras", "model"]
    assert bits_of(copied["extras"]) == bits_of(state["extras"])
    assert bits_of(dict(copied["model"])) == bits_of(dict(state["model"].state_dict()))

    merged = load_file(f"{model}/model.safetensors")
    assert all(merged[name].equal(value) for name, value in state["model"].state_dict().items())


def test_a_choice_takes_parts_of_files_and_little_else_crosses(far):
    state = trained_state()
    names = ["model.2.weight", "model.*.bias", "extras.average"]

    with far({"every": 1, "tensors": names}) as site:
        Checkpointer(site.run).save(1, state).wait()
        site.await_only([1])

        assert 4_000_000 < site.crossed_bytes() < 4_000_000 * 1.03

    command("verify", site.shelf)
    copied = Checkpointer(site.shelf).read()

    assert sorted(copied["model"]) == ["0.bias", "1.bias", "2.bias", "2.weight"]
    assert sorted(copied["extras"]) == ["average", "note"]
    assert copied["model"]["2.weight"].equal(state["model"][0].weight)

    [file] = site.shelf.glob("*/weights-*")
    assert load_file(file)["extras.average"].equal(state["extras"]["average"])


def test_a_choice_that_takes_nothing_is_an_error_until_it_is_corrected(far):
    with far({"every": 1, "tensors": ["wieghts"]}) as site:
        save(site.run, 1)

        assert "none of the tensors" in site.await_state(1, "failed")["error"]

        site.config["evaluations"][0].update(ALL)
        site.reload()
        site.await_only([1])
        assert site.seed() == 1


def test_finished_files_cross_while_the_save_runs_and_show_only_after_it(far, proxy):
    with far({"every": 1, **ALL}) as site, Gate() as gate:
        site.await_booking()
        proxy.inject(gate, method="PUT", path="other-own")

        with Job(None, save, site.run, 1, TWO_PARTS) as job:
            wait_until(lambda: list(site.shelf.glob("*/weights-*")))

            assert site.transfer(1)["state"] == "saving"
            assert (site.listed(), site.offers()) == ([], {})

            gate.open()
            assert job.endings()[0].failure == ""

        site.await_only([1])

        assert site.seed() == 1
        assert site.crossed_bytes() == TWO_PARTS * 4 + 5 * 4


def test_copies_outlive_the_origins_and_expire_by_count_and_by_age(far):
    with far({"every": 2, "keep": 2, **ALL}) as site:
        for step in range(2, 8):
            save(site.run, step, keep=1, grace=0)
            wait_until(lambda step=step: step % 2 or site.transfer(step).get("state") == "whole")

        site.await_only([4, 6])
        assert site.offers()[4]["at_origin"] is False
        assert site.fetch(4)["state"] == "whole"

        site.config["evaluations"][0]["ttl"] = "1s"
        site.reload()
        site.await_only([])
        assert {offer["state"] for offer in site.offers().values()} == {"absent"}


def test_a_step_that_is_saved_again_is_withdrawn_at_once_and_then_replaced(far):
    with far({"every": 1, **ALL}) as site, Gate() as gate:
        save(site.run, 5, seed=1)
        site.await_only([5])
        old = site.offers()[5]["name"]

        site.link.inject(gate, path=".safetensors", times=None)
        save(site.run, 5, seed=2)

        assert site.offers()[5]["state"] == "coming"
        assert site.post("copies", name=old)["state"] == "gone"
        wait_until(lambda: site.listed() == [])

        gate.open()
        site.await_only([5])
        assert site.seed() == 2


@pytest.mark.parametrize(
    ("unseen", "left"),
    [([3, 4], [1, 2]), ([2, 3], [1]), ([1, 3], []), ([3, 3, 4], [1, 2]), (None, [])],
    ids=["went on", "saved again", "rewound", "saved another again", "began afresh"],
)
def test_a_site_that_missed_commits_still_knows_which_copies_are_stale(far, bucket, unseen, left):
    with far({"steps": [1, 2], "hold": "0s", **ALL}) as site:
        for step in (1, 2):
            save(site.run, step)
        site.await_only([1, 2])
        site.stop()

        for key in bucket.keys() if unseen is None else []:
            bucket.client.delete_object(Bucket=bucket.name, Key=key)
        for step in unseen or [5, 6, 7]:
            save(site.run, step, seed=9, rewind=True, keep=1, grace=0)

        site.start()
        assert [step for step in site.offers() if step < 3] == left
        site.await_only(left)


def test_retention_waits_for_a_pending_copy_and_no_longer(far):
    with far({"every": 2, **ALL}) as site:
        site.await_booking()
        site.stop()

        for step in (2, 3, 4, 5):
            save(site.run, step, keep=1, grace=0)
        assert listed(site.run) == [2, 4, 5]

        site.start()
        site.await_only([2, 4])

        def is_let_go():
            command("prune", site.run, "--keep", 1)
            return listed(site.run) == [5]

        wait_until(is_let_go)


def test_a_copy_that_later_saves_overtake_is_finished_and_held_until_then(far, bucket):
    with far({"every": 1, "keep": 1, **ALL}) as site, Gate() as first, Gate() as second:
        site.await_booking()

        for step, gate in enumerate([first, second], 1):
            site.link.inject(gate, path="/weights-")
            save(site.run, step, keep=1)
            gate.wait()

        assert listed(site.run) == [2]
        assert site.transfer(1).get("state") == "copying"
        wait_until(lambda: bucket.keys_with("step-00000001", ".lease"))

        first.open()
        site.await_state(1)
        assert site.seed() == 1
        wait_until(lambda: not bucket.keys_with(".lease"))

        second.open()
        site.await_only([2])


def test_retention_waits_only_up_to_its_bound(far):
    with far({"every": 2, "hold": "2s"}) as site:
        site.await_booking()
        site.kill()

        save(site.run, 2, keep=1)
        save(site.run, 3, keep=1)

        def is_let_go():
            command("prune", site.run, "--keep", 1)
            return listed(site.run) == [3]

        wait_until(is_let_go)


def test_an_interval_is_learned_from_reads_and_outlasts_a_restart(far, bucket):
    with far() as site:
        for step in (10, 20, 30):
            save(site.run, step)
            [key] = bucket.keys_with(f"step-{step:08}", "manifest")
            site.get("runs", key)

        site.await_booking()
        site.stop()
        site.start()

        for step in (35, 40):
            save(site.run, step)

        assert site.await_state(40)["reason"] == "learned"
        assert [(run["source"], run["interval"]) for run in site.report()["runs"]] == [
            ("learned", 10)
        ]
        assert site.listed() == [40]


def test_damage_on_the_link_is_read_again_and_damage_at_the_origin_is_named(far, bucket):
    with far(ALL | {"steps": [1]}) as site:
        site.link.inject(faults.corrupt(100), path="weights-", times=2)
        save(site.run, 1)
        site.await_only([1])
        assert site.seed() == 1

        save(site.run, 2)
        [key] = bucket.keys_with("step-00000002", "weights")
        bucket.put(key, bucket.get(key)[:-1] + b"\x55")
        offer = site.fetch(2)

        assert offer["state"] == "failed"
        assert "tensor weights is damaged" in offer["error"]
        assert site.listed() == [1]


def test_a_copy_is_replaced_if_it_is_damaged_or_deleted_but_not_on_a_readers_word(far):
    with far({"every": 1, **ALL}) as site:
        save(site.run, 1)
        site.await_only([1])
        crossed = site.crossed_bytes()

        site.fetch(1, damaged=True)
        assert site.fetch(1)["state"] == "whole"
        assert site.crossed_bytes() == crossed

        [file] = site.shelf.glob("*/weights-*")
        file.write_bytes(file.read_bytes()[:-1] + b"\x55")
        site.fetch(1, damaged=True)
        assert site.fetch(1)["state"] == "whole"
        assert site.seed() == 1

        wait_until(lambda: not list(site.shelf.glob("catalog/*lease*")))
        shutil.move(site.shelf, site.store.parent / "deleted")
        assert site.fetch(1)["state"] == "whole"
        assert site.seed() == 1


def test_a_checkpoint_that_was_saved_among_the_copies_is_never_touched(far):
    with far({"every": 1, "keep": 1, **ALL}) as site:
        save(site.run, 1)
        site.await_only([1])

        Checkpointer(site.shelf).save(7, {"own": PerRank(1)}).wait()
        wait_until(lambda: "is no copy" in (site.report()["runs"][0]["error"] or ""))

        save(site.run, 2)
        assert site.ask("POST", "/-/sites/surveys", body=b'{"run": "s3://runs/run"}').status == 503
        assert site.listed() == [1, 7]


def test_a_command_counts_only_its_own_copies_in_a_store_that_a_trainer_fills(tmp_path):
    run, store = tmp_path / "run", tmp_path / "copies"

    with Checkpointer(run, keep=None, evaluate=Evaluation(store, every=2, keep=4)) as checkpointer:
        for step in range(1, 9):
            checkpointer.save(step, state_of(step)).wait()

    for step in (1, 3, 5, 7):
        command("copy", run, store, "--step", step)

    assert listed(next(store.iterdir())) == [2, 3, 4, 5, 6, 7, 8]


def test_a_site_that_is_cut_off_keeps_a_newer_copy_that_another_has_brought(far):
    with far({"steps": [1], **ALL}, variables=["FOREFEED_ATTEMPTS=1"]) as site:
        save(site.run, 1)
        site.await_only([1])

        site.link.down()
        site.pause()
        save(site.run, 2)
        command("copy", site.run, site.store)
        site.resume()

        # Each is a look, and the second follows whatever came of the first.
        for _ in range(2):
            site.ask("POST", "/-/sites/surveys", body=b'{"run": "s3://runs/run"}')

        assert site.listed() == [1, 2]


def test_a_copy_that_was_given_up_in_its_save_counts_once_another_has_finished_it(far, proxy):
    with far({"steps": [1]}) as site, Gate() as gate:
        proxy.inject(gate, method="PUT", path="/commit-")
        site.pause()

        with Checkpointer(site.run, evaluate=Evaluation(site.store, steps=[2])) as checkpointer:
            checkpointer.save(2, state_of(2))
            wait_until(lambda: list(site.shelf.glob("catalog/*.lease*")))

            site.resume()
            assert site.offers() == site.offers() == {}

            site.pause()
            gate.open()

        site.resume()
        assert site.offers()[2]["state"] == "whole"


def test_a_copy_that_anothers_schedule_has_dropped_is_not_brought_back(far):
    with far() as site:
        evaluation = Evaluation(site.store, every=1, keep=1)

        for step in (1, 2):
            with Checkpointer(site.run, evaluate=evaluation) as checkpointer:
                checkpointer.save(step, state_of(step)).wait()

            assert site.offers()[step]["state"] == "whole"

        assert site.offers()[1]["state"] == "absent"
        assert site.crossed_bytes() == site.report()["sites"][0]["copies"] == 0


@pytest.mark.parametrize("fault", [None, faults.corrupt(10), faults.answer(403, "AccessDenied")])
def test_a_large_file_starts_before_the_manifest_is_read_and_is_checked_all_the_same(far, fault):
    elements = 13 * 2**20

    with far() as site, Gate() as gate:
        save(site.run, 1, elements)
        site.link.inject(gate, path="manifest")
        if fault is not None:
            site.link.inject(fault, path="/weights-", skip=3)

        site.fetch(1, wait=0)
        wait_until(lambda: site.crossed_bytes() >= 8 * 2**20)
        gate.open()

        assert site.fetch(1)["state"] == "whole"
        assert Checkpointer(site.shelf).read()["weights"].equal(state_of(1, elements)["weights"])
        assert fault is not None or site.crossed_bytes() <= elements * 4 + 2 * 2**20
