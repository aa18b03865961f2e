"""The emulated long link delays, paces and counts as the benchmarks say that it does. A busy
machine can only make it slower, so no test puts an upper bound on a time."""

import importlib

import pytest
from support.programs import REPOSITORY

ROUND_TRIP_MS = 20
BITS_PER_SECOND = 100_000_000
SIZE_BYTES = 4_000_000


@pytest.fixture
def link(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY)
    long_link = importlib.import_module("bench.harness.long_link")

    with long_link.LongLink(long_link.Shape(ROUND_TRIP_MS, BITS_PER_SECOND)) as made:
        yield made


@pytest.fixture
def streams(link):
    return importlib.import_module("bench.sites.streams")


def test_a_round_trip_takes_its_time(link, streams):
    assert streams.round_trip_seconds(link.near, link.far, 3) >= ROUND_TRIP_MS / 1000


@pytest.mark.parametrize("is_outward", [True, False])
def test_each_way_is_paced_and_counted_with_its_headers(link, streams, is_outward):
    ends = (link.near, link.far) if is_outward else (link.far, link.near)
    seconds = streams.transfer(*ends, SIZE_BYTES, 4)

    crossed = link.crossed()
    data, answers = (crossed.outward, crossed.back)[:: 1 if is_outward else -1]

    assert seconds >= SIZE_BYTES / link.shape.payload_bytes_per_second

    assert data.payload_bytes >= SIZE_BYTES
    assert 1500 / 1448 <= data.wire_bytes / data.payload_bytes < 1.05
    assert answers.payload_bytes == 0
    assert answers.wire_bytes > 0


def test_a_full_queue_drops(link, streams):
    # The first windows of so many streams are more than the queue holds.
    streams.transfer(link.near, link.far, SIZE_BYTES, 16)

    assert link.crossed().outward.dropped_bytes > 0
