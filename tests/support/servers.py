"""HTTP servers on loopback that log each request and go wrong on demand: a proxy in front of
another server, and a plain web server over a folder."""

import contextlib
import http.client
import os
import re
import socket
import ssl
import sys
import threading
import time
import urllib.parse
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import BinaryIO

from support.faults import Fault, Reply, Request, wait_until
from support.programs import Certificate

THROTTLED_PIECE_BYTES = 8192


def parse_range(text: str | None) -> tuple[int, int | None] | None:
    match = re.fullmatch(r"bytes=(\d+)-(\d*)", text or "")
    return (int(match[1]), int(match[2]) if match[2] else None) if match else None


@dataclass
class _Rule:
    fault: Fault
    times: int | None
    method: str | None
    path: str
    skip: int

    def takes(self, request: Request) -> bool:
        if self.times == 0 or self.method not in (None, request.method):
            return False
        if self.path not in request.path:
            return False
        if self.skip > 0:
            self.skip -= 1
            return False

        if self.times is not None:
            self.times -= 1
        return True


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError

        asked = parse_range(self.headers.get("range"))
        request = Request(self.command, self.path, self.headers, body, asked)
        reply = self.server.owner.handle(request)
        request.status = reply.status
        request.body = b""

        time.sleep(reply.delay_seconds)
        if reply.stop_after != -1:
            self.send_head(reply)
        if reply.stop_after != -1 and self.command != "HEAD":
            self.send_body(request, reply)

        if reply.stop_after is not None and reply.stop_after < len(reply.body):
            self.close_connection = True
            if reply.stall:
                self.rfile.read()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def send_head(self, reply: Reply) -> None:
        if "transfer-encoding" not in reply.headers:
            reply.headers.setdefault("content-length", str(len(reply.body)))

        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_body(self, request: Request, reply: Reply) -> None:
        body = memoryview(reply.body)[: reply.stop_after]
        step = THROTTLED_PIECE_BYTES if reply.bytes_per_second else max(len(body), 1)

        for start in range(0, len(body), step):
            piece = body[start : start + step]
            if reply.bytes_per_second:
                self.server.owner.occupy_link(len(piece) / reply.bytes_per_second)

            # Counted first, so that the log is complete by the time that the client has the bytes.
            request.bytes += len(piece)
            self.wfile.write(piece)

    def log_message(self, *_: object) -> None:
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, owner: "Server"):
        super().__init__((owner.host, owner.port), _Handler)
        self.owner = owner
        self.connections: list[socket.socket] = []

    def get_request(self):
        connection, address = super().get_request()
        if self.owner.tls:
            connection = self.owner.tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )

        self.connections.append(connection)
        return connection, address

    def handle_error(self, request, client_address) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class Server:
    """`requests` is the log. Subclasses say in `origin` what a healthy reply is."""

    def __init__(self, certificate: Certificate | None = None):
        self.requests: list[Request] = []
        self.host = "127.0.0.1"
        self.port = 0
        self.tls = None
        self._rules: list[_Rule] = []
        self._lock = threading.Lock()
        self._link_free_at = 0.0
        self._listener: _Listener | None = None

        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificate.public, certificate.private)

    def __enter__(self):
        self.up()
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"

    @property
    def bytes(self) -> int:
        """Body bytes sent for the requests in the log."""
        return sum(request.bytes for request in self.requests)

    def inject(
        self,
        fault: Fault,
        *,
        times: int | None = 1,
        method: str | None = None,
        path: str = "",
        skip: int = 0,
    ) -> None:
        """Applies the fault to requests with this method and with this text in their path, after
        the first `skip` of them; for ever if `times` is None. The earliest rule that fits wins."""
        with self._lock:
            self._rules.append(_Rule(fault, times, method, path, skip))

    def reset(self) -> None:
        """Forgets the faults and the log."""
        with self._lock:
            self._rules.clear()
            self.requests.clear()

    def up(self) -> None:
        """Listens, on the same port as before."""
        self._listener = _Listener(self)
        self.port = self._listener.server_address[1]
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()

    def down(self) -> None:
        """Drops every connection, and refuses new ones."""
        listener, self._listener = self._listener, None
        if listener is None:
            return

        # Closing alone would leave the port open in any process that has forked from this one.
        listener.shutdown()
        for connection in [listener.socket, *listener.connections]:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        listener.server_close()

    def wait_until_unused(self) -> None:
        """Until every connection made so far has been served to its end."""
        with socket.create_connection((self.host, self.port)) as last:
            last.shutdown(socket.SHUT_WR)
            last.recv(1)

        wait_until(lambda: all(each.fileno() < 0 for each in self._listener.connections))

    def wait_for_requests(self, count: int, seconds: float = 30) -> None:
        deadline = time.monotonic() + seconds
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"{len(self.requests)} of {count} requests came"
            time.sleep(0.005)

    def handle(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            rule = next((rule for rule in self._rules if rule.takes(request)), None)

        return rule.fault(request, self.origin) if rule else self.origin(request)

    def occupy_link(self, seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            self._link_free_at = until = max(self._link_free_at, now) + seconds
        time.sleep(until - now)

    def origin(self, request: Request) -> Reply:
        raise NotImplementedError


class Proxy(Server):
    """Passes requests on with their Host header, so that their signatures stay good."""

    def __init__(self, origin_port: int, host: str = "127.0.0.1"):
        super().__init__()
        self.host = host
        self._origin_port = origin_port

    def origin(self, request: Request) -> Reply:
        sent = {name: value for name, value in request.headers.items() if name.lower() != "expect"}
        connection = http.client.HTTPConnection(self.host, self._origin_port, timeout=60)

        with contextlib.closing(connection):
            connection.request(request.method, request.path, request.body or None, sent)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            headers.pop("transfer-encoding", None)
            headers.pop("connection", None)
            return Reply(response.status, headers, response.read())


class WebServer(Server):
    """Serves a folder. `etags` is "strong", "weak" or "none"."""

    def __init__(self, folder: Path, certificate: Certificate | None = None):
        super().__init__(certificate)
        self.folder = folder
        self.etags = "strong"
        self.dates = True

    def origin(self, request: Request) -> Reply:
        path = self.folder / urllib.parse.unquote(request.path.partition("?")[0]).lstrip("/")
        if not path.is_file():
            return Reply(404, body=b"<html>Not here</html>")

        with path.open("rb") as file:
            return self._serve(request, file, self._validators(path))

    def _serve(self, request: Request, file: BinaryIO, headers: dict[str, str]) -> Reply:
        size = os.fstat(file.fileno()).st_size
        wanted = request.headers.get("if-match")
        if wanted and (self.etags != "strong" or wanted != headers["etag"]):
            return Reply(412)

        asked = parse_range(request.headers.get("range"))
        if asked is None:
            return Reply(200, headers, file.read())

        first, last = asked
        if first >= size:
            return Reply(416, {**headers, "content-range": f"bytes */{size}"})

        end = size if last is None else min(last + 1, size)
        file.seek(first)
        body = file.read(max(end - first, 0))
        headers["content-range"] = f"bytes {first}-{first + len(body) - 1}/{size}"
        return Reply(206, headers, body)

    def _validators(self, path: Path) -> dict[str, str]:
        status = path.stat()
        headers = {}

        if self.dates:
            headers["last-modified"] = formatdate(status.st_mtime, usegmt=True)
        if self.etags != "none":
            weakness = "W/" if self.etags == "weak" else ""
            headers["etag"] = f'{weakness}"{status.st_size:x}-{status.st_mtime_ns:x}"'
        return headers
