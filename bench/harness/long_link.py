"""Two network namespaces with nothing between them but a delay line, which emulates a long link."""

import contextlib
import fcntl
import os
import struct
import subprocess
from dataclasses import dataclass
from typing import BinaryIO

from support.network import CONGESTION_CONTROL, DEVICE, SUBNET, Host, Network
from support.programs import missing

from bench.harness import environments, folders, usage
from bench.harness.errors import require

# From <linux/if_tun.h>.
TUNSETIFF = 0x400454CA
TUNSETOFFLOAD = 0x400454D0
IFF_TUN, IFF_NO_PI, IFF_VNET_HDR = 0x1, 0x1000, 0x4000
TUN_F_CSUM, TUN_F_TSO4 = 0x1, 0x2

PACKET_BYTES = 1500
HEADER_BYTES = 52  # IP's, and TCP's with its time stamps

# A stream hands over this many segments at once where it can, which fill 64 KiB. By itself the
# kernel picks a millisecond's worth, and many streams would cost a third of a core to carry.
BATCH_SEGMENTS = 44

# So many that only the delay line's own queue drops anything.
DEVICE_QUEUE_PACKETS = 10_000

# One stream can then fill the link and its queue, with half of each buffer lost to overhead.
BUFFERED_ROUND_TRIPS = 5
BUFFER_BYTES_MIN = 4 << 20

# Of delay_line.c: three from near to far, and three back.
COUNTERS = struct.Struct("6Q")


@dataclass(frozen=True)
class Shape:
    """The rate holds each way, and counts from the IP header on."""

    round_trip_ms: float
    bits_per_second: int
    queue_round_trips: float = 1
    congestion_control: str = CONGESTION_CONTROL

    def __str__(self) -> str:
        return (
            f"a round trip of {self.round_trip_ms:g} ms, {self.bits_per_second / 1e6:,g} Mbit/s "
            f"each way in packets of {PACKET_BYTES:,} bytes, a queue of "
            f"{self.queue_bytes / 1e6:g} MB that drops at its tail, and {self.congestion_control}"
        )

    @property
    def bytes_per_second(self) -> int:
        return self.bits_per_second // 8

    @property
    def payload_bytes_per_second(self) -> float:
        """The most that TCP can deliver."""
        return self.bytes_per_second * (PACKET_BYTES - HEADER_BYTES) / PACKET_BYTES

    @property
    def round_trip_bytes(self) -> int:
        return int(self.bytes_per_second * self.round_trip_ms / 1000)

    @property
    def queue_bytes(self) -> int:
        return int(self.queue_round_trips * self.round_trip_bytes)


@dataclass(frozen=True)
class Flow:
    """One direction's counters, which delay_line.c describes."""

    wire_bytes: int
    payload_bytes: int
    dropped_bytes: int

    def since(self, earlier: "Flow") -> "Flow":
        return Flow(
            self.wire_bytes - earlier.wire_bytes,
            self.payload_bytes - earlier.payload_bytes,
            self.dropped_bytes - earlier.dropped_bytes,
        )


@dataclass(frozen=True)
class Crossed:
    outward: Flow  # from near to far
    back: Flow

    @property
    def wire_bytes(self) -> int:
        return self.outward.wire_bytes + self.back.wire_bytes

    @property
    def payload_bytes(self) -> int:
        return self.outward.payload_bytes + self.back.payload_bytes

    def since(self, earlier: "Crossed") -> "Crossed":
        return Crossed(self.outward.since(earlier.outward), self.back.since(earlier.back))


class LongLink(Network):
    """Has the hosts `near` and `far`, whose processes are killed when its block ends."""

    def __init__(self, shape: Shape):
        super().__init__(1)

        self.shape = shape
        self.near, self.far = self.hub, self.hosts[0]
        self._opened = contextlib.ExitStack()

    def __exit__(self, *failure: object) -> None:
        with self._opened:
            super().__exit__(*failure)

    def crossed(self) -> Crossed:
        require(self._delay_line.poll() is None, "the delay line died")
        counts = COUNTERS.unpack(os.pread(self._counters.fileno(), COUNTERS.size, 0))

        return Crossed(Flow(*counts[:3]), Flow(*counts[3:]))

    def cpu_seconds(self) -> float:
        """The delay line's, which include the kernel's work of receiving at both ends."""
        return usage.process_cpu_seconds(self._delay_line.pid)

    def _connect(self) -> None:
        program = environments.compiled(folders.BENCH / "delay_line.c")
        devices = [self._add_device(host) for host in (self.near, self.far)]

        self._counters = self._opened.enter_context(os.fdopen(os.memfd_create("counters"), "r+b"))
        self._counters.truncate(COUNTERS.size)

        descriptors = [file.fileno() for file in (*devices, self._counters)]
        delay_ns = int(self.shape.round_trip_ms * 1e6 / 2)
        numbers = [*descriptors, delay_ns, self.shape.bytes_per_second, self.shape.queue_bytes]

        # On a host, it is killed with all else there.
        with self.near.entered():
            started = subprocess.Popen([program, *map(str, numbers)], pass_fds=descriptors)

        self._delay_line = self._opened.enter_context(started)

        # A real link does not slow down when its ends are busy.
        with contextlib.suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, started.pid, -20)
            os.sched_setscheduler(started.pid, os.SCHED_FIFO, os.sched_param(1))

    def _add_device(self, host: Host) -> BinaryIO:
        try:
            with host.entered():
                descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        except OSError:
            missing("/dev/net/tun, to emulate a long link")

        device = self._opened.enter_context(os.fdopen(descriptor, "r+b", buffering=0))
        request = struct.pack("16sH22x", DEVICE.encode(), IFF_TUN | IFF_NO_PI | IFF_VNET_HDR)

        fcntl.ioctl(device, TUNSETIFF, request)
        fcntl.ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4)

        self._configure(host)
        return device

    def _configure(self, host: Host) -> None:
        steps = [
            "link set dev lo up",
            f"link set dev {DEVICE} addrgenmode none",
            f"link set dev {DEVICE} mtu {PACKET_BYTES} txqueuelen {DEVICE_QUEUE_PACKETS} up",
            f"address add {host.address}/24 dev {DEVICE}",
            f"route replace {SUBNET}.0/24 dev {DEVICE} congctl {self.shape.congestion_control}",
        ]
        host._run("ip", steps)

        buffer_bytes = max(BUFFERED_ROUND_TRIPS * self.shape.round_trip_bytes, BUFFER_BYTES_MIN)
        host.tune("rmem", f"4096 131072 {buffer_bytes}")
        host.tune("wmem", f"4096 16384 {buffer_bytes}")
        host.tune("min_tso_segs", str(BATCH_SEGMENTS))

        # No contender inherits what the kernel has learned of the path from the one before.
        host.tune("no_metrics_save", "1")
