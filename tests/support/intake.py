"""Shows what the doctor reads in some files, through the program drive_intake."""

import json
import subprocess
from pathlib import Path

from support.programs import find_drive_program


def gather(*paths: Path) -> dict:
    command = [find_drive_program("drive_intake"), *paths]
    return json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=60).stdout
    )


def only_job(*paths: Path) -> dict:
    found = gather(*paths)

    assert (found["error"], found["caveats"], len(found["jobs"])) == (None, [], 1)
    return found["jobs"][0]


def fields(job: dict, rank: int, names: str, kinds: str = "") -> list[tuple]:
    """Those fields of a rank's operations, of all kinds unless some are given."""
    (found,) = (each for each in job["ranks"] if each["rank"] == rank)
    wanted = [each for each in found["operations"] if not kinds or each["kind"] in kinds.split()]

    return [tuple(each[name] for name in names.split()) for each in wanted]


def write(path: Path, content: str | bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
