"""The loader for PyTorch."""

import io

import forefeed as ff
import forefeed.torch
import numpy as np
import pytest
import torch
from forefeed import torch_gpu
from PIL import Image
from support.datasets import pack_numbered
from support.loading import finish, start_python
from support.ranks import run_ranks
from torch.distributed.device_mesh import init_device_mesh

FIELDS = {
    "jpg": ff.image(32, dtype=torch.float32, mean=0.5, std=0.25),
    "cls": ff.integer(),
    "bin": ff.raw(),
}


@pytest.fixture
def pictures(tmp_path):
    output = io.BytesIO()
    Image.radial_gradient("L").save(output, "JPEG")
    ff.pack(({"jpg": output.getvalue(), "cls": n, "bin": b"xyz"} for n in range(4)), tmp_path)
    return ff.Dataset(tmp_path)


def test_tensors_equal_the_arrays(pictures):
    loader = forefeed.torch.Loader(pictures, 4, FIELDS)
    tensors = next(iter(loader))
    arrays = next(iter(ff.Loader(pictures, 4, FIELDS)))

    assert not isinstance(loader, torch.utils.data.DataLoader)
    assert tensors["bin"] == [b"xyz"] * 4
    assert tensors["bin"].data.dtype == torch.uint8

    for name in ("jpg", "cls", "__valid__"):
        np.testing.assert_array_equal(tensors[name].numpy(), arrays[name], strict=True)


def test_a_tensor_lies_over_the_memory_that_the_library_filled(pictures, monkeypatch):
    buffers = []
    wrap = np.frombuffer
    monkeypatch.setattr(np, "frombuffer", lambda *given: buffers.append(given[0]) or wrap(*given))

    pixels = next(iter(forefeed.torch.Loader(pictures, 4, FIELDS)))["jpg"]
    lent = [buffer for buffer in buffers if not isinstance(buffer, bytearray)]

    assert pixels.data_ptr() in [wrap(buffer, np.uint8).ctypes.data for buffer in lent]


def test_arrays_go_to_the_device_and_raw_fields_stay(pictures):
    batch = next(iter(forefeed.torch.Loader(pictures, 4, FIELDS, device="meta")))

    assert {batch[name].device.type for name in ("jpg", "cls", "__valid__")} == {"meta"}
    assert batch["bin"][0] == b"xyz"

    with pytest.raises(ff.InvalidError, match="device 'gpu' cannot be used"):
        forefeed.torch.Loader(pictures, 4, device="gpu")


def test_decoding_on_a_gpu_needs_one(pictures):
    with pytest.raises(ff.InvalidError, match='decode="gpu" needs device="cuda", not None'):
        forefeed.torch.Loader(pictures, 4, FIELDS, decode="gpu")

    with pytest.raises(ff.InvalidError, match="decode"):
        forefeed.torch.Loader(pictures, 4, FIELDS, decode="cuda")

    if not torch.cuda.is_available():
        with pytest.raises(ff.InvalidError, match="it needs an NVIDIA GPU, its driver, and"):
            forefeed.torch.Loader(pictures, 4, FIELDS, device="cuda", decode="gpu")


def test_kernels_that_the_driver_refuses_leave_the_work_to_the_cpu(monkeypatch):
    def refuse(ordinal):
        raise ff.Error("loading kernels: an unsupported toolchain (CUDA error 222)")

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch_gpu.nvidia_libraries, "load_compiler", lambda major: None)
    monkeypatch.setattr(torch_gpu._native, "check_gpu", refuse)

    with pytest.warns(ff.ForefeedWarning, match="normalised on the CPU.*error 222"):
        assert torch_gpu.choose_route(torch.device("cuda", 0), False, False) == torch_gpu.TO_HOST


def test_a_full_gpu_gets_back_what_pytorch_has_cached(pictures, monkeypatch):
    read = ff.Loader._read
    takers = ["PyTorch's cache", "a model"]

    def read_if_there_is_room(loader, place):
        if takers:
            raise ff.Error("taking GPU memory: out of memory (CUDA error 2)")
        return read(loader, place)

    monkeypatch.setattr(ff.Loader, "_read", read_if_there_is_room)
    monkeypatch.setattr(torch.cuda, "empty_cache", takers.pop)

    loader = forefeed.torch.Loader(pictures, 4, FIELDS, shuffle=False)
    loader._route = torch_gpu.TO_GPU

    with pytest.raises(ff.Error, match="out of memory"):
        next(iter(loader))

    assert next(iter(loader))["cls"].tolist() == [0, 1, 2, 3]


def keys_of_rank(folder):
    def keys(**options):
        loader = forefeed.torch.Loader(ff.Dataset(folder), 5, **options)
        return [key for batch in loader for key in batch["__key__"]]

    def mesh(*shape):
        return init_device_mesh("cpu", shape, mesh_dim_names=("dp", "tp"))

    found = {"group": keys(), "dp": keys(mesh=mesh(2, 1)), "tp": keys(mesh=mesh(1, 2))}

    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    return found


def test_ranks_come_from_the_process_group_or_the_mesh(tmp_path):
    pack_numbered(tmp_path, 40)
    first, second = run_ranks(2, keys_of_rank, tmp_path)

    assert len(set(first["group"] + second["group"])) == 2 * len(first["group"]) == 40
    assert (first["dp"], second["dp"]) == (first["group"], second["group"])
    assert first["tp"] == second["tp"]
    assert len(set(first["tp"])) == 40


def test_the_package_does_not_import_torch():
    program = "import json, forefeed; print(json.dumps('torch' in sys.modules))"

    assert finish(start_python(program)) is False
