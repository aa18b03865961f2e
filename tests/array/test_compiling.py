"""The CUDA code compiles, with no GPU, for the oldest and the newest GPUs."""

import forefeed as ff
import pytest
from cuda.bindings import nvrtc
from support.array_kernels import SOURCE
from support.arrays import run_nvcc
from support.programs import REPOSITORY

USERS_KERNEL = b"""
#include <forefeed/array.cuh>

extern "C" __global__ void first(forefeed::matrix<float4> table, forefeed::array<int> rows)
{
    table.set(0, 0, table[rows[threadIdx.x]][0]);
}
"""


def compile_with_nvrtc(source, name, architecture):
    folders = [ff.get_include(), REPOSITORY / "src"]
    options = [f"-arch=sm_{architecture}", "--std=c++17", *(f"-I{folder}" for folder in folders)]

    _, program = nvrtc.nvrtcCreateProgram(source, name, 0, [], [])
    (result,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])

    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)

    assert result == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    assert log == b"\0"
    assert nvrtc.nvrtcGetCUBINSize(program)[1] > 0


@pytest.mark.parametrize("end", [0, -1])
def test_the_arrays_own_kernels_and_a_users_compile_with_nvrtc(end):
    architecture = nvrtc.nvrtcGetSupportedArchs()[1][end]

    compile_with_nvrtc((REPOSITORY / "src/array/kernels.cu").read_bytes(), b"own.cu", architecture)
    compile_with_nvrtc(USERS_KERNEL, b"user.cu", architecture)


@pytest.mark.parametrize(
    "source", [SOURCE, REPOSITORY / "examples/walk_graph.cu"], ids=lambda path: path.name
)
def test_the_installed_header_compiles_with_nvcc(tmp_path, source):
    run_nvcc("-arch=sm_90", "-c", source, "-o", tmp_path / "kernel.o")

    assert (tmp_path / "kernel.o").stat().st_size > 0
