"""ff.Tokens: sequences cut in place from flat files and from Megatron's pairs."""

import os
import pickle
import random
import shutil

import forefeed as ff
import numpy as np
import pytest
from support.datasets import flip_byte
from support.tokens import write_counting, write_megatron


def rows_of(loader, name="tokens"):
    """One epoch's rows, in the order of their keys."""
    rows = {
        int(key): row.tolist()
        for batch in loader
        for key, row, is_valid in zip(
            batch["__key__"], batch[name], batch["__valid__"], strict=True
        )
        if is_valid
    }
    return [rows[number] for number in range(len(rows))]


def cut(tokens, seq_len, overlap=0):
    starts = range(0, len(tokens) - seq_len - overlap + 1, seq_len)
    return [tokens[start : start + seq_len + overlap].tolist() for start in starts]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int32", "int64"])
@pytest.mark.parametrize("overlap", [0, 1, 40])
def test_every_sequence_comes_once_and_none_spans_two_files(tmp_path, dtype, overlap):
    limits = np.iinfo(dtype)
    noise = np.random.default_rng(0).integers(limits.min, limits.max, 9000, dtype, endpoint=True)
    noise[:5000].tofile(tmp_path / "0.bin")
    noise[5000:].tofile(tmp_path / "1.bin")

    tokens = ff.Tokens(tmp_path / "{0..1}.bin", 32, np.dtype(dtype), overlap)
    expected = cut(noise[:5000], 32, overlap) + cut(noise[5000:], 32, overlap)
    batch = next(iter(ff.Loader(tokens, 7)))

    assert (batch["tokens"].dtype, batch["tokens"].shape) == (np.int64, (7, 32 + overlap))
    assert rows_of(ff.Loader(tokens, 7)) == expected
    assert (len(tokens), tokens[-1]["tokens"].tolist()) == (len(expected), expected[-1])


def test_headers_say_the_type(tmp_path):
    tokens = np.arange(60_000, 61_000, dtype="uint16")
    header = np.array([20240520, 1, len(tokens), *[0] * 253], "int32")

    np.save(tmp_path / "flat.npy", tokens)
    np.save(tmp_path / "rows.npy", tokens.astype("int32").reshape(20, 50))
    (tmp_path / "llmc.bin").write_bytes(header.tobytes() + tokens.tobytes())

    for name in ("flat.npy", "rows.npy", "llmc.bin"):
        assert rows_of(ff.Loader(ff.Tokens(tmp_path / name, 64), 4)) == cut(tokens, 64)

        with pytest.raises(ff.InvalidError, match=f"{name}: dtype is int64, but its header says"):
            ff.Tokens(tmp_path / name, 64, "int64")


def make_documents(count, seed):
    """Of any length, some empty and some of several sentences."""
    generator = random.Random(seed)
    lengths = [0, 1, 1, 3, 8, 16, 17, 150]

    return [
        [generator.choices(range(999), k=generator.choice(lengths)) for _ in range(sentences)]
        for sentences in generator.choices([0, 1, 1, 1, 3], k=count)
    ]


def positions_in(documents, seq_len, overlap):
    within = np.concatenate([np.arange(sum(map(len, document))) for document in documents])
    return [np.minimum(row, range(len(row))).tolist() for row in cut(within, seq_len, overlap)]


@pytest.mark.parametrize("shuffle", [True, "global", False])
@pytest.mark.parametrize(("dtype", "overlap"), [("uint16", 0), ("int32", 1), ("uint16", 200)])
def test_megatron_pairs_give_tokens_and_boundaries(tmp_path, shuffle, dtype, overlap):
    documents = make_documents(9000, overlap)
    stored = write_megatron(tmp_path / "text", documents, dtype)
    tokens = ff.Tokens(tmp_path / "text", 128, overlap=overlap, boundaries=True)
    positions = positions_in(documents, 128, overlap)

    assert rows_of(ff.Loader(tokens, 16, shuffle=shuffle)) == cut(stored, 128, overlap)
    assert rows_of(ff.Loader(tokens, 16, shuffle=shuffle), "position_ids") == positions
    assert tokens[77]["position_ids"].tolist() == positions[77]


def test_a_pair_may_be_named_by_either_file_or_their_prefix(tmp_path):
    write_megatron(tmp_path / "v1.0_text", make_documents(50, 0))
    names = ["v1.0_text", "v1.0_text.bin", "v1.0_text.idx"]

    assert len({ff.Tokens(tmp_path / name, 8).identity for name in names}) == 1


def test_an_end_token_marks_boundaries_in_a_flat_file(tmp_path):
    np.array([5, 0, 6, 7, 8, 0, 0, 9], "uint16").tofile(tmp_path / "a.bin")
    tokens = ff.Tokens(tmp_path / "a.bin", 4, "uint16", boundaries=True, eos=0)

    assert rows_of(ff.Loader(tokens, 2), "position_ids") == [[0, 1, 0, 1], [0, 1, 0, 0]]


