"""Real S3 clients do their ordinary work through a node, over each kind of origin."""

import json
import os
import random

import pyarrow
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet
import pytest
from boto3.s3.transfer import TransferConfig
from support.clients import S3fs, rclone, s5cmd
from support.effort import by_effort
from support.node import KEY, Node
from support.places import BucketPlace, FolderPlace

MIB = 1 << 20
PART_BYTES = 5 * MIB
LARGE = random.Random(1).randbytes(2 * PART_BYTES + 12345)

FILES = {
    "plain.txt": b"plain",
    "empty": b"",
    "a+b c%20d 100%.txt": b"plus, space and percent",
    "x*y@z&w#v=(u).bin": bytes(range(256)),
    "größe/日本語 <'\">.txt": b"beyond ASCII",
    "deep/er/still/leaf": random.Random(2).randbytes(70_000),
}

ORIGINS = ["minio", "hdfs", "folder"]
EACH_ORIGIN = pytest.mark.parametrize("origin", ORIGINS, indirect=True)


@pytest.fixture
def origin(request):
    if request.param == "minio":
        return BucketPlace(request.getfixturevalue("bucket"))
    if request.param == "folder":
        return FolderPlace(request.getfixturevalue("folder"))

    # The test cluster's DataNode needs this gateway for names with a percent sign.
    request.getfixturevalue("gateway")
    return request.getfixturevalue("hdfs_place")


@pytest.fixture
def node(tmp_path, origin):
    with Node(tmp_path / "node", {"data": origin.root}) as made:
        yield made


@pytest.fixture
def secure_node(tmp_path, origin, certificate):
    with Node(tmp_path / "node", {"data": origin.root}, certificate) as made:
        yield made


@pytest.fixture
def local(tmp_path):
    return fill(FolderPlace(tmp_path / "local"), FILES)


@pytest.fixture
def back(tmp_path):
    """For what is downloaded."""
    (tmp_path / "back").mkdir()
    return FolderPlace(tmp_path / "back")


def fill(place, files):
    for name, content in files.items():
        place.put(name, content)
    return place


def under(prefix, files):
    return {prefix + name: content for name, content in files.items()}


def assert_holds(place, files):
    """Apart from the marks of folders."""
    names = [name for name in place.everything() if not name.endswith("/")]

    assert names == sorted(files)
    assert [name for name in names if place.get(name) != files[name]] == []


def assert_is_empty(node, origin):
    assert origin.everything() == []
    assert node.client.list_objects_v2(Bucket="data")["KeyCount"] == 0


def arrow_system(node):
    trust = {"tls_ca_file_path": str(node.certificate.public)} if node.certificate else {}

    return pyarrow.fs.S3FileSystem(
        access_key=KEY[0],
        secret_key=KEY[1],
        region="us-east-1",
        endpoint_override=node.url,
        retry_strategy=pyarrow.fs.AwsStandardS3RetryStrategy(max_attempts=1),
        **trust,
    )


def transfer_with_boto3(node, origin, local, back):
    config = TransferConfig(multipart_threshold=PART_BYTES, multipart_chunksize=PART_BYTES)
    files = {"größe/a+b %41*.bin": LARGE, "x&y#z=(1)": b"small", "empty": b""}

    fill(local, files)

    for name in files:
        source = {"Bucket": "data", "Key": name}
        copy = f"copy/{name}"

        node.client.upload_file(local.url(name), "data", name, Config=config)
        node.client.copy(source, "data", copy, Config=config)
        (back.folder / name).parent.mkdir(exist_ok=True)
        node.client.download_file("data", copy, back.url(name), Config=config)

    assert_holds(back, files)
    assert_holds(origin, files | under("copy/", files))


@EACH_ORIGIN
def test_boto3_transfers_files(node, origin, local, back):
    transfer_with_boto3(node, origin, local, back)


@pytest.mark.parametrize("origin", by_effort(["folder"], ORIGINS), indirect=True)
def test_boto3_transfers_files_over_https(secure_node, origin, local, back):
    """TLS ends at the node, whatever the origin."""
    transfer_with_boto3(secure_node, origin, local, back)


def test_a_range_of_an_empty_object_is_refused_as_the_aws_common_runtime_expects(folder_node):
    folder_node.put("data", "empty", b"")
    reply = folder_node.ask("GET", "/data/empty", {"range": "bytes=0-8388607"})

    assert reply.status == 416
    assert b"<ActualObjectSize>0</ActualObjectSize></Error>" in reply.body


