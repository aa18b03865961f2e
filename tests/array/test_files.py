"""The kinds of file that an array opens, and what it says of those that it cannot."""

import os
import resource
import subprocess
import sys

import forefeed as ff
import forefeed.torch
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from support.arrays import assert_same, noise, npy_bytes, numbered, on_each_device, saved

everywhere = on_each_device(pytest.mark.gpu)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_of_npy(tmp_path, version):
    with open(tmp_path / "any name", "wb") as file:
        np.lib.format.write_array(file, numbered(9, 3), version)

    assert_same(ff.Array(tmp_path / "any name")[:], numbered(9, 3))


@everywhere
@pytest.mark.parametrize("columns", [1, 3, 100])
def test_many_files_follow_each_other(tmp_path, device, columns):
    table = numbered(1000, columns)

    for number, part in enumerate(np.split(table, [1, 1, 70, 333, 334, 999])):
        saved(tmp_path, part, f"part-{number}.npy")

    array = ff.Array(f"{tmp_path}/part-{{0..6}}.npy", device=device, cache_size="10MB")
    indices = np.random.default_rng(0).permutation(1000)

    assert_same(array[indices], table[indices])
    assert_same(array[:], table)


def test_more_files_than_descriptors(tmp_path):
    for number in range(300):
        saved(tmp_path, numbered(2, 64) + 128 * number, f"{number}.npy")

    program = (
        "import sys, forefeed, numpy\n"
        "rows = forefeed.Array(sys.argv[1])[numpy.arange(600)]\n"
        "print((rows.ravel() == numpy.arange(600 * 64)).all())"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, f"{tmp_path}/{{0..299}}.npy"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )

    assert output == b"True\n"


def test_files_that_disagree_are_refused(tmp_path):
    paths = [saved(tmp_path, numbered(5, 3), "a.npy"), saved(tmp_path, numbered(5, 4), "b.npy")]

    with pytest.raises(ff.InvalidError, match=r"b\.npy: it holds <i8 \(n, 4\), but .* \(n, 3\)"):
        ff.Array(paths)


def test_raw_files(tmp_path):
    table = noise((100, 6), np.float32)
    path = tmp_path / "not.safetensors.bin"
    path.write_bytes(table.tobytes())

    assert_same(ff.Array(path, dtype="float32")[:], table.ravel())
    assert_same(ff.Array(path, dtype=np.float32, shape=(-1, 2, 3))[:], table.reshape(-1, 2, 3))
    assert_same(ff.Array(path, dtype=torch.float32, shape=(9, 6), offset=48)[:], table[2:11])
    assert_same(ff.Array([path, path], dtype="f4", shape=(200, 6))[[1, 101]], table[[1, 1]])

    records = np.dtype([("when", "M8[s]"), ("where", "f4", (4,))])
    assert_same(ff.Array(path, dtype=records)[[7]], np.frombuffer(table, records)[[7]])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, ff.CorruptError, "no header needs dtype and shape"),
        ({"dtype": "f4", "shape": (-1, 7)}, ff.CorruptError, "2400 bytes are not whole rows of 28"),
        ({"dtype": "f4", "shape": (101, 6)}, ff.CorruptError, "100 rows, but the shape has 101"),
        ({"dtype": "f4", "offset": 2401}, ff.InvalidError, "fewer than the offset"),
        ({"offset": 8}, ff.InvalidError, "needs dtype"),
        ({"dtype": object}, ff.InvalidError, "plain items"),
        ({"dtype": "floaty"}, ff.InvalidError, "floaty"),
        ({"dtype": "f4", "shape": (5, -1)}, ff.InvalidError, "shape"),
    ],
)
def test_a_raw_file_that_is_described_wrongly(tmp_path, options, error, words):
    (tmp_path / "table.bin").write_bytes(bytes(2400))

    with pytest.raises(error, match=words):
        ff.Array(tmp_path / "table.bin", **options)


def test_a_header_is_never_read_as_rows(tmp_path):
    path = saved(tmp_path, numbered(16, 4))

    assert_same(ff.Array(path, dtype="int64", shape=(-1, 4))[0], numbered(16, 4)[0])

    with pytest.raises(ff.InvalidError, match="holds int64, but dtype says float32"):
        ff.Array(path, dtype="float32")
    with pytest.raises(ff.InvalidError, match=r"the shape \(16, 4\)"):
        ff.Array(path, dtype="int64", shape=(8, 8))


def test_a_tensor_of_a_safetensors_file(tmp_path):
    tensors = {"a": noise((7, 3), np.float16), "émbed": noise((300, 17), np.int32)}
    safetensors.numpy.save_file(tensors, tmp_path / "two.safetensors")
    safetensors.numpy.save_file({"only": tensors["a"]}, tmp_path / "one")

    assert_same(ff.Array(tmp_path / "one")[:], tensors["a"])
    assert_same(ff.Array(tmp_path / "two.safetensors", tensor="émbed")[[5]], tensors["émbed"][[5]])

    with pytest.raises(ff.InvalidError, match=r'say which tensor.*"a"'):
        ff.Array(tmp_path / "two.safetensors")
    with pytest.raises(ff.NotFoundError, match=r'no tensor "b".*"émbed"'):
        ff.Array(tmp_path / "two.safetensors", tensor="b")


