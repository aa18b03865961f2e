"""A writer and a reader for torch.distributed.checkpoint, whose planners decide who does what."""

import collections
import dataclasses
import functools
import io
import os
from typing import Any

import torch
from torch.distributed.checkpoint import metadata as described
from torch.distributed.checkpoint import storage
from torch.distributed.checkpoint.default_planner import DefaultLoadPlanner
from torch.distributed.checkpoint.planner import (
    LoadItemType,
    LoadPlan,
    LoadPlanner,
    ReadItem,
    SavePlan,
    SavePlanner,
    WriteItem,
    WriteItemType,
)
from torch.distributed.checkpoint.storage import WriteResult
from torch.futures import Future

from forefeed import arguments
from forefeed.checkpoints import loading, paths, storm, tensors, values
from forefeed.checkpoints.capture import Capture, kind_of_key
from forefeed.checkpoints.run import Run
from forefeed.checkpoints.saver import issue_ticket
from forefeed.checkpoints.snapshot import Snapshot
from forefeed.checkpoints.stored import Stored, bare_want
from forefeed.checkpoints.team import Team, machine
from forefeed.errors import ChangedError, CorruptError, NotFoundError, UnsupportedError


def _resolved(value: Any) -> Any:
    future: Future[Any] = Future()
    future.set_result(value)
    return future


class StorageWriter(storage.StorageWriter):
    """Has `dcp.save` write one checkpoint of the run at `url`; it returns once that is committed.

    Without `step`, each save takes the place of the last. The other options are Checkpointer's.
    """

    def __init__(
        self,
        url: arguments.Url,
        step: int | None = None,
        *,
        keep: int | None = None,
        buffer_dir: arguments.Url | None = None,
        rewind: bool = False,
    ) -> None:
        self._step = 0 if step is None else arguments.whole_number("step", step)
        self._rewind = rewind
        self._options = (buffer_dir, keep)
        self._run = Run(url, *self._options)
        self._snapshot: Snapshot | None = None
        self._share: tuple[Any, int, int] = (None, 0, 1)
        self._is_coordinator = True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_snapshot": None}

    def reset(self, checkpoint_id: Any = None) -> None:
        if checkpoint_id:
            self._run.settle()
            self._run = Run(checkpoint_id, *self._options)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Any) -> bool:
        return True

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("use_collectives", True):
            raise UnsupportedError(
                "StorageWriter commits all ranks together, so it needs use_collectives=True"
            )

        self._is_coordinator = is_coordinator

        if self._run.follow_fork():
            self._snapshot = None
        self._run.await_idle()

    def prepare_local_plan(self, plan: SavePlan) -> SavePlan:
        return dataclasses.replace(plan, storage_data=self._is_coordinator)

    def prepare_global_plan(self, plans: list[SavePlan]) -> list[SavePlan]:
        # A cached plan is used again as it was, so the attempt's name cannot travel in it.
        if not all(getattr(plan, "usable", True) for plan in plans):
            raise UnsupportedError("StorageWriter cannot be used with enable_plan_caching")

        if not plans[0].storage_data:
            raise UnsupportedError("StorageWriter needs the group's first rank as the coordinator")

        ticket = issue_ticket(self._run, self._step, self._rewind)
        return [
            dataclasses.replace(plan, storage_data=(ticket, rank, len(plans)))
            for rank, plan in enumerate(plans)
        ]

    def write_data(self, plan: SavePlan, planner: SavePlanner) -> Future[list[WriteResult]]:
        self._share = plan.storage_data
        rank = self._share[1]
        capture = Capture(rank, tensors.Shards())
        results = [
            WriteResult(item.index, 0, _capture_item(capture, item, planner)) for item in plan.items
        ]

        self._snapshot = self._snapshot or Snapshot()
        self._snapshot.take_all(capture.inventory, rank)

        # Rank 0 starts once it has heard of every rank's plain values, and commits for all.
        if rank > 0:
            self._start(None)
        return _resolved(results)  # type: ignore[no-any-return]

    def finish(self, metadata: described.Metadata, results: list[list[WriteResult]]) -> None:
        nodes = {result.index.fqn: result.storage_data for each in results for result in each}
        places = metadata.planner_data if isinstance(metadata.planner_data, dict) else {}
        tree = paths.nest(
            {places.get(name, (name,)): nodes[name] for name in metadata.state_dict_metadata}
        )

        self._start(values.dump({"state": tree, "models": {}}))
        self._run.settle()

    def _start(self, notes: str | None) -> None:
        series, snapshot, share = self._run.series, self._snapshot, self._share

        assert snapshot is not None
        self._run.start(self._step, lambda: series.save(snapshot.native, *share, notes, None))


