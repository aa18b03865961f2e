"""A real file system whose power can be cut, and a way to stop a process between two syncs."""

import contextlib
import ctypes
import fcntl
import os
import platform
import queue
import shutil
import struct
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

from support.programs import missing

SHUTDOWN = 0x8004587D
WITHOUT_LOG_FLUSH = 2

# The numbers of seccomp, and of fsync, unlinkat and rmdir.
SYSTEM_CALLS = {"x86_64": (317, [74, 263, 84]), "aarch64": (277, [82, 35])}

NO_NEW_PRIVILEGES = 38
SET_FILTER, NEW_LISTENER = 1, 8
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1
NOTICE_BYTES = 80


def _sync_file_system(file) -> None:
    assert ctypes.CDLL(None).syncfs(file.fileno()) == 0


class LoopDisk:
    """ext4 on a loop device, mounted at `path`."""

    def __init__(self, folder: Path, size_bytes: int):
        self.path = folder / "disk"
        self._image = folder / "image"

        if not shutil.which("mkfs.ext4"):
            missing("mkfs.ext4")

        self.path.mkdir()
        with self._image.open("wb") as image:
            image.truncate(size_bytes)
        subprocess.run(["mkfs.ext4", "-q", "-b", "4096", "-m", "0", self._image], check=True)

    def __enter__(self) -> "LoopDisk":
        if self._mount().returncode != 0:
            missing("the right to mount a loop device")
        return self

    def __exit__(self, *_: object) -> None:
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self._image.unlink()

    def cut_power(self) -> None:
        """What has been synced stays. The rest is lost, and nothing more can be written."""
        descriptor = os.open(self.path, os.O_RDONLY)

        try:
            assert os.fstat(descriptor).st_dev != self.path.parent.stat().st_dev
            fcntl.ioctl(descriptor, SHUTDOWN, struct.pack("I", WITHOUT_LOG_FLUSH))
        finally:
            os.close(descriptor)

    def reboot(self) -> None:
        subprocess.run(["umount", self.path], check=True)
        self.mount_again()

    def mount_again(self) -> None:
        """Comes back on a copy of the image. Any mount namespace made meanwhile keeps the dead file
        system alive, and to mount the same image would give that one again."""
        copy = self._image.with_suffix(".copy")

        subprocess.run(["cp", "--sparse=always", self._image, copy], check=True)
        copy.replace(self._image)
        self._mount().check_returncode()

    def fill(self, spare_bytes: int = 0) -> Path:
        """Returns the file that takes the room."""
        ballast = self.path / "ballast"
        piece_bytes = 2**24

        # Cutting the ballast short instead would sometimes free a block of its index too.
        spare = self.path / "spare"
        spare.write_bytes(bytes(spare_bytes))

        with ballast.open("wb") as file:
            size_bytes = 0
            _sync_file_system(file)

            while piece_bytes >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), size_bytes, piece_bytes)
                    size_bytes += piece_bytes
                except OSError:
                    piece_bytes //= 2

            spare.unlink()
            _sync_file_system(file)
        return ballast

    def _mount(self) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(["mount", "-o", "loop,commit=600", self._image, self.path])


def require_disk_steps() -> None:
    if platform.machine() not in SYSTEM_CALLS:
        missing(f"the numbers of the system calls on {platform.machine()}")


def _listen_for_disk_steps() -> int:
    seccomp, watched = SYSTEM_CALLS[platform.machine()]
    lines = [(LOAD, 0, 0, 0)]
    lines += [(JUMP_IF_EQUAL, len(watched) - i, 0, number) for i, number in enumerate(watched)]
    lines += [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, NOTIFY)]

    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in lines))
    program = struct.pack("HP", len(lines), ctypes.addressof(code))
    library = ctypes.CDLL(None, use_errno=True)

    library.prctl(NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, [1, 0, 0, 0]))
    listener = library.syscall(seccomp, SET_FILTER, NEW_LISTENER, program)

    assert listener >= 0, os.strerror(ctypes.get_errno())
    return listener


def before_disk_step(number: int, action: Callable[[], None]) -> None:
    """Runs `action` while a thread of this process waits to take the step with that number. A step
    is a sync or the removal of a folder's content, by this thread or one that it starts later."""
    listeners: queue.Queue[int] = queue.Queue()

    def supervise() -> None:
        listener = listeners.get()
        count = 0

        while True:
            with contextlib.suppress(FileNotFoundError, InterruptedError):
                notice = fcntl.ioctl(listener, RECEIVE, bytes(NOTICE_BYTES))

                if count == number:
                    action()

                count += 1
                fcntl.ioctl(listener, SEND, notice[:8] + struct.pack("qiI", 0, 0, CONTINUE))

    threading.Thread(target=supervise, daemon=True).start()
    listeners.put(_listen_for_disk_steps())
