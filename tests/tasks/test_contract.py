"""What every task and sampling design does: fit, verdict, save, load, resume and report."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import semiprior as sp
from semiprior.training.checkpoint import Checkpoint
from tests.sentences import tagged_orders

pytestmark = pytest.mark.slow
ROWS, LABELLED = 500, 80


class Case(NamedTuple):
    model: Any
    X: Any
    y: Any
    truth: Any


def case_of(name, bert):
    random, is_first = np.random.default_rng(0), np.arange(ROWS) < LABELLED
    if name == "tagging":
        orders = tagged_orders(80)
        model = sp.SemiSupervisedTagger(text_model=bert, random_state=0)
        return Case(model, orders.text, orders.tags.where(orders.index < 40), orders.tags)
    X = pd.DataFrame(random.normal(size=(ROWS, 2)), columns=["a", "b"])
    score = X.a + 0.3 * random.normal(size=ROWS)
    if name == "regression":
        model = sp.SemiSupervisedRegressor(steps=150, random_state=0)
        return Case(model, X, score.where(is_first), score)
    truth = (score > 0.5).astype(int).rename("y")
    early = truth.groupby(truth).cumcount() < LABELLED / 2
    is_known = {"random": is_first, "by-class": early, "positives": early & (truth == 1)}[name]
    model = sp.SemiSupervisedClassifier(sampling=name, steps=30, random_state=0)
    return Case(model, X, truth.where(is_known), truth)


@pytest.fixture(scope="module", params=["random", "by-class", "positives", "tagging", "regression"])
def case(request, bert):
    case = case_of(request.param, bert)
    case.model.fit(case.X, case.y)
    return case


def answers(model, X):
    if isinstance(model, sp.SemiSupervisedRegressor):
        return np.asarray(model.predict(X))
    return np.asarray(model.predictions(X).confidence)


def test_the_verdict_foretells_the_score_on_rows_without_labels(case):
    verdict, is_new = case.model.verdict_, case.y.isna()
    score = case.model.score(case.X[is_new], case.truth[is_new])
    assert score >= max(verdict.commonest, 0.7)
    assert verdict.estimate == pytest.approx(score, abs=0.02 + 3 * verdict.estimate_error)


def test_a_loaded_model_has_the_same_answers_and_verdict(case, tmp_path):
    case.model.save(tmp_path / "m")
    loaded = sp.load(tmp_path / "m")
    assert type(loaded) is type(case.model) and loaded.verdict_ == case.model.verdict_
    np.testing.assert_array_equal(answers(loaded, case.X), answers(case.model, case.X))
    with pytest.raises(sp.SemipriorError, match="this one was loaded"):
        sp.write_report(loaded, case.X, case.y, tmp_path / "r.html")


def test_a_stopped_fit_resumes_to_the_same_model(case, tmp_path, monkeypatch):
    keep, kept, file = Checkpoint.keep, [], tmp_path / "checkpoint"
    if getattr(case.model, "sampling", "") == "positives":  # its portfolio has no network to stop
        monkeypatch.setattr("semiprior.selection.positives.portfolio_for", lambda _: {})
        case = case._replace(model=clone(case.model).fit(case.X, case.y))

    def keep_and_stop(checkpoint, name, state):
        keep(checkpoint, name, state)
        kept.extend([name] * file.exists())
        if len(kept) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "is_due", True)
        patch.setattr(Checkpoint, "keep", keep_and_stop)
        with pytest.raises(KeyboardInterrupt):
            clone(case.model).fit(case.X, case.y, checkpoint=file)
    with pytest.raises(sp.ModelFileError, match="another table"):
        clone(case.model).fit(case.X[1:], case.y[1:], checkpoint=file, resume=True)
    resumed = clone(case.model).fit(case.X, case.y, checkpoint=file, resume=True)
    np.testing.assert_allclose(answers(resumed, case.X), answers(case.model, case.X), atol=1e-5)


def test_the_report_gives_the_verdicts_estimate(case, tmp_path):
    sp.write_report(case.model, case.X, case.y, tmp_path / "r.html")
    verdict = case.model.verdict_
    assert f"{verdict.wording.figure(verdict.estimate)} ±" in (tmp_path / "r.html").read_text()
