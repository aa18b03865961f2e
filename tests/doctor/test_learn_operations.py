"""`forefeed learn operations`, and the doctor's reading of what it writes."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from forefeed.learning import features, operations
from support.command import forefeed, report

GOLDEN = Path(__file__).parents[1] / "golden" / "operations-model-v1.json"
SMALL = ["--tensor=2", "--pipeline=2", "--data=3", "--microbatches=2", "--layers=1", "--steps=24"]


def simulate(folder, *words):
    report("simulate", "job", folder, *SMALL, *words)
    return folder


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("job"), "--place=5", "--pattern=periodic")


def feature_rows(job, model, folder):
    report("doctor", job, "--model", model, "--features", folder / "features.csv")
    return list(csv.DictReader((folder / "features.csv").read_text().splitlines()))


def test_c_gives_the_probabilities_that_scikit_learn_does(job, tmp_path):
    from forefeed.learning import forest

    model = tmp_path / "model.json"
    fitting = operations.learn([str(job)], model, 7)
    examples = operations.take_sample([str(job)], 7).examples()
    fitted = forest.fit(examples, 7)

    other = simulate(tmp_path / "other", "--seed=1", "--fault=link", "--pattern=spikes")
    rows = feature_rows(job, model, tmp_path) + feature_rows(other, model, tmp_path)
    values = np.array([[row[name] or "nan" for name in examples.names] for row in rows], "f4")
    expected = fitted.predict_proba(forest.as_fitted(values))[:, 1]

    assert fitting["labelled"] == fitting["operations"] > fitting["abnormal"] > 0
    assert expected.min() < 0.1 and expected.max() > 0.9
    assert [float(row["forest"]) for row in rows] == pytest.approx(expected, abs=1e-5)


def test_a_sample_is_bounded_and_weighted_back_and_falls_back_on_robust(monkeypatch):
    monkeypatch.setattr(features, "KEPT_PER_CLASS", 100)
    normal = [f"{number},0,1,\n" for number in range(1000)]
    sample = features.Sample(0)

    sample.read(["a,label,robust,forest\n", *normal, *[",,1,\n"] * 10])
    examples = sample.examples()

    assert (sample.counts, sample.labelled_count) == ([1000, 10], 1000)
    assert list(examples.weights) == [10] * 100 + [1] * 10
    assert np.median(examples.features[:100]) == pytest.approx(500, abs=150)


def test_the_report_says_where_labels_were_missing(capsys):
    operations.tell({"operations": 5000, "abnormal": 30, "labelled": 1000, "examples": 99})

    assert "4,000 have no label" in capsys.readouterr().out


def test_what_cannot_be_learnt_from_or_written_is_refused(job, tmp_path):
    def refusal(path, out):
        return forefeed("learn", "operations", path, "--out", tmp_path / out, code=1).stderr

    (tmp_path / "notes").write_text("mine")

    assert "and 0 abnormal" in refusal(simulate(tmp_path / "healthy", "--fault=none"), "model")
    assert "No such file" in refusal(tmp_path / "absent", "model")
    assert "is not a model" in refusal(job, "notes")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["healthy", "notes"]


def test_the_golden_model_is_still_read(job, tmp_path):
    rows = feature_rows(job, GOLDEN, tmp_path)
    expected = [0.875 if float(row["z_score"] or "inf") > 3 else 0.125 for row in rows]

    assert [float(row["forest"]) for row in rows] == expected
    assert len(set(expected)) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: model.update(version=2), "it has version 2"),
        (lambda model: model["features"].pop(), "features, and the doctor has"),
        (lambda model: model["features"].reverse(), "its feature 0 is not"),
        (lambda model: model.update(trees=[]), "it has no trees"),
        (lambda model: model["trees"].append([1.5]), "node 0 of its tree 2 is not a probability"),
        (lambda model: model["trees"].append([[0, 1, 0, 1], 1]), "not a later node"),
        (lambda model: model["trees"].append([[99, 1, 1, 2], 0, 1]), "names no feature"),
    ],
)
def test_a_damaged_model_is_refused_by_name(job, tmp_path, change, cause):
    model = json.loads(GOLDEN.read_text())
    change(model)
    (tmp_path / "damaged.json").write_text(json.dumps(model))

    message = forefeed("doctor", job, "--model", tmp_path / "damaged.json", code=1).stderr

    assert "damaged.json" in message and cause in message