@everywhere
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn])
def test_types_that_only_pytorch_has(tmp_path, device, dtype):
    table = torch.randn(64, 40).to(dtype)
    path = tmp_path / "new.safetensors"

    with forefeed.torch.Array.create(
        path, table.shape, dtype, device=device, cache_size=0
    ) as array:
        array[:] = table
        array[3, 1] = 2.0

    table[3, 1] = 2.0
    rows = forefeed.torch.Array(path, device=device, cache_size=0)[[3, 63]]

    assert rows.dtype == dtype
    assert torch.equal(rows.cpu().float(), table.float()[[3, 63]])
    assert torch.equal(safetensors.torch.load_file(path)["array"].float(), table.float())


def test_numpy_is_told_where_to_get_bfloat16(tmp_path, monkeypatch):
    safetensors.torch.save_file({"w": torch.ones(2, 2).bfloat16()}, tmp_path / "w.safetensors")
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)

    with pytest.raises(ff.UnsupportedError, match=r"no bfloat16: use forefeed\.torch\.Array"):
        ff.Array(tmp_path / "w.safetensors")


@pytest.mark.parametrize(
    ("content", "error", "words"),
    [
        (npy_bytes(numbered(9, 3))[:-1], ff.CorruptError, "cut short: it holds 26 of its 27"),
        (npy_bytes(numbered(9, 3))[:40], ff.CorruptError, "cut short within its .npy header"),
        (npy_bytes(np.asfortranarray(numbered(9, 3))), ff.UnsupportedError, "Fortran order"),
        (npy_bytes(np.array([{}, None])), ff.UnsupportedError, "Python objects"),
        (npy_bytes(np.zeros(3, "i4,f4")), ff.UnsupportedError, "structured records.*offset=128"),
        (npy_bytes(np.zeros(3, "M8[s]")), ff.UnsupportedError, "dates"),
        (npy_bytes(np.float32(1)), ff.UnsupportedError, "no rows"),
        (safetensors.numpy.save({"a": numbered(9, 3)})[:-1], ff.CorruptError, "short|beyond|past"),
        (b"PK\x03\x04" + bytes(100), ff.CorruptError, "npz"),
        (b"", ff.CorruptError, "not a .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_by_name(tmp_path, content, error, words):
    (tmp_path / "odd.npy").write_bytes(content)

    with pytest.raises(error, match=rf"odd\.npy: .*({words})"):
        ff.Array(tmp_path / "odd.npy")


def test_what_is_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(FileNotFoundError, match="absent"):
        ff.Array(tmp_path / "absent.npy")

    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(ff.InvalidError, match="not a file"):
            ff.Array(path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cache_size": "lots"}, "cache_size"),
        ({"cache_sise": 1}, "did you mean cache_size"),
        ({"mode": "w"}, "mode"),
        ({"device": "tpu"}, "device"),
        ({"device": "cuda:999"}, "cuda:999"),
        ({"tensor": "a"}, "no named tensors"),
    ],
)
def test_wrong_options(tmp_path, options, words):
    with pytest.raises(ff.InvalidError, match=words):
        ff.Array(saved(tmp_path, numbered(2, 2)), **options)


def test_a_view_needs_a_gpu(tmp_path):
    array = ff.Array(saved(tmp_path, numbered(2, 2)))

    with pytest.raises(ff.InvalidError, match='device="cuda"'), array.view():
        pass


@everywhere
@pytest.mark.parametrize("row_shape", [(), (1024,)])
def test_a_sparse_array_of_10_terabytes(tmp_path, device, row_shape):
    rows = 10**13 // 4 // int(np.prod(row_shape))
    indices = np.array([0, 2**31 - 1, 2**31, rows // 2, 2**32 % rows + 1, rows - 2])
    values = noise((len(indices), *row_shape), np.int32)
    path = tmp_path / "huge.npy"

    with ff.Array.create(path, (rows, *row_shape), np.int32, cache_size="10MB") as array:
        array[indices] = values

    with ff.Array(path, device=device, cache_size="10MB") as array:
        assert array.nbytes == 10**13

        for _ in range(2):
            assert_same(array[indices], values)
            assert_same(array[indices - rows], values)
            assert not array[[-1, 2**31 + 1]].any()

    assert_same(np.load(path, mmap_mode="r")[indices], values)
    assert path.stat().st_blocks * 512 < 2**20


@pytest.mark.parametrize("change", ["rewritten", "cut"])
def test_a_file_that_changes_is_never_mixed_with_its_old_self(tmp_path, change):
    path = saved(tmp_path, numbered(1000, 64))
    os.utime(path, (1, 1))

    old = ff.Array(path)
    old[[5]]
    saved(tmp_path, -numbered(1000 if change == "rewritten" else 10, 64))

    assert_same(ff.Array(path)[[5]], -numbered(1000, 64)[[5]])

    for key in ([5], [900, 500], slice(None)):
        with pytest.raises(ff.ChangedError, match=r"table\.npy"):
            old[key]


def test_a_file_that_is_replaced_goes_on_as_it_was(tmp_path):
    array = ff.Array(saved(tmp_path, numbered(100, 64)))
    saved(tmp_path, -numbered(100, 64), "new.npy").replace(tmp_path / "table.npy")

    assert_same(array[:], numbered(100, 64))
    assert_same(ff.Array(tmp_path / "table.npy")[:], -numbered(100, 64))
