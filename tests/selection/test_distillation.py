"""One student in place of the ensemble."""

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from semiprior.learners import student
from semiprior.models.mlp import Perceptron
from semiprior.selection import distillation
from tests.export.runtime import assert_same

pytestmark = pytest.mark.slow


def blobs(rows, seed):
    random = np.random.default_rng(seed)
    classes = random.integers(3, size=rows)
    points = random.normal(size=(rows, 4)) + 2.5 * np.eye(4)[classes]
    return pd.DataFrame(points).add_prefix("x"), classes


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name, value in {"_FEWEST_ROWS": 300, "_LEAST_SAVING": 0, "_FEWEST_TO_SHOW": 300}.items():
        monkeypatch.setattr(distillation, name, value)
    monkeypatch.setattr(student, "_STEPS", 120)
    monkeypatch.setattr(student, "_STEPS_FROM_SCRATCH", 120)


def fitted(rows=320, **options):
    model = sp.SemiSupervisedClassifier(steps=40, random_state=0, **options)
    return model.fit(*blobs(rows, 0))


def kinds_in(model):
    return [type(each) for each in model.network_.modules() if not hasattr(each, "members")]


def test_a_student_is_shipped_and_the_verdict_is_its_own(run):
    model, (new, truth) = fitted(student=True), blobs(3000, 1)
    verdict = model.verdict_
    assert kinds_in(model).count(Perceptron) == 1 and len(model.network_.members) == 1
    assert "takes their place" in str(verdict) and abs(verdict.student_gain) < 0.03
    assert abs(model.score(new, truth) - verdict.estimate) < 2.5 * verdict.estimate_error
    sets = model.predict_sets(new, coverage=0.95)
    assert np.mean([each in own for each, own in zip(truth, sets, strict=True)]) > 0.94

    model.save("m")
    assert str(sp.load("m").verdict_) == str(verdict)
    run("export m --out m.onnx")
    assert_same("m.onnx", model, new[:50])


def test_the_estimate_follows_the_student_and_not_its_teacher(monkeypatch):
    monkeypatch.setattr(distillation, "_MOST_LOST_IF_ASKED", np.inf)
    monkeypatch.setattr(sp.Verdict, "sure", 1e9)
    monkeypatch.setattr(student, "_objective", _on_the_first_column(student._objective))
    model = fitted(student=True)
    score = model.score(*blobs(3000, 1))
    assert score < 0.8 and abs(score - model.verdict_.estimate) < 0.07


def _on_the_first_column(objective):
    def spoilt(teacher, data, rows, scale):
        found = objective(teacher, data, rows, scale)
        found.features[:, 1:] = found.features[:, 1:].flip(0)
        return found

    return spoilt


@pytest.mark.parametrize("wish", [None, True])
def test_a_student_that_is_worse_is_not_shipped(monkeypatch, wish):
    monkeypatch.setattr(student, "_objective", _on_the_first_column(student._objective))
    model = fitted(student=wish)
    assert model.verdict_.student_gain is None and model.score(*blobs(1000, 1)) > 0.88
    assert ("No student is shipped" in str(model.verdict_)) == bool(wish)


@pytest.mark.parametrize(("rows", "wish"), [(320, False), (100, None)])
def test_none_is_tried_unasked_with_few_labels_or_if_refused(monkeypatch, rows, wish):
    monkeypatch.setattr(distillation, "_FEWEST_ROWS", 50)
    monkeypatch.setattr(distillation, "student_of", None)
    assert fitted(rows, student=wish).verdict_.student_gain is None
