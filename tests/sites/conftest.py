"""The two kinds of site, for a file whose `run` fixture sets the clients up."""

import pytest
from support.evaluating import site_node


@pytest.fixture
def node(run, bucket, tmp_path, monkeypatch):
    with site_node(tmp_path, bucket, monkeypatch) as node:
        yield node


@pytest.fixture(params=["node", "store"])
def site(request, tmp_path):
    return request.getfixturevalue("node").url if request.param == "node" else tmp_path / "site"
