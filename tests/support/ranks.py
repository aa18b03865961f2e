"""Runs a test's function as the ranks of a job, with Gloo on loopback. The processes are forked
from a server that has imported PyTorch, so a job starts in a fraction of a second."""

import contextlib
import gc
import importlib.util
import inspect
import io
import multiprocessing.forkserver
import os
import pickle
import runpy
import sys
import tempfile
import time
import traceback
import warnings
from dataclasses import dataclass

from support.network import join_namespace, own_namespace

PATIENCE_SECONDS = 120

# The fork server collects less often: see startup/sitecustomize.py.
USUAL_THRESHOLDS = (700, 10, 10)

PRELOADED = [
    "boto3",
    "pytest",
    "safetensors.torch",
    "torch",
    "torch._dynamo",
    "torch.distributed.checkpoint.state_dict",
    "torch.distributed.fsdp",
    "forefeed.torch",
]


@dataclass
class Ending:
    """How a rank ended. One that was killed has neither a result nor a failure."""

    exit_code: int
    result: object = None
    failure: str = ""


def _load_function(path, name):
    spec = importlib.util.spec_from_file_location("job", path)
    module = sys.modules["job"] = importlib.util.module_from_spec(spec)

    spec.loader.exec_module(module)
    return getattr(module, name)


def _be_rank(rank, size, folder, environment, network, place, arguments):
    import torch
    import torch.distributed as dist

    # A collection would visit, and so copy, every page of what the server has imported.
    gc.freeze()
    gc.set_threshold(*USUAL_THRESHOLDS)

    # The server that forked this process is not in the test's network namespace.
    join_namespace(network)

    os.environ.clear()
    os.environ.update(environment, GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    warnings.simplefilter("always")

    try:
        if size is not None:
            dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
        outcome = (_load_function(*place)(*arguments), "")
    except BaseException:
        outcome = (None, traceback.format_exc())

    with open(f"{folder}/{rank}", "wb") as file:
        pickle.dump(outcome, file)


def start_fork_server():
    """Comes before a test enters a network of its own, whose end takes its processes along."""
    multiprocessing.set_forkserver_preload(PRELOADED)
    multiprocessing.forkserver.ensure_running()


class Job:
    """`size=None` is one process without torch.distributed. Leaving the block kills the rest."""

    def __init__(self, size, function, *arguments, start_method="forkserver"):
        if start_method == "forkserver":
            start_fork_server()

        context = multiprocessing.get_context(start_method)
        place = (inspect.getfile(function), function.__name__)
        environment, network = dict(os.environ), own_namespace()

        self._folder = tempfile.TemporaryDirectory()
        self.processes = [
            context.Process(
                target=_be_rank,
                args=(rank, size, self._folder.name, environment, network, place, arguments),
            )
            for rank in range(size or 1)
        ]

        for process in self.processes:
            process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def kill(self):
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.join()

    def endings(self):
        deadline = time.monotonic() + PATIENCE_SECONDS

        for process in self.processes:
            process.join(deadline - time.monotonic())

        endings = [self._ending_of(rank) for rank in range(len(self.processes))]
        failures = "\n".join(ending.failure for ending in endings)

        assert all(ending.exit_code is not None for ending in endings), f"a rank hangs\n{failures}"
        return endings

    def _ending_of(self, rank):
        exit_code = self.processes[rank].exitcode

        try:
            with open(f"{self._folder.name}/{rank}", "rb") as file:
                return Ending(exit_code, *pickle.load(file))
        except (FileNotFoundError, EOFError):
            return Ending(exit_code)


def run_ranks(size, function, *arguments, **options):
    """Returns each rank's result, and fails the test unless all of them ended well."""
    with Job(size, function, *arguments, **options) as job:
        endings = job.endings()

    for rank, ending in enumerate(endings):
        assert (ending.exit_code, ending.failure) == (0, ""), f"rank {rank}:\n{ending.failure}"
    return [ending.result for ending in endings]


def _be_launcher(modules, size, place, arguments):
    gc.disable()

    for name in modules:
        importlib.import_module(name)

    gc.freeze()
    gc.enable()
    return run_ranks(size, _load_function(*place), *arguments, start_method="fork")


def run_ranks_with(modules, size, function, *arguments):
    """As `run_ranks`, but the ranks share one import of these large modules."""
    place = (inspect.getfile(function), function.__name__)
    return run_ranks(None, _be_launcher, modules, size, place, arguments)[0]


def _be_script(path, arguments):
    sys.argv[:] = [path, *arguments]

    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(path, run_name="__main__")
    return output.getvalue()


def run_script(path, *arguments):
    """What a script prints. It has a process of its own, but is spared the import of PyTorch."""
    return run_ranks(None, _be_script, str(path), list(map(str, arguments)))[0]
