"""Exceptions and warnings. There is a class for each status of the C library that has a remedy."""

import os
import sys
import warnings
from types import FrameType


class Error(Exception):
    """The base of every error that Forefeed raises."""


class InvalidError(Error, ValueError):
    """An argument, option or setting is wrong."""


class NotFoundError(Error, FileNotFoundError):
    """There is no such dataset, object or bucket."""


class DeniedError(Error, PermissionError):
    """The store refused these credentials, or its certificate is not trusted."""


class ExistsError(Error, FileExistsError):
    """The destination is taken."""


class ChangedError(Error):
    """An object is no longer the one that was indexed, or was replaced while it was read."""


class CorruptError(Error):
    """Stored bytes fail their checksum or break their format."""


class BadSampleError(Error):
    """A sample is stored intact, but lacks a field or cannot be decoded."""


class UnavailableError(Error):
    """The store cannot be reached, or failed on every attempt."""


class UnsupportedError(Error):
    """The request is valid, but beyond this store or this version."""


class ArchivedError(UnsupportedError):
    """An object is in an archive class, and must be restored before it can be read."""


class UnknownOptionError(InvalidError, TypeError):
    """A keyword argument does not exist."""


class SampleIndexError(Error, IndexError):
    """A dataset has no sample with that number."""


class RowIndexError(Error, IndexError):
    """An array has no such row, or an index is of the wrong kind."""


class ForefeedWarning(UserWarning):
    """Work goes on, but something deserves attention."""


# By the numbers of enum fore_status.
_CLASSES: dict[int, type[Error]] = {
    1: InvalidError,
    2: NotFoundError,
    3: DeniedError,
    4: ExistsError,
    5: ChangedError,
    6: CorruptError,
    7: BadSampleError,
    8: UnavailableError,
    9: UnsupportedError,
    13: RowIndexError,
    14: ArchivedError,
}


def for_status(message: str, status: int) -> Error:
    return _CLASSES.get(status, Error)(message)


def warn(message: str) -> None:
    """Warns from the user's own line, however deep in the package the call came from."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1

    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1

    warnings.warn(message, ForefeedWarning, stacklevel=level)
