"""Every member has the same lifecycle rules."""

from support.lifecycle import Estate, contents, names, outcomes, rule
from support.node import refusal_of, wait_until
from support.places import BucketPlace, FolderPlace
from support.tiered import MIB, fill, read_all


def test_one_member_moves_each_object_and_all_serve_it(bucket, make_cluster, tmp_path):
    """The bucket comes first, so that the members have stopped writing before it is removed."""

    def deeds():
        return [deed for node in cluster for deed in node.events("lifecycle")]

    objects = fill(bucket, "old", 12, MIB // 64)
    (tmp_path / "cold").mkdir()
    estate = Estate(tmp_path, BucketPlace(bucket), FolderPlace(tmp_path / "cold"))
    config = {"lifecycle": [rule("move", "0s", "old")], "lifecycle_period": "200ms"}
    cluster = make_cluster({"data": estate.mount}, 2, node_config=config, replicas=1)

    wait_until(lambda: len(deeds()) >= len(objects))
    assert outcomes(deeds()) == [(name, "move", "done") for name in objects]
    assert (names(estate.origin), contents(estate.cold)) == ([], objects)

    for node in cluster:
        read_all(node, objects)

    cluster[0].client.delete_object(Bucket="data", Key="old/00")
    assert "old/00" not in cluster[1].keys("data")
    assert refusal_of(cluster[0].get, "data", "old/00") == "NoSuchKey"
