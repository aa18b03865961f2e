"""Made-up machines, of which one can fall ill: as exporters, in a real Prometheus, and watched."""

import contextlib
import json
import queue
import random
import shutil
import signal
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

from support.command import FOREFEED, PATIENCE_SECONDS
from support.faults import Reply, Request, wait_until
from support.minio import free_port
from support.programs import REPOSITORY, missing
from support.servers import Server
from support.watching import promtool

GPU = "DCGM_FI_DEV_GPU_UTIL"


def utilization(noise: random.Random, is_ill: bool) -> float:
    return round((20 if is_ill else 90) + noise.uniform(-2, 2), 2)


class Exporter(Server):
    def __init__(self, seed: int, labels: str = ""):
        super().__init__()
        self.is_ill = False
        self._labels = labels
        self._noise = random.Random(seed)

    @property
    def instance(self) -> str:
        return f"{self.host}:{self.port}"

    def origin(self, request: Request) -> Reply:
        value = utilization(self._noise, self.is_ill)
        text = f'# TYPE {GPU} gauge\n{GPU}{{gpu="0"{self._labels}}} {value}\n'
        return Reply(200, body=text.encode())


def is_ready(url: str) -> bool:
    with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/-/ready"):
        return True
    return False


@contextlib.contextmanager
def prometheus(folder: Path, history: list[str], *options: str):
    """Serves the lines of OpenMetrics under the path /prefix, and yields that URL."""
    unpacked = REPOSITORY / "build/tools/prometheus/usr/bin/prometheus"
    program = shutil.which(unpacked) or shutil.which("prometheus")
    if program is None:
        missing("prometheus: run `make promtool`")

    (folder / "history").write_text("\n".join([*history, "# EOF\n"]))
    (folder / "config").write_text("")
    promtool("tsdb", "create-blocks-from", "openmetrics", folder / "history", folder / "data")

    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}/prefix"
    command = [program, f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data"]
    command += [f"--web.listen-address={address}", f"--web.external-url={url}", *options]

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_ready(url))
            assert process.poll() is None
            yield url
        finally:
            process.kill()


class Watch:
    """`forefeed doctor --watch`, with JSON unless it is to speak in words."""

    def __init__(self, *words: object, in_words: bool = False):
        command = [*FOREFEED, "doctor", "--watch", "--listen", "0", *map(str, words)]
        command += [] if in_words else ["--json"]

        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self._lines: queue.Queue[str] = queue.Queue()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)
        self._process.stdout.close()

    def _read(self) -> None:
        for line in self._process.stdout:
            self._lines.put(line)
        self._lines.put("")

    def line_with(self, *texts: str) -> str:
        """The next that has them all."""
        deadline = time.monotonic() + PATIENCE_SECONDS

        while line := self._lines.get(timeout=max(deadline - time.monotonic(), 0)):
            if all(text in line for text in texts):
                return line
        raise AssertionError(f"it ended before it printed {texts}")

    def event(self, name: str, **members: object) -> dict:
        wanted = {"event": name, **members}.items()
        return json.loads(
            self.line_with(*(json.dumps({key: value})[1:-1] for key, value in wanted))
        )

    def stop(self, number: int) -> int:
        self._process.send_signal(number)
        self._reader.join()
        return self._process.wait()
