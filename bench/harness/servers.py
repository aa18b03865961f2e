"""Starts MinIO on loopback, and before it the proxy that emulates a link to cloud storage."""

import contextlib
import json
import shutil
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.minio import Minio

from bench.harness import environments, folders
from bench.harness.errors import BenchError, require

HOST = "127.0.0.1"
BUCKET = "bench"
MINIO_FOLDER = folders.DATA / "minio"

CLOUD_DELAY_MS = 30
CLOUD_BYTES_PER_SECOND = 90_000_000
CLOUD_LABEL = (
    f"emulated: MinIO on loopback, behind a proxy that adds {CLOUD_DELAY_MS} ms to each reply "
    f"and caps each connection at {CLOUD_BYTES_PER_SECOND // 1_000_000} MB/s"
)

# Contenders that cannot sign requests, such as curl, read without keys.
PUBLIC_READING = {
    "Effect": "Allow",
    "Principal": "*",
    "Action": "s3:GetObject",
    "Resource": f"arn:aws:s3:::{BUCKET}/*",
}


class ObjectStore(Minio):
    """The tests' MinIO, with one bucket whose objects last from run to run."""

    access_key = environments.ACCESS_KEY
    secret_key = environments.SECRET_KEY

    def __init__(self, folder: Path, host: str = HOST):
        super().__init__(folder, host=host)
        self.data_folder = folder / "data"

    @property
    def process_id(self) -> int:
        return self._process.pid

    def open_bucket(self) -> None:
        with contextlib.suppress(self.client.exceptions.BucketAlreadyOwnedByYou):
            self.client.create_bucket(Bucket=BUCKET)

        policy = {"Version": "2012-10-17", "Statement": [PUBLIC_READING]}
        self.client.put_bucket_policy(Bucket=BUCKET, Policy=json.dumps(policy))

    def upload(self, folder: Path, prefix: str) -> None:
        for path in folders.files_under(folder):
            key = f"{prefix}/{path.relative_to(folder)}"

            with path.open("rb") as file:
                self.client.put_object(Bucket=BUCKET, Key=key, Body=file)

    def remove(self, prefix: str) -> None:
        """Frees the space now. MinIO by itself would do so minutes later, during some trial."""
        for page in self.client.get_paginator("list_objects_v2").paginate(
            Bucket=BUCKET, Prefix=f"{prefix}/"
        ):
            for entry in page.get("Contents", []):
                self.client.delete_object(Bucket=BUCKET, Key=entry["Key"])

        for deleted in (self.data_folder / ".minio.sys" / "tmp" / ".trash").glob("*"):
            shutil.rmtree(deleted, ignore_errors=True)

    def read_into_page_cache(self, prefix: str) -> None:
        """Keeps this machine's disk out of the figures: the origin answers from memory."""
        folders.read_into_page_cache(self.data_folder / BUCKET / prefix)


@contextlib.contextmanager
def minio(folder: Path = MINIO_FOLDER, host: str = HOST) -> Iterator[ObjectStore]:
    folder.mkdir(parents=True, exist_ok=True)

    try:
        with ObjectStore(folder, host) as store:
            store.open_bucket()
            yield store
    except (pytest.skip.Exception, pytest.fail.Exception) as error:
        raise BenchError(error.msg) from None


@dataclass(frozen=True)
class Traffic:
    """What has crossed a link, HTTP headers included. The fields are link.c's counters."""

    requests: int
    reply_bytes: int
    request_bytes: int

    def since(self, earlier: "Traffic") -> "Traffic":
        return Traffic(
            self.requests - earlier.requests,
            self.reply_bytes - earlier.reply_bytes,
            self.request_bytes - earlier.request_bytes,
        )


@dataclass(frozen=True)
class Link:
    port: int
    counters_path: Path
    process_id: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def traffic(self) -> Traffic:
        return Traffic(*struct.unpack("QQQ", self.counters_path.read_bytes()))


@contextlib.contextmanager
def link(
    server_port: int, delay_ms: int = CLOUD_DELAY_MS, bytes_per_second: int = CLOUD_BYTES_PER_SECOND
) -> Iterator[Link]:
    program = environments.compiled(folders.BENCH / "link.c", "-pthread")
    counters_path = folders.SCRATCH / f"link-{server_port}-{delay_ms}-{bytes_per_second}"
    command = [program, str(server_port), str(delay_ms), str(bytes_per_second), counters_path]

    with subprocess.Popen(command, stdout=subprocess.PIPE) as proxy:
        try:
            port = proxy.stdout.readline()
            require(bool(port), "the link proxy did not start")
            yield Link(int(port), counters_path, proxy.pid)
        finally:
            proxy.kill()
