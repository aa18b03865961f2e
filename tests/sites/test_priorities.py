"""The order in which copies cross a link, as the link saw it."""

import re
import time

import pytest
from support.far_site import FarSite
from support.faults import Gate, wait_until
from support.saves import PART_BYTES, save

THREE_PARTS = 3 * PART_BYTES // 4 - 1000


@pytest.fixture
def site(tmp_path, minio, bucket):
    with FarSite(tmp_path, minio, bucket, connections=1) as made:
        yield made


def runs_in_turn(site):
    """Each time that the link turned to another run's tensors."""
    turns = []

    for request in site.link.requests:
        found = re.search(r"/(\w+)/step-.*safetensors", request.path)
        if found and found[1] not in turns[-1:]:
            turns.append(found[1])
    return turns


def test_an_urgent_copy_takes_the_link_from_one_under_way_which_then_goes_on(site):
    for run in ("bulk", "alarm"):
        save(site.run + run, 1, THREE_PARTS)

    with Gate() as gate:
        site.link.inject(gate, path="safetensors")
        site.fetch(1, wait=0, run=site.run + "bulk", urgency={"urgent": False, "priority": 10})
        gate.wait()

        site.fetch(1, wait=0, run=site.run + "alarm", urgency={"priority": 0}, read=True)
        wait_until(lambda: any("runalarm%2Fstep-" in each.path for each in site.link.requests))

        assert [each["urgent"] for each in site.report()["transfers"]] == [True, False]
        gate.open()

    wait_until(lambda: {each["state"] for each in site.report()["transfers"]} == {"whole"})
    bulk, alarm = site.report()["transfers"]

    assert runs_in_turn(site) == ["runbulk", "runalarm", "runbulk"]
    assert site.crossed_bytes() == 2 * 4 * THREE_PARTS
    assert alarm["waited"] > 0 and bulk["waited"] is None


def test_severity_priority_and_size_order_the_urgent(site):
    urgencies = {
        "plain": {},
        "large": {"model_bytes": 10**12},
        "important": {"priority": 7},
        "spiking": {"severity": 1, "priority": 6},
    }

    with Gate() as gate:
        site.link.inject(gate, path="manifest", times=None)

        for name, urgency in urgencies.items():
            save(site.run + name, 1)
            site.fetch(1, wait=0, run=site.run + name, urgency=urgency)

        queue = [each["run"].removeprefix(site.run) for each in site.report()["transfers"]]

    assert queue == ["spiking", "large", "important", "plain"]


def test_a_link_is_never_faster_than_its_cap(tmp_path, minio, bucket):
    with FarSite(tmp_path, minio, bucket, bandwidth="20MB/s") as site:
        save(site.run, 1, THREE_PARTS)
        began = time.monotonic()

        assert site.fetch(1, urgency={})["state"] == "whole"

        # The first piece goes at once, and the link may make up for 50 ms.
        assert time.monotonic() - began > (4 * THREE_PARTS - PART_BYTES / 2) / 20e6 - 0.05
