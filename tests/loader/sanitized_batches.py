"""Runs each kernel for compute-sanitizer to watch. PyTorch stays out: it would take most of the
time, and its allocator would hide a write past the end of a tensor."""

import ctypes
import math
import sys

import forefeed as ff
import numpy as np
from forefeed import _native, batches, nvidia_libraries

DECODE_ON_GPU = 2


class DecodingLoader(ff.Loader):
    _route = DECODE_ON_GPU

    def _wrap(self, made):
        field = self._fields["jpg"]
        size_bytes = len(made[0]) * math.prod(field.row_shape) * np.dtype(field.dtype).itemsize
        address = ctypes.c_uint64()

        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size_bytes)) == 0
        _native.unload_batch(batches.owner_of(made), 0, 0, 0, [(address.value, 0, 0)])

        assert driver.cuCtxSynchronize() == 0
        return {}


folder, cuda_major = sys.argv[1], int(sys.argv[2])
driver = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()

assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0

nvidia_libraries.load_compiler(cuda_major)
nvidia_libraries.load_jpeg_decoder(cuda_major)

for field in (
    ff.image((37, 131), crop="random", flip=True, exif=True, dtype="float32"),
    ff.image((11, 150), crop=None, interpolation="bicubic", dtype="float16"),
):
    with DecodingLoader(ff.Dataset(folder), 12, {"jpg": field}, epochs=1) as loader:
        list(loader)
        print("decoded", loader.stats()["gpu_decoded"])
