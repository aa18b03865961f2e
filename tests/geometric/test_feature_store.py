"""forefeed.geometric.FeatureStore answers PyTorch Geometric as tensors in memory would."""

import contextlib
import itertools
import pickle

import forefeed as ff
import forefeed.torch
import numpy as np
import pytest
import torch
from forefeed.geometric import FeatureStore
from support.graphs import make_loader
from torch_geometric.data import Data, HeteroData, TensorAttr
from torch_geometric.nn import GraphSAGE
from torch_geometric.testing import MyFeatureStore

NODES = 60
AUTHORS = 25
WIDTH = 12

CITES = ("paper", "cites", "paper")
WRITES = ("author", "writes", "paper")

INDICES = {
    "none": None,
    "all": slice(None),
    "slice": slice(3, 50),
    "stride": slice(3, 50, 7),
    "number": 5,
    "tensor": torch.tensor([7, 0, 7, -1]),
    "narrow": torch.tensor([7, 0], dtype=torch.int32),
    "matrix": torch.tensor([[1, 2], [9, 1]]),
    "empty": torch.tensor([], dtype=torch.long),
    "mask": torch.arange(NODES) % 3 == 0,
    "numpy": np.array([4, 2, 59]),
}


def random_rows(count, seed=0):
    return torch.randn(count, WIDTH, generator=torch.Generator().manual_seed(seed))


