"""Loads the copies of NVIDIA's libraries that pip installs, which the system's loader cannot find.

The C library then takes the ones that the process holds. Where there is none, it looks among the
system's, and says what to install.
"""

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Iterable, Iterator
from pathlib import Path


@functools.cache
def load_compiler(cuda_major: int) -> None:
    """NVRTC opens its built-in functions by name, so those come first."""
    _load_first(_files("nvidia", f"*/lib/libnvrtc-builtins.so.{cuda_major}.*"))
    _load_first(_files("nvidia", f"*/lib/libnvrtc.so.{cuda_major}"))


@functools.cache
def load_jpeg_decoder(cuda_major: int) -> None:
    """One for a newer CUDA than PyTorch's might not suit the driver."""
    own = _files("nvidia", f"*/lib/libnvjpeg.so.{cuda_major}")
    borrowed = _files("torchvision", f"../torchvision.libs/libnvjpeg.*.so.{cuda_major}")

    _load_first([*own, *borrowed])


def _files(package: str, pattern: str) -> Iterator[Path]:
    """Does not import the package."""
    found = importlib.util.find_spec(package)

    for folder in (found and found.submodule_search_locations) or ():
        yield from sorted(Path(folder).glob(pattern))


def _load_first(files: Iterable[Path]) -> None:
    for file in files:
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(file))
            return
