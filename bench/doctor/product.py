"""Runs the checkout's command."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from bench.harness import environments
from bench.harness.errors import require


def forefeed(*words: str | int | Path) -> str:
    """What it prints. Commands that hand over to Python get this interpreter."""
    folder = environments.product_folder()
    command = [folder / "forefeed" / "bin" / "forefeed", *map(str, words)]
    variables = {
        "PYTHONPATH": str(folder),
        "_FOREFEED_PYTHON": sys.executable,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    require(done.returncode == 0, f"forefeed {words[0]}: {done.stderr.strip()}")

    return done.stdout


def doctor(*words: str | int | Path) -> dict[str, Any]:
    """The report of `forefeed doctor --json` with these paths and options."""
    return json.loads(forefeed("doctor", *words, "--json"))
