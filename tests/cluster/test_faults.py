"""What must hold when members, etcd or the network fail. Each server is real, and has a network
namespace of its own; the clients are on the hub between them."""

import contextlib
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import forefeed as ff
import pytest
import safetensors.torch
import torch
from botocore.exceptions import BotoCoreError, ClientError
from forefeed.torch import Checkpointer, load_safetensors
from support import faults
from support.cluster import members_of, peer_key
from support.datasets import content_of, flip_byte, pack_numbered
from support.faults import wait_until
from support.loading import assert_whole_epoch, make_loader
from support.minio import Bucket, QuickMinio
from support.node import KEY
from support.ranks import run_ranks, start_fork_server
from support.servers import Proxy
from support.testbed import Testbed, await_membership, running
from support.watching import Metrics

MIB = 1 << 20
MEMBERS = 3

# Enough blocks that the busiest member has several.
DATA_BYTES = 20 * MIB
SAMPLE_BYTES = 64 << 10
CONTENT = content_of(0, DATA_BYTES)
WEIGHTS = torch.frombuffer(bytearray(CONTENT), dtype=torch.uint8)

# Whatever is not a block: charts, probes, headers and the acknowledgements of TCP.
CHATTER_BYTES = MIB // 2

# The stated 7 s, and as much again for a loaded machine. Without the limits on a hung member, the
# wait would be the stall time-out's 20 s.
DELAY_SECONDS_MAX = 14

FRESH_SECONDS = 1


@pytest.fixture(scope="module")
def testbed(tmp_path_factory):
    start_fork_server()

    with Testbed(tmp_path_factory.mktemp("testbed"), MEMBERS + 1, QuickMinio) as made:
        # The kernel would take whole blocks, and deliver them for a member that has died.
        for host in made.hosts:
            host.tune("wmem", "4096 16384 131072")

        yield made


@pytest.fixture(scope="module")
def origin(testbed, tmp_path_factory) -> Bucket:
    """Holds a dataset, a checkpoint and a plain object."""
    bucket = testbed.minio.make_bucket()
    bucket.put("object", CONTENT)

    with pytest.MonkeyPatch.context() as monkeypatch:
        testbed.minio.set_variables(monkeypatch)
        pack_numbered(f"{bucket.url}/train", DATA_BYTES // SAMPLE_BYTES, SAMPLE_BYTES)

        with Checkpointer(f"{bucket.url}/run", buffer_dir=tmp_path_factory.mktemp("saved")) as run:
            run.save(1, {"weights": WEIGHTS}).wait()
    return bucket


@pytest.fixture(autouse=True)
def settings(testbed, private_environment, monkeypatch):
    testbed.minio.set_variables(monkeypatch)
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))
    monkeypatch.setenv("FOREFEED_CACHE_SIZE", "0")
    yield
    testbed.network.restore()


@pytest.fixture
def members(testbed, origin):
    """Their lease outlasts a test and no block has a second replica, so no failure is softened."""
    made = testbed.members(MEMBERS, {"data": origin.url}, lease="5m", reactive=False)

    with running(made) as started:
        yield started


