"""Puts the recorder's functions among PyTorch's."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Otherwise torch.compile would trace it, and compile again whenever a count has changed.
    Where PyTorch can mark the code itself, that spares each call the cost of a wrapper."""
    frames: Any = torch._C._dynamo.eval_frame
    hidden: Callable[..., Any]

    try:
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    except (AttributeError, TypeError):
        hidden = torch.compiler.disable(function)  # type: ignore[no-untyped-call]
        return hidden

    vars(function)["_torchdynamo_disable"] = True
    return function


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
