"""Puts the recorder's functions among PyTorch's."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Otherwise torch.compile would trace it, and compile again whenever a count has changed."""
    hidden: Callable[..., Any] = torch.compiler.disable(function)  # type: ignore[no-untyped-call]
    return hidden


@contextlib.contextmanager
def patched(owner: type, method: str, replacement: Callable[..., Any]) -> Iterator[None]:
    """A patch that somebody else has put on top of ours is left alone."""
    original = vars(owner)[method]
    setattr(owner, method, replacement)

    try:
        yield
    finally:
        if vars(owner)[method] is replacement:
            setattr(owner, method, original)
