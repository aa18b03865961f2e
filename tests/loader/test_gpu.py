"""The loader on a real GPU. Each batch is compared with the one that stays on the host."""

import io
import itertools
import os
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import forefeed as ff
import numpy as np
import pytest
import torch
from forefeed.torch import Loader
from PIL import Image
from support.photographs import FOR_CPU, FOR_GPU, KINDS, pack_labelled, photograph
from support.pictures import save
from support.tokens import write_megatron

pytestmark = pytest.mark.gpu

COUNT = 20 * len(KINDS)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BOTH_WAYS = pytest.mark.parametrize("decode", ["cpu", "gpu"])

# Only the inverse DCT may round differently, by one level in each of the three planes.
LEVELS_MAX = 4
MEAN_LEVELS_MAX = 0.5

# About 20 ms for which a stream is busy.
BUSY_CYCLES = 40_000_000


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return pack_labelled(tmp_path_factory.mktemp("photographs"), map(photograph, range(COUNT)))


def fields_with(size=48, **options):
    options = {"crop": "random", "flip": True, "report_crop": True} | options
    return {"jpg": ff.image(size, **options), "cls": ff.integer(), "txt": ff.text()}


def assert_alike(found, expected, is_exact=True):
    """Unless it is exact, uint8 pictures may differ by rounding."""
    assert [set(batch) for batch in found] == [set(batch) for batch in expected]

    for ours, theirs in zip(found, expected, strict=True):
        for name, column in theirs.items():
            if not isinstance(column, torch.Tensor):
                assert list(ours[name]) == list(column)
                continue

            assert ours[name].is_cuda
            assert (ours[name].dtype, ours[name].shape) == (column.dtype, column.shape)

            if is_exact or name != "jpg":
                assert torch.equal(ours[name].cpu(), column), name
            else:
                levels = (ours[name].cpu().float() - column.float()).abs().flatten(1)
                assert levels.max() <= LEVELS_MAX, ours["cls"][levels.amax(1).argmax()]
                assert levels.mean(1).max() <= MEAN_LEVELS_MAX


def has_exact_engines():
    """Hopper's JPEG engines round as libjpeg does."""
    is_hopper = torch.cuda.get_device_capability() == (9, 0)
    return is_hopper and os.environ.get("FOREFEED_JPEG_ENGINES") != "0"


def compare(source, batch_size, fields, decode="cpu", **options):
    """Holds a whole epoch past the loader's end. Gives the counters."""
    with Loader(source, batch_size, fields, device="cuda", decode=decode, **options) as loader:
        found = list(loader)

    is_exact = decode == "cpu" or has_exact_engines()

    assert_alike(found, list(Loader(source, batch_size, fields, **options)), is_exact)
    return loader.stats()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_pixels_cross_as_bytes_and_become_the_same_floats(data, dtype):
    stats = compare(data, 16, fields_with((67, 75), dtype=dtype, mean=MEAN, std=STD))

    assert 1 < stats["gpu_bytes"] / (COUNT * 3 * 67 * 75) < 1.01
    assert stats["gpu_decoded"] == stats["gpu_fallbacks"] == 0


@pytest.mark.parametrize("engines", ["1", "0"])
@pytest.mark.parametrize(
    ("batch_size", "options"),
    [
        (COUNT, {"size": 224}),
        (7, {"size": 32, "crop": "center", "exif": True}),
        (64, {"size": (20, 180), "crop": None, "exif": True, "interpolation": "bicubic"}),
    ],
)
def test_the_gpu_decodes_the_same_crops(data, batch_size, options, engines, monkeypatch):
    monkeypatch.setenv("FOREFEED_JPEG_ENGINES", engines)
    stats = compare(data, batch_size, fields_with(**options), "gpu")

    assert stats["gpu_decoded"] == COUNT // len(KINDS) * len(FOR_GPU)
    assert stats["gpu_fallbacks"] == COUNT // len(KINDS) * len(FOR_CPU)
    assert stats["gpu_refusals"] == 0


def turned_subsampling(jpeg):
    """Makes 4:4:0, which Pillow cannot write, of 4:2:2. The same blocks then lie elsewhere."""
    frame = jpeg.index(b"\xff\xc0\x00\x11")
    height, width = jpeg[frame + 5 : frame + 7], jpeg[frame + 7 : frame + 9]

    return jpeg[: frame + 5] + width + height + b"\x03\x01\x12" + jpeg[frame + 12 :]