def test_from_s3_each_byte_is_fetched_once_and_a_damaged_cache_is_noticed(bucket, tmp_path):
    documents = make_documents(9000, 1)
    stored = write_megatron(tmp_path / "text", documents)

    for name in ("text.bin", "text.idx"):
        bucket.put(name, (tmp_path / name).read_bytes())

    tokens = ff.Tokens(f"{bucket.url}/text", 256, overlap=1, boundaries=True)
    options = {"epochs": 1, "cache_dir": tmp_path / "cache"}

    with ff.Loader(tokens, 8, **options) as loader:
        assert rows_of(loader, "position_ids") == positions_in(documents, 256, 1)
    assert loader.stats()["origin_bytes"] < 1.01 * stored.nbytes + len(bucket.get("text.idx"))

    for path in (tmp_path / "cache").glob("*/blocks/*/*"):
        flip_byte(path, 20)

    with ff.Loader(tokens, 8, **options) as loader:
        assert rows_of(loader) == cut(stored, 256, 1)
    assert loader.stats()["cache_repairs"] > 0


def test_a_job_resumes_on_a_copy_and_on_nothing_else(tmp_path):
    path = write_counting(tmp_path / "a.bin", 5000)
    loader = ff.Loader(ff.Tokens(path, 16, "uint32"), 8)
    next(iter(loader))

    copy = pickle.loads(pickle.dumps(ff.Tokens(shutil.copy(path, tmp_path / "b"), 16, "uint32")))
    resumed = ff.Loader(copy, 8)
    resumed.load_state_dict(loader.state_dict())

    assert (next(iter(resumed))["tokens"] == next(iter(loader))["tokens"]).all()

    for other in (
        ff.Tokens(path, 17, "uint32"),
        ff.Tokens(write_counting(tmp_path / "c.bin", 5000, first=1), 16, "uint32"),
    ):
        with pytest.raises(ff.InvalidError, match="another dataset"):
            ff.Loader(other, 8).load_state_dict(loader.state_dict())


def test_a_sparse_file_of_a_terabyte_opens_and_reads(tmp_path):
    with open(tmp_path / "huge.bin", "wb") as file:
        file.seek(2**40 - 2)
        file.write(b"\x07\x00")

    tokens = ff.Tokens(tmp_path / "huge.bin", 2048, "uint16")

    assert (len(tokens), tokens[-1]["tokens"][-1]) == (2**28, 7)
    assert next(iter(ff.Loader(tokens, 2, shuffle_window="8MB")))["tokens"].shape == (2, 2048)


def test_a_file_that_changes_under_the_loader_is_an_error(tmp_path):
    tokens = ff.Tokens(write_counting(tmp_path / "a.bin", 5000), 16, "uint32")
    loader = ff.Loader(tokens, 2)
    next(iter(loader))

    with open(tmp_path / "a.bin", "r+b") as file:
        file.write(bytes(20_000))
    os.utime(tmp_path / "a.bin", (1, 1))

    with pytest.raises(ff.ChangedError, match=r"a\.bin.*modified"):
        list(loader)


def test_a_file_too_short_for_one_sequence_is_left_out_with_a_warning(tmp_path):
    paths = [write_counting(tmp_path / f"{count}.bin", count) for count in (0, 40)]

    with pytest.warns(ff.ForefeedWarning, match=r"/0\.bin is left out"):
        assert len(ff.Tokens(paths, 16, "uint32")) == 2


@pytest.mark.filterwarnings("ignore:.*is left out")
@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("bare.bin", {}, "dtype must say"),
        ("bare.bin", {"dtype": "float32"}, "integer type"),
        ("bare.bin", {"dtype": ">u2"}, "integer type"),
        ("bare.bin", {"dtype": "int64"}, "no whole number of int64"),
        ("bare.bin", {"dtype": "uint32", "boundaries": True}, "boundaries need eos"),
        ("bare.bin", {"dtype": "uint32", "overlap": 999}, "no file holds one sequence"),
        ("bare.idx", {}, r"bare\.idx"),
        ("absent", {}, "absent.*braces work"),
        ("floats.npy", {}, "does not hold integers"),
        ("short.npy", {}, "cut short"),
        ("pair", {"dtype": "int32"}, "dtype is int32, but its header says uint16"),
        ("cut", {}, r"cut\.bin: it has 10 bytes, but its \.idx describes"),
        ("other", {}, r"other\.idx: it is not Megatron's"),
    ],
)
def test_wrong_files_and_options_name_the_cause(tmp_path, name, options, cause):
    write_counting(tmp_path / "bare.bin", 101)
    np.save(tmp_path / "floats.npy", np.zeros(99))
    np.save(tmp_path / "short.npy", np.arange(99))

    for prefix in ("pair", "cut", "other"):
        write_megatron(tmp_path / prefix, make_documents(20, 0))

    os.truncate(tmp_path / "short.npy", 200)
    os.truncate(tmp_path / "cut.bin", 10)
    flip_byte(tmp_path / "other.idx", 0)

    with pytest.raises(ff.Error, match=cause):
        ff.Tokens(tmp_path / name, 8, **options)
