"""Hosts in network namespaces, joined by a bridge, with links that can be capped and cut. The
bridge has a namespace too and none has a name, so the machine's own network is never touched."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from support.programs import missing

CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"
SWEEPER = Path(__file__).with_name("network_sweeper.py")

HOSTS_MAX = 250
DEVICE = "wire"
SUBNET = "10.77.0"

# Machines differ in their default.
CONGESTION_CONTROL = "cubic"

# Each connection keeps a few packets in a capped link's queue. The kernel's own, of 64 KiB, would
# make that queue seconds long, and those of 1,500 bytes cost more CPU than the servers do.
PACKET_BYTES = 9000
BURST_SECONDS = 0.01
BURST_BYTES_MIN = 4 * PACKET_BYTES
QUEUE_BYTES = 16 << 20

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _returning() -> Iterator[None]:
    """Puts this thread back into the namespace that it is in now."""
    with open(OWN_NAMESPACE, "rb") as home:
        try:
            yield
        finally:
            _check(_libc.setns(home.fileno(), CLONE_NEWNET))


def own_namespace() -> str:
    """A path by which another process can join this thread's network."""
    return f"/proc/{os.getpid()}/task/{threading.get_native_id()}/ns/net"


def join_namespace(path: str) -> None:
    """Needs root only if it is not this thread's already."""
    if not os.path.samefile(path, OWN_NAMESPACE):
        with open(path, "rb") as wanted:
            _check(_libc.setns(wanted.fileno(), CLONE_NEWNET))


class Host:
    """One namespace, with loopback and one address."""

    def __init__(self, network: "Network", number: int):
        self.address = f"{SUBNET}.{number + 1}"
        self._network = network
        self._hardware_address = f"02:00:00:00:00:{number + 1:02x}"
        self._port = f"port{number}"
        self._unreachable: set[Host] = set()
        self._is_capped = False

        with _returning():
            _check(_libc.unshare(CLONE_NEWNET))
            self._descriptor = os.open(OWN_NAMESPACE, os.O_RDONLY)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets, threads and processes that this thread makes meanwhile stay on the host."""
        with _returning():
            _check(_libc.setns(self._descriptor, CLONE_NEWNET))
            yield

    @property
    def sent_bytes(self) -> int:
        """What has left through its link, with the packets' headers."""
        return self._counters()[8]

    @property
    def received_bytes(self) -> int:
        return self._counters()[0]

    def tune(self, setting: str, value: str) -> None:
        """Sets one of this host's own TCP settings, such as "wmem"."""
        with self.entered():
            Path(f"/proc/sys/net/ipv4/tcp_{setting}").write_text(value)

    def cap(self, bytes_per_second: float | None) -> None:
        """Each way by itself. None lifts the cap. The hub has no link to cap."""
        for side, device in [(self, DEVICE), (self._network.hub, self._port)]:
            if bytes_per_second is not None:
                burst = max(int(bytes_per_second * BURST_SECONDS), BURST_BYTES_MIN)
                shape = f"rate {int(bytes_per_second)}bps burst {burst} limit {QUEUE_BYTES}"
                side._run("tc", [f"qdisc replace dev {device} root tbf {shape}"])
            elif self._is_capped:
                side._run("tc", [f"qdisc delete dev {device} root"])

        self._is_capped = bytes_per_second is not None

    def cut(self, peers: Iterable["Host"] | None = None) -> None:
        """Packets to and from these peers, or everyone, vanish: no sender is told."""
        everyone = [self._network.hub, *self._network.hosts]
        chosen = [peer for peer in (everyone if peers is None else peers) if peer is not self]

        self._lose(chosen)
        for peer in chosen:
            peer._lose([self])

    def mend(self) -> None:
        """Undoes each cut between this host and another."""
        for peer in list(self._unreachable):
            self._find(peer)
            peer._find(self)

    def _lose(self, peers: list["Host"]) -> None:
        # A bridge drops a frame that is addressed to the side that it came from.
        nowhere = f"lladdr {self._hardware_address} dev {DEVICE} nud permanent"

        self._run("ip", [f"neighbour replace {peer.address} {nowhere}" for peer in peers])
        self._unreachable.update(peers)

    def _find(self, peer: "Host") -> None:
        self._run("ip", [f"neighbour delete {peer.address} dev {DEVICE}"])
        self._unreachable.remove(peer)

    def _counters(self) -> list[int]:
        with self.entered():
            table = Path("/proc/thread-self/net/dev").read_text()

        return [int(word) for word in table.partition(f"{DEVICE}:")[2].split("\n")[0].split()]

    def _run(self, program: str, lines: list[str]) -> None:
        with self.entered():
            done = subprocess.run(
                [program, "-batch", "-"], input="\n".join(lines), text=True, capture_output=True
            )

        assert done.returncode == 0, f"{program} {lines}: {done.stderr}"

    def _bring_up(self) -> None:
        shape = f"address {self._hardware_address} mtu {PACKET_BYTES} gso_max_segs 1"
        steps = [
            "link set dev lo up",
            f"link set dev {DEVICE} {shape} up",
            f"address add {self.address}/24 dev {DEVICE}",
            f"route replace {SUBNET}.0/24 dev {DEVICE} congctl {CONGESTION_CONTROL}",
        ]

        self._run("ip", steps)

    def _plug_in(self) -> None:
        there = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        pair = f"link add name {self._port} type veth peer name {DEVICE} netns {there}"
        joined = f"link set dev {self._port} mtu {PACKET_BYTES} master {DEVICE} up"

        self._network.hub._run("ip", [pair, joined])
        self._bring_up()


class Network:
    """`hosts` hang on a bridge, which is on `hub`. When the block ends, or this process dies in
    whatever way, the processes that are left on them are killed, and the namespaces go too."""

    def __init__(self, host_count: int):
        assert host_count <= HOSTS_MAX

        if not (shutil.which("ip") and shutil.which("tc")):
            missing("the programs ip and tc (Debian's iproute2)")

        try:
            self.hub = Host(self, 0)
        except PermissionError:
            missing("root, to make network namespaces")

        self.hosts = [Host(self, number + 1) for number in range(host_count)]
        self._descriptors = [host._descriptor for host in [self.hub, *self.hosts]]

    def __enter__(self) -> "Network":
        owner = os.pidfd_open(os.getpid())
        words = [sys.executable, "-IS", SWEEPER, os.getpid(), owner, *self._descriptors]

        self._sweeper = subprocess.Popen(
            list(map(str, words)),
            stdin=subprocess.PIPE,
            pass_fds=[owner, *self._descriptors],
            start_new_session=True,
        )
        os.close(owner)

        with contextlib.ExitStack() as undo:
            undo.push(self)
            self._connect()
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._sweeper.communicate(b"end")

        for descriptor in self._descriptors:
            os.close(descriptor)

    def restore(self) -> None:
        """Lifts every cap and mends every cut."""
        for host in self.hosts:
            host.cap(None)
            host.mend()

    def _connect(self) -> None:
        self.hub._run("ip", [f"link add name {DEVICE} type bridge"])

        for host in self.hosts:
            host._plug_in()

        self.hub._bring_up()
