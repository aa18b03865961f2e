"""Saves that are cut short, and checks of what they leave behind."""

import contextlib
import ctypes
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import forefeed
import torch
from forefeed.torch import Checkpointer, PerRank
from support.faults import Gate, wait_until
from support.ranks import Job

# The package's own program, without the start of an interpreter before it.
COMMAND = Path(forefeed.__file__).parent / "bin" / "forefeed"

PART_BYTES = 8 * 2**20
SMALL = 1000
TWO_PARTS = PART_BYTES // 4 + SMALL


def state_of(seed, elements=SMALL, rank=0):
    """It makes two files. No two seeds have a value in common, so a mixture shows."""
    weights = torch.arange(elements, dtype=torch.int32) * 1000 + seed
    return {"weights": weights, "own": PerRank(torch.full([5], seed + rank / 2)), "seed": seed}


def save(url, step, elements=SMALL, seed=None, rewind=False, **options):
    state = state_of(step if seed is None else seed, elements)
    Checkpointer(url, **options).save(step, state, rewind=rewind).wait()


def seed_of(state):
    """Fails unless every bit of what was read belongs to one seed."""
    expected = state_of(state["seed"], len(state["weights"]))

    assert torch.equal(state["weights"], expected["weights"])

    # What each rank keeps for itself is not read at another world size.
    assert state["own"] is None or torch.equal(state["own"], expected["own"].value)
    return state["seed"]


def loaded_seed(url, step=None, **options):
    with Checkpointer(url, **options) as checkpointer:
        state = checkpointer.read(step)
    return None if state is None else seed_of(state)


def command(*words):
    result = subprocess.run(
        [COMMAND, "checkpoint", *map(str, words), "--json"], capture_output=True, text=True
    )

    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return json.loads(result.stdout)


def listed(url):
    return [each["step"] for each in command("list", url)["checkpoints"]]


def names_in(folder):
    """Of all files and folders."""
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


def steps_in(names):
    """The step of each attempt that has left a trace."""
    attempts = {found[0] for name in names if (found := re.search(r"step-\d+-\w{16}", name))}
    return sorted(int(attempt.split("-")[1]) for attempt in attempts)


def assert_only(steps, names):
    assert steps_in(names) == steps, names
    assert sum("catalog/commit-" in name for name in names) == len(steps), names
    assert not [name for name in names if re.search(r"partial|\.retired|\.lease", name)]


def assert_bucket_has_only(steps, bucket):
    assert_only(steps, bucket.keys())
    assert bucket.unfinished_uploads() == []


def await_local_copies(folder, step, count=1):
    def stored():
        journals = Path(folder).rglob(f"step-{step:08}-*/journal")
        return sum(b'"stored"' in journal.read_bytes() for journal in journals)

    wait_until(lambda: stored() >= count)


def hash_of(text):
    """As the buffer names its folders."""
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return f"{function(text.encode(), ctypes.c_size_t(len(text))):016x}"


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@contextlib.contextmanager
def held_save(server, buffer, url, step, elements=SMALL, *, after=False, **rule):
    """Another process's save, with its local copy made, at the request that the rule describes."""
    with Gate(after) as gate:
        server.inject(gate, **rule)

        with Job(None, _save_with_buffer, url, step, elements, buffer) as job:
            gate.wait()
            await_local_copies(buffer, step)
            yield job, gate


def _save_with_buffer(url, step, elements, buffer):
    save(url, step, elements, buffer_dir=buffer)


def cut_save(server, *arguments, **options):
    """Kills such a save."""
    with held_save(server, *arguments, **options):
        pass
    server.reset()