@EACH_ORIGIN
def test_s3fs(node, origin, local, back):
    with S3fs(node) as system:
        system.pipe(under("data/set/", FILES))
        assert_holds(origin, under("set/", FILES))

        assert system.ls("") == ["data"]
        assert system.du("data/set", total=False) == {
            f"data/set/{name}": len(content) for name, content in FILES.items()
        }
        assert system.glob("data/set/**/le?f") == ["data/set/deep/er/still/leaf"]
        assert system.isdir("data/set/größe") and not system.isdir("data/set/empty")
        assert not system.exists("data/set/plain") and not system.exists("data/set/empty/below")

        with pytest.raises(FileNotFoundError):
            system.cat_file("data/set/absent")

        system.get("data/set/", back.root, recursive=True)
        assert_holds(back, FILES)

        pieces = [LARGE[start : start + MIB] for start in range(0, len(LARGE), MIB)]
        system.write_in_pieces("data/set/large", pieces, block_size=PART_BYTES)
        system.write_in_pieces("data/set/large", [b"tail"], "ab")

        whole = LARGE + b"tail"
        places = [(PART_BYTES - 3, 7), (0, 1), (len(LARGE) - 2, 100)]
        found = system.read_at("data/set/large", places, block_size=MIB)
        assert found == [whole[offset : offset + length] for offset, length in places]

        with pytest.raises(FileExistsError):
            system.pipe_file("data/set/empty", b"second", mode="create")

        system.mv("data/set/large", "data/set/deep/large")
        system.copy("data/set", "data/copy", recursive=True)
        system.rm("data/set", recursive=True)
        assert_holds(origin, under("copy/", FILES | {"deep/large": whole}))
        assert not system.exists("data/set")

        system.rm("data/copy", recursive=True)
        assert_is_empty(node, origin)


def write_and_read_parquet(system):
    rows = 3000
    table = pyarrow.table(
        {
            "id": range(rows),
            "blob": [LARGE[row * 100 : row * 100 + 100] for row in range(rows)],
            "kind": [("a b", "größe+1", "50%")[row % 3] for row in range(rows)],
        }
    )

    for _ in range(2):
        pyarrow.parquet.write_to_dataset(
            table,
            "data/table",
            ["kind"],
            filesystem=system,
            existing_data_behavior="delete_matching",
            row_group_size=250,
        )

    dataset = pyarrow.dataset.dataset("data/table", filesystem=system, partitioning="hive")
    assert len(dataset.files) == 3
    assert dataset.to_table().sort_by("id") == table
    assert dataset.count_rows(filter=pyarrow.dataset.field("id") < 10) == 10
    return table


@EACH_ORIGIN
def test_pyarrow_writes_and_reads_a_dataset(node, origin, back):
    system = arrow_system(node)
    table = write_and_read_parquet(system)

    fill(back, {name: origin.get(name) for name in origin.everything() if name[-1] != "/"})
    stored = pyarrow.dataset.dataset(back.url("table"), partitioning="hive")
    assert stored.to_table().sort_by("id") == table

    system.delete_dir("data/table")
    assert_is_empty(node, origin)


@EACH_ORIGIN
def test_pyarrow_manages_files_and_folders(node, origin):
    system = arrow_system(node)
    kinds = pyarrow.fs.FileType
    files = FILES | {"large": LARGE}

    system.create_dir("data/top/hollow")
    assert system.get_file_info("data/top/hollow").type == kinds.Directory
    assert system.get_file_info(pyarrow.fs.FileSelector("data/top/hollow")) == []
    assert system.get_file_info("data/top/holl").type == kinds.NotFound

    for name, content in files.items():
        with system.open_output_stream(f"data/top/in/{name}") as stream:
            stream.write(content)

    found = system.get_file_info(pyarrow.fs.FileSelector("data/top", recursive=True))
    assert {info.path: info.size for info in found if info.is_file} == {
        f"data/top/in/{name}": len(content) for name, content in files.items()
    }

    with system.open_input_file("data/top/in/large") as file:
        assert file.read_at(100, PART_BYTES - 50) == LARGE[PART_BYTES - 50 : PART_BYTES + 50]

    for name in files:
        system.move(f"data/top/in/{name}", f"data/top/out/{name}")

    assert_holds(origin, under("top/out/", files))
    assert system.get_file_info("data/top/in").type == kinds.Directory

    system.delete_dir_contents("data/top")
    assert system.get_file_info(pyarrow.fs.FileSelector("data/top")) == []

    system.delete_dir("data/top")
    assert_is_empty(node, origin)


# The provider changes what rclone asks of the node. Each meets a bucket and another origin.
PAIRS = [("minio", "Other"), ("minio", "Minio"), ("hdfs", "Other"), ("folder", "Minio")]
PAIRS += by_effort([], [("hdfs", "Minio"), ("folder", "Other")])


@pytest.mark.parametrize(("origin", "provider"), PAIRS, indirect=["origin"])
def test_rclone(node, origin, local, back, provider):
    files = FILES | {"large": LARGE}
    flags = ["--s3-upload-cutoff=5M", "--s3-chunk-size=5M", "--s3-copy-cutoff=5M"]

    # For this provider rclone expects the ETag to come from the parts' MD5s, as it does only on S3.
    if provider == "Minio" and not isinstance(origin, BucketPlace):
        flags.append("--s3-use-multipart-etag=false")

    def run(*words, **options):
        return rclone(node, *flags, *words, provider=provider, **options)

    run("copy", fill(local, files).root, "node:data/set")
    assert_holds(origin, under("set/", files))
    run("check", local.root, "node:data/set")

    del files["plain.txt"]
    files |= {"empty": b"no longer", "new/file": b"new"}
    os.remove(local.url("plain.txt"))

    assert b"differences found" in run(
        "check", fill(local, files).root, "node:data/set", "--download", status=1
    )
    run("sync", local.root, "node:data/set")
    assert_holds(origin, under("set/", files))

    run("move", "node:data/set", "node:data/moved")
    assert_holds(origin, under("moved/", files))

    run("copy", "--multi-thread-cutoff=5M", "node:data/moved", back.root)
    assert_holds(back, files)

    run("purge", "node:data/moved")
    assert_is_empty(node, origin)


