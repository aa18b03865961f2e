"""The examples run beside other tests."""

import pytest


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """PyTorch's threads spin while they wait for one that has no core."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
