"""A copy is cut off at each of its stages in turn, and a site runs out of room."""

import shutil
import subprocess

import pytest
from forefeed.torch import load_safetensors
from support.disks import LoopDisk
from support.far_site import FarSite
from support.faults import Gate, wait_until
from support.ranks import Job
from support.saves import COMMAND, PART_BYTES, SMALL, command, listed, loaded_seed, save, state_of
from support.servers import Proxy

FOUR_PARTS = PART_BYTES - SMALL
FILE_BYTES = FOUR_PARTS * 4
EVERY_STEP = {"every": 1, "keep": 1, "tensors": ["*"]}

# With one connection, one part crosses while another is being written.
LOST_BYTES_MAX = 2 * PART_BYTES

# A request's method, what its path has, and how many of its kind go before it.
READS = [
    ("GET", "prefix=run%2Fstep-", 0),
    ("GET", "manifest.json", 0),
    ("GET", "/weights-", 0),
    ("GET", "/weights-", 7),
    ("GET", "/other-", 0),
]

# The same, and whether the store has carried it out.
WRITES = [
    ("PUT", ".copy", True),
    ("POST", "uploads", True),
    ("PUT", "partNumber=3", False),
    ("PUT", "partNumber=4", True),
    ("POST", "uploadId", False),
    ("POST", "uploadId", True),
    ("PUT", "source.json", True),
    ("PUT", "manifest.json", True),
    ("PUT", "/commit-", False),
    ("PUT", "/commit-", True),
]


@pytest.fixture
def far(tmp_path, minio, bucket):
    return lambda schedule=EVERY_STEP, **site: FarSite(tmp_path, minio, bucket, schedule, **site)


@pytest.fixture
def disk(tmp_path_factory):
    with LoopDisk(tmp_path_factory.mktemp("loop"), 96 * 2**20) as made:
        yield made


def assert_no_leftovers(site):
    wait_until(lambda: not [name for name in site.names() if "partial" in name])
    wait_until(lambda: not list(site.folder.glob("buffer/*/.sites/*/*/step-*")))


def assert_tidy(site, step):
    site.await_only([step])
    assert_no_leftovers(site)

    assert site.seed() == step


def journalled_parts(site):
    return sum(each.read_text().count("receipt") for each in site.folder.rglob("journal"))


def cut_link(site, step):
    site.link.down()
    site.await_state(step, "failed")

    assert site.ask("POST", "/-/sites/surveys", body=b'{"run": "s3://runs/run"}').status == 503
    return site.link.up


def kill_site(site, _):
    site.kill()
    return site.start


@pytest.mark.parametrize("fault", [cut_link, kill_site])
def test_a_fault_at_each_stage_of_the_reading(far, fault):
    with far(None, connections=1, variables=["FOREFEED_ATTEMPTS=1"]) as site:
        for step, (method, path, skip) in enumerate(READS, 1):
            save(site.run, step, FOUR_PARTS, keep=1, grace=0)
            site.link.reset()

            with Gate() as gate:
                site.link.inject(gate, method=method, path=path, skip=skip)
                site.fetch(step, wait=0, tensors=["*"])
                gate.wait()
                mend = fault(site, step)

            assert step not in site.listed()
            mend()
            site.await_state(step)

            assert site.seed() == step
            assert site.crossed_bytes() <= FILE_BYTES + LOST_BYTES_MAX

        assert_no_leftovers(site)


def test_a_kill_while_it_merges(far, minio):
    store = minio.make_bucket()

    with far(EVERY_STEP | {"merge": True}, url=store.url) as site, Gate() as gate:
        site.link.inject(gate, method="PUT", path="model/model.safetensors")
        save(site.run, 1)
        gate.wait()

        assert site.offers()[1]["state"] == "coming"
        site.kill()
        assert store.keys_with("commit-") == []

        site.start()
        merged = load_safetensors(site.fetch(1)["model"])

        assert merged["weights"].equal(state_of(1)["weights"])
    store.remove()


def test_a_kill_before_or_after_each_write_to_a_bucket(bucket, minio, tmp_path, monkeypatch):
    """Here the command is the side that sends, and the link lies before the site."""
    run, site = tmp_path / "run", f"{bucket.url}/copies"

    with Proxy(minio.port) as link:
        monkeypatch.setenv("AWS_ENDPOINT_URL", link.url)

        for step, (method, path, after) in enumerate(WRITES, 1):
            words = [
                COMMAND,
                "checkpoint",
                "copy",
                run,
                site,
                "--tensors",
                "*",
                "--connections",
                "1",
            ]
            save(run, step, FOUR_PARTS, keep=1, grace=0)
            link.reset()

            with Gate(after) as gate:
                link.inject(gate, method=method, path=path)

                with subprocess.Popen(words, stdout=subprocess.DEVNULL) as copying:
                    gate.wait()
                    copying.kill()

            shelf = f"{site}/{bucket.keys()[0].split('/')[1]}"
            is_committed = path == "/commit-" and after
            assert (step in listed(shelf)) == is_committed

            # A copy that is whole keeps its tensors, and naming them again is warned of.
            folder = command("copy", *((run, site) if is_committed else words[3:]))["folder"]
            parts = [each for each in link.requests if "partNumber=" in each.path]

            assert loaded_seed(folder) == step
            assert len(parts) <= 4 + 2

    assert bucket.unfinished_uploads() == []