def lose_credentials(monkeypatch):
    """Those of the clients. Members that are running keep theirs."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "stranger")


def read_epoch(origin, member):
    with make_loader(ff.Dataset(f"{origin.url}/train", nodes=member.url), epochs=1) as loader:
        assert_whole_epoch(loader)
        return loader.stats()


def restore_from(bucket_url, nodes):
    state = {"weights": torch.zeros_like(WEIGHTS)}

    with Checkpointer(f"{bucket_url}/run", nodes=nodes) as run:
        assert run.load(state) == 1
    assert torch.equal(state["weights"], WEIGHTS)


def restore(origin, member):
    restore_from(origin.url, member.url)


def read_plainly(origin, member):
    assert member.get("data", "object") == CONTENT


def bytes_sent(hosts, work, *arguments):
    """By each host, while the work is done."""
    before = [host.sent_bytes for host in hosts]

    work(*arguments)
    return [host.sent_bytes - earlier for host, earlier in zip(hosts, before, strict=True)]


def busiest_first(members, job, origin):
    """Runs the job, which warms the cluster, and again to see who serves it."""
    job(origin, members[0])
    shares = bytes_sent([member.place for member in members], job, origin, members[0])

    return sorted(members, key=lambda member: -shares[members.index(member)])


def total(members, metric):
    return sum(Metrics(member)(metric) for member in members)


def kill(member):
    member.kill()


def pause(member):
    member.pause()


def cut_off(member):
    member.place.cut()


def strike_midway(victims, fault, job, *arguments):
    """Runs the job, and applies the fault once a victim is sending it blocks, over a link that is
    slowed until then. Returns how long the job went on afterwards."""
    marks = {victim.place: victim.place.sent_bytes + CHATTER_BYTES for victim in victims}

    def is_midway():
        return any(place.sent_bytes > mark for place, mark in marks.items())

    for place in marks:
        place.cap(2 * MIB)

    with ThreadPoolExecutor(1) as pool:
        under_way = pool.submit(job, *arguments)
        wait_until(lambda: under_way.done() or is_midway())
        assert not under_way.done(), under_way.exception()

        for victim in victims:
            fault(victim)

        began = time.monotonic()

        try:
            for place in marks:
                place.cap(None)

            under_way.result(faults.PATIENCE_SECONDS)
            return time.monotonic() - began
        finally:
            for victim in victims:
                victim.kill()


@pytest.mark.parametrize("fault", [kill, pause, cut_off])
@pytest.mark.parametrize("job", [read_epoch, restore])
def test_a_job_outlives_a_member(testbed, origin, members, monkeypatch, job, fault):
    """The member that is killed is the only one that the client was told of."""
    lose_credentials(monkeypatch)
    victim, other, _ = busiest_first(members, job, origin)
    seed = victim if fault is kill else other
    fetched_bytes = testbed.origin_host.sent_bytes

    with pytest.warns(match=f"{victim.url} cannot be used"):
        assert strike_midway([victim], fault, job, origin, seed) < DELAY_SECONDS_MAX

    # Only the victim had these blocks, and only members may ask the origin.
    assert testbed.origin_host.sent_bytes - fetched_bytes > MIB


def test_the_ranks_of_a_restore_outlive_a_member_whose_lease_ends(testbed, origin, monkeypatch):
    def restore_on_ranks(origin, member):
        run_ranks(2, restore_from, origin.url, member.url)

    with running(testbed.members(MEMBERS, {"data": origin.url}, lease="2s")) as members:
        lose_credentials(monkeypatch)
        victim, seed, _ = busiest_first(members, restore, origin)

        assert strike_midway([victim], pause, restore_on_ranks, origin, seed) < DELAY_SECONDS_MAX
        wait_until(lambda: victim.name not in members_of(seed))


def test_a_drain_makes_up_for_a_member_that_leaves_meanwhile(testbed, origin):
    """The weight gives the draining member nearly every block."""
    draining, leaving, staying = members = testbed.members(MEMBERS, {"data": origin.url})
    path = f"/-/cluster/draining/{draining.name}"
    draining.config["cluster"]["weight"] = 1000

    def read_all(member):
        for job in (read_plainly, read_epoch, restore):
            job(origin, member)

    with running(members):
        read_all(draining)
        draining.place.cap(10 * MIB)
        staying.call("PUT", path)

        wait_until(lambda: staying.call("GET", path)["done_blocks"] > 0)
        draining.place.cap(MIB // 4)
        leaving.process.terminate()

        wait_until(lambda: leaving.name not in members_of(draining))
        draining.place.cap(None)
        wait_until(lambda: staying.call("GET", path)["state"] == "done")

        assert draining.stop() == 0
        assert bytes_sent([testbed.origin_host], read_all, staying)[0] < 5 * MIB


@pytest.mark.parametrize(("job", "fault"), [(read_epoch, kill), (restore, kill), (restore, pause)])
def test_with_every_member_down_the_origin_is_read(origin, members, job, fault):
    with pytest.warns(match="cannot be used"):
        assert strike_midway(members, fault, job, origin, members[0]) < DELAY_SECONDS_MAX

    with pytest.warns(match="cannot be used"):
        job(origin, members[0])


@pytest.mark.filterwarnings("ignore:.*cannot be used")
@pytest.mark.parametrize("job", [read_epoch, restore])
def test_with_every_member_down_and_no_credentials_the_error_has_both_causes(
    origin, members, monkeypatch, job
):
    lose_credentials(monkeypatch)
    monkeypatch.setenv("FOREFEED_ATTEMPTS", "2")

    with pytest.raises(ff.Error, match="403") as caught:
        strike_midway(members, kill, job, origin, members[0])

    assert any(member.url in str(caught.value) for member in members)


def test_without_etcd_members_keep_their_places(testbed, origin, monkeypatch):
    def are_connected():
        return [member.call("GET", "/-/cluster")["etcd"]["connected"] for member in members]

    def read_through_each():
        for member, job in itertools.product(members, [read_epoch, read_plainly]):
            job(origin, member)

    with running(testbed.members(MEMBERS, {"data": origin.url}, lease="2s")) as members:
        lose_credentials(monkeypatch)
        testbed.etcd.kill()

        try:
            lease_end = time.monotonic() + 2
            wait_until(lambda: time.monotonic() > lease_end and not any(are_connected()))
            [fetched_bytes] = bytes_sent([testbed.origin_host], read_through_each)
        finally:
            with testbed.etcd_host.entered():
                testbed.etcd.start()

        # Members that had lost each other would each have fetched the dataset and the object.
        assert 2 * DATA_BYTES < fetched_bytes < 3 * DATA_BYTES

        wait_until(lambda: all(are_connected()))
        await_membership(members)


@pytest.mark.filterwarnings("ignore:.*cannot be used")
@pytest.mark.parametrize("job", [read_epoch, restore, read_plainly])
def test_a_block_that_is_damaged_on_the_wire_is_noticed(testbed, origin, monkeypatch, request, job):
    """The liar's weight gives it nearly every block."""
    honest, liar = members = testbed.members(2, {"data": origin.url})
    proxy = Proxy(liar.port, liar.place.address)

    with liar.place.entered():
        proxy.up()

    request.addfinalizer(proxy.down)
    liar.config["cluster"].update(advertise=proxy.url, weight=100)
    proxy.inject(faults.corrupt(SAMPLE_BYTES // 2), times=None, method="GET", path="/data/")

    with running(members):
        lose_credentials(monkeypatch)
        outcome = job(origin, honest)

        assert any(each.bytes > SAMPLE_BYTES // 2 for each in proxy.requests)
        assert total([honest], "forefeed_peer_damage_total") > 0
        assert job is not read_epoch or outcome["node_damage"] > 0


@pytest.mark.parametrize("job", [read_epoch, restore, read_plainly])
def test_a_block_that_is_damaged_in_a_members_folder_is_noticed(origin, members, monkeypatch, job):
    def blocks_of(member):
        files = (member.folder / "cache").glob("*/blocks/**/*")
        return [path for path in files if path.is_file() and path.stat().st_size > MIB]

    job(origin, members[0])

    # After a restart, nothing is left in RAM.
    for member in members:
        assert member.stop() == 0

    *others, victim = sorted(members, key=lambda member: len(blocks_of(member)))

    for path in blocks_of(victim):
        flip_byte(path, MIB)
    for member in members:
        member.start()

    await_membership(members)
    lose_credentials(monkeypatch)
    job(origin, others[0])

    assert total([victim], "forefeed_cache_repairs_total") > 0
    assert total(others, "forefeed_cache_repairs_total") == 0


def edition(number):
    """A file of three blocks, each byte of which tells its edition."""
    return safetensors.torch.save({"bytes": torch.full([5 * MIB], number, dtype=torch.uint8)})


class Watcher(threading.Thread):
    """Reads one object over and over, and notes when each read began and which editions it held.
    A read may break off when its edition goes."""

    def __init__(self, read):
        super().__init__()
        self.read = read
        self.sightings = []
        self.is_wanted = True

    def run(self):
        while self.is_wanted:
            began = time.monotonic()

            with contextlib.suppress(BotoCoreError, ClientError, ff.ChangedError):
                found = self.read()["bytes"]
                self.sightings.append((began, int(found.min()), int(found.max())))

    def has_read_since(self, moment):
        assert self.is_alive()
        return bool(self.sightings) and self.sightings[-1][0] > moment


@contextlib.contextmanager
def watching(members, url, key):
    watchers = [
        Watcher(lambda member=member: safetensors.torch.load(member.get("data", key)))
        for member in members
    ]
    watchers.append(Watcher(lambda: load_safetensors(f"{url}/{key}", nodes=members[-1].url)))

    for watcher in watchers:
        watcher.start()

    try:
        yield watchers
    finally:
        for watcher in watchers:
            watcher.is_wanted = False
        for watcher in watchers:
            watcher.join()


@pytest.mark.parametrize("are_apart", [False, True], ids=["together", "apart"])
def test_an_overwrite_shows_everywhere_in_time_and_never_in_part(testbed, origin, are_apart):
    key = f"changing-{os.urandom(4).hex()}.safetensors"
    mounts = {"data": {"url": origin.url, "fresh_for": f"{FRESH_SECONDS}s"}}
    due = {}

    def await_reads(moment):
        wait_until(lambda: all(watcher.has_read_since(moment) for watcher in watchers))

    origin.put(key, edition(0))

    # On slow links, there is always a read under way when an overwrite comes.
    for host in testbed.hosts:
        host.cap(40 * MIB)

    with (
        running(testbed.members(MEMBERS, mounts)) as members,
        watching(members, origin.url, key) as watchers,
    ):
        await_reads(0)

        for member in members if are_apart else []:
            member.place.cut(testbed.hosts)

        for number, writer in enumerate(members, start=1):
            tag = writer.put("data", key, edition(number))["ETag"]
            due[number] = time.monotonic() + FRESH_SECONDS

        # Just then the watchers may be waiting for a member that is out of reach.
        time.sleep(FRESH_SECONDS)
        for member in members:
            assert member.client.head_object(Bucket="data", Key=key)["ETag"] == tag

        await_reads(max(due.values()))
        testbed.network.restore()

    for watcher in watchers:
        for began, lowest, highest in watcher.sightings:
            assert lowest == highest
            assert all(lowest >= number for number, moment in due.items() if began > moment)


def test_a_node_with_the_wrong_secret_gets_nothing_and_is_given_nothing(testbed, origin, members):
    name = members[0].config["cluster"]["name"]
    cluster = {"name": name, "secret": "a guess", "weight": 1000}
    hosts = [testbed.origin_host, *(member.place for member in members)]

    with testbed.member(MEMBERS, {"data": origin.url}, cluster) as stranger:
        wait_until(lambda: all(each.call("GET", "/-/cluster")["strangers"] for each in members))
        received_bytes = stranger.place.received_bytes

        for member, job in itertools.product(members, [read_epoch, read_plainly]):
            job(origin, member)
            assert stranger.name not in members_of(member)

        assert stranger.place.received_bytes - received_bytes < CHATTER_BYTES
        assert total([stranger], "forefeed_mount_requests_total") == 0

        # Its chart is the newest, and would give it every block.
        for nodes in itertools.permutations([stranger.url, members[0].url]):
            with pytest.warns(match=f"{stranger.url} cannot be used .its cluster secret differs"):
                restore_from(origin.url, nodes)

        assert total([stranger], "forefeed_origin_bytes_total") < DATA_BYTES / 2

        # The members hold the object now, and yet it has to ask the origin for all of it.
        from_origin, *from_members = bytes_sent(hosts, read_plainly, origin, stranger)
        assert from_origin > DATA_BYTES
        assert sum(from_members) < CHATTER_BYTES

    for member in members:
        assert member.ask("HEAD", "/data/object", key=peer_key(name)).status == 200
        assert member.ask("GET", "/data/object", key=peer_key(name, "a guess")).status == 403
