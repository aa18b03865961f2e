"""boto3 reads a checkpoint's files by the origin's keys, through a node that has a copy."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from forefeed.torch import Checkpointer
from support.far_site import FarSite
from support.faults import Gate, wait_until


@pytest.fixture
def far(tmp_path, minio, bucket):
    return lambda **schedule: FarSite(tmp_path, minio, bucket, {"every": 1, **schedule})


def save_weights(site, bucket):
    """Returns the file's key and its bytes."""
    small = {f"bias{number}": torch.rand(number) for number in range(40)}
    state = {"model": {**small, "table": torch.rand(3_000_000)}, "average": torch.rand(1_500_000)}

    Checkpointer(site.run).save(1, state).wait()

    [key] = bucket.keys_with("weights-")
    return key, bucket.get(key)


def assert_ranges_are_right(site, key, content):
    generator = random.Random(0)

    for _ in range(30):
        first = min(int(2 ** generator.uniform(0, 24.2)), len(content) - 1)
        last = first + int(2 ** generator.uniform(0, 23))

        assert site.get("runs", key, Range=f"bytes={first}-{last}") == content[first : last + 1]


def test_a_whole_copy_serves_the_origins_file_with_the_origins_etag(far, bucket):
    with far() as site:
        key, content = save_weights(site, bucket)
        site.await_state(1)
        crossed = site.crossed_bytes()

        reply = site.client.get_object(Bucket="runs", Key=key)

        assert reply["Body"].read() == content
        assert reply["ETag"] == bucket.client.head_object(Bucket=bucket.name, Key=key)["ETag"]

        assert_ranges_are_right(site, key, content)
        assert site.crossed_bytes() == crossed
        assert site.transfer(1)["waited"] == 0


def test_what_a_copy_lacks_comes_from_the_origin(far, bucket):
    with far(tensors=["model.table", "model.bias?"]) as site:
        key, content = save_weights(site, bucket)
        site.await_state(1)
        crossed = site.crossed_bytes()

        assert site.get("runs", key, Range="bytes=1000000-11000000") == content[1000000:11000001]
        assert site.crossed_bytes() == crossed

        assert site.get("runs", key) == content
        assert_ranges_are_right(site, key, content)


def test_a_reader_joins_a_copy_that_is_on_its_way(far, bucket):
    with far() as site, Gate() as gate, ThreadPoolExecutor(1) as pool:
        site.link.inject(gate, method="GET", path="manifest")
        key, content = save_weights(site, bucket)
        gate.wait()

        reading = pool.submit(site.get, "runs", key)
        wait_until(lambda: site.transfer(1)["urgent"])
        gate.open()

        assert reading.result() == content
        assert site.crossed_bytes() <= len(content)


def test_a_damaged_copy_gives_no_wrong_byte_and_is_made_anew(far, bucket):
    with far() as site:
        key, content = save_weights(site, bucket)
        site.await_state(1)

        [file] = site.shelf.glob("*/weights-*")
        file.write_bytes(content[:9_000_000] + b"damage" + content[9_000_006:])

        assert site.get("runs", key) == content
        assert any("tensor model.table is damaged" in each for each in site.warnings())

        assert site.fetch(1)["state"] == "whole"
        assert file.read_bytes() == content
