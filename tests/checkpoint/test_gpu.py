"""Checkpoints of tensors that are on a real GPU."""

import forefeed as ff
import pytest
import torch
import torch.distributed.checkpoint as dcp
from forefeed.checkpoints import replicas, stored
from forefeed.checkpoints.snapshot import Snapshot
from forefeed.torch import RNG, Checkpointer, StorageReader, StorageWriter
from support.states import make_model

pytestmark = pytest.mark.gpu

# About 20 ms for which a stream is busy.
BUSY_CYCLES = 40_000_000


@pytest.fixture
def run(tmp_path):
    with Checkpointer(tmp_path / "run") as checkpointer:
        yield checkpointer


def varied_tensors(seed):
    torch.manual_seed(seed)
    base = torch.randn(300, 1001, device="cuda")
    tied = torch.randn(77, device="cuda")

    return {
        "large": base,
        "turned": base.clone().t(),
        "strided": base.clone()[::2, 5::3],
        "unaligned": torch.randint(256, (100_003,), dtype=torch.uint8, device="cuda")[3:],
        "bfloat16": base.bfloat16(),
        "bool": base[0] > 0,
        "conjugate": torch.randn(9, dtype=torch.complex64, device="cuda").conj(),
        "scalar": torch.randn((), device="cuda"),
        "empty": torch.zeros(0, 3, device="cuda"),
        "tied": tied,
        "tied_too": tied,
        "parameter": torch.nn.Parameter(torch.randn(5, 5, device="cuda")),
        "on_host": torch.randn(1000),
    }


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_tensors_come_back_in_place_through_a_small_staging_area(run, monkeypatch):
    monkeypatch.setattr(stored, "STAGING_BYTES", 2**16)

    for step in (1, 2):
        run.save(step, varied_tensors(step)).wait()

        live = varied_tensors(0)
        large = live["large"]

        assert run.load(live) == step
        assert live["large"] is large
        assert_same(live, varied_tensors(step))


def test_a_save_sees_the_work_queued_before_it_and_none_after(run):
    weights = {str(number): torch.zeros(10**number, device="cuda") for number in range(8)}

    for step, stream in enumerate([torch.cuda.default_stream(), torch.cuda.Stream()], 1):
        torch.cuda.synchronize()

        with torch.cuda.stream(stream):
            torch.cuda._sleep(BUSY_CYCLES)
            torch._foreach_zero_(list(weights.values()))
            torch._foreach_add_(list(weights.values()), step)
            saving = run.save(step, weights)

        torch._foreach_add_(list(weights.values()), 100)
        saving.wait()

        assert all((tensor == step).all() for tensor in run.read().values())


def test_the_snapshot_follows_a_state_that_grows_and_moves(run):
    for step, (size, device) in enumerate([(10, "cpu"), (10, "cuda"), (10**7, "cuda"), (9, "cpu")]):
        saved = torch.randn(size, device=device)
        run.save(step, {"tensor": saved}).wait()

        assert torch.equal(run.read()["tensor"], saved.cpu())


def test_memory_that_cannot_be_pinned_is_only_a_warning(run, monkeypatch):
    pin = Snapshot._pin
    monkeypatch.setattr(Snapshot, "_pin", lambda snapshot, size_bytes: pin(snapshot, 0))
    saved = torch.randn(1000, device="cuda")

    with pytest.warns(ff.ForefeedWarning, match="could not be pinned"):
        run.save(1, {"tensor": saved}).wait()

    assert torch.equal(run.read()["tensor"].cuda() + 1, saved + 1)


@pytest.mark.parametrize("fused", [False, True])
def test_training_resumes_bit_for_bit(run, fused):
    def start(seed):
        model = make_model(seed).cuda()
        optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
        return {"model": model, "optim": optimizer, "rng": RNG()}

    def train(state):
        for _ in range(3):
            state["optim"].zero_grad()
            state["model"](torch.randn(4, 7, device="cuda")).square().sum().backward()
            state["optim"].step()

        return [each.detach().clone() for each in state["model"].parameters()]

    train(first := start(1))
    run.save(1, first).wait()
    unbroken = train(first)

    run.load(resumed := start(2))
    assert_same(train(resumed), unbroken)


def test_pytorchs_own_calls_take_tensors_on_a_gpu(tmp_path):
    saved, live = ({"weight": torch.randn(500, 40, device="cuda")} for _ in range(2))

    dcp.save(saved, storage_writer=StorageWriter(tmp_path), no_dist=True)
    dcp.load(live, storage_reader=StorageReader(tmp_path), no_dist=True)

    assert_same(live, saved)


def test_a_fingerprint_is_the_same_on_either_side():
    for tensor in varied_tensors(1).values():
        assert torch.equal(replicas.fingerprint(tensor), replicas.fingerprint(tensor.cpu()))
