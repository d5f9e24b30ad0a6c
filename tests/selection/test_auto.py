import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.datasets import make_moons

import semiprior as sp
from semiprior.decisions.metrics import Accuracy, Answers, measure
from semiprior.selection.out_of_fold import BASE, Fold, OutOfFold
from semiprior.selection.stacking import stacked_weights
from semiprior.selection.verdict import conclusion_of
from tests.datasets import read


def auto(rules=None, **settings):
    return sp.SemiSupervisedClassifier(rules, steps=60, random_state=0, **settings)


def hidden(classes, labelled):
    return np.where(np.arange(len(classes)) < labelled, classes, -1)


def spirals(rows):
    """Two arms that few labels cannot tell apart, but the rows along them can."""
    random = np.random.default_rng(0)
    classes, turn = np.arange(rows) % 2, 2 + 22 * random.random(rows) ** 0.5
    angle = turn + np.pi * classes
    points = turn[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return points + random.normal(0, 0.05, (rows, 2)), classes


@pytest.mark.slow
def test_it_says_that_unlabelled_rows_helped_where_they_do():
    points, classes = spirals(3000)
    model = auto().fit(points[:2500], hidden(classes[:2500], 90))
    alone = auto().fit(points[:90], classes[:90])
    assert model.verdict_.conclusion == "helped" and model.verdict_.uses_unlabelled
    assert alone.verdict_.conclusion == "no unlabelled rows"
    test = points[2500:], classes[2500:]
    assert model.score(*test) > alone.score(*test) + 0.1


@pytest.mark.slow
def test_it_claims_nothing_for_labels_that_are_noise():
    random = np.random.default_rng(0)
    verdict = auto().fit(random.normal(size=(600, 5)), hidden(random.integers(0, 2, 600), 300))
    assert verdict.verdict_.conclusion == "unclear"
    assert verdict.verdict_.with_unlabelled < 0.585  # three standard errors


@pytest.mark.slow
def test_one_blank_row_changes_next_to_nothing():
    points, classes = spirals(700)
    alone = auto().fit(points[:200], classes[:200])
    model = auto().fit(points[:201], hidden(classes[:201], 200))
    assert abs(model.verdict_.difference) <= 0.01
    assert (model.predict(points[201:]) == alone.predict(points[201:])).mean() > 0.97


@pytest.mark.slow
def test_a_model_that_does_not_beat_the_commonest_answer_says_so():
    points = np.random.default_rng(0).normal(size=(120, 3))
    useless = auto().fit(points, np.where(np.arange(120) < 18, "yes", "no")).verdict_
    assert (useless.commonest, useless.commonest_answer) == (0.85, "no")
    assert "no better than always answering `no`" in str(useless)
    useful = auto().fit(points, points[:, 0] > 0.5).verdict_
    assert useful.commonest == pytest.approx((points[:, 0] <= 0.5).mean()) and not useful.warning


@pytest.mark.slow
@pytest.mark.parametrize("whole", [19, 30])
def test_only_whole_rows_are_scored(whole):
    """One label is plain and the other noise, so rows with the first alone would flatter."""
    random = np.random.default_rng(0)
    points = random.normal(size=(150, 2))
    labels = pd.DataFrame({"plain": points[:, 0] > 0, "noise": random.integers(0, 4, 150)})
    labels["noise"] = labels.noise[:whole]
    verdict = auto().fit(points, labels).verdict_
    if whole < 20:
        assert verdict.conclusion == "untested" and verdict.estimate is None
        assert "there are 19" in str(verdict)
    else:
        assert verdict.rows == whole and verdict.estimate < 0.5


@pytest.mark.slow
def test_groups_keep_copies_of_a_row_from_flattering_the_score():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(50), 4)
    points, classes = random.normal(size=(50, 8))[groups], random.integers(0, 2, 50)[groups]
    assert auto().fit(points, classes).verdict_.without_unlabelled < 0.7
    points += 0.5 * random.normal(size=points.shape)  # too far apart to be taken for copies
    assert auto().fit(points, classes).verdict_.without_unlabelled > 0.8
    assert auto().fit(points, classes, groups=groups).verdict_.without_unlabelled < 0.7


def test_too_few_labels_leave_the_question_untested():
    points, classes = make_moons(60, random_state=0)
    verdict = auto().fit(points, hidden(classes, 3)).verdict_
    assert verdict.conclusion == "untested" and verdict.difference is None
    assert "too few labelled rows" in str(verdict)


def measured(right, groups=None):
    answers = Answers(right.long()[:, None], {})
    return measure(Accuracy(), answers, torch.ones_like(answers.labels), groups=groups)


def test_the_standard_error_is_the_textbook_one_and_grows_with_groups():
    first, second = torch.from_numpy(np.random.default_rng(0).integers(0, 2, (2, 2000)))
    expected, rows = stats.sem(first - second), torch.arange(2000).repeat(4)
    assert (measured(first) - measured(second)).error == pytest.approx(expected, rel=1e-3)
    copied = measured(first.repeat(4), rows) - measured(second.repeat(4), rows)
    assert copied.error == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("gained", "lost", "conclusion"),
    [(30, 5, "helped"), (5, 30, "hurt"), (12, 8, "unclear"), (3, 0, "unclear")],
)
def test_conclusions_agree_with_the_sign_test(gained, lost, conclusion):
    rows = torch.arange(200)
    with_them, without = rows >= lost, (rows < lost) | (rows >= lost + gained)
    gain = measured(with_them) - measured(without)
    assert conclusion_of(gain.value, gain.error) == conclusion
    assert (stats.binomtest(gained, gained + lost).pvalue < 0.05) == (conclusion != "unclear")


