"""Version 1 of a site's formats. The golden files never change. Their deadlines were moved far into
the future: step 10 is retired and copied, 20 is booked, and the copy of 25 was asked for."""

import os
import shutil
from pathlib import Path

import pytest
from support.far_site import FarSite
from support.minio import Bucket
from support.saves import command, hash_of, listed, loaded_seed

GOLDEN = Path(__file__).parents[1] / "golden" / "site-v1"


@pytest.fixture
def golden_bucket(bucket):
    made = Bucket("golden-site", bucket.client)
    made.client.create_bucket(Bucket=made.name)

    for path in filter(Path.is_file, (GOLDEN / "run").rglob("*")):
        made.put(str(path.relative_to(GOLDEN)), path.read_bytes())

    yield made
    made.remove()


def test_a_node_takes_up_the_golden_order_and_copies(tmp_path, minio, golden_bucket):
    site = FarSite(tmp_path, minio, golden_bucket)
    buffer = site.folder / "buffer" / f"forefeed-buffer-v1-user-{os.geteuid()}"

    shutil.copytree(GOLDEN / "copies", site.store)
    buffer.mkdir(0o700, parents=True)

    folder = buffer / ".sites" / hash_of(str(site.store)) / site.shelf.name
    folder.mkdir(parents=True)
    shutil.copy(GOLDEN / "order", folder)

    command("prune", site.run, "--keep", 1)
    assert listed(site.run) == [20, 25]

    with site:
        site.await_only([10, 20, 25])
        offers = site.offers()

        assert [site.seed(step) for step in offers] == [10, 20, 25]
        assert all(Path(offer["model"], "model.safetensors").exists() for offer in offers.values())
        assert not [each for each in site.link.requests if "step-00000010" in each.path]
        assert site.report()["runs"][0]["schedule"]["keep"] == 4

    assert loaded_seed(site.run, 10, site=site.store) == 10
