"""What every row works with: the origin, the contenders, and what earlier rows have found."""

import argparse
import contextlib
import functools
import importlib.metadata
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.gateway import programs
from bench.harness import report, servers
from bench.harness.results import Entry, Line, Reading, Role, take_turns
from bench.tiers import peers, product, workloads

PRODUCT = "forefeed"
CONTENDERS = (PRODUCT, *peers.NAMES)

UNCAPPED_BYTES_PER_SECOND = 10**12


class Stage:
    def __init__(self, options: argparse.Namespace, store: servers.ObjectStore, link: servers.Link):
        """The link only counts."""
        self.options = options
        self.workload = workloads.QUICK if options.quick else workloads.FULL
        self.store = store
        self.link = link

    def conditions(self) -> dict[str, str]:
        return {
            "peers": f"libCacheSim {importlib.metadata.version('libcachesim')}, with its defaults",
            "S3": "MinIO on loopback",
            "hit rates": "SIMULATED, but for those of the live node; every cache starts empty",
            "figures": "QUICK: less data and one run"
            if self.options.quick
            else "a simulation is run once, as it always gives the same",
        }

    def is_chosen(self, contender: str) -> bool:
        return contender in (self.options.contenders or CONTENDERS)

    @functools.cached_property
    def default_policy(self) -> str:
        """That of a node whose config names none."""
        with programs.node(self.link.url) as server:
            return product.Node(**vars(server)).tiering()["policy"]

    def product_entries(self, measure: Callable[[str], Reading]) -> list[Entry]:
        """One for each policy. The default comes first, and it alone is judged."""
        if not self.is_chosen(PRODUCT):
            return []

        def entry_of(policy: str) -> Entry:
            role = Role.PRODUCT if policy == self.default_policy else Role.ASIDE
            return Entry(Line(line_name(policy), role), functools.partial(measure, policy), 1)

        entries = map(entry_of, product.POLICIES)
        return sorted(entries, key=lambda entry: entry.line.role is not Role.PRODUCT)

    def peer_entries(self, measure: Callable[[str], Reading]) -> list[Entry]:
        def entry_of(name: str) -> Entry:
            role = Role.LIMIT if name == peers.BELADY else Role.PEER
            return Entry(Line(name, role), functools.partial(measure, name), 1)

        return [entry_of(name) for name in peers.NAMES if self.is_chosen(name)]

    def take_turns(self, entries: list[Entry]) -> list[Line]:
        if not self.options.prepare:
            take_turns(entries, report.announce)

        return [entry.line for entry in entries]


def line_name(policy: str) -> str:
    return f"{PRODUCT} policy={policy}"


def add_options(parser: argparse.ArgumentParser) -> None:
    names = " and ".join(f"{name}.trace.xz" for name in workloads.PUBLIC_TRACES)
    parser.add_argument("--traces", type=Path, metavar="FOLDER", help=f"that holds {names}")


@contextlib.contextmanager
def open_stage(options: argparse.Namespace) -> Iterator[Stage]:
    programs.forefeed()

    with (
        servers.minio() as store,
        servers.link(store.port, 0, UNCAPPED_BYTES_PER_SECOND) as link,
    ):
        yield Stage(options, store, link)
