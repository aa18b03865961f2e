"""The loader: checks its arguments, and keeps its place in the order."""

import json
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from forefeed import _native, arguments, batches, waits
from forefeed.arguments import Size, Url
from forefeed.batches import Batch
from forefeed.dataset import Dataset
from forefeed.errors import BadSampleError, InvalidError
from forefeed.fields import Field, Kind, raw
from forefeed.mix import Mix
from forefeed.tokens import Tokens
from forefeed.transforms import Apply, Place, Transform, Transformer, Transforms

# For each field, picoseconds for each of the terms that docs/balance.md lists.
Costs: TypeAlias = Mapping[str, Sequence[int]]

# The numbers are those of enum fore_shuffle.
_SHUFFLES = {True: 0, "global": 1, False: 2}
_COST_TERMS = 4

# Those of enum fore_offload, and FORE_PREFETCH_JUST_IN_TIME.
_OFFLOADS = {False: 0, True: 1, "auto": 2}
_JUST_IN_TIME = 2**64 - 1


class Loader:
    """Streams shuffled, decoded batches of a dataset. Each full pass over it is one epoch.

    A batch maps each field's name to its column, "__key__" to the samples' keys, and "__valid__"
    to flags that are False for repeats. Its arrays stay valid for as long as they are held.
    docs/loader.md explains every argument.
    """

    # Where the library takes batches, as an enum fore_route, and the number of the GPU.
    _route = 0
    _gpu = 0

    def __init__(
        self,
        dataset: Dataset | Mix,
        batch_size: int,
        fields: Mapping[str, Field] | None = None,
        *,
        shuffle: bool | Literal["global"] = True,
        seed: int = 0,
        shuffle_window: Size | None = None,
        lanes: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        epochs: int | None = None,
        drop_last: bool = False,
        threads: int | None = None,
        memory: Size = "2GB",
        cache_dir: Url | None = None,
        cache_size: Size | None = None,
        nodes: arguments.Nodes | None = None,
        offload: bool | Literal["auto"] = False,
        prefetch: int | Literal["just_in_time"] | None = None,
        on_error: Literal["raise", "skip"] = "raise",
        skip_limit: float = 0.25,
        balance: bool | Costs = False,
        transform: Transform | None = None,
        batch_transform: Transform | None = None,
        transform_threads: int = 1,
        **unknown: Any,
    ) -> None:
        arguments.refuse_unknown(unknown, Loader.__init__)

        if not isinstance(dataset, Dataset | Mix):
            raise InvalidError(f"a loader takes a forefeed.Dataset, Tokens or Mix, not {dataset!r}")

        self.dataset = dataset
        self.batch_size = arguments.whole_number("batch_size", batch_size, least=1)
        self._fields = _check_fields(dataset, fields)
        self._shuffles = bool(shuffle)
        self._skips = on_error == "skip"
        self._just_resumed = False

        # Kept here, because a batch can be lost to an exception after the library has made it.
        self._place: Place = (0, 0)

        transforms = Transforms(transform, batch_transform, self._convert)
        thread_count = arguments.whole_number("transform_threads", transform_threads, 1, 1024)
        is_transformed = transform is not None or batch_transform is not None
        apply = self._surround(transforms.apply)
        self._transformer = Transformer(apply, thread_count) if is_transformed else None

        rank, world_size = arguments.coordinates(rank, world_size) or _group_coordinates()
        costs = _check_costs(balance, self._fields) if isinstance(balance, Mapping) else {}
        window_bytes = _optional_size("shuffle_window", shuffle_window, least=1)
        cache_bytes = _optional_size("cache_size", cache_size, least=0)

        self._native = _native.Loader(
            sources=[(each._native, weight) for each, weight in _sources_of(dataset)],
            mixed_samples=len(dataset) if isinstance(dataset, Mix) else 0,
            batch_size=self.batch_size,
            fields=[field.describe(name, costs.get(name)) for name, field in self._fields.items()],
            shuffle=arguments.choice("shuffle", shuffle, _SHUFFLES),
            seed=arguments.whole_number("seed", seed, most=2**64 - 1),
            window=window_bytes or 0,
            lanes=arguments.optional_number("lanes", lanes),
            rank=rank,
            world_size=world_size,
            epochs=arguments.optional_number("epochs", epochs),
            drop_last=arguments.flag("drop_last", drop_last),
            balance=isinstance(balance, Mapping) or arguments.flag("balance", balance),
            skip=arguments.choice("on_error", on_error, {"raise": False, "skip": True}),
            skip_limit=arguments.positive_real("skip_limit", skip_limit),
            threads=arguments.optional_number("threads", threads),
            memory=arguments.size_bytes("memory", memory),
            cache_dir=None if cache_dir is None else arguments.location("cache_dir", cache_dir),
            cache_size=cache_bytes or 0,
            no_cache_folder=cache_bytes == 0,
            nodes=arguments.node_list(nodes),
            offload=arguments.choice("offload", offload, _OFFLOADS),
            prefetch=_check_prefetch(prefetch),
            route=self._route,
            gpu=self._gpu,
        )

        # Also at exit, so that no thread is at work while the process takes its libraries down.
        weakref.finalize(self, self._native.rest)

    @property
    def epoch(self) -> int:
        """The epoch of the next batch."""
        return self._place[0]

    @property
    def rank(self) -> int:
        return self._native.describe()["rank"]

    @property
    def world_size(self) -> int:
        return self._native.describe()["world_size"]

    def __len__(self) -> int:
        """The steps in a whole epoch."""
        return self._native.describe()["steps"]

    def __iter__(self) -> Iterator[Batch]:
        """Goes on after the last batch delivered; without shuffling, starts the epoch over."""
        if not self._shuffles and not self._just_resumed:
            self._start_epoch(self.epoch)
        return _Pass(self)

    def set_epoch(self, epoch: int) -> None:
        """Starts another epoch. Naming the present one changes nothing."""
        if arguments.whole_number("epoch", epoch) != self.epoch:
            self._start_epoch(int(epoch))

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands: small, JSON-safe, and the same on every rank."""
        state: dict[str, Any] = json.loads(self._native.save())
        state["epoch"], state["position"] = self._place
        return state

    def load_state_dict(self, state: Mapping[str, Any], allow_change: bool = False) -> None:
        """Goes on from a saved state, at any world size or batch size.

        With `allow_change`, a mixture may have other sources or weights than it was saved with.
        """
        try:
            text = json.dumps(dict(state.items()), default=_plain)
        except (AttributeError, TypeError) as error:
            raise InvalidError(f"loading the state: it is not a loader's state: {error}") from None

        may_change = isinstance(self.dataset, Mix) and (allow_change or self.dataset.allow_change)

        self._place = self._native.restore(text, may_change)
        self._just_resumed = True

        if self._transformer is not None:
            self._transformer.forget()

    def stats(self) -> dict[str, float]:
        """Counters since the loader was made."""
        counters = self._native.counters()

        if self._transformer is not None:
            counters["wait_seconds"] += self._transformer.wait_seconds

        return {name: n if name.endswith("_seconds") else int(n) for name, n in counters.items()}

    def close(self) -> None:
        """Ends the loader's threads and frees its memory. Iterating again starts them again."""
        if not self._native.rest():
            raise InvalidError("the loader is in use by another thread")

        if self._transformer is not None:
            self._transformer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start_epoch(self, epoch: int) -> None:
        if self._place == (epoch, 0):
            return

        self._place = self._native.start_epoch(epoch)

        if self._transformer is not None:
            self._transformer.forget()

    def _read(self, place: Place) -> tuple[Batch, Place]:
        """The batch at a place, and the place after it."""
        if self._transformer is not None:
            return self._transformer.take(place, self._read_with_seeds, self._native.is_ready)

        made, after = self._native.read(*place)
        return self._wrap(made), after

    def _read_with_seeds(self, place: Place) -> tuple[Batch, list[int], Place]:
        made, after = self._native.read(*place)
        batch = self._wrap(made)

        if self._skips and not batches.has_valid_row(made):
            batch = self._good_rows(len(batch["__valid__"])) | {"__valid__": batch["__valid__"]}

        return batch, batches.seeds_of(made), after

    def _good_rows(self, count: int) -> Batch:
        """What a transform gets in place of a blank batch, on which it would fail."""
        options: dict[str, Any] = {"rank": 0, "world_size": 1, "epochs": 1, "memory": "64MB"}
        options |= {"shuffle": False, "drop_last": True, "on_error": "skip", "cache_size": 0}

        with Loader(self.dataset, count, self._fields, **options) as spare:
            for _ in range(len(spare)):
                made, spare._place = spare._native.read(*spare._place)

                if batches.has_valid_row(made):
                    return self._wrap(batches.as_stand_in(made))

        raise BadSampleError(f"{self.dataset!r} has no good sample")

    def _wrap(self, made: Any) -> Batch:
        return batches.wrap(made, self._fields, isinstance(self.dataset, Mix), self._convert)

    def _surround(self, apply: Apply) -> Apply:
        """What a transform's thread runs. It must not refer to the loader."""
        return apply

    @staticmethod
    def _convert(array: Any) -> Any:
        return array


