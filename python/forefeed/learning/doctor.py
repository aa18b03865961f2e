"""What every `forefeed learn` does: it takes examples from the doctor, and writes a model."""

import argparse
import contextlib
import importlib.util
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from forefeed.commands import as_command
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


def main(
    subject: str,
    learn: Callable[..., dict[str, Any]],
    tell: Callable[[dict[str, Any]], None],
    *path_options: str,
) -> None:
    """`learn` is given the paths, the destination, the seed, and then each of `path_options`."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("paths", nargs="+")
    names = [parser.add_argument(option, type=Path).dest for option in path_options]
    words = parser.parse_args()

    with as_command(f"learn {subject}"):
        fitting = learn(words.paths, words.out, words.seed, *(vars(words)[name] for name in names))

    if words.json:
        print(json.dumps(fitting, indent=2))
    else:
        tell(fitting)
        print(f"Use it with: forefeed doctor PATH --model {shlex.quote(str(words.out))}")
