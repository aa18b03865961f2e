"""Plain TCP over a long link: what the link itself can do, with no server and no disk."""

import contextlib
import socket
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from support.network import Host

from bench.harness.errors import require

STEP_BYTES = 256 << 10
PATIENCE_SECONDS = 60


@contextlib.contextmanager
def connections(server: Host, client: Host, count: int) -> Iterator[list[tuple]]:
    """Pairs of a server's socket and a client's, which all connect in the same round trip."""
    with contextlib.ExitStack() as stack:
        with server.entered():
            listener = stack.enter_context(socket.create_server((server.address, 0)))

        with client.entered():
            clients = [stack.enter_context(socket.socket()) for _ in range(count)]

        for each in clients:
            each.setblocking(False)
            each.connect_ex(listener.getsockname())

        listener.settimeout(PATIENCE_SECONDS)
        servers = [stack.enter_context(listener.accept()[0]) for _ in clients]
        servers.sort(key=socket.socket.getpeername)
        clients.sort(key=socket.socket.getsockname)

        for each in (*servers, *clients):
            each.settimeout(PATIENCE_SECONDS)

        yield list(zip(servers, clients, strict=True))


def round_trip_seconds(server: Host, client: Host, trips: int) -> float:
    times = []

    with connections(server, client, 1) as [(answering, asking)]:
        for _ in range(trips):
            started = time.monotonic()
            asking.sendall(b"?")
            answering.sendall(answering.recv(1))
            asking.recv(1)
            times.append(time.monotonic() - started)

    return statistics.median(times)


def send(sender: socket.socket, steps: Iterator[int]) -> None:
    """Takes a step only when it can soon send it, so that a slow stream holds nothing back."""
    zeros = memoryview(bytes(STEP_BYTES))
    sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, STEP_BYTES)

    for size_bytes in steps:
        sender.sendall(zeros[:size_bytes])

    sender.shutdown(socket.SHUT_WR)


def receive(receiver: socket.socket) -> int:
    buffer = bytearray(STEP_BYTES)
    return sum(iter(lambda: receiver.recv_into(buffer), 0))


def transfer(server: Host, client: Host, size_bytes: int, count: int) -> float:
    """From server to client, over `count` streams. Returns the seconds, connecting included."""
    steps = iter([min(STEP_BYTES, left) for left in range(size_bytes, 0, -STEP_BYTES)])
    started = time.monotonic()

    with connections(server, client, count) as pairs, ThreadPoolExecutor(2 * count) as pool:
        for sender, _ in pairs:
            pool.submit(send, sender, steps)

        received_bytes = sum(pool.map(receive, [receiver for _, receiver in pairs]))
        seconds = time.monotonic() - started

    require(received_bytes == size_bytes, f"{received_bytes} of {size_bytes} bytes arrived")
    return seconds
