"""The real distilgpt2, whose embeddings are tied: saved under FSDP2, loaded at other world sizes,
exported, and read from the hub's own file. `make models` fetches it."""

import hashlib
import json
import shutil

import pytest
import torch
import torch.distributed as dist
from forefeed.torch import Checkpointer, load_safetensors
from support.command import forefeed
from support.programs import REPOSITORY, missing
from support.ranks import run_ranks_with
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

NAME = "distilbert/distilgpt2"
MODELS = REPOSITORY / "build/tools/models"
MODULES = ["transformers.models.auto.modeling_auto", "transformers.models.gpt2.modeling_gpt2"]
FROM_CACHE = {"cache_dir": MODELS, "local_files_only": True}

# "The quick brown fox jumps over the lazy"
PROMPT = [[464, 2068, 7586, 21831, 18045, 625, 262, 16931]]


def load_pretrained(name, **options):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(name, **options)


def shard(model):
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))

    for part in (*model.transformer.h, model):
        fully_shard(part, mesh=mesh)
    return model


def digests_of(tensors):
    def digest(tensor):
        whole = tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor
        return whole.dtype, whole.shape, hashlib.sha1(whole.contiguous().numpy()).digest()

    return {name: digest(tensor) for name, tensor in tensors.items()}


def logits_of(model):
    with torch.no_grad():
        return model.eval()(torch.tensor(PROMPT)).logits


def save_sharded(url):
    Checkpointer(url).save(7, {"model": shard(load_pretrained(NAME, **FROM_CACHE))}).wait()


def load_into_blank(url):
    model = load_pretrained(NAME, **FROM_CACHE)

    for parameter in model.parameters():
        parameter.detach().zero_()

    if dist.is_initialized():
        shard(model)

    assert Checkpointer(url).load({"model": model}) == 7
    assert model.lm_head.weight is model.transformer.wte.weight
    return digests_of(model.state_dict())


@pytest.fixture(scope="module")
def hub_file():
    if not (MODELS / "ready").exists():
        missing(f"{NAME} in {MODELS}: run `make models`")

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        yield next(MODELS.glob("models--distilbert--distilgpt2/snapshots/*/model.safetensors"))


@pytest.fixture(scope="module")
def original(hub_file):
    return load_pretrained(NAME, **FROM_CACHE)


@pytest.fixture(scope="module")
def run(hub_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distilgpt2")

    run_ranks_with(MODULES, 2, save_sharded, folder)
    yield folder
    shutil.rmtree(folder)


def test_what_two_ranks_saved_loads_on_one_and_on_three(run, original):
    expected = digests_of(original.state_dict())

    assert load_into_blank(run) == expected
    assert run_ranks_with(MODULES, 3, load_into_blank, run) == [expected] * 3


def test_the_tied_embeddings_are_stored_once(run, original):
    stored_bytes = sum(path.stat().st_size for path in run.rglob("*.safetensors"))
    model_bytes = sum(parameter.nbytes for parameter in original.parameters())

    assert model_bytes <= stored_bytes < 1.01 * model_bytes


@pytest.mark.parametrize("options", [[], ["--shard-size", "40MB"]], ids=["whole", "sharded"])
def test_the_export_gives_the_same_logits(run, original, tmp_path, options):
    destination = tmp_path / "export"
    forefeed("checkpoint", "export", run, destination, *options)

    exported, report = load_pretrained(destination, output_loading_info=True)
    files = {path.name for path in destination.glob("*.safetensors")}

    assert not any(report.values()), report
    assert exported.lm_head.weight is exported.transformer.wte.weight
    assert torch.equal(logits_of(exported), logits_of(original))

    if options:
        index = json.loads((destination / "model.safetensors.index.json").read_text())
        assert set(index["weight_map"].values()) == files
        assert len(files) > 4
    else:
        assert files == {"model.safetensors"}

    shutil.rmtree(destination)


def test_the_hubs_file_reads_as_safetensors_reads_it(hub_file):
    from safetensors.torch import load_file

    expected = digests_of(load_file(hub_file))

    assert len(expected) > 70
    assert digests_of(load_safetensors(hub_file)) == expected
    assert digests_of(load_safetensors(hub_file.parent)) == expected