@EACH_ORIGIN
def test_rclone_syncs_nothing_twice(node, origin, local):
    os.utime(local.url("plain.txt"), (1e9, 1e9))
    rclone(node, "sync", local.root, "node:data")
    before = node.client.list_objects_v2(Bucket="data")["Contents"]

    rclone(node, "sync", local.root, "node:data")
    assert node.client.list_objects_v2(Bucket="data")["Contents"] == before


@EACH_ORIGIN
def test_s5cmd(node, origin, local, back):
    files = FILES | {"large": LARGE}

    s5cmd(node, "cp", "--part-size=5", f"{fill(local, files).root}/*", "s3://data/set/")
    assert_holds(origin, under("set/", files))
    assert s5cmd(node, "cat", "--part-size=5", "s3://data/set/large") == LARGE

    listed = map(json.loads, s5cmd(node, "--json", "ls", "s3://data/set/*").splitlines())
    assert {entry["key"]: entry.get("size", 0) for entry in listed} == {
        f"s3://data/set/{name}": len(content) for name, content in files.items()
    }

    del files["plain.txt"]
    changes = {"empty": b"no longer", "new/file": b"new"}
    files |= changes
    os.remove(local.url("plain.txt"))

    s5cmd(
        node, "sync", "--delete", "--size-only", f"{fill(local, changes).root}/", "s3://data/set/"
    )
    assert_holds(origin, under("set/", files))

    s5cmd(node, "mv", "s3://data/set/*", "s3://data/moved/")
    assert_holds(origin, under("moved/", files))

    s5cmd(node, "cp", "--part-size=5", "s3://data/moved/*", f"{back.root}/")
    assert_holds(back, files)

    s5cmd(node, "rm", "s3://data/moved/*")
    assert_is_empty(node, origin)


@pytest.mark.parametrize("origin", ["minio"], indirect=True)
def test_other_clients_over_https(secure_node, origin, local):
    system = arrow_system(secure_node)

    write_and_read_parquet(system)
    system.delete_dir("data/table")

    rclone(secure_node, "rcat", "--s3-chunk-size=5M", "node:data/rclone", content=LARGE)
    s5cmd(secure_node, "pipe", "--part-size=5", "s3://data/s5cmd", content=LARGE)

    with S3fs(secure_node) as other:
        other.pipe_file("data/s3fs", LARGE)
        assert other.cat_file("data/s5cmd") == LARGE

    assert rclone(secure_node, "cat", "node:data/s3fs") == LARGE
    assert s5cmd(secure_node, "cat", "s3://data/rclone") == LARGE
    assert_holds(origin, dict.fromkeys(["rclone", "s5cmd", "s3fs"], LARGE))


@EACH_ORIGIN
def test_clients_on_a_mount_that_writes_back(tmp_path, origin, local, back):
    files = FILES | {"large": LARGE}

    with Node(tmp_path / "node", {"data": {"url": origin.root, "writes": "back"}}) as node:
        system = arrow_system(node)

        write_and_read_parquet(system)
        system.delete_dir("data/table")

        rclone(node, "copy", "--s3-upload-cutoff=5M", fill(local, files).root, "node:data/set")
        rclone(node, "check", local.root, "node:data/set")
        s5cmd(node, "mv", "s3://data/set/*", "s3://data/moved/")
        rclone(node, "copy", "node:data/moved", back.root)
        assert_holds(back, files)

    assert_holds(origin, under("moved/", files))


def test_clients_read_a_web_server(tmp_path, web, back):
    files = FILES | {"large": LARGE}
    table = pyarrow.table({"id": range(1000)})

    fill(FolderPlace(web.folder), files)
    pyarrow.parquet.write_table(table, web.folder / "table.parquet")

    with Node(tmp_path / "node", {"data": web.url}) as node, S3fs(node) as system:
        for name, content in files.items():
            assert system.cat_file(f"data/{name}") == content

        node.client.download_file("data", "large", back.url("large"))
        assert back.get("large") == LARGE
        assert s5cmd(node, "cat", "s3://data/large") == LARGE

        rclone(node, "copyto", "node:data/large", back.url("again"))
        assert back.get("again") == LARGE

        found = pyarrow.parquet.read_table("data/table.parquet", filesystem=arrow_system(node))
        assert found == table

        with pytest.raises(PermissionError, match="read-only"):
            system.pipe_file("data/new", b"new")
