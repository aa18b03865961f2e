"""forefeed.lightning, in a Trainer and by itself, on local folders and on MinIO."""

import os
import pickle
import signal
import threading
from pathlib import Path

import forefeed as ff
import fsspec
import lightning
import pytest
import torch
from forefeed import _native
from forefeed.lightning import CheckpointIO, find_last
from forefeed.torch import load_safetensors
from fsspec.implementations.arrow import ArrowFSWrapper
from lightning.pytorch.callbacks import ModelCheckpoint
from pyarrow.fs import S3FileSystem
from support import faults
from support.command import forefeed
from support.states import bits_of, make_model, make_tensors

pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore:::pytorch_lightning")

# The score that each epoch logs. The best two are those of epochs 1 and 3.
SCORES = [5.0, 1.0, 4.0, 2.0, 3.0]
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def make_module(package=lightning):
    class Regression(package.LightningModule):
        def __init__(self, rate=0.01):
            super().__init__()
            self.save_hyperparameters()
            self.network = make_model(0)

        def train_dataloader(self):
            return torch.randn(3, 4, 7, generator=torch.Generator().manual_seed(0))

        def training_step(self, batch):
            self.log("score", SCORES[self.current_epoch])
            return self.network(batch).square().sum()

        def configure_optimizers(self):
            optimizer = torch.optim.AdamW(self.parameters(), self.hparams.rate)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]

    return Regression()


def fit(folder, epochs, ckpt_path=None, **options):
    options = {"monitor": "score", "save_top_k": 2, "save_last": True} | options
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=epochs,
        callbacks=[ModelCheckpoint(folder, "{epoch}", **options)],
        plugins=[CheckpointIO()],
        **QUIET,
    )

    trainer.fit(make_module(), ckpt_path=ckpt_path)
    return trainer


def state_at(step):
    return {"global_step": step, "state_dict": make_tensors(step)}


def step_at(path):
    state = CheckpointIO().load_checkpoint(path)

    assert bits_of(state) == bits_of(state_at(state["global_step"]))
    return state["global_step"]


def names_in(folder):
    filesystem, path = fsspec.core.url_to_fs(str(folder))
    return sorted({Path(name).relative_to(path).parts[0] for name in filesystem.find(path)})


@pytest.fixture
def s3(bucket, monkeypatch):
    """A folder on MinIO. Arrow stands in for s3fs, which wants its own version of botocore."""
    arrow = S3FileSystem(
        endpoint_override=os.environ["AWS_ENDPOINT_URL"],
        access_key=os.environ["AWS_ACCESS_KEY_ID"],
        secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        region="us-east-1",
    )

    class ArrowS3(ArrowFSWrapper):
        cachable = False
        root_marker = ""

        def __init__(self, **_):
            super().__init__(arrow)

        @classmethod
        def _strip_protocol(cls, path):
            return path.removeprefix("s3://")

    fsspec.register_implementation("s3", ArrowS3, clobber=True)
    return f"{bucket.url}/checkpoints"


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path / "checkpoints")


@pytest.fixture
def gate(s3, proxy):
    """Holds back the upload of manifests until it is set."""
    opened = threading.Event()

    def hold(request, origin):
        opened.wait(30)
        return origin(request)

    opened.set()
    proxy.inject(hold, times=None, method="PUT", path="manifest")
    yield opened
    opened.set()


def test_the_best_and_the_last_stay_and_a_run_resumes_from_the_last(folder, tmp_path):
    unbroken = fit(tmp_path / "unbroken", 5)
    assert find_last(folder) is None

    fit(folder, 3)
    assert names_in(folder) == ["epoch=1.ckpt", "epoch=2.ckpt", "last.ckpt"]

    resumed = fit(folder, 5, find_last(folder))
    assert resumed.ckpt_path == f"{folder}/last.ckpt"
    assert names_in(folder) == ["epoch=1.ckpt", "epoch=3.ckpt", "last.ckpt"]
    assert bits_of(resumed.model) == bits_of(unbroken.model)
    assert bits_of(resumed.optimizers) == bits_of(unbroken.optimizers)

    best = CheckpointIO().load_checkpoint(resumed.checkpoint_callback.best_model_path)
    assert (best["epoch"], best["hyper_parameters"]) == (1, {"rate": 0.01})
    forefeed("checkpoint", "verify", f"{folder}/last.ckpt")


@pytest.mark.parametrize("save_last", [True, "link"])
def test_lightning_finds_the_last_by_itself_in_a_local_folder(tmp_path, save_last):
    options = {"monitor": None, "save_top_k": 1, "save_last": save_last}
    unbroken = fit(tmp_path / "unbroken", 4, **options)

    assert fit(tmp_path / "run", 2, "last", **options).ckpt_path is None
    resumed = fit(tmp_path / "run", 4, "last", **options)

    assert resumed.ckpt_path == f"{tmp_path}/run/last.ckpt"
    assert bits_of(resumed.model) == bits_of(unbroken.model)
    assert sorted(os.listdir(tmp_path / "run")) == ["epoch=3.ckpt", "last.ckpt"]
    assert len(list(tmp_path.glob("run/last.ckpt/step-*"))) == 1