@pytest.mark.parametrize("resumes", [False, True])
def test_a_trainer_that_is_killed_leaves_nothing_to_offer(far, proxy, tmp_path, resumes):
    buffer = tmp_path / "buffer"

    with far() as site, Gate() as gate:
        site.await_booking()
        proxy.inject(gate, method="PUT", path="/commit-")

        with Job(None, save_with_buffer, site.run, buffer):
            gate.wait()
            wait_until(lambda: len(list(site.shelf.glob("*/*.safetensors"))) == 2)
            wait_until(
                lambda: any(b"stored" in each.read_bytes() for each in buffer.rglob("journal"))
            )

        assert (site.offers(), site.listed()) == ({}, [])
        crossed = site.crossed_bytes()

        if resumes:
            assert loaded_seed(site.run, buffer_dir=buffer) == 1
            assert_tidy(site, 1)
            assert site.crossed_bytes() == crossed
        else:
            save(site.run, 2)
            assert_tidy(site, 2)


def save_with_buffer(url, buffer):
    save(url, 1, buffer_dir=buffer)


def test_parts_that_the_journal_has_outlast_a_power_cut_at_the_site(far, disk):
    with far(url=disk.path / "copies", connections=1) as site, Gate() as gate:
        site.link.inject(gate, path="/weights-", skip=7)
        save(site.run, 1, FOUR_PARTS)
        gate.wait()

        wait_until(lambda: journalled_parts(site) >= 2)
        disk.cut_power()
        site.kill()
        disk.reboot()

        assert site.listed() == []
        site.start()
        assert_tidy(site, 1)
        assert site.crossed_bytes() <= FILE_BYTES + LOST_BYTES_MAX


def test_a_request_and_a_notice_outlast_a_kill(far):
    with far(None) as site, Gate() as gate:
        save(site.run, 1)
        site.link.inject(gate, path="manifest")
        site.post("notices", step=2, urgency={"severity": 1})

        assert site.fetch(1, wait=0, tensors=["*"])["state"] == "coming"
        gate.wait()
        site.kill()

        save(site.run, 2)
        site.start()
        site.await_only([1, 2])

        assert site.seed(1) == 1
        assert site.transfer(2)["urgent"]


def test_a_request_outlasts_a_restart_that_finds_the_sites_store_down(far, bucket):
    store = f"{bucket.url}/copies"

    with far(None, url=store, variables=["FOREFEED_ATTEMPTS=1"]) as site, Gate() as gate:
        save(site.run, 1)
        site.link.inject(gate, path="manifest")
        site.fetch(1, wait=0)
        gate.wait()
        site.kill()

        site.link.down()
        site.start()
        wait_until(lambda: any("cannot follow" in warning for warning in site.warnings()))

        site.link.up()
        site.await_state(1)


def test_an_upload_that_the_site_has_lost_starts_that_file_over(far):
    with far(connections=1) as site, Gate() as gate:
        site.link.inject(gate, path="/weights-", skip=5)
        save(site.run, 1, FOUR_PARTS)
        gate.wait()
        site.kill()

        shutil.rmtree(site.shelf)
        site.start()
        assert_tidy(site, 1)


def test_a_head_start_that_no_part_needs_does_not_block_the_link(far):
    """The head start is six parts long, and the journal says that those have crossed."""
    with far(None, connections=1) as site, Gate() as gate:
        save(site.run, 1, 7 * PART_BYTES // 4 - SMALL)
        site.link.inject(gate, path="/weights-", skip=12)
        site.fetch(1, wait=0)

        wait_until(lambda: journalled_parts(site) == 6)
        site.kill()

        shutil.rmtree(site.shelf)
        site.start()
        site.fetch(1, wait=0)
        site.await_state(1)


def test_a_full_disk_is_named_holds_no_save_up_and_passes(far, disk):
    with far(url=disk.path / "copies") as site:
        ballast = disk.fill(spare_bytes=PART_BYTES)
        save(site.run, 1, FOUR_PARTS, keep=1)
        save(site.run, 2, FOUR_PARTS, keep=1)

        error = site.await_state(2, "failed")["error"]

        assert "site west" in error and "No space left on device" in error
        assert "full" in site.report()["sites"][0]["error"]
        assert any("No space left" in warning for warning in site.warnings())
        assert (listed(site.run), site.listed()) == ([2], [])

        ballast.unlink()
        assert_tidy(site, 2)
        assert site.report()["sites"][0]["error"] is None
        site.stop()


def test_a_site_of_one_copys_size_drops_the_old_for_the_new_but_not_in_vain(far):
    with far(size="6000") as site:
        for step in (1, 2):
            save(site.run, step)
            assert_tidy(site, step)

        save(site.run, 3, 2 * SMALL)

        assert "it is full: the copy needs 8" in site.await_state(3, "failed")["error"]
        assert site.offers()[2]["state"] == "whole"
