"""Fixtures for all Python tests. No test can reach a real cloud, real keys or the user's cache."""

import collections
import gc
import os
import re
import socket

import pytest
from support.hadoop import PairedCluster
from support.hdfs import Gateway, HdfsFolder
from support.minio import QuickMinio
from support.programs import make_certificate
from support.servers import Proxy, WebServer

# Before PyTorch is imported. Its threads would spin while they wait for one that has no core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

STARTUP = os.path.join(os.path.dirname(__file__), "support", "startup")

# The tests that use `hdfs_cluster`. One that is missed here only takes longer.
SHARES_HDFS = re.compile(r"/test_(hdfs|factors)\.py::|::.*hdfs")

# Files of few tests, which take long all the same.
IS_LONG = re.compile(r"^tests/(examples|packaging)/|/test_(kills|cuts|transformers)\.py::")


def pytest_collection_modifyitems(items):
    """Long files go first, so that the test processes end together. Apart from those that are
    known to be long, a file's count of tests is a fair guess."""
    counts = collections.Counter(item.path for item in items)

    items.sort(key=lambda item: (not IS_LONG.search(item.nodeid), -counts[item.path]))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A file's tests stay together, except that those of HDFS all go to one process. Each process
    that got any would start four Java servers."""
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return "hdfs" if SHARES_HDFS.search(nodeid) else super()._split_scope(nodeid)

    return Scheduling(config, log) if config.getoption("dist") == "loadfile" else None


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks' imports make a million objects, which each full collection would visit."""
    gc.disable()

    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_unconfigure():
    """Triton reports its objects as leaks if they are still there at the exit."""
    gc.unfreeze()


def pytest_runtest_setup(item):
    """A GPU is the one thing that CI may lack."""
    if item.get_closest_marker("gpu") is not None:
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


def is_inherited_setting(name: str) -> bool:
    if name.startswith("FOREFEED_TEST_"):
        return False
    return name.startswith(("AWS_", "FOREFEED_")) or name.lower().endswith("_proxy")


@pytest.fixture(scope="session")
def dead_endpoint():
    """A loopback URL that refuses connections: its port is held, but nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


def isolate(monkeypatch, folder, endpoint):
    for name in filter(is_inherited_setting, list(os.environ)):
        monkeypatch.delenv(name)

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(folder / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(folder / "aws-credentials"))
    monkeypatch.setenv("FOREFEED_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))

    # Or each program that imports NumPy would start threads that spin.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_session(tmp_path_factory, dead_endpoint):
    """Covers the fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, tmp_path_factory.mktemp("private"), dead_endpoint)
        monkeypatch.setenv("PYTHONPATH", STARTUP, prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory, dead_endpoint):
    isolate(monkeypatch, tmp_path_factory.mktemp("private"), dead_endpoint)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with QuickMinio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def secure_minio(tmp_path_factory, certificate):
    """Speaks HTTPS, and lies in a region that the client has to find out."""
    with QuickMinio(tmp_path_factory.mktemp("minio"), certificate, region="eu-north-1") as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    """A new bucket, with the AWS variables set for it."""
    minio.set_variables(monkeypatch)
    made = minio.make_bucket()
    yield made
    made.remove()


@pytest.fixture
def secure_bucket(secure_minio, monkeypatch):
    secure_minio.set_variables(monkeypatch)
    made = secure_minio.make_bucket()
    yield made
    made.remove()


@pytest.fixture
def proxy(minio, bucket, monkeypatch):
    """Stands in front of `bucket`, and takes over AWS_ENDPOINT_URL."""
    with Proxy(minio.port) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


@pytest.fixture
def web(tmp_path_factory):
    """A plain HTTP server over the new, empty folder `web.folder`."""
    with WebServer(tmp_path_factory.mktemp("web")) as server:
        yield server


@pytest.fixture(scope="session")
def hdfs_cluster(tmp_path_factory, certificate):
    with PairedCluster(tmp_path_factory.mktemp("hdfs"), certificate) as cluster:
        yield cluster


def hdfs_folder(cluster, monkeypatch, secure):
    monkeypatch.setenv("HADOOP_USER_NAME", HdfsFolder.user)
    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.certificate.public))
    folder = HdfsFolder(cluster, secure)
    yield folder
    assert folder.leftovers() == []


@pytest.fixture
def hdfs_place(hdfs_cluster, monkeypatch):
    yield from hdfs_folder(hdfs_cluster, monkeypatch, secure=False)


@pytest.fixture
def secure_hdfs_place(hdfs_cluster, monkeypatch):
    yield from hdfs_folder(hdfs_cluster, monkeypatch, secure=True)


@pytest.fixture
def gateway(hdfs_place):
    """Stands in front of `hdfs_place`, and takes over its URLs."""
    cluster = hdfs_place.cluster

    with Gateway(cluster.ports[cluster.active]) as server:
        hdfs_place.root = f"webhdfs://127.0.0.1:{server.port}{hdfs_place.path}"
        yield server
