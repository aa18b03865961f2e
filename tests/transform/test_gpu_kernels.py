"""What can be checked of NVIDIA's libraries with no GPU."""

import os
import subprocess
from pathlib import Path

import pytest
from forefeed import nvidia_libraries
from support.programs import find_drive_program, missing

KERNELS = (b"fore_convert", b"fore_resize", b"fore_normalise")


def installed(package, pattern):
    return next(nvidia_libraries._files(package, pattern), None) or missing(f"{package}: {pattern}")


def drive(*arguments, **variables):
    # The libraries keep memory for as long as they are loaded, and come ahead of the sanitizer's.
    variables["ASAN_OPTIONS"] = "detect_leaks=0:verify_asan_link_order=0"
    command = [find_drive_program("drive_gpu_kernels"), *arguments]

    return subprocess.run(command, env=os.environ | variables, capture_output=True)


@pytest.mark.parametrize("architecture", ["75", "90"])
def test_the_kernels_compile(architecture):
    folder = installed("nvidia", "*/lib/libnvrtc.so.*").parent
    result = drive("compile", architecture, LD_LIBRARY_PATH=str(folder))

    assert result.returncode == 0, result.stderr.decode()
    assert all(name in result.stdout for name in KERNELS)


def test_torchvisions_renamed_nvjpeg_has_all_that_is_called():
    copy = installed("torchvision", "../torchvision.libs/libnvjpeg.*")
    result = drive("load", LD_PRELOAD=str(copy))

    assert result.returncode == 0, result.stderr.decode()


def test_without_nvjpeg_the_error_says_what_to_install():
    known = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True).stdout

    if b"libnvjpeg" in known or any(Path("/usr/local/cuda/lib64").glob("libnvjpeg.*")):
        pytest.skip("the system has nvJPEG")

    assert (
        b"install torchvision for CUDA, or nvidia-nvjpeg"
        in drive("load", LD_LIBRARY_PATH="").stderr
    )
