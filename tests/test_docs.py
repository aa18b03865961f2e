"""The manual names everything that a user can set or read, and its links lead somewhere."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import forefeed as ff
import pytest
from forefeed.torch import Checkpointer
from support.datasets import pack_numbered

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def test_every_variable_option_and_counter_is_in_the_manual(tmp_path):
    overview = subprocess.check_output([sys.executable, "-m", "forefeed", "--help"], text=True)
    variables = re.findall(r"FOREFEED_\w+", overview)
    options = set(inspect.signature(ff.Loader).parameters) - {"dataset", "unknown"}
    options |= set(inspect.signature(Checkpointer).parameters) - {"url", "unknown"}
    counters = ff.Loader(pack_numbered(tmp_path, 1), 1).stats() | Checkpointer(tmp_path).stats()

    options |= set(inspect.signature(ff.Array).parameters) - {"url", "tensor", "unknown"}
    counters |= ff.Array.create(tmp_path / "array.npy", 1, "u1").stats()

    assert variables
    assert [name for name in (*variables, *options, *counters) if f"`{name}" not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
