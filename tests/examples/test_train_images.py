"""examples/train_images.py under torchrun, with two ranks and real MinIO: killed and resumed, it
reaches the weights of an unbroken run."""

import contextlib
import io
import os
import re
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import forefeed as ff
import numpy as np
import pytest
import torch
from forefeed.torch import Checkpointer
from support.programs import REPOSITORY
from support.ranks import run_script

Image = pytest.importorskip("PIL.Image")

SCRIPT = REPOSITORY / "examples/train_images.py"
TORCHRUN = Path(__file__).with_name("loopback_torchrun.py")
COLOURS = {"blue": (70, 90, 170), "green": (80, 160, 80), "grey": (120, 120, 120)}
PICTURES = 999  # no multiple of the global batch, so that each epoch ends with a padded step
RANKS = 2
BATCH_SIZE = 8
SIDE = 32
EPOCHS = 5
STEPS_IN_EPOCH = -(-PICTURES // (RANKS * BATCH_SIZE))
SAVE_EVERY = 15
KILL_STEP = 90
RUN_SECONDS = 240

# The ranks inherit torchrun's imports, which take longer than the training.
FORKED = ["--start-method=fork", "--run-path"]


def draw_picture(random, colour) -> bytes:
    pixels = random.normal(colour, 50, size=(48, 64, 3)).clip(0, 255).astype(np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG")
    return encoded.getvalue()


def pack_pictures(folder: Path, url: str, count: int, seed: int) -> None:
    random = np.random.default_rng(seed)

    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)

        for number in range(count // len(COLOURS)):
            (folder / name / f"{number}.jpg").write_bytes(draw_picture(random, colour))

    command = [sys.executable, "-m", "forefeed", "pack", folder, url, "--class-folders"]
    subprocess.run([*command, "--shard-size", "500KB"], check=True, capture_output=True)


def children_of(parent: int) -> list[int]:
    children = []

    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent}\n" in status.read_text(errors="replace"):
                children.append(int(status.parent.name))
    return children


def kill(launcher: subprocess.Popen) -> None:
    """torchrun gives each rank a session of its own, so no process group covers them all."""
    if launcher.poll() is not None:
        return

    for process in [launcher.pid, *children_of(launcher.pid)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


def words_for(url: str, checkpoints: str, *options: str) -> list[str]:
    """torchrun's command line. The options are its own."""
    words = [f"--nproc-per-node={RANKS}", *options]
    words += [str(SCRIPT), url, f"--checkpoints={checkpoints}", f"--save-every={SAVE_EVERY}"]

    return [*words, f"--epochs={EPOCHS}", f"--batch-size={BATCH_SIZE}", f"--size={SIDE}"]


def train(url: str, checkpoints: str, *options: str, kill_at: str | None = None) -> tuple[int, str]:
    """Runs to the end, or until a line holds `kill_at`. Returns the exit status and output."""
    output = ""

    with subprocess.Popen(
        [sys.executable, TORCHRUN, *words_for(url, checkpoints, *options)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as launcher:
        deadline = threading.Timer(RUN_SECONDS, kill, [launcher])
        deadline.start()

        try:
            for line in launcher.stdout:
                output += line
                if kill_at and kill_at in line:
                    kill(launcher)
            launcher.wait()
        finally:
            deadline.cancel()
            kill(launcher)

    return launcher.returncode, output


def accuracy(weights: dict, url: str) -> float:
    example = runpy.run_path(str(SCRIPT))
    network = example["make_network"](len(COLOURS))
    network.load_state_dict(weights)

    data = ff.Dataset(url)
    image = ff.image(SIDE, crop="center", mean=example["MEAN"], std=example["STD"], dtype="float32")

    with example["Loader"](data, len(data), {"jpg": image, "cls": ff.integer()}) as loader:
        batch = next(iter(loader))
        return float((network(batch["jpg"]).argmax(1) == batch["cls"]).float().mean())


def test_a_killed_run_resumes_and_reaches_the_same_weights(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    url = f"{bucket.url}/train"
    pack_pictures(tmp_path / "train", url, PICTURES, seed=1)
    pack_pictures(tmp_path / "held-out", f"{bucket.url}/held-out", 90, seed=2)

    run_script(TORCHRUN, *words_for(url, f"{bucket.url}/unbroken", *FORKED))
    unbroken = Checkpointer(f"{bucket.url}/unbroken").read()

    status, output = train(url, f"{bucket.url}/broken", *FORKED, kill_at=f"step {KILL_STEP}:")
    assert status == -signal.SIGKILL, output

    status, output = train(url, f"{bucket.url}/broken")
    assert status == 0, output
    resumed = Checkpointer(f"{bucket.url}/broken").read()

    # The kill may have cut the last save short, but not the one before it.
    saved_step = int(re.search(r"starting after step (\d+) ", output)[1])
    printed_steps = [int(step) for step in re.findall(r"step (\d+):", output)]

    assert KILL_STEP - SAVE_EVERY <= saved_step < EPOCHS * STEPS_IN_EPOCH
    assert saved_step % STEPS_IN_EPOCH != 0
    assert printed_steps[0] == saved_step + SAVE_EVERY
    assert printed_steps[-1] == EPOCHS * STEPS_IN_EPOCH

    assert resumed["loader"] == unbroken["loader"]
    torch.testing.assert_close(resumed["model"], unbroken["model"], rtol=0, atol=0)
    assert accuracy(resumed["model"], f"{bucket.url}/held-out") > 0.9
