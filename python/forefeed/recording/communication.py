"""Sees every collective, send and receive, whether Python or C++ launches it: all pass PyTorch's
dispatcher, where a kernel of ours hands them on unchanged. Its own failures only end the watch."""

import collections
import contextlib
import functools
import itertools
import os
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import torch
import torch.distributed as dist

from forefeed.recording.endings import Endings
from forefeed.recording.gpu_times import GpuTimes
from forefeed.recording.operations import Group, Operation, Operations
from forefeed.recording.patches import uncompiled

# The last stop before a device's own kernel. Every call passes it, and c10d puts nothing there.
_KEY = "BackendSelect"

# An operation, and what is to be called with it and its Work.
_Launch: TypeAlias = tuple[Operation, Callable[[Operation, Any], None]]


class _Operator(NamedTuple):
    """`payload` is the place of the argument whose bytes count. A peer follows the group."""

    name: str
    payload: int = 0
    kind: str = "collective"


_OPERATORS = {
    "allreduce_": _Operator("all_reduce"),
    "allreduce_coalesced_": _Operator("all_reduce"),
    "allgather_": _Operator("all_gather", 1),
    "_allgather_base_": _Operator("all_gather", 1),
    "allgather_coalesced_": _Operator("all_gather", 1),
    "allgather_into_tensor_coalesced_": _Operator("all_gather", 1),
    "reduce_scatter_": _Operator("reduce_scatter", 1),
    "_reduce_scatter_base_": _Operator("reduce_scatter", 1),
    "reduce_scatter_tensor_coalesced_": _Operator("reduce_scatter", 1),
    "alltoall_": _Operator("all_to_all", 1),
    "alltoall_base_": _Operator("all_to_all", 1),
    "broadcast_": _Operator("broadcast"),
    "reduce_": _Operator("reduce"),
    "gather_": _Operator("gather", 1),
    "gather_into_tensor_": _Operator("gather", 1),
    "scatter_": _Operator("scatter"),
    "barrier": _Operator("barrier"),
    "monitored_barrier_": _Operator("barrier"),
    "send": _Operator("send", kind="send"),
    "recv_": _Operator("receive", kind="receive"),
    "recv_any_source_": _Operator("receive_any", kind="receive"),
}


class _Counts:
    """Numbers a group's collectives, and its messages to and from each peer."""

    def __init__(self, group: Group, is_on_host: bool) -> None:
        self.group = group
        self.is_on_host = is_on_host
        self._next: dict[object, itertools.count[int]] = collections.defaultdict(itertools.count)

    def number(self, operation: Operation, peer_in_group: int | None = None) -> None:
        if peer_in_group is not None:
            operation.peer = self.group.members[peer_in_group]

        operation.sequence = next(self._next[operation.kind, operation.peer])


class Communication:
    def __init__(
        self, operations: Operations, on_new_group: Callable[[], None], undo: contextlib.ExitStack
    ) -> None:
        self._operations = operations
        self._on_new_group = on_new_group
        self._process = os.getpid()
        self._is_watching = True

        self._groups: weakref.WeakKeyDictionary[Any, _Counts] = weakref.WeakKeyDictionary()
        self._uses_of_name: collections.Counter[str] = collections.Counter()
        self._endings = Endings(undo)
        self._gpu = GpuTimes(operations)

        try:
            self._register_kernels(undo)
        except Exception as error:
            self._give_up(error)

    def collect(self, is_last: bool) -> None:
        self._gpu.collect(is_last)

        if is_last:
            self._endings.await_callbacks()

    def _register_kernels(self, undo: contextlib.ExitStack) -> None:
        library: Any = torch.library.Library("c10d", "IMPL")  # type: ignore[no-untyped-call]
        undo.callback(library._destroy)

        for name, operator in _OPERATORS.items():
            if hasattr(torch.ops.c10d, name):
                kernel = self._kernel_for(getattr(torch.ops.c10d, name).default, operator)
                library.impl(name, uncompiled(kernel), _KEY, with_keyset=True)

    def _kernel_for(self, overload: Any, operator: _Operator) -> Callable[..., Any]:
        hand_on = overload.redispatch
        later_keys = torch._C._dispatch_keyset_full_after(getattr(torch._C.DispatchKey, _KEY))
        group_place = [each.name for each in overload._schema.arguments].index("process_group")

        def kernel(keys: Any, *given: Any, **named: Any) -> Any:
            launch = None

            if self._is_watching and os.getpid() == self._process:
                try:
                    launch = self._begin(operator, given, group_place)
                except Exception as error:
                    self._give_up(error)

            result = hand_on(keys & later_keys, *given, **named)

            if launch is not None:
                self._follow(launch, result)
            return result

        return kernel

    def _begin(
        self, operator: _Operator, given: tuple[Any, ...], group_place: int
    ) -> _Launch | None:
        tensors = _flattened(given[operator.payload])
        counts = self._counts_of(dist.ProcessGroup.unbox(given[group_place]))

        if counts is None or (tensors and tensors[0].is_meta):
            return None

        operation = Operation(operator.kind, operator.name, time.monotonic_ns())
        operation.step = self._operations.step
        operation.group = counts.group

        if operator.name != "barrier":
            operation.bytes = sum(tensor.numel() * tensor.element_size() for tensor in tensors)

        if operator.name == "receive_any":
            self._operations.queue.append(operation)
            return operation, functools.partial(self._endings.follow_any_source, counts.number)

        counts.number(operation, None if operator.kind == "collective" else given[group_place + 1])

        if tensors and tensors[0].is_cuda and not counts.is_on_host:
            follow = self._gpu.begin(operation, tensors[0].device)
            return None if follow is None else (operation, follow)

        self._operations.queue.append(operation)
        return operation, self._endings.follow

    def _follow(self, launch: _Launch, result: Any) -> None:
        operation, follow = launch

        try:
            boxed = result[-1] if isinstance(result, tuple) else result
            follow(operation, None if boxed is None else dist.Work.unbox(boxed))
        except Exception as error:
            self._give_up(error)

            # Or it would be taken for a hang.
            operation.end_ns = time.monotonic_ns()

    def _counts_of(self, process_group: Any) -> _Counts | None:
        """None for a group that torch.distributed did not make, and whose members nobody knows."""
        if (counts := self._groups.get(process_group)) is not None:
            return counts

        try:
            members = tuple(dist.get_process_group_ranks(process_group))
        except (KeyError, ValueError):
            return None

        # Names start over after destroy_process_group.
        name = process_group.group_name
        self._uses_of_name[name] += 1

        if self._uses_of_name[name] > 1:
            name += f"#{self._uses_of_name[name]}"

        group = Group(name, process_group.group_desc.removeprefix("undefined"), members)
        counts = _Counts(group, is_on_host=dist.get_backend(process_group) == "gloo")

        self._groups[process_group] = counts
        self._on_new_group()
        return counts

    def _give_up(self, error: Exception) -> None:
        self._is_watching = False

        message = f"the recorder cannot follow the communication of PyTorch {torch.__version__}"
        self._operations.warn_once("communication", f"{message}, and logs the rest: {error!r}")


def _flattened(argument: Any) -> list[torch.Tensor]:
    if isinstance(argument, torch.Tensor):
        return [argument]
    return [tensor for each in argument for tensor in _flattened(each)]
