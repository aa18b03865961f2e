"""A folder of src/ includes only itself, the public headers and folders on lower rows."""

import posixpath
import re
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[1] / "src"

ROWS = [
    ["base"],
    ["format", "model", "device"],
    ["net", "transform"],
    ["store"],
    ["cache"],
    ["dataset", "namespace", "advice", "evidence"],
    ["cluster"],
    ["loader", "checkpoint", "array", "doctor"],
    ["sites", "lifecycle"],
    ["server", "mount"],
    ["cli"],
]
ROW_OF = {folder: row for row, folders in enumerate(ROWS) for folder in folders}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def forbidden_includes(folder: str, text: str) -> list[str]:
    forbidden = []

    for header in INCLUDE.findall(text):
        path = posixpath.normpath(f"{folder}/{header}" if header.startswith(".") else header)
        owner = path.split("/")[0]

        # The system has a net/ and a sys/ of its own.
        if owner != folder and (SOURCES / path).exists() and ROW_OF[owner] >= ROW_OF[folder]:
            forbidden.append(header)
    return forbidden


def test_every_folder_has_a_row():
    assert {path.name for path in SOURCES.iterdir()} <= set(ROW_OF)


def test_includes_point_downwards():
    files = sorted(SOURCES.rglob("*.[ch]"))
    faults = [
        f"{path.relative_to(SOURCES)} includes {header}"
        for path in files
        for header in forbidden_includes(path.relative_to(SOURCES).parts[0], path.read_text())
    ]

    assert files
    assert faults == []


@pytest.mark.parametrize(
    ("folder", "line", "is_forbidden"),
    [
        ("cache", '#include "store/store.h"', False),
        ("cache", '#include "cache/cache.h"', False),
        ("base", "#include <net/if.h>", False),
        ("store", '#include "cache/cache.h"', True),
        ("store", "#  include <cache/cache.h>", True),
        ("store", '#include "../cache/cache.h"', True),
        ("net", '#include "transform/image.h"', True),
    ],
)
def test_the_check_tells_good_includes_from_bad(folder, line, is_forbidden):
    assert bool(forbidden_includes(folder, line)) == is_forbidden
