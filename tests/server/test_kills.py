"""A node is killed, or loses its power, under load. What it acknowledged must hold afterwards, and
it must never serve a byte of another version or another object."""

import functools
import hashlib
import http.client
import itertools
import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import faults
from support.disks import LoopDisk
from support.effort import by_effort
from support.minio import QuickMinio
from support.node import Node, wait_until
from support.places import BucketPlace, FolderPlace

MIB = 1 << 20
PART_BYTES = 5 * MIB
SIZES = [100, 5000, 300_000, 2 * MIB + 777]
HEAD_BYTES = 64

WRITERS = 4
READERS = 2
KEYS_A_WRITER = 5
CHANGES_A_ROUND = 50

# Less than the objects take, in memory and on disk.
SMALL_CACHE = {"size": "16MiB", "memory": "8MiB"}

NOISE = random.Random(0).randbytes(2 * PART_BYTES)
ABSENT = None


def content_of(key, version):
    """A version is a number and a size. The head names them, and they choose the rest."""
    head = json.dumps([key, *version]).encode().ljust(HEAD_BYTES)
    start = int.from_bytes(hashlib.sha256(head).digest()) % (len(NOISE) - version[1])
    return head + NOISE[start : start + version[1] - HEAD_BYTES]


def version_of(key, content):
    version = tuple(json.loads(content[:HEAD_BYTES])[1:])
    is_whole = content == content_of(key, version)

    assert is_whole, f"{key} has wrong bytes under the head {content[:HEAD_BYTES]}"
    return version


def read_version(node, key):
    reply = node.ask("GET", f"/data/{key}")

    if reply.status not in (200, 404):
        raise RefusedError("GET", key, reply.body)
    return version_of(key, reply.body) if reply.status == 200 else ABSENT


def count_pending(node):
    return json.loads(node.ask("GET", "/-/status").body)["levels"]["pending_objects"]


class KeysPlace(BucketPlace):
    """A bucket, without the unfinished uploads that kills leave in it."""

    def everything(self):
        return self.bucket.keys()


class RefusedError(Exception):
    pass


class Load:
    """Each key has one writer, so its history is a line. It may be at any place from the last that
    was acknowledged to the last that was tried."""

    def __init__(self, node, proxy=None):
        self.node = node
        self.proxy = proxy
        self.keys = [f"w{i % WRITERS}/d{i % 3}/k{i}" for i in range(WRITERS * KEYS_A_WRITER)]
        self.history = {key: [ABSENT] for key in self.keys}
        self.acknowledged = dict.fromkeys(self.keys, 0)
        self.numbers = itertools.count()
        self.seeds = itertools.count()
        self.struck = threading.Event()

    def run_until(self, blow):
        """Strikes once enough changes have been acknowledged."""
        enough = sum(self.acknowledged.values()) + CHANGES_A_ROUND
        tasks = [functools.partial(self._change, self.keys[i::WRITERS]) for i in range(WRITERS)]
        tasks += [self._read] * READERS

        self.struck.clear()

        with ThreadPoolExecutor(len(tasks)) as pool:
            threads = [pool.submit(self._repeat, task, next(self.seeds)) for task in tasks]

            try:
                wait_until(
                    lambda: (
                        sum(self.acknowledged.values()) >= enough
                        or any(thread.done() for thread in threads)
                    )
                )
            finally:
                self.struck.set()
                blow()

        for thread in threads:
            thread.result()

        # What the node sent before it died may still take effect.
        if self.proxy is not None:
            self.proxy.wait_until_unused()

    def check_node(self):
        """Whichever way a change that was cut short has gone, it is settled from here on."""
        for key in self.keys:
            found = read_version(self.node, key)

            assert found in self.history[key][self.acknowledged[key] :], (key, self.history[key])
            self.history[key], self.acknowledged[key] = [found], 0

        listed = self.node.client.list_objects_v2(Bucket="data").get("Contents", [])
        sizes = {entry["Key"]: entry["Size"] for entry in listed if entry["Key"][-1] != "/"}
        assert sizes == {key: version[1] for key, version in self._present().items()}

    def check_origin(self, origin):
        wait_until(lambda: count_pending(self.node) == 0)

        names = set(origin.everything()) & set(self.keys)
        assert {key: version_of(key, origin.get(key)) for key in names} == self._present()

    def _present(self):
        return {key: line[-1] for key, line in self.history.items() if line[-1] is not ABSENT}

    def _repeat(self, task, seed):
        chance = random.Random(seed)

        try:
            while True:
                task(chance)
        except (OSError, http.client.HTTPException, RefusedError):
            if not self.struck.is_set():
                raise

    def _ask(self, method, target, body=None):
        headers = {"x-amz-content-sha256": "UNSIGNED-PAYLOAD"}
        reply = self.node.ask(method, f"/data/{target}", headers, body)

        if reply.status >= 300 or (method == "POST" and b"<Error>" in reply.body):
            raise RefusedError(method, target, reply.body)
        return reply

    def _change(self, keys, chance):
        key = chance.choice(keys)
        [kind] = chance.choices(["put", "delete", "parts"], [7, 2, 1])
        size = PART_BYTES + chance.choice(SIZES) if kind == "parts" else chance.choice(SIZES)
        version = ABSENT if kind == "delete" else (next(self.numbers), size)

        self.history[key].append(version)

        if kind == "delete":
            self._ask("DELETE", key)
        elif kind == "put":
            self._ask("PUT", key, content_of(key, version))
        else:
            self._put_parts(key, content_of(key, version))

        self.acknowledged[key] = len(self.history[key]) - 1

    def _put_parts(self, key, content):
        begun = self._ask("POST", f"{key}?uploads").body.decode()
        target = f"{key}?uploadId={re.search('<UploadId>(.*?)<', begun)[1]}"
        parts = ""

        for number, part in enumerate([content[:PART_BYTES], content[PART_BYTES:]], 1):
            etag = self._ask("PUT", f"{target}&partNumber={number}", part).headers["etag"]
            parts += f"<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>"

        document = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"
        self._ask("POST", target, document.encode())

    def _read(self, chance):
        key = chance.choice(self.keys)
        earliest = self.acknowledged[key]
        found = read_version(self.node, key)

        assert found in self.history[key][earliest:], (key, earliest, self.history[key])


