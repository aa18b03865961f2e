"""A real MinIO server on loopback, and buckets in it."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pytest
from support.programs import Certificate, find_minio, missing

START_SECONDS = 60

# A test process's objects take a few hundred MB.
RAM_FOLDER = Path("/dev/shm")
RAM_BYTES_LEAST = 6 * 2**30


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@dataclass(frozen=True)
class Bucket:
    name: str
    client: Any  # boto3's, which goes straight to the server and past any proxy

    @property
    def url(self) -> str:
        return f"s3://{self.name}"

    def put(self, key: str, content: bytes) -> None:
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key: str) -> bytes:
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self) -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def keys_with(self, *parts: str) -> list[str]:
        keys = self.keys()
        return [key for key in keys if all(part in key for part in parts)]

    def unfinished_uploads(self) -> list[str]:
        reply = self.client.list_multipart_uploads(Bucket=self.name)
        return [upload["Key"] for upload in reply.get("Uploads", [])]

    def allow_everyone(self) -> None:
        statement = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": ["s3:GetObject", "s3:PutObject"],
            "Resource": f"arn:aws:s3:::{self.name}/*",
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self.client.put_bucket_policy(Bucket=self.name, Policy=policy)

    def remove(self) -> None:
        for key in self.keys():
            self.client.delete_object(Bucket=self.name, Key=key)
        self.client.delete_bucket(Bucket=self.name)


class Minio:
    access_key = "forefeed-test"
    secret_key = "forefeed/test+secret"
    variables: ClassVar[dict[str, str]] = {}

    def __init__(
        self,
        folder: Path,
        certificate: Certificate | None = None,
        region: str = "",
        host: str = "127.0.0.1",
    ):
        """With a region, the server refuses requests that are signed for another."""
        self.port = free_port()
        self.url = f"{'https' if certificate else 'http'}://{host}:{self.port}"
        self.certificate = certificate
        self.client = self.make_client("s3", region or "us-east-1")
        self._log = folder / "log"

        command = [find_minio(), "server", "--quiet", "--address", f"{host}:{self.port}"]
        command += ["--certs-dir", str(certificate.folder if certificate else folder / "certs")]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_SITE_REGION": region,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            # Memory is plentiful, and Go would otherwise collect every few large requests.
            "GOGC": "400",
            # A second thread would mostly look for work.
            "GOMAXPROCS": "1",
            **self.variables,
        }

        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*command, str(folder / "data")], env=environment, stdout=log, stderr=log
            )

    def __enter__(self) -> "Minio":
        deadline = time.monotonic() + START_SECONDS

        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                log = self._log.read_text()
                self.__exit__()
                pytest.fail(f"MinIO did not start:\n{log}")
            time.sleep(0.05)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def make_bucket(self) -> Bucket:
        bucket = Bucket(f"test-{uuid.uuid4().hex[:12]}", self.client)
        self.client.create_bucket(Bucket=bucket.name)
        return bucket

    def set_variables(self, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv("AWS_ENDPOINT_URL", self.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", self.access_key)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", self.secret_key)
        if self.certificate:
            monkeypatch.setenv("AWS_CA_BUNDLE", str(self.certificate.public))

    def make_client(self, service: str, region: str = "us-east-1") -> Any:
        try:
            import boto3
            from botocore.config import Config
        except ImportError:
            missing("the Python package boto3")

        return boto3.session.Session().client(
            service,
            endpoint_url=self.url,
            region_name=region,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            verify=str(self.certificate.public) if self.certificate else None,
            config=Config(proxies={}, s3={"addressing_style": "path"}),
        )

    def _is_ready(self) -> bool:
        handlers: list[urllib.request.BaseHandler] = [urllib.request.ProxyHandler({})]
        if self.certificate:
            context = ssl.create_default_context(cafile=self.certificate.public)
            handlers.append(urllib.request.HTTPSHandler(context=context))

        try:
            opener = urllib.request.build_opener(*handlers)
            opener.open(f"{self.url}/minio/health/cluster", timeout=5).close()
        except OSError:
            return False
        return True


class QuickMinio(Minio):
    """For tests, and not for benchmarks. Where there is room it keeps its objects in RAM, since it
    writes and syncs several files for each."""

    # Memory that Go frees stays mapped, and need not be cleared again for the next large request.
    variables: ClassVar[dict[str, str]] = {"GODEBUG": "madvdontneed=0"}

    def __init__(self, folder: Path, *arguments: Any, **options: Any):
        has_room = (
            os.access(RAM_FOLDER, os.W_OK) and shutil.disk_usage(RAM_FOLDER).free >= RAM_BYTES_LEAST
        )
        self._home = tempfile.mkdtemp(prefix="minio-", dir=RAM_FOLDER if has_room else folder)

        super().__init__(Path(self._home), *arguments, **options)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        shutil.rmtree(self._home)
