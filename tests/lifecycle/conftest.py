"""Origins with cold stores."""

import pytest
from support.lifecycle import Estate
from support.places import BucketPlace, FolderPlace


def folder_place(folder):
    folder.mkdir()
    return FolderPlace(folder)


@pytest.fixture(autouse=True)
def no_grace(private_environment, monkeypatch):
    monkeypatch.setenv("FOREFEED_GRACE", "0s")


@pytest.fixture
def folders(tmp_path):
    return Estate(tmp_path, folder_place(tmp_path / "origin"), folder_place(tmp_path / "cold"))


@pytest.fixture
def buckets(tmp_path, minio, bucket, proxy):
    """Both are behind `proxy`."""
    cold = minio.make_bucket()
    yield Estate(tmp_path, BucketPlace(bucket), BucketPlace(cold))
    cold.remove()


@pytest.fixture(params=["folders", "buckets"])
def estate(request):
    return request.getfixturevalue(request.param)
