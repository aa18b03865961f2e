"""Generates a power-law graph, and samples neighbourhoods from it as GraphSAGE's loaders do."""

from dataclasses import dataclass

import numpy as np

DRAWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Graph:
    """In CSR, with the nodes by falling degree. `ids` gives each its shuffled row of the table."""

    offsets: np.ndarray
    neighbours: np.ndarray
    ids: np.ndarray


def generate(nodes: int, mean_degree: int, exponent: float, random: np.random.Generator) -> Graph:
    """Chung and Lu's model: a node's degree, and its chance of being anyone's neighbour, go as
    its rank to the power -1 / (exponent - 1). `power` is that of the weights' running sum."""
    power = 1 - 1 / (exponent - 1)
    total = (nodes + 1) ** power - 1

    shares = (np.arange(1, nodes + 2) ** power - 1) / total
    offsets = np.rint(shares * nodes * mean_degree).astype(np.int64)
    neighbours = np.empty(offsets[-1], np.int32)

    for first in range(0, len(neighbours), DRAWS_AT_ONCE):
        part = neighbours[first : first + DRAWS_AT_ONCE]
        ranks = (1 + total * random.random(len(part))) ** (1 / power)
        part[:] = np.minimum(ranks - 1, nodes - 1)

    return Graph(offsets, neighbours, random.permutation(nodes))


def choose_edges(
    graph: Graph, nodes: np.ndarray, fan_out: int, random: np.random.Generator
) -> np.ndarray:
    """Up to `fan_out` of each node's, without replacement, by Floyd's algorithm."""
    starts = graph.offsets[nodes]
    degrees = graph.offsets[nodes + 1] - starts

    chosen = np.tile(np.arange(fan_out), (len(nodes), 1))
    large = np.flatnonzero(degrees > fan_out)

    for step in range(fan_out):
        last = degrees[large] - fan_out + step
        drawn = random.integers(last + 1)
        is_taken = (chosen[large, :step] == drawn[:, None]).any(axis=1)

        chosen[large, step] = np.where(is_taken, last, drawn)

    return (starts[:, None] + chosen)[chosen < degrees[:, None]]


def sample(
    graph: Graph, seeds: np.ndarray, fan_outs: tuple[int, ...], random: np.random.Generator
) -> np.ndarray:
    """The rows of one batch: the seeds, then each hop's new nodes as they were met, once each."""
    known = frontier = seeds

    for fan_out in fan_outs:
        met = np.concatenate(
            [known, graph.neighbours[choose_edges(graph, frontier, fan_out, random)]]
        )
        first_meetings = np.sort(np.unique(met, return_index=True)[1])

        frontier = met[first_meetings[len(known) :]]
        known = met[first_meetings]

    return graph.ids[known]
