"""What a state may hold, and what happens where it does not fit a checkpoint."""

import argparse
import collections
import datetime
import os
import pathlib
import random

import forefeed as ff
import numpy as np
import pytest
import torch
from forefeed.checkpoints import replicas, stored
from forefeed.torch import RNG, Checkpointer, Loader
from support.datasets import pack_numbered
from support.states import bits_of, make_model, make_tensors, train

DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64
    complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu
    float4_e2m1fn_x2"""


@pytest.fixture
def run(tmp_path):
    return Checkpointer(tmp_path / "run")


def carry(run, saved, live, **options):
    run.save(1, saved).wait()

    assert Checkpointer(run.url).load(live, **options) == 1
    return live


def noise(seed, name, shape):
    dtype = getattr(torch, name)
    generator = torch.Generator().manual_seed(seed)
    size = (*shape[:-1], shape[-1] * dtype.itemsize)

    return torch.randint(
        2 if name == "bool" else 256, size, generator=generator, dtype=torch.uint8
    ).view(dtype)


def test_every_type_comes_back_bit_for_bit(run):
    saved, live = ({name: noise(seed, name, (3, 5)) for name in DTYPES.split()} for seed in (1, 2))

    assert bits_of(carry(run, saved, live)) == bits_of(saved)
    assert bits_of(run.read()) == bits_of(saved)


def odd_tensors(seed):
    torch.manual_seed(seed)
    base = torch.randn(6, 8)

    return {
        "scalar": torch.randn(()),
        "empty": torch.zeros(0, 4),
        "base": base,
        "row": base[2],
        "column": base[:, 3],
        "turned": torch.randn(4, 5).t(),
        "channels": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "conjugate": torch.randn(4, dtype=torch.complex128).conj(),
        "leaf": torch.randn(3, requires_grad=True),
        "a.b": torch.randn(1),
        "a": {"b": torch.randn(1), 7: [torch.randn(2), (torch.randn(1),)]},
        "__metadata__": torch.randn(1),
        'ü "\\\n\0\ud800': torch.randn(1),
    }


def test_views_and_odd_tensors_load_in_place(run):
    saved, live = odd_tensors(1), odd_tensors(2)
    before = dict(live)

    assert bits_of(carry(run, saved, live)) == bits_of(saved)
    assert all(live[key] is before[key] for key in before)


def test_tensors_that_must_be_staged_pass_through_in_batches(run, monkeypatch):
    monkeypatch.setattr(stored, "STAGING_BYTES", 1000)
    saved, live = (
        {str(rows): torch.randn(7, rows).t() for rows in (2, 30, 9, 100, 3, 20)} for _ in range(2)
    )

    assert bits_of(carry(run, saved, live)) == bits_of(saved)


def test_training_may_change_a_tensor_as_soon_as_save_returns(run):
    state = make_tensors(1, elements=3_000_000) | {"history": [1], "array": np.ones(3)}
    expected = bits_of(state)
    saving = run.save(1, state)

    for key in ("t0", "t1", "t2", "array"):
        state[key] += 1
    state["history"].append(2)
    saving.wait()

    assert bits_of(run.read()) == expected


def test_a_state_may_change_its_form_between_saves(run):
    states = [
        make_tensors(1),
        make_tensors(2, 5, 900_000),
        make_tensors(3, 5, 900_000),
        {},
        {"n": 1},
    ]

    for step, state in enumerate(states):
        run.save(step, state).wait()
        assert bits_of(run.read()) == bits_of(state)


def tied_model(seed, tied=True):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Embedding(500, 100), torch.nn.Linear(100, 500, bias=False))

    if tied:
        model[1].weight = model[0].weight
    return model


def test_tied_weights_are_stored_once_and_stay_tied(run):
    saved = {"model": tied_model(1)}
    live = carry(run, saved, {"model": tied_model(2)})
    untied = {"model": tied_model(3, tied=False)}
    (file,) = pathlib.Path(run.url).rglob("*.safetensors")

    run.load(untied)

    assert bits_of(live) == bits_of(untied) == bits_of(saved)
    assert live["model"][0].weight is live["model"][1].weight
    assert file.stat().st_size < 201_000


def test_plain_values_come_back_with_their_types(run):
    values = [
        *(None, True, 0, -(2**63), 2**64, -(10**5000), 1.0, -0.0, 5e-324, 0.1, float("inf"), 2j),
        *("", "ü\U0001f600", "a\0b", "\udc80", b"\xff\0", bytearray(b"a"), range(1, 9, 2)),
        *(
            (1, [2, (3,)]),
            {1: "a", "1": "b", (2, 3): None},
            {"tensor": "x"},
            {3, "a"},
            frozenset([1]),
        ),
        *(collections.Counter("aab"), collections.OrderedDict(b=1, a=2), collections.deque([1], 5)),
        *(argparse.Namespace(lr=0.1), pathlib.Path("a/b"), datetime.timedelta(1, 2, 3)),
        *(datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), datetime.date(2020, 1, 2)),
        *(
            torch.bfloat16,
            torch.device("cuda:1"),
            torch.Size([2]),
            np.float32(0.1),
            np.float64(2),
            np.bool_(True),
        ),
    ]
    arrays = [
        np.arange(6).reshape(2, 3).T,
        np.array(1.5),
        np.array(["ab", "c"]),
        np.zeros(0),
        np.ones(2, ">f4"),
    ]
    live = carry(
        run,
        {"values": values, "arrays": arrays, "nan": float("nan")},
        dict.fromkeys(["values", "arrays", "nan"]),
    )

    assert live["values"] == values
    assert list(map(type, live["values"])) == list(map(type, values))
    assert bits_of([live["arrays"], live["nan"]]) == bits_of([arrays, float("nan")])


def test_plain_values_are_replaced_in_their_own_dict(run):
    inner, array = {"best": 0.0}, np.zeros(2)
    saved = {"meta": {"best": 1.5, "seen": [1]}, "array": np.ones(2), "late": {"w": torch.ones(2)}}
    live = carry(run, saved, {"meta": inner, "array": array, "late": None})

    assert (inner, array.tolist(), live["late"]["w"].tolist()) == (saved["meta"], [1, 1], [1, 1])


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "outer.bad is a object, which cannot be saved without pickle"),
        (np.array([None]), "outer.bad is an array of objects"),
        (torch.ones(2, device="meta"), "outer.bad is on the meta device"),
        (torch.eye(2).to_sparse(), "outer.bad is sparse"),
        (torch.nn.LazyLinear(2), "outer.bad.weight belongs to a lazy module"),
        (cycle(), "holds itself"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_saved_is_named(run, value, message):
    with pytest.raises(ff.Error, match=message):
        run.save(1, {"outer": {"bad": value}})

    assert run.load({}) is None


@pytest.mark.parametrize("name", ["SGD", "AdamW", "NAdam", "Adafactor", "Adagrad"])
def test_a_resumed_run_equals_an_unbroken_one(run, name):
    def make(seed):
        model = make_model(seed)
        groups = [{"params": model[2].parameters(), "lr": 0.02}, {"params": model[0].parameters()}]
        optimizer = getattr(torch.optim, name)(
            groups, lr=0.01, **({"momentum": 0.9} if name == "SGD" else {})
        )
        scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3])
        return {"optim": optimizer, "sched": scheduler, "model": model}

    def advance(state):
        for seed in range(2):
            train(state["model"], state["optim"], seed=seed)
            state["sched"].step()
        return bits_of(state)

    unbroken = make(1)
    advance(unbroken)
    used = make(3)
    advance(used)

    assert (
        advance(carry(run, unbroken, make(2)))
        == advance(carry(run, unbroken, used))
        == advance(unbroken)
    )


def trained(seed, order=1, optimizer=torch.optim.Adam, width=16):
    model = make_model(seed, width)
    state = {"model": model, "optim": optimizer(list(model.parameters())[::order], lr=0.1)}

    train(model, state["optim"])
    return state


def moments(state):
    return bits_of([state["optim"].state[parameter] for parameter in state["model"].parameters()])


def test_optimizer_state_follows_parameter_names_through_wrappers(run):
    saved, live = trained(1), trained(2, order=-1)
    wrapped = torch.nn.DataParallel(torch.compile(saved["model"], backend="eager"))

    carry(run, saved | {"model": wrapped}, live)

    assert moments(live) == moments(saved)
    assert (
        list(run.read()["optim"]["state"])
        == list(run.read()["model"])
        == list(live["model"].state_dict())
    )


def test_wrappers_inside_a_model_leave_no_prefix(run):
    plain, wrapped = (
        torch.nn.Sequential(make_model(seed), make_model(seed + 5)) for seed in (1, 2)
    )
    inner = list(wrapped)
    wrapped[0], wrapped[1] = (
        torch.compile(inner[0], backend="eager"),
        torch.nn.DataParallel(inner[1]),
    )

    carry(run, {"model": plain}, {"model": wrapped})
    assert bits_of(inner) == bits_of(list(plain))


def test_an_optimizer_loads_without_its_model_by_order(run):
    saved, live = trained(1), trained(2)

    carry(run, saved, {"optim": live["optim"]})
    assert moments(live) == moments(saved)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_float32_state_beside_bfloat16_parameters_keeps_its_bits(run):
    saved, live = trained(1), trained(2)

    for state in (saved, live):
        state["model"].bfloat16()

    assert moments(carry(run, saved, live)) == moments(saved)


class Counter:
    def __init__(self, **state):
        self.state = state

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


def test_an_object_is_given_all_that_was_saved(run):
    saved = {
        "it": Counter(a=torch.ones(2), b=torch.zeros(2), grown=torch.ones(5), new=[torch.ones(1)])
    }
    placeholder = torch.full((2,), 7.0)
    live = {"it": Counter(a=placeholder, b=placeholder, grown=torch.ones(0), gone=1)}

    assert bits_of(carry(run, saved, live)) == bits_of(saved)


class Noting(torch.nn.Linear):
    note = None

    def get_extra_state(self):
        return self.note

    def set_extra_state(self, state):
        self.note = state


def test_a_modules_extra_state_and_hooks_take_part(run):
    saved, live, hooked, calls = Noting(2, 2), Noting(2, 2), make_model(2), []
    saved.note = {"scale": torch.ones(3), "count": 4}
    hooked.register_load_state_dict_post_hook(lambda *_: calls.append(bits_of(hooked)))

    carry(run, {"a": saved, "b": make_model(1)}, {"a": live, "b": hooked})

    assert bits_of(live) == bits_of(saved)
    assert calls == [bits_of(make_model(1))]


def test_random_generators_go_on_where_they_were(run):
    state = {"rng": RNG(), "own": [torch.Generator(), np.random.default_rng(), random.Random()]}

    def draw():
        first, second, third = state["own"]
        own = (torch.rand(1, generator=first).item(), second.random(), third.random())
        return random.gauss(0, 1), np.random.randn(), torch.rand(1).item(), own

    draw()
    run.save(1, state)
    expected = draw()
    run.load(state)

    assert draw() == expected


def test_the_loader_resumes_with_the_rest(run, tmp_path):
    data = pack_numbered(tmp_path / "data", 40)
    first, second = Loader(data, 4), Loader(data, 4)

    next(iter(first))
    carry(run, {"loader": first}, {"loader": second})

    assert [list(batch["__key__"]) for batch in second] == [
        list(batch["__key__"]) for batch in first
    ]


def test_mismatches_are_all_named_and_nothing_changes(run):
    saved = trained(1) | {"set": {"a": torch.ones(1), "extra": torch.ones(1)}, "unread": 1, "n": 5}
    live = trained(2, width=8) | {
        "set": {"a": torch.zeros(1).half(), "new": torch.zeros(1)},
        "absent": 0,
        "n": 0,
    }
    before = bits_of(live)

    with pytest.raises(ff.InvalidError) as raised:
        carry(run, saved, live)

    for part in [
        "model.0.weight was saved with the shape [17, 7], not [9, 7]",
        "optim.state.0.weight is for the shape [17, 7], not [9, 7]",
        "set.a was saved as torch.float32, not torch.float16",
        "it lacks absent, set.new",
        "no place for set.extra",
    ]:
        assert part in str(raised.value)

    assert "unread" not in str(raised.value)
    assert bits_of(live) == before

    with pytest.warns(ff.ForefeedWarning, match="left as they were.*model.0.weight"):
        run.load(live, strict=False)

    assert (live["set"]["a"].item(), live["n"], live["absent"]) == (1, 5, 0)
    assert bits_of(live["model"][2].bias) == bits_of(saved["model"][2].bias)
    assert bits_of(live["model"][0].weight) == before["model"]["0.weight"]
    train(live["model"], live["optim"])


def test_another_kind_of_optimizer_is_refused(run):
    with pytest.raises(ff.InvalidError, match="optim was saved by another kind of optimizer"):
        carry(run, trained(1), trained(2, optimizer=torch.optim.SGD))


def test_keys_that_are_left_out_are_not_read(run):
    run.save(1, {"model": make_tensors(1), "optim": make_tensors(2, elements=10**6)}).wait()
    os.remove(next(pathlib.Path(run.url).rglob("optimizer-*")))
    live = {"model": make_tensors(3)}

    assert run.load(live) == 1
    assert bits_of(live["model"]) == bits_of(make_tensors(1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda url: Checkpointer(url, keep=0), "keep must be at least 1"),
        (lambda url: Checkpointer(url, grace="soon"), "grace"),
        (lambda url: Checkpointer(url, keep_evry=2), "did you mean keep_every"),
        (lambda url: Checkpointer(url, buffer_dir="s3://b/c"), "not a local folder"),
        (lambda url: Checkpointer(url).save(-1, {}), "step must be at least 0"),
        (lambda url: Checkpointer(url).save(1, make_model(1)), "state must be a dict"),
        (lambda url: Checkpointer(url).load({}, step=4), "no checkpoint of step 4"),
        (lambda url: Checkpointer("http://127.0.0.1:1/a").save(1, {}), "read-only"),
    ],
)
def test_wrong_arguments_are_explained(tmp_path, call, message):
    with pytest.raises(ff.Error, match=message):
        call(tmp_path)


def test_the_fingerprint_for_devices_tells_a_bit_and_an_order():
    tensor = torch.randperm(100_003).to(torch.int16)[1:]
    prints = [tensor.clone(), tensor.roll(2), tensor.roll(2048)]

    for place in (0, 50_000, -1):
        prints.append(tensor.clone())
        prints[-1][place] ^= 1

    found = [replicas.fingerprint(each).numpy().tobytes() for each in (tensor, *prints)]

    assert found[0] == found[1]
    assert len(set(found)) == len(prints)


@pytest.mark.gpu
def test_tensors_on_a_gpu_go_through_pinned_memory(run):
    saved, live = (
        {key: each.cuda() for key, each in make_tensors(seed, 3, 10**6).items()} for seed in (1, 2)
    )

    assert all(map(torch.equal, carry(run, saved, live).values(), saved.values()))
    assert all(view.is_pinned() for view in run._saver._snapshot._views.values())