@pytest.mark.parametrize("oddity", ["large", "4:4:0"])
def test_an_odd_jpeg_may_follow_usual_ones(tmp_path, oddity):
    pictures = [photograph(number, FOR_GPU[:3]) for number in range(40)]

    for number in (25, 34):
        if oddity == "large":
            picture = Image.open(io.BytesIO(pictures[number]))
            pictures[number] = save(picture.resize((100 * number + 1, 1900)), "JPEG")
        else:
            pictures[number] = turned_subsampling(pictures[number])

    stats = compare(pack_labelled(tmp_path, pictures), 4, fields_with(), "gpu", shuffle=False)

    assert stats["gpu_decoded"] == len(pictures)


def test_a_decoded_picture_is_normalised_like_any_other(data):
    def first_pictures(**options):
        return next(iter(Loader(data, 32, fields_with(**options), device="cuda", decode="gpu")))[
            "jpg"
        ]

    mean, std = (torch.tensor(each, device="cuda").view(3, 1, 1) for each in (MEAN, STD))
    floats = first_pictures(dtype="float32", mean=MEAN, std=STD)

    torch.testing.assert_close(floats, (first_pictures() / 255 - mean) / std)


@BOTH_WAYS
@pytest.mark.filterwarnings("ignore::forefeed.ForefeedWarning")
def test_bad_pictures_are_raised_or_skipped_as_on_the_host(tmp_path, decode):
    pictures = [photograph(number) for number in range(24)]
    pictures[8:12] = pictures[8][:-300], b"<html>", pictures[10][:-300], b""
    pictures[13] = pictures[13][:700]
    bad = pack_labelled(tmp_path, pictures)

    assert compare(bad, 4, fields_with(), decode, shuffle=False, on_error="skip")["skipped"] == 5

    loader = Loader(bad, 4, fields_with(), device="cuda", decode=decode, shuffle=False)

    with pytest.raises(ff.BadSampleError, match=r'"(8|9|10|11)"'):
        list(loader)
    assert loader.state_dict()["position"] == 8


@pytest.mark.parametrize("engines", ["1", "0"])
def test_damage_that_no_check_sees_leaves_the_other_pictures_whole(tmp_path, engines, monkeypatch):
    monkeypatch.setenv("FOREFEED_JPEG_ENGINES", engines)
    generator = np.random.default_rng(0)
    pictures = [photograph(number, FOR_GPU[:4]) for number in range(256)]

    for number in range(0, 128, 8):
        start = pictures[number][: -len(pictures[number]) // 3].rstrip(b"\xff")
        noise = generator.integers(0, 255, number * 8, np.uint8).tobytes()
        pictures[number] = start + noise + b"\xff\xd9"

    source = pack_labelled(tmp_path, pictures)
    expected = list(Loader(source, 128, fields_with(), shuffle=False))

    with warnings.catch_warnings(record=True):
        found = list(Loader(source, 128, fields_with(), shuffle=False, device="cuda", decode="gpu"))

    for batch in (found[0], expected[0]):
        batch["jpg"][::8] = 0
    assert_alike(found, expected, is_exact=False)


@BOTH_WAYS
def test_a_state_moves_between_the_gpu_and_the_host(data, decode):
    on_host = Loader(data, 16, fields_with(), seed=3)
    on_gpu = Loader(data, 16, fields_with(), seed=3, device="cuda", decode=decode)

    list(itertools.islice(on_host, 5))
    next(iter(on_gpu))
    on_gpu.load_state_dict(on_host.state_dict())

    for _ in range(2):
        assert_alike(list(on_gpu), list(on_host), decode == "cpu")
        assert on_gpu.state_dict() == on_host.state_dict()


@BOTH_WAYS
@pytest.mark.parametrize("transform", [None, lambda batch, rng: batch])
def test_a_stream_that_lags_still_gets_its_own_batches(data, decode, transform):
    loader = Loader(
        data, 16, fields_with(), device="cuda", decode=decode, batch_transform=transform
    )
    found = []

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)

        for batch in loader:
            torch.cuda._sleep(BUSY_CYCLES)
            found.append(batch | {n: c.clone() for n, c in batch.items() if torch.is_tensor(c)})

    torch.cuda.synchronize()
    assert_alike(found, list(Loader(data, 16, fields_with())), decode == "cpu")