def make_node(folder, origin, writes, **config):
    mount = {"url": origin.root, "writes": writes, "fresh_for": "1h"}
    cache = {"dir": str(folder / "cache"), **SMALL_CACHE}
    return Node(folder, {"data": mount}, **{"cache": cache, **config})


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    """One of their own, since MinIO shows a bucket's unfinished uploads in all others too."""
    with QuickMinio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def disk(tmp_path):
    with LoopDisk(tmp_path, 512 * MIB) as made:
        yield made


def cut_power(node, disk):
    disk.cut_power()
    node.kill()


@pytest.mark.parametrize("writes", ["through", "back"])
@pytest.mark.parametrize("store", ["minio", "folder"])
def test_kills_under_load(tmp_path, bucket, proxy, folder, store, writes):
    origin = KeysPlace(bucket) if store == "minio" else FolderPlace(folder)

    with make_node(tmp_path / "node", origin, writes) as node:
        load = Load(node, proxy)

        # The second kill strikes a node that has recovered from one.
        for _ in range(by_effort(2, 3)):
            load.run_until(node.kill)
            node.start()
            load.check_node()

        load.check_origin(origin)
        load.check_node()


def test_kills_while_the_origin_takes_no_writes(tmp_path, bucket, proxy):
    origin = KeysPlace(bucket)

    with make_node(tmp_path / "node", origin, "back") as node:
        load = Load(node, proxy)

        load.run_until(node.kill)
        proxy.inject(faults.answer(403, "AccessDenied"), method="PUT", times=None)

        for _ in range(2):
            node.start()
            load.check_node()
            load.run_until(node.kill)

        node.start()
        load.check_node()
        assert count_pending(node) > 0

        node.kill()
        proxy.reset()
        node.start()
        load.check_origin(origin)


def test_a_power_cut_under_the_buffer_and_the_cache(tmp_path, bucket, proxy, disk):
    origin = KeysPlace(bucket)
    cache = {"dir": str(disk.path / "cache"), **SMALL_CACHE}
    buffer = str(disk.path / "buffer")

    with make_node(tmp_path / "node", origin, "back", cache=cache, buffer_dir=buffer) as node:
        load = Load(node, proxy)

        # In the second round, what was acknowledged is nowhere but in the buffer.
        for _ in range(2):
            load.run_until(lambda: cut_power(node, disk))
            disk.reboot()
            proxy.inject(faults.answer(403, "AccessDenied"), method="PUT", times=None)
            node.start()
            load.check_node()

        assert count_pending(node) > 0
        proxy.reset()
        load.check_origin(origin)


def test_a_power_cut_under_a_folder_that_is_written_through(tmp_path, disk):
    origin = FolderPlace(disk.path)

    with make_node(tmp_path / "node", origin, "through") as node:
        load = Load(node)

        for _ in range(2):
            load.run_until(lambda: cut_power(node, disk))
            disk.reboot()
            node.start()
            load.check_node()

        load.check_origin(origin)


def test_a_full_buffer_refuses_writes_and_keeps_those_it_has(tmp_path, bucket, proxy, disk):
    origin = KeysPlace(bucket)
    buffer = str(disk.path / "buffer")
    first, second = (0, MIB), (1, 3 * MIB)

    proxy.inject(faults.answer(403, "AccessDenied"), method="PUT", times=None)

    with make_node(tmp_path / "node", origin, "back", buffer_dir=buffer) as node:
        node.put("data", "kept", content_of("kept", first))
        disk.fill(spare_bytes=MIB)

        for key in ["kept", "new"]:
            reply = node.ask("PUT", f"/data/{key}", body=content_of(key, second))
            assert reply.status >= 500
            assert b"buffer" in reply.body and b"No space left" in reply.body

        # The refused writes have given their room back.
        node.put("data", "small", content_of("small", (2, 5000)))
        node.kill()
        ballast = disk.fill()

        node.start()
        assert read_version(node, "kept") == first
        assert read_version(node, "new") is ABSENT

        # Delivering is what makes room, so it must need none.
        proxy.reset()
        wait_until(lambda: count_pending(node) == 0)
        assert origin.everything() == ["kept", "small"]
        assert version_of("kept", origin.get("kept")) == first

        ballast.unlink()
        node.put("data", "new", content_of("new", second))

    assert version_of("new", origin.get("new")) == second
