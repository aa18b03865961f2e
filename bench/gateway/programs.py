"""Installs the peers, and runs a node or nginx on loopback for the length of a block."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from support.minio import free_port
from support.programs import find_minio

from bench.gateway.workloads import SOURCES
from bench.harness import environments, folders, usage
from bench.harness.errors import require
from bench.harness.servers import BUCKET, HOST
from bench.harness.settings import Settings

# conda-forge's, which are all newer than Debian 12's.
VERSIONS = {"nginx": "1.31.1", "wrk": "4.2.0", "rclone": "1.73.3", "s3fs-fuse": "1.97"}
PLACES = {"nginx": "sbin/nginx", "wrk": "bin/wrk", "rclone": "bin/rclone", "s3fs-fuse": "bin/s3fs"}

START_SECONDS_MAX = 30
STOP_SECONDS_MAX = 10

NGINX_CONFIG = """
daemon off;
{user}
pid nginx.pid;
worker_processes {workers};

events {{ worker_connections 1024; }}

http {{
    access_log off;
    sendfile on;
    sendfile_max_chunk 0;
    tcp_nopush on;
    keepalive_requests 1000000000;
    open_file_cache max=16384 inactive=1h;
    open_file_cache_valid 1h;

    client_body_temp_path temporary;
    proxy_temp_path temporary;
    fastcgi_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;

    server {{
        listen {host}:{port} reuseport;
        root {root};
    }}
}}
"""


@dataclass(frozen=True)
class Server:
    port: int
    cpu_seconds: Callable[[], float]
    process_id: int


def installed(package: str) -> Path:
    return environments.conda_package(package, VERSIONS[package]) / PLACES[package]


def forefeed() -> Path:
    return environments.product_folder() / "forefeed" / "bin" / "forefeed"


def install_all() -> None:
    forefeed()

    for package in VERSIONS:
        installed(package)


def minio_version() -> str:
    output = subprocess.run([find_minio(), "--version"], capture_output=True, text=True).stdout
    found = re.search(r"version (\S+)", output)

    return found[1] if found else "of an unknown version"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=folders.SCRATCH) as name:
        yield Path(name)


@contextlib.contextmanager
def running(
    command: list[str | Path], variables: dict[str, str], is_ready: Callable[[], bool]
) -> Iterator[subprocess.Popen]:
    """In a process group of its own, which goes with the block."""
    name = Path(command[0]).name
    log_path = folders.LOGS / f"bench.gateway.{name}.log"
    deadline = time.monotonic() + START_SECONDS_MAX

    with log_path.open("a") as log:
        process = subprocess.Popen(
            command,
            env=environments.variables() | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    try:
        while not is_ready():
            is_starting = process.poll() is None and time.monotonic() < deadline
            require(is_starting, f"{name} did not start: see {log_path}")
            time.sleep(0.01)

        yield process
        require(process.poll() is None, f"{name} died: see {log_path}")
    finally:
        stop(process)


def stop(process: subprocess.Popen) -> None:
    process.terminate()

    try:
        process.wait(STOP_SECONDS_MAX)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def listening(command: list[str | Path], variables: dict[str, str], port: int) -> Iterator[Server]:
    def accepts() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with running(command, variables, accepts) as process:
        yield Server(port, lambda: usage.cpu_seconds(process.pid), process.pid)


@contextlib.contextmanager
def node(
    origin_url: str, cache: Settings | None = None, mount: Settings | None = None
) -> Iterator[Server]:
    """With an empty cache, and the origin's bucket under the same name."""
    port = free_port()

    with scratch_folder() as folder:
        place = {} if "tiers" in (cache or {}) else {"dir": str(folder / "cache")}
        config = {
            "listen": f"{HOST}:{port}",
            "keys": [{"id": environments.ACCESS_KEY, "secret": environments.SECRET_KEY}],
            "cache": place | (cache or {}),
            "buffer_dir": str(folder / "buffer"),
            "mounts": [{"name": BUCKET, "url": f"s3://{BUCKET}", **(mount or {})}],
        }

        (folder / "node.yaml").write_text(json.dumps(config))
        command = [forefeed(), "serve", "--json", "--config", folder / "node.yaml"]

        with listening(command, {"AWS_ENDPOINT_URL": origin_url}, port) as server:
            yield server


@contextlib.contextmanager
def nginx(workers: int) -> Iterator[Server]:
    """Serves the source files at the paths that the objects have."""
    port = free_port()

    # Root's workers would otherwise become nobody, who may not read the files.
    user = "user root root;" if os.geteuid() == 0 else ""

    with scratch_folder() as folder:
        (folder / "files").mkdir()
        (folder / "files" / BUCKET).symlink_to(SOURCES)
        (folder / "nginx.conf").write_text(
            NGINX_CONFIG.format(user=user, workers=workers, host=HOST, port=port, root="files")
        )

        command = [installed("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]

        with listening(command, {}, port) as server:
            yield server