def _capture_item(capture: Capture, item: WriteItem, planner: SavePlanner) -> values.Node:
    name = item.index.fqn
    data = planner.resolve_data(item)

    capture.kind = kind_of_key(name.partition(".")[0])

    # The planner pickled this a moment ago, in this process. It is stored without pickle.
    if item.type == WriteItemType.BYTE_IO:
        assert isinstance(data, io.BytesIO)
        return capture.encode(torch.load(io.BytesIO(data.getvalue()), weights_only=False), name)

    assert item.tensor_data is not None and isinstance(data, torch.Tensor)
    chunk = item.tensor_data.chunk

    capture.inventory.add_shard(
        name,
        data,
        capture.kind,
        tuple(item.tensor_data.size),
        (tuple(chunk.offsets), tuple(chunk.sizes)),
    )
    return {"tensor": name}


class StorageReader(storage.StorageReader):
    """Has `dcp.load` read the newest checkpoint of the run at `url`, or that of `step`.

    Given the `process_group` that `dcp.load` uses, only its first rank looks for the checkpoint and
    reads its manifest. `nodes`, `site` and `hint` are as for Checkpointer and its `load`.
    """

    def __init__(
        self,
        url: arguments.Url,
        step: int | None = None,
        *,
        buffer_dir: arguments.Url | None = None,
        nodes: arguments.Nodes | None = None,
        site: arguments.Url | None = None,
        hint: bool = True,
        process_group: Any = None,
    ) -> None:
        self._hints = bool(hint)
        self._group = process_group
        self._shares_lease = False
        self._step = None if step is None else arguments.whole_number("step", step)
        self._buffer_dir = buffer_dir
        self._node_list = arguments.node_list(nodes)
        self._run = Run(url, buffer_dir, nodes=self._node_list, site=site)
        self._stored: Stored | None = None
        self._nodes: dict[str, values.Node] = {}

    def reset(self, checkpoint_id: Any = None) -> None:
        if checkpoint_id:
            site = None if self._run.site is None else os.fsdecode(self._run.site)
            self._run = Run(checkpoint_id, self._buffer_dir, nodes=self._node_list, site=site)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Any) -> bool:
        return True

    def _find(self) -> Stored | None:
        if self._group is None:
            return loading.find(self._run, self._step, self._shares_lease)

        own: Stored | None = None

        def choose() -> loading.Choice | None:
            nonlocal own
            own = loading.find(self._run, self._step, leaseless=True)
            return None if own is None else loading.Choice.of(own)

        team = Team(self._group)
        chosen = team.announce(choose)
        return None if chosen is None else own or chosen.open(self._run, team.size)

    def read_metadata(self) -> described.Metadata:
        self._run.follow_fork()
        self._shares_lease = self._group is not None or Team().size > loading.OWN_LEASES_MAX
        stored = self._stored = self._find()

        if stored is None:
            raise NotFoundError(
                f"there is no checkpoint at {self._run.url}; one that PyTorch's own writer made "
                "needs `forefeed checkpoint import` first"
            )

        leaves = paths.flatten(stored.notes(0)[0])
        places = {".".join(map(str, path)): path for path in leaves}

        self._nodes = {name: leaves[path] for name, path in places.items()}
        return described.Metadata(
            {name: _describe(stored, node) for name, node in self._nodes.items()}, places
        )

    def set_up_storage_reader(
        self, metadata: described.Metadata, is_coordinator: bool, *args: Any, **kwargs: Any
    ) -> None:
        if is_coordinator and self._shares_lease and self._stored is not None:
            self._run.series.lease_for_all(self._stored.native)

    def prepare_local_plan(self, plan: LoadPlan) -> LoadPlan:
        stored = self._stored
        assert stored is not None

        hints = self._hints and stored.native.uses_nodes()
        tally = storm.tally(stored, self._wants(stored, plan)) if hints else None

        return dataclasses.replace(
            plan, storage_data=(stored.folder.rpartition(b"/")[2], machine(), tally)
        )

    def _wants(self, stored: Stored, plan: LoadPlan) -> list[tuple[Any, ...]]:
        return [
            bare_want(
                stored.info(self._nodes[item.storage_index.fqn]["tensor"]),
                (tuple(item.storage_offsets), tuple(item.lengths)),
            )
            for item in plan.items
            if item.type != LoadItemType.BYTE_IO
        ]

    def prepare_global_plan(self, plans: list[LoadPlan]) -> list[LoadPlan]:
        """Tells each rank which of its tensors another on its machine wants too."""
        if len({plan.storage_data[0] for plan in plans}) > 1:
            raise ChangedError(
                f"a checkpoint was committed at {self._run.url} during the opening; load again"
            )

        tallies = [plan.storage_data[2] for plan in plans]

        if self._stored is not None and len(plans) > 1 and None not in tallies:
            storm.announce(self._stored, tallies)

        readers: dict[Any, set[int]] = {}

        for rank, plan in enumerate(plans):
            for item in plan.items:
                readers.setdefault(_identify(plan, item), set()).add(rank)

        machines = collections.Counter(plan.storage_data[1] for plan in plans)

        return [
            dataclasses.replace(
                plan,
                storage_data=(
                    machines[plan.storage_data[1]] > 1,
                    [
                        len(plans) == 1 or len(readers[_identify(plan, item)]) > 1
                        for item in plan.items
                    ],
                ),
            )
            for plan in plans
        ]

    def read_data(self, plan: LoadPlan, planner: LoadPlanner) -> Future[None]:
        stored, self._stored = self._stored, None
        assert stored is not None

        try:
            self._read(stored, plan, planner)

            # No collective follows, so the rank that has met the damage tells the site.
            if stored.native.near_is_damaged():
                stored.native.report_near()
        except CorruptError as error:
            raise CorruptError(f"{error}{loading.advise(self._run, stored)}") from None
        finally:
            stored.close()
        return _resolved(None)  # type: ignore[no-any-return]

    def _read(self, stored: Stored, plan: LoadPlan, planner: LoadPlanner) -> None:
        in_company, shared_flags = plan.storage_data
        in_place = getattr(planner, "supports_batched_resolve", type(planner) is DefaultLoadPlanner)
        plain = []
        filled = []

        for item, shared in zip(plan.items, shared_flags, strict=True):
            node = self._nodes[item.storage_index.fqn]
            box = (tuple(item.storage_offsets), tuple(item.lengths))

            if item.type == LoadItemType.BYTE_IO:
                plain.append((item, stored.decode(node)))
            elif in_place:
                filled.append((item, planner.resolve_tensor(item).detach()))
                stored.fill_part(node["tensor"], box, filled[-1][1], shared)
            else:
                stored.stage(
                    node["tensor"], box, shared, functools.partial(_hand_over, planner, item)
                )

        stored.read(in_company)

        for item, tensor in filled:
            planner.commit_tensor(item, tensor)

        # The planner unpickles what it is given, so it is given only what is pickled here.
        for item, value in plain:
            pickled = io.BytesIO()
            torch.save(value, pickled)
            planner.load_bytes(item, io.BytesIO(pickled.getvalue()))


def _identify(plan: LoadPlan, item: ReadItem) -> Any:
    return plan.storage_data[1], item.storage_index.fqn, item.storage_offsets


def _hand_over(planner: LoadPlanner, item: ReadItem, tensor: torch.Tensor) -> None:
    planner.commit_tensor(item, planner.resolve_tensor(item).detach().copy_(tensor))


def _describe(stored: Stored, node: values.Node) -> Any:
    """A tensor is shown as one chunk, however it was sharded: the library puts shards together."""
    if values.tag_of(node) != "tensor":
        return described.BytesStorageMetadata()

    info = stored.info(node["tensor"])
    size = torch.Size(info.shape)
    chunk = described.ChunkStorageMetadata(torch.Size([0] * len(size)), size)

    assert info.dtype is not None
    return described.TensorStorageMetadata(described.TensorProperties(info.dtype), size, [chunk])