def test_a_save_beside_a_link_is_durable_when_it_returns(tmp_path):
    (tmp_path / "last.ckpt").symlink_to("1.ckpt")

    CheckpointIO().save_checkpoint(state_at(2), tmp_path / "2.ckpt")
    assert step_at(tmp_path / "2.ckpt") == 2


def test_the_last_of_several_runs_in_one_folder_is_the_latest(tmp_path):
    fit(tmp_path, 2)
    fit(tmp_path, 1)

    assert find_last(tmp_path) == f"{tmp_path}/last-v1.ckpt"


def test_a_checkpoint_holds_what_lightnings_own_holds_and_exports(tmp_path):
    trainer = fit(tmp_path / "run", 1)
    trainer.save_checkpoint(tmp_path / "ours.ckpt")
    ours = trainer.strategy.load_checkpoint(tmp_path / "ours.ckpt")

    trainer.strategy.checkpoint_io = lightning.pytorch.plugins.TorchCheckpointIO()
    trainer.save_checkpoint(tmp_path / "theirs.ckpt")
    assert bits_of(ours) == bits_of(torch.load(tmp_path / "theirs.ckpt"))

    forefeed("checkpoint", "export", tmp_path / "ours.ckpt", tmp_path / "out", "--key=state_dict")
    assert bits_of(load_safetensors(tmp_path / "out")) == bits_of(trainer.model)


def test_it_plugs_into_pytorch_lightning_and_fabric(tmp_path):
    import pytorch_lightning

    options = {"accelerator": "cpu", "default_root_dir": tmp_path, **QUIET}
    trainer = pytorch_lightning.Trainer(max_epochs=1, plugins=[CheckpointIO()], **options)
    trainer.fit(make_module(pytorch_lightning))

    copy = pickle.loads(pickle.dumps(CheckpointIO()))
    fabric = lightning.Fabric(accelerator="cpu", plugins=[copy])
    state = {"model": make_model(2), "step": 0}

    assert fabric.load(trainer.checkpoint_callback.best_model_path)["global_step"] == 3

    fabric.save(tmp_path / "fabric.ckpt", {"model": make_model(1), "step": 9})
    fabric.load(tmp_path / "fabric.ckpt", state)
    assert bits_of(state) == bits_of({"model": make_model(1), "step": 9})


def test_the_old_one_goes_only_when_the_new_one_is_durable(s3, gate):
    plugin = CheckpointIO()
    plugin.save_checkpoint(state_at(1), f"{s3}/1.ckpt")
    plugin.wait()

    # ModelCheckpoint's calls for one step. None of them waits for the upload.
    gate.clear()
    state = state_at(2)
    plugin.save_checkpoint(state, f"{s3}/2.ckpt")
    plugin.remove_checkpoint(f"{s3}/1.ckpt")
    plugin.save_checkpoint(state, f"{s3}/last.ckpt")
    state["state_dict"]["t0"].zero_()

    assert step_at(f"{s3}/1.ckpt") == 1
    assert find_last(s3) is None
    with pytest.raises(ff.NotFoundError, match="no complete checkpoint"):
        step_at(f"{s3}/2.ckpt")

    gate.set()
    plugin.teardown()

    assert names_in(s3) == ["2.ckpt", "last.ckpt"]
    assert step_at(f"{s3}/2.ckpt") == step_at(find_last(s3)) == 2


def test_looking_for_the_last_asks_no_site(tmp_path, dead_endpoint, monkeypatch, recwarn):
    plugin = CheckpointIO()
    plugin.save_checkpoint(state_at(1), tmp_path / "last.ckpt")
    plugin.teardown()
    monkeypatch.setenv("FOREFEED_SITE", dead_endpoint)

    assert find_last(tmp_path) == f"{tmp_path}/last.ckpt"
    assert recwarn.list == []


def test_a_removal_goes_on_though_a_lease_has_gone_meanwhile(s3, monkeypatch):
    plugin = CheckpointIO()
    plugin.save_checkpoint(state_at(1), f"{s3}/1.ckpt")
    plugin.wait()

    def find_more(self, path):
        return [f"{path}/catalog/gone.lease-1", *ArrowFSWrapper.find(self, path)]

    with monkeypatch.context() as patch:
        patch.setattr(fsspec.get_filesystem_class("s3"), "find", find_more)
        plugin.remove_checkpoint(f"{s3}/1.ckpt")
        plugin.wait()

    assert names_in(s3) == []


