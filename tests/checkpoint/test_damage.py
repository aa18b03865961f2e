"""Damage is noticed wherever it lies, and the error says what is still whole."""

import json
import shutil

import forefeed as ff
import pytest
from forefeed.torch import Checkpointer
from support import faults
from support.command import forefeed, report
from support.states import bits_of, make_tensors

# Each tensor has two stretches.
ELEMENTS = 700_000


def state_of(step):
    return make_tensors(step, elements=ELEMENTS)


@pytest.fixture
def run(tmp_path):
    checkpointer = Checkpointer(tmp_path / "run")

    for step in (1, 2, 3):
        checkpointer.save(step, state_of(step)).wait()
    return tmp_path / "run"


def file_of(run, step, pattern="*.safetensors"):
    return next(run.glob(f"step-{step:08}-*/{pattern}"))


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 0x10
    path.write_bytes(content)


def test_a_flipped_byte_names_its_tensor_and_the_newest_whole_checkpoint(run):
    flip(file_of(run, 3), -4 * ELEMENTS - 1)
    flip(file_of(run, 2), -1)

    with pytest.raises(ff.CorruptError, match=r"tensor t1 is damaged.*whole is step 1$"):
        Checkpointer(run).load(state_of(0))

    assert bits_of(Checkpointer(run).read(step=1)) == bits_of(state_of(1))
    assert (
        "tensor t1 is damaged" in forefeed("checkpoint", "export", run, run / "out", code=1).stderr
    )
    assert list(run.glob("out/*")) == []


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda run: file_of(run, 3).unlink(), "tensor t. is damaged"),
        (
            lambda run: file_of(run, 3).write_bytes(file_of(run, 3).read_bytes()[:-1]),
            "tensor t. is damaged",
        ),
        (lambda run: shutil.copy(file_of(run, 2), file_of(run, 3)), "tensor t. is damaged"),
        (lambda run: flip(file_of(run, 3, "manifest.json"), 80), "manifest.json: it"),
        (
            lambda run: file_of(run, 3, "manifest.json").write_bytes(b""),
            "manifest.json: it is damaged",
        ),
        (lambda run: file_of(run, 3, "manifest.json").unlink(), "manifest.json"),
        (lambda run: flip(run / "catalog/commit-0000000003", 100), "commit-0000000003 is damaged"),
    ],
)
def test_any_harm_to_the_newest_raises(run, harm, message):
    harm(run)

    with pytest.raises(ff.CorruptError, match=f"{message}.*whole is step 2$"):
        Checkpointer(run).load(state_of(0))

    found = report("checkpoint", "verify", run, code=1)
    assert ([each["ok"] for each in found["checkpoints"]], found["newest_whole"]) == (
        [True, True, False],
        2,
    )


def test_verify_lists_every_damaged_tensor_and_header(run):
    assert forefeed("checkpoint", "verify", run).stdout.count("ok: step") == 3

    for offset in (20, 1000, -1):
        flip(file_of(run, 2), offset)

    result = forefeed("checkpoint", "verify", run, code=1)

    assert [text in result.stderr for text in ("t0 is", "t1 is", "t2 is", "header")] == [
        True,
        False,
        True,
        True,
    ]
    assert report("checkpoint", "verify", run, "--step", 3)["ok"]
    assert "no checkpoint there" in forefeed("checkpoint", "verify", run / "nothing", code=1).stderr


def test_a_later_format_is_refused_by_name(run):
    manifest = file_of(run, 3, "manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 2}))

    with pytest.raises(ff.UnsupportedError, match="format version 2"):
        Checkpointer(run).load(state_of(0))


def test_a_byte_flipped_on_the_way_or_in_the_cache_is_fetched_again(
    proxy, bucket, tmp_path, monkeypatch
):
    monkeypatch.setenv("FOREFEED_CACHE_DIR", str(tmp_path / "cache"))
    Checkpointer(bucket.url, buffer_dir=tmp_path / "elsewhere").save(1, state_of(1)).wait()
    proxy.inject(faults.corrupt(100_000), method="GET", path=".safetensors")

    for _ in range(2):
        assert bits_of(Checkpointer(bucket.url).read()) == bits_of(state_of(1))

    blocks = [path for path in (tmp_path / "cache").rglob("blocks/*/*") if path.suffix != ".part"]
    assert blocks

    for block in blocks:
        flip(block, 1000)
    assert bits_of(Checkpointer(bucket.url).read()) == bits_of(state_of(1))


def test_a_damaged_local_copy_gives_way_to_the_origin(bucket, tmp_path):
    checkpointer = Checkpointer(bucket.url, buffer_dir=tmp_path)
    checkpointer.save(1, state_of(1)).wait()
    flip(next(tmp_path.rglob("*.safetensors")), -1)

    with pytest.warns(ff.ForefeedWarning, match="local copy is of no use.*t2"):
        assert bits_of(checkpointer.read()) == bits_of(state_of(1))


def test_a_load_makes_few_large_reads_and_needs_no_cache_folder(
    proxy, bucket, tmp_path, monkeypatch
):
    saved, live = (make_tensors(seed, count=2000, elements=2000) for seed in (1, 2))

    Checkpointer(bucket.url, buffer_dir=tmp_path).save(1, saved).wait()
    monkeypatch.setenv("FOREFEED_CACHE_SIZE", "0")
    proxy.reset()
    Checkpointer(bucket.url).load(live)

    assert bits_of(live) == bits_of(saved)
    assert 1 <= sum(".safetensors" in request.path for request in proxy.requests) <= 8


def test_one_checkpoints_folder_loads_from_anywhere(run, web):
    shutil.copytree(file_of(run, 2).parent, web.folder / "copy")

    for url in (file_of(run, 2).parent, web.folder / "copy", f"{web.url}/copy"):
        assert bits_of(Checkpointer(url).read()) == bits_of(state_of(2))
        assert report("checkpoint", "verify", url)["newest_whole"] == 2

    assert [path.name for path in web.folder.iterdir()] == ["copy"]
