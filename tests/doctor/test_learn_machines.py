"""`forefeed learn machines` fits what the doctor evaluates, and its files keep their form."""

import json
from pathlib import Path

import numpy as np
import pytest
from forefeed.errors import InvalidError
from forefeed.learning import faults, machines
from support.command import forefeed, report
from support.machine_metrics import EPOCH, busy, faulty, scrapes, write_table

GOLDEN = Path(__file__).parents[1] / "golden"
MODEL = GOLDEN / "machines-model-v1.json"


def windows_of(table: Path, *options) -> list[dict]:
    path = table.with_name("windows.jsonl")
    forefeed("doctor", table, "--windows", path, *options)

    return [json.loads(line) for line in path.read_text().splitlines()]


def two_faults(folder: Path) -> Path:
    metrics = {"load": faulty(busy(5), 1, 1.5, 600), "pfc_rate": faulty(busy(100), 2, 2, 600)}
    return write_table(folder / "two.csv", metrics)


def small_table(folder: Path) -> Path:
    def course(machine, times):
        return 50 + (times // 15 * (machine + 2)) % 5 + 20 * (machine == 1) * (times >= 120)

    return write_table(folder / "small.csv", {"load": course}, [np.arange(0, 240, 15.0)] * 3)


def test_a_learned_model_orders_the_metrics_and_keeps_faults(tmp_path, monkeypatch):
    monkeypatch.setattr("forefeed.learning.vae.STEPS", 80)
    metrics = {"load": faulty(busy(5), 3, 1.5, 1200, 2400), "pfc_rate": busy(100, seed=1)}
    table = write_table(tmp_path / "past.csv", metrics, scrapes(6, 3600))
    known, model = tmp_path / "faults.csv", tmp_path / "model.json"
    known.write_text(f"machine,start,end\nnode3,{EPOCH + 1200},{EPOCH + 2400}\n")

    learned = machines.learn([str(table)], model, seed=0, faults_path=known)
    assert (learned["metrics"], learned["order"]) == (["load", "pfc_rate"], ["load"])

    for options, first in (([], "node2"), (["--model", model], "node1")):
        findings = report("doctor", two_faults(tmp_path), *options)["findings"]
        assert (len(findings), findings[0]["machines"]) == (2, [first])

    rows = windows_of(table, "--model", model)[1:]
    healthy = [window for row in rows if row["machine"] != "node3" for window in row["windows"]]
    noise, left = (np.std([window[key] for window in healthy]) for key in ("values", "denoised"))

    assert left < 0.7 * noise


def test_c_and_pytorch_agree(tmp_path):
    import torch
    from forefeed.learning.vae import Vae

    torch.manual_seed(0)
    vae = Vae().requires_grad_(False)

    for parameter in vae.parameters():
        parameter.normal_()

    model = tmp_path / "model.json"
    model.write_text(
        json.dumps(json.loads(MODEL.read_text()) | {"metrics": {"load": vae.weights()}})
    )

    rows = windows_of(two_faults(tmp_path), "--model", model)[1:]
    windows = [window for row in rows if row["metric"] == "load" for window in row["windows"]]
    expected = vae.denoise(torch.tensor([window["values"] for window in windows])).numpy()

    assert expected.std(axis=0).min() > 0.05
    np.testing.assert_allclose([window["denoised"] for window in windows], expected, atol=2e-3)


def test_the_golden_model_gives_the_golden_windows(tmp_path):
    def rounded(text):
        return pytest.approx(float(text), abs=2e-3)

    lines = (GOLDEN / "windows-v1.jsonl").read_text().splitlines()
    golden = [json.loads(line, parse_float=rounded) for line in lines]

    assert windows_of(small_table(tmp_path), "--model", MODEL) == golden


def test_the_doctor_sees_only_what_the_vae_lets_through(tmp_path):
    model = json.loads(MODEL.read_text())
    model["metrics"]["load"]["output_weight"] = [0] * 4
    (tmp_path / "deaf.json").write_text(json.dumps(model))

    for path, count in ((MODEL, 2), (tmp_path / "deaf.json", 1)):
        assert len(report("doctor", two_faults(tmp_path), "--model", path)["findings"]) == count


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":2', '"version"'),
        ('"order":[', '"order":[7', '"order"'),
        ('"metrics"', '"other"', '"metrics"'),
        ('"latent_bias":[', '"latent_bias":[0, ', 'load: "latent_bias" is not a list of 8'),
        ('"output_bias":[', '"output_bias":[1e39], "other":[', 'load: "output_bias"'),
        ("}", "", "JSON"),
    ],
)
def test_a_damaged_model_is_refused_by_name(tmp_path, old, new, cause):
    model = tmp_path / "damaged.json"
    model.write_text(MODEL.read_text().replace(old, new))
    message = forefeed("doctor", small_table(tmp_path), "--model", model, code=1).stderr

    assert "damaged.json" in message
    assert cause in message


def test_a_record_with_no_peers_teaches_nothing(tmp_path):
    table = write_table(tmp_path / "pair.csv", {"load": busy(5)}, scrapes(2))
    message = forefeed("learn", "machines", table, "--out", tmp_path / "model.json", code=1).stderr

    assert "pair.csv" in message
    assert "three machines" in message
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("machine,start,end\na,1800000000,1800000060\n", "utf-8"),
        ("Faults\r\nEnd;Machine;Start\r\n1800000060,0;a;1800000000000\r\n;;\r\n", "utf-8-sig"),
        ("machine\tstart\tend\na\t2027-01-15 08:00\t2027-01-15T09:01:00+01:00", "utf-16"),
    ],
)
def test_faults_are_read_however_they_were_saved(tmp_path, text, encoding):
    (tmp_path / "faults.csv").write_text(text, encoding)

    assert faults.read(tmp_path / "faults.csv") == [("a", EPOCH, EPOCH + 60)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("host,from,to\n", "no line names"),
        ("machine,start,end\na,1/2/27,5\n", "line 2: '1/2/27'"),
        ("machine,start,end\na,1,2\na,9,nan\n", "line 3"),
    ],
)
def test_bad_faults_are_refused(tmp_path, text, cause):
    (tmp_path / "faults.csv").write_text(text)

    with pytest.raises(InvalidError, match=cause):
        faults.read(tmp_path / "faults.csv")
