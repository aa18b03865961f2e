"""The wheel that `make wheel` left in dist/, and `pip install` of it and of a git URL."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support.programs import REPOSITORY, missing

WHEEL_BYTES_MAX = 20_000_000
PROGRAMS = ["forefeed/_native.abi3.so", "forefeed/bin/forefeed"]

# Those of the libraries that the manylinux policy lets a wheel expect which slim images have too.
MANYLINUX_LIBRARY = re.compile(
    r"(ld-linux[\w-]*|lib(c|m|mvec|dl|rt|anl|nsl|util|pthread|resolv|atomic|gcc_s|z))\.so\.\d"
)

READ_PICTURES = """
import sys
import forefeed as ff

assert ff.__file__.startswith(sys.prefix), ff.__file__
fields = {"jpg": ff.image(32), "cls": ff.integer()}
(batch,) = ff.Loader(ff.Dataset(sys.argv[1]), 70, fields)
print(batch["jpg"].shape, batch["cls"].sum())
"""


@pytest.fixture(scope="module")
def wheel() -> Path:
    wheels = list(REPOSITORY.glob("dist/forefeed-*.whl"))

    if len(wheels) != 1:
        missing("one wheel in dist/: run make wheel")
    return wheels[0]


@pytest.fixture(scope="module")
def unpacked(wheel, tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("wheel")

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def binaries_in(unpacked: Path) -> list[Path]:
    return [*(unpacked / name for name in PROGRAMS), *unpacked.glob("forefeed.libs/*")]


def check_install(run, requirement: str, pictures: Path, folder: Path, **variables) -> None:
    programs = folder / "environment/bin"
    dataset = folder / "dataset"

    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--no-compile", requirement, **variables)

    run(programs / "forefeed", "pack", pictures, dataset, "--class-folders")
    assert run(programs / "python", "-c", READ_PICTURES, dataset) == "(70, 3, 32, 32) 40\n"


def test_the_wheel_is_small(wheel):
    assert wheel.stat().st_size < WHEEL_BYTES_MAX


def test_the_wheel_states_its_python_and_its_least_glibc(run, wheel, unpacked):
    stated = re.search(r"-cp311-abi3-.*?manylinux_2_(\d+)_", wheel.name)
    versions = run("readelf", "--version-info", *binaries_in(unpacked))

    assert stated, wheel.name
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", versions))) <= int(stated[1])
    assert "arc4random" not in run("nm", "--dynamic", *(unpacked / name for name in PROGRAMS))


@pytest.mark.parametrize("program", PROGRAMS)
def test_only_manylinux_libraries_come_from_the_system(run, unpacked, program):
    found = dict(re.findall(r"(\S+) => (.*)", run("ldd", unpacked / program)))
    from_system = {name for name, place in found.items() if not place.startswith(str(unpacked))}

    assert any(name.startswith("libcurl") for name in found.keys() - from_system)
    assert [name for name in from_system if not MANYLINUX_LIBRARY.fullmatch(name)] == []


def test_pip_installs_the_wheel(run, wheel, pictures, tmp_path):
    check_install(run, str(wheel), pictures, tmp_path)


def test_pip_installs_the_last_commit_from_a_git_url(run, pictures, tmp_path):
    if not shutil.which("git") or not (REPOSITORY / ".git").exists():
        missing("git, and a checkout")

    if "CCACHE_DEPEND" in os.environ:
        # Under make. A file that is committed as the wheel had it is not compiled again.
        haste = {"TMPDIR": tmp_path, "CCACHE_BASEDIR": tmp_path, "SKBUILD_BUILD_DIR": "build/wheel"}
    else:
        # The wheel shows that it builds optimised, which takes three times as long.
        haste = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}

    check_install(run, f"git+{REPOSITORY.as_uri()}", pictures, tmp_path, **haste)
