"""A pass that scripts/tidy remembers never hides a fault."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

TIDY = Path(__file__).parents[2] / "scripts" / "tidy"
CLANG_TIDY = "clang-tidy-14"
SETTINGS = "Checks: '-*,{}'\nWarningsAsErrors: '*'\n"
SOURCE = '#include "a b.h"\nint share(int n) { if (n) return n / (PARTS - FEWER); return 0; }\n'


def write_project(folder, parts=2, fewer=0, checks="clang-analyzer-core.*"):
    (folder / "src").mkdir(exist_ok=True)
    (folder / ".clang-tidy").write_text(SETTINGS.format(checks))
    (folder / "src" / "a b.h").write_text(f"#define PARTS {parts}\n")
    (folder / "src" / "share.c").write_text(SOURCE)

    file = str(folder / "src" / "share.c")
    command = f"cc -DFEWER={fewer} -o share.o -c {file}"
    entry = {"directory": str(folder), "file": file, "command": command}
    (folder / "compile_commands.json").write_text(json.dumps([entry]))


def tidy(folder):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    words = [TIDY, CLANG_TIDY, ".", "1", "src/share.c"]
    result = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)

    return result.returncode, result.stdout.startswith("1 of 1")


@pytest.mark.skipif(
    shutil.which(CLANG_TIDY) is None and "CI" not in os.environ, reason=f"needs {CLANG_TIDY}"
)
def test_a_change_to_a_header_a_flag_or_the_settings_is_checked_again(tmp_path):
    write_project(tmp_path)

    assert tidy(tmp_path) == (0, False)
    assert tidy(tmp_path) == (0, True)

    for fault in ({"parts": 0}, {"parts": 0}, {"fewer": 2}, {"checks": "readability-braces-*"}):
        write_project(tmp_path, **fault)

        assert tidy(tmp_path) == (1, False)
