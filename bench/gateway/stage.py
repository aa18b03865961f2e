"""What every row works with: the origin, its data, and the contenders with their settings."""

import argparse
import contextlib
import functools
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.gateway import programs, tuning, workloads
from bench.gateway.workloads import SOURCES, Objects
from bench.harness import folders, report, servers
from bench.harness.results import Entry, Line, Reading, Role, take_turns
from bench.harness.settings import Settings

PRODUCT = "forefeed"
CONTENDERS = (PRODUCT, "nginx", "minio", "direct", "s3fs", "rclone", "bare")

# These are slow, and the link alone sets their pace, so they run once.
LINK_BOUND = ("direct",)

UPLOAD_THREADS = 8


@dataclass(frozen=True)
class Player:
    """A contender with one choice of settings: a line of a table."""

    contender: str
    settings: Settings
    role: Role
    variant: str = ""

    def line(self) -> Line:
        if self.variant:
            return Line(f"{self.contender}, {self.variant}", self.role)

        words = (f"{name}={value}" for name, value in self.settings.items())
        return Line(" ".join([self.contender, *words]), self.role)


def provide(store: servers.ObjectStore, objects: Objects) -> Objects:
    """Makes the files and the objects, unless an earlier run has."""
    stamp = servers.MINIO_FOLDER / objects.prefix.replace("/", "-")

    def upload(key: str) -> None:
        with (SOURCES / key).open("rb") as file:
            store.client.put_object(Bucket=servers.BUCKET, Key=key, Body=file)

    if not (stamp.exists() and objects.folder.exists()):
        report.announce(f"making {objects}")
        stamp.unlink(missing_ok=True)
        objects.write()

        with ThreadPoolExecutor(UPLOAD_THREADS) as pool:
            list(pool.map(upload, objects.keys))

        stamp.touch()

    return objects


class Stage:
    def __init__(self, options: argparse.Namespace, store: servers.ObjectStore, link: servers.Link):
        self.options = options
        self.repeats = 0 if options.prepare else 1 if options.quick or options.sweep else 3
        self.workload = workloads.QUICK if options.quick else workloads.FULL
        self.store = store
        self.link = link

    def conditions(self) -> dict[str, str]:
        versions = programs.VERSIONS | {"MinIO": programs.minio_version()}

        return {
            "programs": ", ".join(f"{name} {version}" for name, version in versions.items()),
            "S3": servers.CLOUD_LABEL,
            "cores": "clients, servers and the origin share them; CPU time is user and system",
            "figures": "QUICK: less data and one run"
            if self.options.quick
            else f"medians of {self.repeats}",
        }

    def is_chosen(self, contender: str) -> bool:
        return contender in (self.options.contenders or CONTENDERS)

    def players(self, task: str, limits: Collection[str] = ("bare",)) -> list[Player]:
        players = []

        for contender, candidates in tuning.CANDIDATES[task].items():
            role = Role.LIMIT if contender in limits else Role.PEER
            role = Role.PRODUCT if contender == PRODUCT else role
            tried = candidates if self.options.sweep else candidates[:1]
            players += [Player(contender, settings, role) for settings in tried]

        return [player for player in players if self.is_chosen(player.contender)]

    def provide(self, objects: Objects) -> Objects:
        return provide(self.store, objects)

    def read_into_page_cache(self, objects: Objects) -> None:
        self.store.read_into_page_cache(objects.prefix)
        folders.read_into_page_cache(objects.folder)

    def take_turns(self, players: list[Player], measure: Callable[[Player], Reading]) -> list[Line]:
        entries = []

        for player in players:
            repeats = min(self.repeats, 1) if player.contender in LINK_BOUND else self.repeats
            entries.append(Entry(player.line(), functools.partial(measure, player), repeats))

        take_turns(entries, report.announce)
        return [entry.line for entry in entries]


@contextlib.contextmanager
def open_stage(options: argparse.Namespace) -> Iterator[Stage]:
    if options.prepare:
        programs.install_all()

    with servers.minio() as store, servers.link(store.port) as link:
        yield Stage(options, store, link)