@pytest.mark.parametrize("call", ["save_checkpoint", "teardown"])
def test_a_failed_save_is_raised_once_and_removes_nothing(s3, proxy, call):
    plugin = CheckpointIO()
    arguments = (state_at(3), f"{s3}/3.ckpt") if call == "save_checkpoint" else ()
    proxy.inject(faults.answer(403, "AccessDenied"), times=None, method="PUT", path="2.ckpt")

    plugin.save_checkpoint(state_at(1), f"{s3}/1.ckpt")
    plugin.save_checkpoint(state_at(2), f"{s3}/2.ckpt")
    plugin.remove_checkpoint(f"{s3}/1.ckpt")

    with pytest.raises(ff.DeniedError, match=r"saving step 2 to s3://.*2\.ckpt"):
        getattr(plugin, call)(*arguments)

    plugin.save_checkpoint(state_at(4), f"{s3}/4.ckpt")
    plugin.teardown()
    assert [step_at(f"{s3}/{name}") for name in names_in(s3)] == [1, 4]


def test_a_failed_last_save_fails_the_fit(s3, proxy):
    proxy.inject(faults.answer(403, "AccessDenied"), times=None, method="PUT", path="last.ckpt")

    with pytest.raises(ff.DeniedError, match=r"last\.ckpt"):
        fit(s3, 1)


def die_while_saving(path):
    """At the last moment before the checkpoint would have its name."""
    child = os.fork()

    if child == 0:
        try:
            os.rename = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

            plugin = CheckpointIO()
            plugin.save_checkpoint(state_at(9), path)
            plugin.wait()
        finally:
            os._exit(0)

    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def test_a_killed_save_is_not_resumed_from_and_is_cleared_away(tmp_path):
    for name in ("epoch=7.ckpt", "last.ckpt"):
        die_while_saving(tmp_path / name)

    assert len(os.listdir(tmp_path)) > 0
    assert find_last(tmp_path) is None
    assert fit(tmp_path, 1, "last").ckpt_path is None
    assert sorted(os.listdir(tmp_path)) == ["epoch=0.ckpt", "last.ckpt"]


def test_an_unfinished_save_over_the_last_leaves_it_as_it_was(s3, gate):
    plugin = CheckpointIO()
    plugin.save_checkpoint(state_at(1), f"{s3}/last.ckpt")
    plugin.wait()

    gate.clear()
    plugin.save_checkpoint(state_at(2), f"{s3}/last.ckpt")
    assert step_at(find_last(s3)) == 1

    gate.set()
    plugin.wait()
    assert step_at(find_last(s3)) == 2


def test_memory_is_reused_and_nothing_piles_up(s3, monkeypatch, tmp_path):
    snapshots = []
    make_snapshot = _native.Snapshot

    monkeypatch.setattr(_native, "Snapshot", lambda: snapshots.append(1) or make_snapshot())
    monkeypatch.setenv("FOREFEED_BUFFER_DIR", str(tmp_path))
    plugin = CheckpointIO()

    def count_resources(steps):
        for step in steps:
            for name in (step, "last", "third"):
                plugin.save_checkpoint(state_at(step), f"{s3}/{name}.ckpt")

        plugin.wait()
        return len(os.listdir("/proc/self/fd")) + len(os.listdir("/proc/self/task"))

    assert count_resources([1]) + 20 > count_resources(range(2, 8))
    assert len(snapshots) <= 2
    assert not list(tmp_path.rglob("*.safetensors"))


def test_what_cannot_be_done_is_named(tmp_path):
    plugin = CheckpointIO()
    torch.save(state_at(1), tmp_path / "last.ckpt")

    with pytest.raises(ff.InvalidError, match=r"last\.ckpt is a file.*torch\.save"):
        plugin.load_checkpoint(tmp_path / "last.ckpt")
    with pytest.raises(ff.InvalidError, match=r"last\.ckpt is a file"):
        plugin.save_checkpoint(state_at(2), tmp_path / "last.ckpt")
    with pytest.raises(ff.InvalidError, match=r"hyper_parameters\.kind .* without pickle"):
        plugin.save_checkpoint({"hyper_parameters": {"kind": torch.nn.ReLU}}, tmp_path / "a.ckpt")
    with pytest.raises(ff.InvalidError, match="storage_options"):
        plugin.save_checkpoint(state_at(2), tmp_path / "a.ckpt", {"anon": True})
    with pytest.raises(ff.InvalidError, match="map_location"):
        plugin.load_checkpoint(tmp_path / "a.ckpt", map_location="cuda")
    with pytest.raises(FileNotFoundError, match=r"a\.ckpt"):
        plugin.load_checkpoint(tmp_path / "a.ckpt")

    plugin.remove_checkpoint(tmp_path / "a.ckpt")
    plugin.teardown()
    assert os.listdir(tmp_path) == ["last.ckpt"]
