"""Copies a checkpoint's weights and manifest with rclone, which is told the attempt's folder."""

from pathlib import Path

from bench.gateway import programs
from bench.harness.servers import BUCKET
from bench.harness.settings import Settings
from bench.sites.origin import MANIFEST

FLAGS = {
    "transfers": "transfers",
    "streams": "multi-thread-streams",
    "chunk": "multi-thread-chunk-size",
}

# Nothing that costs a round trip or a pass over the bytes is left on.
OPTIONS = (
    "--config=",
    "--s3-provider=Minio",
    "--s3-env-auth",
    "--s3-no-check-bucket",
    "--s3-no-head-object",
    "--use-server-modtime",
    "--no-check-dest",
    "--ignore-checksum",
    "--inplace",
    "--multi-thread-cutoff=8M",
    "--multi-thread-write-buffer-size=1M",
)


def command(settings: Settings, endpoint: str, attempt: str, folder: Path) -> list[str | Path]:
    words = [programs.installed("rclone"), "copy", f":s3:{BUCKET}/{attempt}/", folder, *OPTIONS]
    words += [f"--s3-endpoint={endpoint}", "--max-depth=1"]
    words += ["--include=weights-*", f"--include={MANIFEST}"]

    return words + [f"--{FLAGS[name]}={value}" for name, value in settings.items()]
