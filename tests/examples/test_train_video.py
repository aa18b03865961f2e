"""examples/train_video.py learns something that only the order of the frames tells."""

import os
import re
import subprocess
import sys

import pytest
from support.media import H264, ffmpeg
from support.programs import REPOSITORY
from support.ranks import run_script

pytest.importorskip("torch")


def test_it_tells_fading_in_from_fading_out(tmp_path, monkeypatch):
    for way in ("in", "out"):
        folder = tmp_path / "clips" / way
        folder.mkdir(parents=True)
        ffmpeg(f"-f lavfi -i testsrc2=s=48x32:d=1,fade={way}:0:25", H264, folder / "0.mp4")

        for number in range(1, 15):
            os.link(folder / "0.mp4", folder / f"{number}.mp4")

    pack = [sys.executable, "-m", "forefeed", "pack", tmp_path / "clips", tmp_path / "data"]
    subprocess.run([*pack, "--class-folders"], check=True, capture_output=True)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    options = ["--epochs=15", "--batch-size=8", "--frames=4", "--size=16"]
    output = run_script(REPOSITORY / "examples/train_video.py", tmp_path / "data", *options)
    accuracies = [float(found) for found in re.findall(r"accuracy (\S+)", output)]

    assert len(accuracies) == 15
    assert accuracies[-1] > 0.9
