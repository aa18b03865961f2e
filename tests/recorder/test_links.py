"""The recorder's rows for TCP connections."""

import contextlib
import socket
import threading

from forefeed.recording.links import Links
from support.network import Network

WATCH_SECONDS = 0.15


@contextlib.contextmanager
def connected(sender, receiver):
    """The receiver's socket is one of IPv6, which knows its peer by another form of the address."""
    with receiver.entered():
        listener = socket.create_server(
            (f"::ffff:{receiver.address}", 0), family=socket.AF_INET6, dualstack_ipv6=True
        )
    with sender.entered():
        near = socket.create_connection((receiver.address, listener.getsockname()[1]))

    with listener, near, listener.accept()[0] as far:
        ends = sorted(f"{host}:{port}" for host, port in (near.getsockname(), near.getpeername()))
        yield near, far, " ".join(ends)


def fill(connection):
    with contextlib.suppress(BlockingIOError):
        while True:
            connection.send(bytes(100_000), socket.MSG_DONTWAIT)


def test_a_capped_link_is_busy_but_not_one_whose_receiver_does_not_read():
    with (
        Network(2) as network,
        connected(network.hosts[0], network.hub) as (capped, _, capped_name),
        connected(network.hosts[1], network.hub) as (unread, _, unread_name),
    ):
        links = Links()
        network.hosts[0].cap(1000)
        fill(unread)

        first = [row.group.name for row in links.sample()]
        assert (first.count(capped_name), first.count(unread_name)) == (2, 2)

        # The last acknowledgements may be delayed.
        links.watch(WATCH_SECONDS, threading.Event())
        links.sample()

        fill(capped)
        links.watch(WATCH_SECONDS, threading.Event())
        rows = links.sample()

    [busy] = [
        row for row in rows if row.busy_ns > 0 and row.group.name in (capped_name, unread_name)
    ]

    assert busy.group.name == capped_name
    assert busy.bytes > 0
    assert busy.busy_ns <= busy.end_ns - busy.start_ns
