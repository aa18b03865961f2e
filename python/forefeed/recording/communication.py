"""Sees collectives, sends and receives, and hands them on unchanged. C++ launches collectives too,
so those are met in PyTorch's dispatcher. Messages are met in Python, which costs far less. Its own
failures only end the watch."""

import collections
import contextlib
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
import torch.distributed as dist
from torch._subclasses import FakeTensor

from forefeed.recording.endings import Endings
from forefeed.recording.gpu_times import GpuTimes
from forefeed.recording.operations import Group, Operation, Operations
from forefeed.recording.patches import patched, uncompiled

# The last stop before a device's own kernel. Every call passes it, and c10d puts nothing there.
_KEY = "BackendSelect"

# An operation, and what is to be called with it and its Work.
_Follow: TypeAlias = Callable[[Operation, Any], None]
_Launch: TypeAlias = tuple[Operation, _Follow]

# Each operator's name in the log, and the place of the argument whose bytes count.
_COLLECTIVES = {
    "allreduce_": ("all_reduce", 0),
    "allreduce_coalesced_": ("all_reduce", 0),
    "allgather_": ("all_gather", 1),
    "_allgather_base_": ("all_gather", 1),
    "allgather_coalesced_": ("all_gather", 1),
    "allgather_into_tensor_coalesced_": ("all_gather", 1),
    "reduce_scatter_": ("reduce_scatter", 1),
    "_reduce_scatter_base_": ("reduce_scatter", 1),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter", 1),
    "alltoall_": ("all_to_all", 1),
    "alltoall_base_": ("all_to_all", 1),
    "broadcast_": ("broadcast", 0),
    "reduce_": ("reduce", 0),
    "gather_": ("gather", 1),
    "gather_into_tensor_": ("gather", 1),
    "scatter_": ("scatter", 0),
    "barrier": ("barrier", 0),
    "monitored_barrier_": ("barrier", 0),
}

# Each method of ProcessGroup, with its kind and its name in the log.
_MESSAGES = {
    "send": ("send", "send"),
    "recv": ("receive", "receive"),
    "recv_anysource": ("receive", "receive_any"),
}

# Its functions call `wait` unless `async_op` is set.
_WAITING_MODULE = "torch.distributed.distributed_c10d"


