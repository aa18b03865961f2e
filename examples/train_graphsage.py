"""Trains GraphSAGE on a graph whose features are larger than the memory that it may use.

    systemd-run --user --scope -p MemoryMax=1G python train_graphsage.py graph --cache-size 100MB

The folder holds features.npy, labels.npy and edges.npy (2 x E). If there is no such folder, a graph
with 1.5 GiB of features is made up, in which a node's features say little about its class and its
neighbours' say a lot. Only the lines that make `features` are particular to Forefeed.
"""

import argparse
from pathlib import Path

import forefeed as ff
import numpy as np
import torch
from forefeed.geometric import FeatureStore
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader, NodeLoader
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NodeSamplerInput, SamplerOutput
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

FAN_OUTS = [10, 5]
HIDDEN_WIDTH = 32

# Of the made-up graph.
WIDTH = 1024
CLASSES = 8
DEGREE = 10
SAME_CLASS_SHARE = 0.9
SIGNAL = 0.015
ROWS_AT_ONCE = 2048


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Train GraphSAGE on features that stay on disk.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=3 * 2**17, help="of a made-up graph")
    parser.add_argument("--cache-size", default="100MB")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--train-nodes", type=int, default=8192)
    parser.add_argument("--test-nodes", type=int, default=1024)
    parser.add_argument("--epochs", type=int, default=1)
    return parser.parse_args()


def make_graph(folder: Path, nodes: int, cache_size: str) -> None:
    random = np.random.default_rng(0)
    labels = np.arange(nodes) % CLASSES
    centres = SIGNAL * random.standard_normal((CLASSES, WIDTH), np.float32)

    targets = np.repeat(np.arange(nodes), DEGREE)
    is_same_class = random.random(len(targets)) < SAME_CLASS_SHARE
    sources = random.integers(nodes // CLASSES, size=len(targets)) * CLASSES
    sources += np.where(is_same_class, labels[targets], random.integers(CLASSES, size=len(targets)))

    folder.mkdir(parents=True)
    np.save(folder / "labels.npy", labels)
    np.save(folder / "edges.npy", np.stack([sources, targets]))

    path = folder / "features.npy"

    with ff.Array.create(path, (nodes, WIDTH), "float32", cache_size=cache_size) as features:
        for first in range(0, nodes, ROWS_AT_ONCE):
            rows = centres[labels[first : first + ROWS_AT_ONCE]]
            features[first : first + len(rows)] = rows + random.random(rows.shape, np.float32) - 0.5


class PlainSampler:
    """Draws neighbours with replacement. It stands in for NeighborLoader's compiled sampler."""

    def __init__(self, graph: Data):
        self.sources, self.offsets, _ = graph.csc()

    def sample_from_nodes(self, inputs: NodeSamplerInput) -> SamplerOutput:
        nodes = inputs.node
        frontier = torch.arange(len(nodes))
        sources, targets = [], []

        for fan_out in FAN_OUTS:
            starts, ends = self.offsets[nodes[frontier]], self.offsets[nodes[frontier] + 1]
            draws = torch.arange(len(frontier))[ends > starts].repeat_interleave(fan_out)
            edges = starts[draws] + torch.randint(2**62, draws.shape) % (ends - starts)[draws]

            met, places = self.sources[edges].unique(return_inverse=True)
            sources.append(len(nodes) + places)
            targets.append(frontier[draws])

            frontier = len(nodes) + torch.arange(len(met))
            nodes = torch.cat([nodes, met])

        metadata = (inputs.input_id, inputs.time)
        return SamplerOutput(nodes, torch.cat(sources), torch.cat(targets), None, metadata=metadata)


def make_loader(features: FeatureStore, graph: Data, nodes: torch.Tensor, **options) -> NodeLoader:
    """NeighborLoader needs pyg-lib or torch-sparse, and PyPI has a wheel of neither."""
    if WITH_PYG_LIB or WITH_TORCH_SPARSE:
        return NeighborLoader((features, graph), FAN_OUTS, nodes, **options)

    return NodeLoader((features, graph), PlainSampler(graph), nodes, **options)


def predict(model: GraphSAGE, batch: Data, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The scores and the labels of the batch's seeds, which come first."""
    batch = batch.to(device)
    return model(batch.x, batch.edge_index)[: batch.batch_size], batch.y[: batch.batch_size]


def train_epoch(
    model: GraphSAGE, optimizer: torch.optim.Optimizer, loader: NodeLoader, device: str
) -> float:
    total = 0.0

    for batch in loader:
        loss = torch.nn.functional.cross_entropy(*predict(model, batch, device))

        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()

    return total / len(loader)


@torch.no_grad()
def accuracy(model: GraphSAGE, loader: NodeLoader, device: str) -> float:
    answers = (predict(model, batch, device) for batch in loader)
    is_right = torch.cat([scores.argmax(dim=1) == labels for scores, labels in answers])

    return is_right.float().mean().item()


def train(arguments: argparse.Namespace) -> None:
    folder, device = arguments.folder, arguments.device
    labels = torch.from_numpy(np.load(folder / "labels.npy"))
    edges = torch.from_numpy(np.load(folder / "edges.npy"))

    array = ff.Array(folder / "features.npy", device=device, cache_size=arguments.cache_size)
    features = FeatureStore({"x": array, "y": labels})

    graph = Data()
    graph.put_edge_index(tuple(edges), layout="coo", size=(len(labels), len(labels)))

    torch.manual_seed(0)
    order = torch.randperm(len(labels))
    train_nodes = order[: arguments.train_nodes]
    test_nodes = order[arguments.train_nodes :][: arguments.test_nodes]

    training = make_loader(
        features, graph, train_nodes, batch_size=arguments.batch_size, shuffle=True
    )
    testing = make_loader(features, graph, test_nodes, batch_size=arguments.batch_size)

    model = GraphSAGE(array.shape[1], HIDDEN_WIDTH, len(FAN_OUTS), int(labels.max()) + 1).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)

    for epoch in range(1, arguments.epochs + 1):
        loss = train_epoch(model, optimizer, training, device)
        print(f"epoch {epoch}: loss {loss:.3f}, accuracy {accuracy(model, testing, device):.3f}")

    print(f"read {array.stats()['read_bytes']:,} bytes, of features that take {array.nbytes:,}")


if __name__ == "__main__":
    arguments = parse_arguments()

    if not arguments.folder.exists():
        make_graph(arguments.folder, arguments.nodes, arguments.cache_size)

    train(arguments)
