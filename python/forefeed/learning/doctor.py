"""What every `forefeed learn` does: it takes examples from the doctor, and writes a model."""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from forefeed.errors import InvalidError


def require(*modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InvalidError(f"this needs {module}: pip install 'forefeed[learn]'")


@contextlib.contextmanager
def exported(option: str, words: list[str]) -> Iterator[Iterable[str]]:
    """The lines that `forefeed doctor OPTION FILE` writes. They come through a pipe, since they
    may be larger than the logs themselves."""
    reading, writing = os.pipe()
    command = [sys.executable, "-P", "-m", "_forefeed_command", "doctor"]

    with (
        tempfile.TemporaryFile("w+", errors="replace") as complaints,
        subprocess.Popen(
            [*command, f"{option}=/dev/fd/{writing}", *words],
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            pass_fds=[writing],
        ) as process,
    ):
        os.close(writing)

        try:
            with open(reading, encoding="utf-8") as lines:
                yield lines
        except BaseException:
            process.kill()
            raise

        if process.wait() != 0:
            complaints.seek(0)
            cause = complaints.read().partition("forefeed doctor: ")[2].partition("\n")[0]
            raise InvalidError(cause or f"the doctor ended with status {process.returncode}")


def check_destination(path: Path) -> None:
    """So that a slip of the hand costs neither the wait nor a file that is no model."""
    try:
        if path.exists() and path.stat().st_size > 0:
            with path.open("rb") as file:
                if b'"forefeed-' not in file.read(256):
                    raise InvalidError(f"{path} is there already, and is not a model")

        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InvalidError(f"writing {path}: {error.strerror}") from None


def write_model(model: dict[str, Any], path: Path) -> None:
    """An older model stays whole until the new one is."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")

    try:
        draft.write_text(json.dumps(model, separators=(",", ":"), allow_nan=False) + "\n")
        draft.replace(path)
    except OSError as error:
        raise InvalidError(f"writing {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
