"""Loaders of PyTorch Geometric that take whole neighbourhoods, and so give the same batches."""

import forefeed.geometric  # noqa: F401 (it must come before PyTorch Geometric)
import torch
from torch_geometric.loader import NeighborLoader, NodeLoader
from torch_geometric.sampler import HeteroSamplerOutput, SamplerOutput
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

HOPS = 2


def as_indices(numbers):
    return torch.tensor(list(numbers), dtype=torch.long)


class WholeSampler:
    """A homogeneous graph counts as having one type of node, which is None."""

    def __init__(self, graph):
        self.edges = {}

        for attr in graph.get_all_edge_attrs():
            ends = (end.tolist() for end in graph.get_edge_index(attr))
            self.edges[attr.edge_type or (None, None, None)] = list(zip(*ends, strict=True))

    def sample_from_nodes(self, inputs):
        places = {kind: {} for edge_type in self.edges for kind in edge_type[::2]}
        places[inputs.input_type] = {node: place for place, node in enumerate(inputs.node.tolist())}

        for _ in range(HOPS):
            reached = {kind: set(nodes) for kind, nodes in places.items()}
            rows, columns = {}, {}

            for edge_type, pairs in self.edges.items():
                sources, targets = places[edge_type[0]], places[edge_type[2]]
                taken = [pair for pair in pairs if pair[1] in reached[edge_type[2]]]

                rows[edge_type] = as_indices(sources.setdefault(x, len(sources)) for x, _ in taken)
                columns[edge_type] = as_indices(targets[target] for _, target in taken)

        parts = ({kind: as_indices(nodes) for kind, nodes in places.items()}, rows, columns)
        metadata = (inputs.input_id, inputs.time)

        if inputs.input_type is not None:
            return HeteroSamplerOutput(*parts, {}, metadata=metadata)

        return SamplerOutput(*(part.popitem()[1] for part in parts), None, metadata=metadata)


def make_loader(features, graph, seeds, **options):
    """NeighborLoader where it can run. It is a NodeLoader with a sampler that PyPI lacks."""
    if WITH_PYG_LIB or WITH_TORCH_SPARSE:
        return NeighborLoader((features, graph), [-1] * HOPS, seeds, **options)

    return NodeLoader((features, graph), WholeSampler(graph), seeds, **options)
