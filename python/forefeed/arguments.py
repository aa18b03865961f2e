"""Checks users' arguments and puts them in the forms that the C library takes."""

import difflib
import inspect
import math
import numbers
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from forefeed import _native
from forefeed.errors import InvalidError, UnknownOptionError

Url: TypeAlias = str | os.PathLike[str]
Size: TypeAlias = int | float | str
Nodes: TypeAlias = str | Iterable[str]

Value = TypeVar("Value")

# What other loaders call some of our options.
_COUNTERPARTS = {
    "num_workers": "threads",
    "num_replicas": "world_size",
    "local": "cache_dir",
    "prefetch_factor": "prefetch",
}


def whole_number(option: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = None

    if number is None or isinstance(value, bool):
        raise InvalidError(f"{option} must be a whole number, not {value!r}")
    if number < least:
        raise InvalidError(f"{option} must be at least {least}, not {number}")
    if number > most:
        raise InvalidError(f"{option} must be at most {most}, not {number}")
    return number


def optional_number(option: str, value: Any) -> int:
    """A positive number, or the 0 that asks the library for its default."""
    return 0 if value is None else whole_number(option, value, least=1)


def positive_real(option: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InvalidError(f"{option} must be a number above 0, not {value!r}")
    return float(value)


def size_bytes(option: str, value: Size, least: int = 1) -> int:
    if isinstance(value, str):
        value = _native.parse_size(option, value)
    elif isinstance(value, float) and 0 <= value < 2**63:
        value = int(value)

    return whole_number(option, value, least)


def duration_ns(option: str, value: str | float) -> int:
    """Takes text such as "10m", or a number of seconds."""
    if isinstance(value, str):
        return whole_number(option, _native.parse_duration(option, value), most=2**62)
    return 0 if value == 0 else int(min(positive_real(option, value) * 1e9, 2**62))


def choice(option: str, value: Any, choices: Mapping[Any, Value]) -> Value:
    for name, meaning in choices.items():
        if name == value:
            return meaning

    names = ", ".join(repr(name) for name in choices)
    raise InvalidError(f"{option} must be one of {names}, not {value!r}")


def flag(option: str, value: Any) -> bool:
    return choice(option, value, {False: False, True: True})


def type_name(dtype: Any) -> str:
    """Takes a name, or a type of NumPy or PyTorch."""
    try:
        known = np.dtype(dtype)
    except TypeError:
        return str(dtype).removeprefix("torch.")

    return str(known.name if known.isnative else known.str)


def coordinates(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    if rank is None or world_size is None:
        raise InvalidError("rank and world_size go together; pass both or neither")

    return whole_number("rank", rank), whole_number("world_size", world_size, least=1)


def location(option: str, value: Any) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise InvalidError(f"{option} must be a string or a path, not {value!r}")

    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise InvalidError(f"{option} holds a zero byte: {value!r}")
    return encoded


def locations(option: str, value: Any) -> list[bytes]:
    """Takes one, or any number."""
    is_one = isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable)
    return [location(option, each) for each in ([value] if is_one else value)]


def node_list(nodes: Any) -> str | None:
    """Takes one URL, several between commas, or a list. None leaves the choice to the library."""
    if nodes is None:
        return None

    listed = [nodes] if isinstance(nodes, str) or not isinstance(nodes, Iterable) else list(nodes)

    if not all(isinstance(each, str) and each.isascii() and "\0" not in each for each in listed):
        raise InvalidError('nodes must be a URL such as "http://host:9400", or a list of them')
    return ",".join(listed)


def site_address(site: Any) -> bytes | None:
    """In normal form. None leaves the choice to the library, and "" is no site."""
    if site is None:
        return None

    text = location("site", site)
    return text and _native.parse_site(text)[0]


def anchored(url: bytes) -> bytes:
    """Names the same place from any working directory."""
    return url if re.match(rb"[/~]|file:|\w+://", url) else os.path.abspath(url)


def refuse_unknown(given: Mapping[str, Any], function: Callable[..., Any]) -> None:
    """Raises for the first keyword that the function has no parameter for."""
    for name in given:
        known = list(inspect.signature(function).parameters)
        nearest = _COUNTERPARTS.get(name) or next(
            iter(difflib.get_close_matches(name, known)), None
        )
        advice = f"; did you mean {nearest}?" if nearest else ""

        raise UnknownOptionError(f"there is no option {name}{advice}")