class Communication:
    def __init__(
        self, operations: Operations, on_new_group: Callable[[], None], undo: contextlib.ExitStack
    ) -> None:
        self._operations = operations
        self._on_new_group = on_new_group
        self._is_watching = True

        self._groups: dict[weakref.ref[Any], Group] = {}
        self._uses_of_name: collections.Counter[str] = collections.Counter()
        self._endings = Endings()
        self._gpu = GpuTimes(operations)

        try:
            self._endings.watch_waits(undo)
            self._watch_collectives(undo)

            for method, (kind, name) in _MESSAGES.items():
                self._watch_messages(method, kind, name, undo)
        except Exception as error:
            self._give_up(error)

    def collect(self, is_last: bool) -> None:
        self._gpu.collect(is_last)

    def stop(self) -> None:
        self._is_watching = False

    def close(self) -> None:
        self.stop()
        self._endings.close()

    def _watch_collectives(self, undo: contextlib.ExitStack) -> None:
        library: Any = torch.library.Library("c10d", "IMPL")  # type: ignore[no-untyped-call]
        undo.callback(library._destroy)

        for operator, (name, payload) in _COLLECTIVES.items():
            if hasattr(torch.ops.c10d, operator):
                kernel = self._kernel_for(getattr(torch.ops.c10d, operator).default, name, payload)
                library.impl(operator, uncompiled(kernel), _KEY, with_keyset=True)

    def _kernel_for(self, overload: Any, name: str, payload: int) -> Callable[..., Any]:
        hand_on = overload.redispatch
        later_keys = torch._C._dispatch_keyset_full_after(getattr(torch._C.DispatchKey, _KEY))
        unbox_group, unbox_work = dist.ProcessGroup.unbox, dist.Work.unbox

        # An argument at its default is left out, and older versions have no `async_op`.
        places = {each.name: place for place, each in enumerate(overload._schema.arguments)}
        group_place, async_place = places["process_group"], places.get("async_op", len(places))

        def kernel(keys: Any, *given: Any, **named: Any) -> Any:
            launch = None
            follow: _Follow

            if self._is_watching:
                try:
                    is_awaited = (
                        len(given) > async_place
                        and not given[async_place]
                        and _is_called_by_a_waiter()
                    )
                    follow = self._endings.after_wait if is_awaited else self._endings.with_future
                    group = unbox_group(given[group_place])
                    launch = self._begin("collective", name, group, given[payload], None, follow)
                except Exception as error:
                    self._give_up(error)

            result = hand_on(keys & later_keys, *given, **named)

            if launch is not None:
                operation, follow = launch

                try:
                    boxed = result[-1] if type(result) is tuple else result
                    follow(operation, None if boxed is None else unbox_work(boxed))
                except Exception as error:
                    self._give_up(error, operation)

            return result

        return kernel

    def _watch_messages(
        self, method: str, kind: str, name: str, undo: contextlib.ExitStack
    ) -> None:
        original = getattr(dist.ProcessGroup, method)
        after_wait = self._endings.after_own_wait
        has_peer = name != "receive_any"

        def launch_message(group: Any, *given: Any, **named: Any) -> Any:
            launch = None

            if self._is_watching:
                try:
                    tensors = given[0] if given else named["tensors"]
                    peer = None

                    if has_peer:
                        peer = given[1] if given[1:] else named.get("dstRank", named.get("srcRank"))

                    launch = self._begin(kind, name, group, tensors, peer, after_wait)
                except Exception as error:
                    self._give_up(error)

            work = original(group, *given, **named)

            if launch is not None:
                operation, follow = launch

                try:
                    follow(operation, work)
                except Exception as error:
                    self._give_up(error, operation)

            return work

        undo.enter_context(patched(dist.ProcessGroup, method, uncompiled(launch_message)))

    def _begin(
        self, kind: str, name: str, owner: Any, payload: Any, place: int | None, follow: _Follow
    ) -> _Launch | None:
        """`place` is the peer's in the group."""
        group = self._groups.get(weakref.ref(owner)) or self._meet(owner)
        first, size = _measured(payload)

        if group is None or (first is not None and (first.is_meta or type(first) is FakeTensor)):
            return None

        operation = Operation(kind, name, time.monotonic_ns(), None, self._operations.step, group)

        if name != "barrier":
            operation.bytes = size

        if place is not None:
            if not 0 <= place < len(group.members):
                return None
            operation.peer = group.members[place]

        if name != "receive_any":
            operation.sequence = next(group.counts[kind, operation.peer])

        if not group.is_on_host and first is not None and first.is_cuda:
            follow_on_gpu = self._gpu.begin(operation, first.device)
            return None if follow_on_gpu is None else (operation, follow_on_gpu)

        self._operations.queue.append(operation)
        return operation, follow

    def _meet(self, process_group: Any) -> Group | None:
        """None for a group that torch.distributed did not make, and whose members nobody knows."""
        try:
            members = tuple(dist.get_process_group_ranks(process_group))
        except (KeyError, ValueError):
            return None

        # Names start over after destroy_process_group.
        name = process_group.group_name
        self._uses_of_name[name] += 1

        if self._uses_of_name[name] > 1:
            name += f"#{self._uses_of_name[name]}"

        description = process_group.group_desc.removeprefix("undefined")
        group = Group(name, description, members, dist.get_backend(process_group) == "gloo")

        self._groups[weakref.ref(process_group, self._groups.pop)] = group
        self._on_new_group()
        return group

    def _give_up(self, error: Exception, unfollowed: Operation | None = None) -> None:
        self.stop()

        # Or it would be taken for a hang.
        if unfollowed is not None:
            unfollowed.end_ns = time.monotonic_ns()

        message = f"the recorder cannot follow the communication of PyTorch {torch.__version__}"
        self._operations.warn_once("communication", f"{message}, and logs the rest: {error!r}")


def _is_called_by_a_waiter() -> bool:
    """Asked by a kernel. Behind a wrapper of `uncompiled` it is false, which only costs time."""
    caller = sys._getframe(1).f_back
    return caller is not None and caller.f_globals.get("__name__") == _WAITING_MODULE


def _measured(payload: Any) -> tuple[torch.Tensor | None, int]:
    """The first tensor in lists of any depth, and the bytes of all."""
    if isinstance(payload, torch.Tensor):
        return payload, payload.numel() * payload.element_size()

    first, size = None, 0

    for part in payload:
        tensor, part_size = _measured(part)
        first, size = tensor if first is None else first, size + part_size

    return first, size
