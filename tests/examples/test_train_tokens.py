"""examples/train_tokens.py learns from a mixture on MinIO, and resumes exactly."""

import random
import re
import subprocess
import sys

from support.programs import REPOSITORY
from support.ranks import run_script
from support.tokens import write_megatron

SCRIPT = REPOSITORY / "examples/train_tokens.py"
VOCABULARY = 32


def run_in_new_python(*words):
    return subprocess.check_output([sys.executable, *words], text=True, timeout=300)


def make_documents(stride):
    """Each counts up by `stride`, from anywhere."""
    generator = random.Random(stride)
    starts = generator.choices(range(VOCABULARY), k=200)

    return [
        [[(start + stride * n) % VOCABULARY for n in range(generator.randint(5, 60))]]
        for start in starts
    ]


def test_it_learns_and_a_resumed_run_takes_the_same_steps(bucket, tmp_path):
    for stride in (1, 3):
        write_megatron(tmp_path / f"by-{stride}", make_documents(stride))

    for path in tmp_path.iterdir():
        bucket.put(path.name, path.read_bytes())

    def losses(checkpoint, steps, run=run_script):
        arguments = [f"{bucket.url}/by-1=0.9", f"{bucket.url}/by-3=0.1", "--seq-len=32"]
        arguments += [f"--vocabulary={VOCABULARY}", f"--steps={steps}"]
        output = run(SCRIPT, *arguments, "--checkpoint", tmp_path / checkpoint)

        return list(map(float, re.findall(r"loss (\S+)", output)))

    unbroken = losses("unbroken.pt", 40)

    assert unbroken[-1] < unbroken[0] / 3
    assert losses("broken.pt", 17) + losses("broken.pt", 40, run_in_new_python) == unbroken