def fit_costs(dataset: Dataset | Mix, fields: Mapping[str, Field], samples: int = 200) -> Costs:
    """Times the decoding of some samples, and gives a JSON-safe model to pass as `balance`.

    Each call gives other numbers, so fit once and give every rank the same.
    """
    loader = Loader(dataset, 1, fields, rank=0, world_size=1)
    models = loader._native.fit_costs(arguments.whole_number("samples", samples, least=1))
    weights = np.frombuffer(models, np.uint64).reshape(-1, _COST_TERMS).tolist()

    return dict(zip(loader._fields, weights, strict=True))


class _Pass:
    """The rest of one epoch. Unlike a generator, it can be tried again after an error."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._ended = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        if self._ended:
            raise StopIteration

        loader = self._loader

        with waits.waiting("data", "Loader"):
            batch, after = loader._read(loader._place)

        # Python runs signal handlers only at calls and loops. With neither from here on, no
        # handler sees the loader past a batch that its caller did not get.
        self._ended = after[1] == 0
        loader._just_resumed = False
        loader._place = after
        return batch


def _optional_size(option: str, value: Size | None, least: int) -> int | None:
    return None if value is None else arguments.size_bytes(option, value, least)


def _check_prefetch(prefetch: Any) -> int:
    if not isinstance(prefetch, str):
        return arguments.optional_number("prefetch", prefetch)
    if prefetch != "just_in_time":
        raise InvalidError(
            f'prefetch must be a number of batches or "just_in_time", not {prefetch!r}'
        )
    return _JUST_IN_TIME


def _plain(value: Any) -> Any:
    """Checkpoint libraries may hand numbers back as NumPy scalars or tensors."""
    return dict(value) if isinstance(value, Mapping) else value.tolist()


def _sources_of(dataset: Dataset | Mix) -> list[tuple[Dataset, float]]:
    if isinstance(dataset, Mix):
        return list(zip(dataset.datasets, dataset.weights, strict=True))
    return [(dataset, 1)]


def _check_costs(costs: Costs, fields: Mapping[str, Field]) -> dict[str, tuple[int, ...]]:
    for name, weights in costs.items():
        if name not in fields or not isinstance(weights, Sequence) or len(weights) != _COST_TERMS:
            raise InvalidError(f"balance has {name!r}: {weights!r}; pass what fit_costs returns")

    return {
        name: tuple(arguments.whole_number("a cost", weight) for weight in weights)
        for name, weights in costs.items()
    }


def _check_fields(dataset: Dataset | Mix, fields: Mapping[str, Field] | None) -> dict[str, Field]:
    first, _ = _sources_of(dataset)[0]

    if fields is None and isinstance(first, Tokens):
        return {"tokens": Field(Kind.TOKENS, "int64", (first.seq_len + first.overlap,))}
    if fields is None and not dataset.fields:
        raise InvalidError("the sources of the mixture have no field in common")
    if fields is None:
        return dict.fromkeys(dataset.fields, raw())

    example = '{"jpg": forefeed.image(224), "cls": forefeed.integer()}'

    if not isinstance(fields, Mapping) or not fields:
        raise InvalidError(f"fields must be None or a dict such as {example}, not {fields!r}")

    for name, field in fields.items():
        if not isinstance(name, str) or not isinstance(field, Field):
            raise InvalidError(f"fields has {name!r}: {field!r}; write it like {example}")
    return dict(fields)


def _group_coordinates() -> tuple[int, int]:
    """A world size of 0 leaves the library to look in the environment."""
    distributed = sys.modules.get("torch.distributed")

    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 0