@BOTH_WAYS
def test_batches_arrive_while_the_trainers_stream_is_busy(data, decode):
    loader = Loader(data, 16, fields_with(), device="cuda", decode=decode, prefetch=4)

    for _ in range(2):
        list(loader)

    torch.cuda.synchronize()
    torch.cuda._sleep(25 * BUSY_CYCLES)

    assert len(list(itertools.islice(loader, 3))) == 3
    assert not torch.cuda.current_stream().query()


@BOTH_WAYS
def test_memory_on_the_gpu_is_bounded_and_given_back(data, decode):
    def free_bytes_after(epochs):
        for _ in range(epochs):
            for _ in loader:
                pass

        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    loader = Loader(data, 50, fields_with(256), device="cuda", decode=decode, prefetch=3)
    batch_bytes = 50 * 3 * 256 * 256
    early, late = free_bytes_after(2), free_bytes_after(12)

    assert early - late < 4 * batch_bytes

    loader.close()
    assert free_bytes_after(0) - late >= 3 * batch_bytes


@BOTH_WAYS
def test_transforms_get_pictures_where_they_were_decoded(data, decode):
    places = set()

    def per_sample(sample, rng):
        places.add(sample["jpg"].device.type)
        return {"jpg": sample["jpg"].flip(1), "cls": sample["cls"], "draw": rng.random()}

    def per_batch(batch, rng):
        return batch | {"order": rng.permutation(len(batch["cls"]))[::-1]}

    options = {"transform": per_sample, "batch_transform": per_batch, "transform_threads": 2}
    found = list(Loader(data, 32, fields_with(), device="cuda", decode=decode, **options))

    assert places == {"cuda" if decode == "gpu" else "cpu"}
    assert_alike(found, list(Loader(data, 32, fields_with(), **options)), decode == "cpu")


@pytest.mark.filterwarnings("ignore::forefeed.ForefeedWarning")
def test_a_transform_gets_stand_ins_on_the_gpu_for_a_batch_with_no_good_row(tmp_path):
    source = pack_labelled(tmp_path, [*map(photograph, range(8)), b"", b""])
    options = {"shuffle": False, "on_error": "skip", "batch_transform": lambda batch, rng: batch}

    assert compare(source, 2, fields_with(), "gpu", **options)["skipped"] == 2


def test_tokens_mixtures_and_arrays_cross_too(tmp_path, data):
    def as_file(array):
        np.save(file := io.BytesIO(), array)
        return file.getvalue()

    write_megatron(tmp_path / "corpus", [[list(range(length))] for length in range(1, 60)])
    ff.pack(({"npy": as_file(np.full((2, 3), n))} for n in range(30)), tmp_path / "arrays")

    tokens = ff.Tokens(tmp_path / "corpus.bin", 32, boundaries=True)
    arrays = ff.Dataset(tmp_path / "arrays")

    assert compare(tokens, 8, None)["gpu_bytes"] > 2 * 8 * 32 * len(tokens)
    assert compare(ff.Mix([(data, 1), (data, 2)], 50), 8, fields_with())["samples"] == 50
    assert compare(arrays, 8, {"npy": ff.npy()}, rank=1, world_size=4)["batches"] == 1


def test_a_graph_can_be_captured_while_the_loader_works(data):
    loader = Loader(data, 64, fields_with(224), device="cuda", decode="gpu", threads=1, prefetch=8)
    graph = torch.cuda.CUDAGraph()
    pictures = next(iter(loader))["jpg"]

    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        total = pictures.sum()
        time.sleep(0.3)
        graph.capture_end()

    graph.replay()
    assert total == pictures.sum()
    assert len(list(loader)) == len(loader) - 1


def test_decoding_on_the_gpu_and_on_nodes_exclude_each_other(data):
    with pytest.raises(ff.InvalidError, match="either on the GPU or on nodes"):
        Loader(data, 4, fields_with(), device="cuda", decode="gpu", offload=True)


def test_the_kernels_are_clean_under_compute_sanitizer(tmp_path):
    sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    program = Path(__file__).with_name("sanitized_batches.py")
    pack_labelled(tmp_path, map(photograph, range(2 * len(KINDS))))

    command = [sanitizer, "--error-exitcode=9", "--padding=256", "--kernel-name", "kns=fore_"]
    command += [sys.executable, program, tmp_path, torch.version.cuda.partition(".")[0]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    assert result.stdout.count(f"decoded {2 * len(FOR_GPU)}\n") == 2
    assert "ERROR SUMMARY: 0 errors" in result.stdout
