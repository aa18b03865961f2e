"""A TCP relay in front of etcd that can hold back its watches, and lets all else through."""

import contextlib
import socket
import socketserver
import threading

from support.faults import wait_until


def pump(source, target, is_muted):
    with contextlib.suppress(OSError):
        while piece := source.recv(65536):
            if not is_muted():
                target.sendall(piece)

    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        start = b"POST /v3/watch"

        if client.recv(len(start), socket.MSG_PEEK | socket.MSG_WAITALL) == start:
            relay.watches.append(client)
            relay.admits_watches.wait()

        with socket.create_connection(("127.0.0.1", relay.etcd_port)) as etcd:
            threading.Thread(target=pump, args=(client, etcd, lambda: False), daemon=True).start()
            pump(etcd, client, lambda: client in relay.muted)


class WatchRelay(socketserver.ThreadingTCPServer):
    """New watches wait while `admits_watches` is clear. `watches` has all that ever came."""

    daemon_threads = True

    def __init__(self, etcd):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.etcd_port = etcd.port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.watches = []
        self.muted = []
        self.admits_watches = threading.Event()
        self.admits_watches.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.admits_watches.set()
        self.shutdown()
        self.server_close()

    def mute_watches(self):
        """Those that there are stay open, and never bring anything again. A node that has just
        started may not have opened its first one yet, so that is waited for."""
        wait_until(lambda: any(watch not in self.muted for watch in self.watches))
        self.muted = list(self.watches)

    def cut_watches(self):
        for client in list(self.watches):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