@pytest.mark.slow
def test_known_proportions_correct_a_skewed_choice_of_labelled_rows():
    random = np.random.default_rng(0)
    classes = np.r_[np.arange(240) % 2, random.random(900) < 0.1].astype(int)
    points = random.normal(size=(1140, 2)) + classes[:, None]
    model = auto().fit(points, hidden(classes, 240), proportions={0: 0.9, 1: 0.1})
    assert model.predict_proba(points[240:])[:, 1].mean() == pytest.approx(0.1, abs=0.04)
    # The verdict is of the corrected model, on rows in the true proportions.
    assert model.verdict_.commonest == pytest.approx(0.9, abs=0.03)
    assert model.verdict_.estimate == pytest.approx(
        model.score(points[240:], classes[240:]), abs=0.05
    )
    assert model.held_out_.outputs.sigmoid().mean() < 0.3


@pytest.mark.slow
def test_rules_whose_labels_are_too_many_to_list():
    rules = sp.Rules.parse("label y[0..29]\nfor i in 0..14: y[i] -> y[i + 15]")
    points = np.random.default_rng(0).normal(size=(200, 3))
    truth = pd.DataFrame(np.repeat(points[:, :1] > [0.5, -0.5], 15, axis=1), columns=rules.labels)
    model = auto(rules).set_params(steps=None)
    model.fit(points, truth.astype(object).where(truth.index.to_series() < 60))
    assert rules.evaluator == "circuit" and model.verdict_.difference is not None
    assert rules.allows(model.predictions(points).assignments).all()
    assert model.score(points[60:], truth[60:]) > 0.8


@pytest.mark.parametrize(("rows", "is_kept"), [(100, False), (5000, True)])
def test_a_small_weight_is_kept_only_where_many_labels_bear_it_out(rows, is_kept):
    """The labels are drawn from the sum of two learners' logits, one a tenth of the other."""
    parts = torch.randn(2, rows, 1, generator=torch.Generator().manual_seed(0))
    chances = (2 * parts[0] + 0.2 * parts[1]).sigmoid()[:, 0].numpy()
    data, _ = read(parts[0].numpy(), np.random.default_rng(0).random(rows) < chances)
    models = {"strong": torch.nn.Identity(), "weak": torch.nn.Identity()}
    logits = {"strong": parts[0], "weak": parts[1], BASE: torch.zeros(rows, 1)}
    out_of_fold = OutOfFold(
        [Fold(None, models, {}, None)], torch.arange(rows), torch.zeros(rows), logits
    )
    weights = stacked_weights(data, out_of_fold)
    assert ("weak" in weights) == is_kept
    if is_kept:
        assert (weights["strong"], weights["weak"]) == pytest.approx((2, 0.2), abs=0.12)


def test_a_class_that_no_labelled_row_shows_keeps_a_probability():
    points, classes = make_moons(120, noise=0.1, random_state=0)
    model = auto(sp.Rules.parse("label y in 0..2")).fit(points, hidden(classes, 40))
    chances = model.predict_proba(points)
    assert chances.shape == (120, 3) and (chances[:, 2] > 0).all()
    assert model.score(points, classes) > 0.85


@pytest.mark.slow
def test_compare_pairs_each_method_with_supervised():
    points, classes = make_moons(150, noise=0.2, random_state=0)
    scores = auto().compare(points, hidden(classes, 40), methods=["entropy", "auto"])
    by_name = {each.method: each for each in scores}
    assert set(by_name) == {"supervised", "entropy", "auto"}
    for each in scores:
        assert each.rows == 40
        assert each.gain == pytest.approx(each.score - by_name["supervised"].score)


def test_alignment_reaches_sinkhorns_fixed_point():
    chances = torch.rand(50, 3, generator=torch.Generator().manual_seed(0)).double().softmax(1)
    aligned = sp.align(chances, [0.6, 0.3, 0.1], steps=50)
    np.testing.assert_allclose(aligned.mean(0), [0.6, 0.3, 0.1], atol=1e-6)
    # Only rows and classes were rescaled, so the ratio has rank one.
    assert np.linalg.matrix_rank(aligned / chances, tol=1e-8) == 1


def test_soft_targets_are_valid_and_keep_known_labels():
    rules = sp.Rules.parse("label a, b\na -> b")
    known = torch.tensor([[1, -1], [-1, 0], *[[-1, -1]] * 38])
    logits = torch.randn(40, 2, generator=torch.Generator().manual_seed(0))
    targets = sp.SoftTargets(rules, known, features=logits)(logits)
    np.testing.assert_allclose(targets[:2], [[1, 1], [0, 0]], atol=1e-5)
    assert (targets[:, 0] <= targets[:, 1] + 1e-6).all()
