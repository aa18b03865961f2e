"""An object that must be restored first says so everywhere. MinIO has no archive class, so its
answer is injected."""

import errno

import forefeed as ff
import pytest
from support.command import forefeed
from support.datasets import pack_numbered
from support.faults import answer
from support.mounts import Mount, require_fuse
from support.node import KEY, Node, code_in

SHARD = "it's/shard-000000.tar"


@pytest.fixture
def advice(bucket, proxy):
    pack_numbered(f"{bucket.url}/it's", 2)
    proxy.reset()
    proxy.inject(answer(403, "InvalidObjectState"), times=None, method="GET", path="shard-")
    return f"aws s3api restore-object '--bucket={bucket.name}' '--key=it'\\''s/shard-000000.tar'"


def reads(proxy):
    return [each.range for each in proxy.requests if each.method == "GET" and "shard-" in each.path]


def test_a_loader_and_a_command(bucket, proxy, advice):
    with pytest.raises(ff.ArchivedError) as caught:
        next(iter(ff.Loader(ff.Dataset(f"{bucket.url}/it's"), 2)))

    assert advice in str(caught.value)
    assert "attempts" not in str(caught.value)
    assert advice in forefeed("verify", f"{bucket.url}/it's", code=1).stderr


def test_the_gateway_and_its_clients(bucket, proxy, advice, tmp_path, monkeypatch):
    monkeypatch.setenv("FOREFEED_KEY", ":".join(KEY))

    with Node(tmp_path / "node", {"data": bucket.url}) as node:
        reply = node.ask("GET", "/data/it%27s/shard-000000.tar")
        assert (reply.status, code_in(reply), len(reads(proxy))) == (403, "InvalidObjectState", 1)

        with pytest.raises(ff.ArchivedError) as caught:
            ff.Dataset(f"{bucket.url}/it's", nodes=[node.url])[0]

        assert advice in str(caught.value)
        assert len(reads(proxy)) == 2

        proxy.reset()
        assert node.get("data", SHARD) == bucket.get(SHARD)


def test_the_mount(bucket, advice, tmp_path):
    require_fuse()
    (tmp_path / "mount").mkdir()
    mount = Mount(bucket.url, tmp_path / "mount")

    try:
        mount.wait_until_ready()

        with pytest.raises(OSError) as caught:
            (mount / SHARD).read_bytes()
    finally:
        mount.close()

    assert caught.value.errno == errno.ENODATA
    assert advice in mount.errors
