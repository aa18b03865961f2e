"""Installs and compiles what the benchmarks run, and sets the variables that it runs under.

This file uses the standard library alone, since it runs before anything is installed.
"""

import functools
import hashlib
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from bench.harness import folders
from bench.harness.errors import BenchError, require

ACCESS_KEY = "benchmark"
SECRET_KEY = "benchmark-secret"
REGION = "us-east-1"

# As the name of an environment: the one that is running, in which nothing is installed.
OWN = "own"

# SPDL and torchcodec load FFmpeg's libraries, and Forefeed builds its module against them.
MEDIA_PACKAGES = ("ffmpeg", "libavformat-dev", "libavcodec-dev", "libswresample-dev")
SYSTEM_PACKAGES = (*MEDIA_PACKAGES, "fuse3", "libfuse3-dev", "fio", "time")
INSTALL_PACKAGES = folders.CHECKOUT / "scripts" / "install-packages"

PRODUCT_SOURCES = (
    "CMakeLists.txt",
    "pyproject.toml",
    "cmake",
    "include",
    "modules",
    "python",
    "src",
)
COMPILER_FLAGS = ("-std=c17", "-O2", "-Wall", "-Wextra", "-Wconversion", "-Werror")

# These would send a contender to another server, give it a rank or change its settings.
FOREIGN_VARIABLES = re.compile(
    r"(AWS|S3|MINIO|LITDATA|LIGHTNING|WDS|GOPEN|SLURM|RUNAI|DCP|RCLONE)_.*|FOREFEED_(NODES|KEY)"
    r"|(LOCAL_|GLOBAL_)?(RANK|WORLD_SIZE)|NNODES|MAX_CACHE_SIZE|PYTHONDONTWRITEBYTECODE"
)


def variables(environment: str = "") -> dict[str, str]:
    """The environment of every process: dummy keys, no metadata service, no version checks."""
    inherited = {
        name: value for name, value in os.environ.items() if not FOREIGN_VARIABLES.fullmatch(name)
    }

    # Packages that we did not install have their bytecode beside them, and a prefix would hide it.
    if environment != OWN:
        inherited["PYTHONPYCACHEPREFIX"] = str(folders.WORK / "bytecode")

    return inherited | {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": "http://127.0.0.1",
        "LITDATA_DISABLE_VERSION_CHECK": "1",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
        # As torchrun does. Idle threads of these libraries spin, at the peers' cost.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": f"{folders.CHECKOUT}{os.pathsep}{folders.CHECKOUT / 'tests'}",
    }


def run_step(doing: str, command: list[str | Path]) -> None:
    print(f"{doing} ...", file=sys.stderr)
    folders.LOGS.mkdir(parents=True, exist_ok=True)
    log_path = folders.LOGS / f"{doing.replace(' ', '-')}.log"

    try:
        with log_path.open("w") as log:
            subprocess.run(command, stdout=log, stderr=log, check=True)
    except subprocess.CalledProcessError:
        raise BenchError(f"{doing} failed: see {log_path}") from None
    except OSError as error:
        raise BenchError(f"{doing}: {error}") from None


def installed_versions(name: str) -> dict[str, str]:
    sites = (folders.WORK / "environments" / name).glob("lib/python*/site-packages")
    found = importlib.metadata.distributions(path=[str(site) for site in sites])

    return {re.sub(r"[_.]", "-", package.name.lower()): package.version for package in found}


def requirements_file(name: str) -> Path:
    return folders.BENCH / "requirements" / f"{name}.txt"


def pinned_versions(name: str) -> dict[str, str]:
    return dict(re.findall(r"^([\w-]+)==(\S+)$", requirements_file(name).read_text(), re.MULTILINE))


def name_for(benchmark: str) -> str:
    """A machine with a GPU may have no network, and has a PyTorch that suits its driver."""
    if benchmark == "gpu":
        return OWN
    return benchmark if requirements_file(benchmark).exists() else "peers"


@functools.cache
def python(name: str) -> Path:
    """The interpreter of a virtual environment that holds bench/requirements/NAME.txt."""
    if name == OWN:
        return Path(sys.executable)

    folder = folders.WORK / "environments" / name
    interpreter = folder / "bin" / "python"

    if not interpreter.exists():
        run_step("installing system packages", [INSTALL_PACKAGES, *SYSTEM_PACKAGES])
        run_step(f"making the {name} environment", [sys.executable, "-m", "venv", folder])

    if not pinned_versions(name).items() <= installed_versions(name).items():
        install = [interpreter, "-m", "pip", "install", "--requirement", requirements_file(name)]
        run_step(f"installing {name}", install)

    return interpreter


def conda_package(name: str, version: str) -> Path:
    """A folder that holds this package of conda-forge's. Installing it starts no service."""
    folder = folders.WORK / "tools" / name

    if not any(folder.glob(f"conda-meta/{name}-{version}-*.json")):
        conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        require(conda is not None, f"installing {name} needs micromamba, mamba or conda on PATH")

        folders.remove(folder)
        command = [conda, "create", "--quiet", "--yes", "--prefix", folder, "--override-channels"]
        run_step(f"installing {name}", [*command, "--channel", "conda-forge", f"{name}={version}"])

    return folder


def product_fingerprint() -> str:
    digest = hashlib.sha256()

    for source in (folders.CHECKOUT / name for name in PRODUCT_SOURCES):
        for path in [source] if source.is_file() else folders.files_under(source):
            if "__pycache__" not in path.parts:
                digest.update(bytes(path) + path.read_bytes())

    return digest.hexdigest()


@functools.cache
def product_folder() -> Path:
    """A folder from which the checkout's Forefeed can be imported."""
    if built := os.environ.get("FOREFEED_BENCH_PACKAGE"):
        folder = Path(built).resolve()
        require((folder / "forefeed").is_dir(), f"FOREFEED_BENCH_PACKAGE: no forefeed in {folder}")
        return folder

    folder = folders.WORK / "product"
    stamp = folder / "fingerprint"
    fingerprint = product_fingerprint()

    if not stamp.exists() or stamp.read_text() != fingerprint:
        install = ["pip", "install", "--no-deps", "--target", folders.make_empty(folder)]
        run_step("building Forefeed", [sys.executable, "-m", *install, folders.CHECKOUT])
        stamp.write_text(fingerprint)

    return folder


def compiled(source: Path, *flags: str | Path) -> Path:
    """Compiles one of the benchmarks' C files, unless that has been done since it changed, and
    since the paths among the flags did."""
    output = folders.WORK / "programs" / source.stem
    changed = max(each.stat().st_mtime for each in (source, *flags) if isinstance(each, Path))

    if not output.exists() or output.stat().st_mtime < changed:
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [os.environ.get("CC", "cc"), *COMPILER_FLAGS, source, "-o", output, *flags]
        run_step(f"compiling {source.name}", command)

    return output