def random_edges(sources, targets, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return tuple(
        torch.randint(end, (2 * NODES,), generator=generator) for end in (sources, targets)
    )


@pytest.fixture
def stored(tmp_path):
    """Saves a tensor, and opens it as an array."""
    numbers = itertools.count()

    with contextlib.ExitStack() as arrays:

        def store(tensor, kind=ff.Array, **options):
            path = tmp_path / f"{next(numbers)}.npy"
            np.save(path, tensor.numpy())
            return arrays.enter_context(kind(path, cache_size="32MB", **options))

        yield store


@pytest.fixture(params=["array", "tensor", "numpy"])
def held(request, stored):
    """Copies a tensor into each kind of table."""
    return {
        "array": lambda tensor: stored(tensor, mode="r+"),
        "tensor": torch.clone,
        "numpy": lambda tensor: tensor.numpy().copy(),
    }[request.param]


@pytest.fixture
def graph():
    made = Data()
    made.put_edge_index(random_edges(NODES, NODES), layout="coo", size=(NODES, NODES))
    return made


def in_memory(features):
    """PyTorch Geometric's own store."""
    store = MyFeatureStore()

    for (group, name), tensor in features.items():
        store[group, name, None] = tensor

    return store


def test_every_kind_of_index_gives_the_rows_and_the_size(held):
    x = random_rows(NODES)
    store = FeatureStore({"x": held(x)})

    for name, index in INDICES.items():
        expected = x if index is None else x[index]

        assert torch.equal(store[None, "x", index], expected), name
        assert store.get_tensor_size(None, "x", index) == expected.shape, name


def test_a_size_reads_no_row(tmp_path):
    with ff.Array.create(tmp_path / "x.npy", (10**9, 8), "float32", cache_size="32MB") as array:
        assert FeatureStore({"x": array}).get_tensor_size(None, "x") == (10**9, 8)
        assert array.stats()["rows"] == 0


def test_features_are_put_listed_replaced_and_removed(held):
    x, other = random_rows(NODES), random_rows(AUTHORS, seed=1)
    store = FeatureStore()

    assert store.put_tensor(held(x), group_name="paper", attr_name="x", index=None)
    assert store.put_tensor(held(other), TensorAttr(WRITES, "weight", torch.arange(AUTHORS)))

    listed = [(attr.group_name, attr.attr_name) for attr in store.get_all_tensor_attrs()]
    assert listed == [("paper", "x"), (WRITES, "weight")]
    assert torch.equal(store["paper"].x(), x)

    store["paper", "x", None] = held(other)
    assert torch.equal(store["paper", "x"][2:4], other[2:4])

    assert store.remove_tensor("paper", "x", None)
    assert not store.remove_tensor("paper", "x", None)
    assert store.get_tensor_size("paper", "x") is None

    del store[WRITES, "weight"]
    assert store.get_all_tensor_attrs() == []


def test_writing_some_rows_keeps_the_others(held):
    x, rows = random_rows(NODES), random_rows(2, seed=1)
    store = FeatureStore({"x": held(x)})

    store.put_tensor(rows, None, "x", torch.tensor([9, 3]))
    store.update_tensor(rows.numpy(), None, "x", slice(20, 22))
    x[[9, 3]] = x[20:22] = rows

    assert torch.equal(store[None, "x", None], x)


def test_several_are_fetched_at_once_and_converted_on_request(stored):
    x, y = random_rows(NODES), torch.arange(NODES) * 3
    store = FeatureStore({"x": stored(x, forefeed.torch.Array), "y": stored(y)})

    attrs = [(None, "x", np.array([3, 1])), (None, "y", torch.tensor([2]))]
    rows, labels = store.multi_get_tensor(attrs, convert_type=True)

    assert isinstance(rows, np.ndarray)
    assert np.array_equal(rows, x[[3, 1]])
    assert torch.equal(labels, torch.tensor([6]))


def test_mistakes_are_named(stored):
    x = random_rows(NODES)
    store = FeatureStore({("paper", "x"): stored(x)})

    with pytest.raises(KeyError, match=r"^the store has no feature 'y'; it has .*'x' of 'paper'$"):
        store[None, "y", None]

    with pytest.raises(IndexError):
        store["paper", "x", torch.tensor([NODES])]

    with pytest.raises(ff.InvalidError, match=r"'y' must be an ff\.Array.*not str"):
        store[None, "y", None] = "labels.npy"

    with pytest.raises(ff.InvalidError, match="'y' must have rows"):
        store[None, "y", None] = torch.tensor(1)

    with pytest.raises(ff.InvalidError, match="'y' is new, so it must be put whole"):
        store[None, "y", torch.tensor([5, 2])] = x[:2]

    with pytest.raises(ff.InvalidError, match="can only replace all of feature 'x'"):
        store["paper", "x", slice(0, 2)] = stored(x[:2])

    with pytest.raises(ff.InvalidError, match=r"a name or \(type, name\)"):
        FeatureStore({CITES: x})

    with pytest.raises(ff.UnsupportedError, match="'y' is of NumPy's type <U3"):
        store[None, "y", None] = np.array(["cat"])

    with pytest.raises(ff.InvalidError, match="read-only"):
        store["paper", "x", slice(0, 2)] = x[2:4]

    assert torch.equal(store["paper", "x", None], x)


def test_a_pickle_names_the_file_rather_than_holding_its_rows(stored):
    x = random_rows(10_000)
    pickled = pickle.dumps(FeatureStore({"x": stored(x)}))

    assert len(pickled) < x.nbytes / 100
    assert torch.equal(pickle.loads(pickled)[None, "x", None], x)


@pytest.mark.parametrize(
    "options",
    [{}, {"num_workers": 2}, {"num_workers": 2, "filter_per_worker": False}],
    ids=["alone", "workers-gather", "workers-sample"],
)
def test_a_model_gives_what_it_gives_on_features_in_memory(stored, graph, options):
    x, y = random_rows(NODES), torch.arange(NODES) % 4
    ours = FeatureStore({"x": stored(x), "y": y})
    theirs = in_memory({(None, "x"): x, (None, "y"): y})

    # The array is in use before any worker is forked.
    assert torch.equal(ours[None, "x", 0], x[0])

    model = GraphSAGE(WIDTH, 8, 2)
    batches = list(make_loader(ours, graph, torch.arange(NODES), batch_size=16, **options))
    expected = make_loader(theirs, graph, torch.arange(NODES), batch_size=16)

    assert sum(batch.batch_size for batch in batches) == NODES

    for batch, other in zip(batches, expected, strict=True):
        assert batch.num_nodes > batch.batch_size
        assert torch.equal(batch.x, x[batch.n_id])
        assert torch.equal(batch.y, other.y)
        assert torch.equal(model(batch.x, batch.edge_index), model(other.x, other.edge_index))


def test_what_workers_have_read_is_cached_for_the_trainer(stored, graph):
    array = stored(random_rows(NODES))
    store = FeatureStore({"x": array})

    list(make_loader(store, graph, torch.arange(NODES), batch_size=16, num_workers=2))
    store[None, "x", torch.arange(NODES)]

    assert array.stats()["host_hits"] == NODES


@pytest.mark.parametrize("workers", [0, 2])
def test_each_type_of_node_gets_its_own_features(stored, workers):
    papers, authors, years = random_rows(NODES), random_rows(AUTHORS, 1), torch.arange(NODES) + 1960
    store = FeatureStore(
        {("paper", "x"): stored(papers), ("author", "x"): stored(authors), ("paper", "year"): years}
    )

    graph = HeteroData()
    graph.put_edge_index(random_edges(NODES, NODES), CITES, "coo", size=(NODES, NODES))
    graph.put_edge_index(random_edges(AUTHORS, NODES, 1), WRITES, "coo", size=(AUTHORS, NODES))

    batches = list(make_loader(store, graph, "paper", batch_size=16, num_workers=workers))
    assert sum(batch["paper"].batch_size for batch in batches) == NODES

    for batch in batches:
        assert batch[WRITES].num_edges > 0
        assert torch.equal(batch["paper"].x, papers[batch["paper"].n_id])
        assert torch.equal(batch["paper"].year, years[batch["paper"].n_id])
        assert torch.equal(batch["author"].x, authors[batch["author"].n_id])


@pytest.mark.gpu
@pytest.mark.parametrize("workers", [0, 2])
def test_an_array_on_a_gpu_gives_batches_there(stored, graph, workers):
    x, y = random_rows(NODES), torch.arange(NODES)
    store = FeatureStore({"x": stored(x, device="cuda", gpu_cache_size="32MB"), "y": y})

    options = {"batch_size": 16, "num_workers": workers, "filter_per_worker": False}
    batches = list(make_loader(store, graph, torch.arange(NODES), **options))

    assert sum(batch.batch_size for batch in batches) == NODES
    assert store[None, "y", torch.tensor([3], device="cuda")].tolist() == [3]

    for batch in batches:
        assert batch.x.is_cuda
        assert torch.equal(batch.x.cpu(), x[batch.n_id])


@pytest.mark.gpu
def test_workers_that_would_use_a_gpu_are_told_the_remedy(stored, graph):
    store = FeatureStore({"x": stored(random_rows(NODES), device="cuda", gpu_cache_size="32MB")})

    with pytest.raises(ff.UnsupportedError, match="filter_per_worker=False"):
        next(iter(make_loader(store, graph, torch.arange(NODES), num_workers=1)))
