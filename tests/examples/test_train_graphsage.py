"""examples/train_graphsage.py learns from features that are larger than its cap on memory."""

import importlib
import re
import subprocess
import sys

import pytest
from support.programs import REPOSITORY, missing

CAP_BYTES = 2**30

# Chance gives 0.125, and a node's own features at best 0.6.
ACCURACY_MIN = 0.85


@pytest.fixture
def capped(monkeypatch):
    """The start of a command that runs under the cap from its first instruction."""
    monkeypatch.syspath_prepend(REPOSITORY)
    memory_cap = importlib.import_module("bench.harness.memory_cap")

    if obstacle := memory_cap.obstacle():
        missing(f"the right to make a cgroup: {obstacle}")

    with memory_cap.capped_group(CAP_BYTES) as members:
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', members]


def train(prefix, *arguments):
    """The accuracy, the bytes read and the size of the features."""
    command = [*prefix, sys.executable, REPOSITORY / "examples/train_graphsage.py", *arguments]
    output = subprocess.check_output(command, text=True, timeout=300)
    figures = re.search(r"accuracy (\S+)\nread (\S+) bytes, of features that take (\S+)", output)

    return [float(figure.replace(",", "")) for figure in figures.groups()]


def test_it_learns_under_a_cap_smaller_than_its_features(capped, tmp_path):
    accuracy, read_bytes, feature_bytes = train(capped, tmp_path / "graph")

    assert accuracy > ACCURACY_MIN
    assert feature_bytes > CAP_BYTES
    assert read_bytes > CAP_BYTES


@pytest.mark.gpu
def test_it_learns_on_a_gpu(tmp_path):
    accuracy, _, _ = train([], tmp_path / "graph", "--device=cuda", "--nodes=32768")

    assert accuracy > ACCURACY_MIN
