"""Rules of thumb and shares in tables with no text."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit
from scipy.stats import spearmanr

import semiprior as sp
from semiprior.evidence.claims import claims_on
from tests import animals as zoo

ROWS = 900


def fitted(text, X, y=None, method="auto", **settings):
    model = sp.SemiSupervisedClassifier(sp.Rules.parse(text), method, steps=150, random_state=0)
    return model.set_params(**settings).fit(X, y)


def voters(accuracies, classes=2, seed=0):
    """Weak features, and votes that are each missing from a third of the rows."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=ROWS)
    X = pd.DataFrame(random.normal(size=(ROWS, classes)) + np.eye(classes)[truth]).add_prefix("x")
    for at, accuracy in enumerate(accuracies):
        wrong = (truth + random.integers(1, classes, ROWS)) % classes
        votes = np.where(random.random(ROWS) < accuracy, truth, wrong)
        X[f"v{at}"] = pd.Series(votes, dtype="Int64").mask(random.random(ROWS) < 1 / 3)
    return X, truth


def votes_text(X, classes=2, soft="soft"):
    names = [name for name in X if name.startswith("v")]
    head = f"label y in 0..{classes - 1}\ninput {', '.join(names)} in 0..{classes - 1}\n"
    return head + "".join(f"{soft}: {name} = y\n" for name in names)


def best_possible(X, accuracies, classes):
    scores = X.filter(like="x").to_numpy().copy()
    for at, accuracy in enumerate(accuracies):
        is_cast = X[f"v{at}"].notna().to_numpy()
        weight = np.log(accuracy * (classes - 1) / (1 - accuracy))
        scores[is_cast, X[f"v{at}"][is_cast].to_numpy(int)] += weight
    return scores.argmax(1)


@pytest.mark.parametrize("classes", [2, 4])
def test_each_voter_s_accuracy_is_learnt_without_a_label(classes):
    accuracies = [0.92, 0.8, 0.7, 1 / classes, 0.85]
    X, truth = voters(accuracies, classes)
    model = fitted(votes_text(X, classes), X)
    np.testing.assert_allclose([r.trust for r in model.feedback_.rules], accuracies, atol=0.08)
    X, truth = voters(accuracies, classes, seed=1)
    assert model.score(X, truth) > (best_possible(X, accuracies, classes) == truth).mean() - 0.03
    assert model.verdict_.conclusion == "untested" and model.verdict_.estimate is None
    assert "Label 100 rows" in str(model.verdict_)


def test_one_column_of_answers_is_bettered_by_the_features():
    X, truth = voters([0.75], 4)
    X = X.join(
        pd.DataFrame(
            2 * np.eye(4)[truth] + np.random.default_rng(3).normal(size=(ROWS, 4))
        ).add_prefix("z")
    )
    model = fitted(votes_text(X, 4), X, steps=None)
    assert model.feedback_.rules[0].trust == pytest.approx(0.75, abs=0.06)
    assert model.score(X, truth) > 0.87


def test_copies_of_a_poor_voter_do_not_outvote_good_ones():
    X, truth = voters([0.9, 0.85, 0.65])
    copied = X.assign(**{f"v{at}": X.v2 for at in range(3, 8)})
    plain, model = (fitted(votes_text(table), table) for table in (X, copied))
    assert model.score(copied, truth) > plain.score(X, truth) - 0.015
    assert max(rule.trust for rule in model.feedback_.rules[2:]) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "supervised", "recipe", "entropy", "semantic"])
def test_a_stated_belief_teaches_the_rows_with_no_vote(method):
    X, truth = voters([0.85] * 3)
    model = fitted(votes_text(X, soft="soft 0.85"), X, method=method)
    silent = X.assign(v0=None, v1=None, v2=None)
    assert (
        model.score(silent, truth)
        > (X.filter(like="x").idxmax(axis=1) == [f"x{t}" for t in truth]).mean() - 0.05
    )
    assert model.score(X, truth) > (best_possible(X, [0.85] * 3, 2) == truth).mean() - 0.03


def test_separate_causes_do_not_discredit_each_other():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(ROWS, 3)), columns=["a", "b", "noise"])
    X["job"] = random.choice(["p", "q", "r", "s"], ROWS)
    truth = ((X.a > 1.2) | (X.b > 1.2) | (X.job == "p")).astype(int)
    rules = ["a > 1.2 -> y", "b > 1.2 -> y", "job = p -> y"]
    head = "label y\ninput a, b number\ninput job in {p, q, r, s}\nexpect 40%: y\n"
    model = fitted(head + "".join(f"soft: {rule}\n" for rule in rules), X)
    assert min(rule.trust for rule in model.feedback_.rules) > 0.7 and model.score(X, truth) > 0.9


def test_feedback_counts_as_one_would_by_hand():
    X, truth = voters([0.9, 0.6])
    few = np.where(np.arange(ROWS) % 15 == 0, truth, -1)
    feedback = fitted(votes_text(X), X, few, "supervised").feedback_
    rule, applies = feedback.rules[1], X.v1.notna().to_numpy()
    is_wrong = applies & (few >= 0) & (X.v1.fillna(-1) != truth)
    assert (rule.line, rule.coverage) == (4, applies.mean())
    assert rule.conflicts == (X.v0 != X.v1).sum() / applies.sum()
    assert (rule.labelled, rule.labelled - rule.right) == (
        (applies & (few >= 0)).sum(),
        is_wrong.sum(),
    )
    assert rule.wrong_rows == np.flatnonzero(is_wrong)[:5].tolist()
    assert feedback.coverage == (X.v0.notna() | X.v1.notna()).mean()


@pytest.mark.slow
def test_held_out_labels_do_not_reach_the_guesses():
    """With labels that are pure chance, a leak would lift the estimate above a half."""
    X, _ = voters([0.9, 0.8])
    noise = np.random.default_rng(5).integers(2, size=ROWS)
    X = X.join(pd.DataFrame(np.random.default_rng(6).normal(size=(ROWS, 60))).add_prefix("z"))
    verdict = fitted(
        votes_text(X), X, np.where(np.arange(ROWS) < 200, noise, -1), steps=40
    ).verdict_
    assert verdict.rows == 200 and verdict.estimate < 0.5 + 2 * verdict.estimate_error


@pytest.fixture(scope="module")
def animals():
    random = np.random.default_rng(0)
    bird = random.random(ROWS) < 0.4
    flies, pet = bird & (random.random(ROWS) < 0.5), random.random(ROWS) < 0.3
    labels = pd.DataFrame({"bird": bird, "flies": flies, "pet": pet})
    X = pd.DataFrame(3 * np.repeat(labels.to_numpy(), 2, 1) + random.normal(size=(ROWS, 6)))
    return X.set_axis(["b1", "b2", "f1", "f2", "p1", "p2"], axis=1), labels


MANY = """
label bird, flies, pet
input b1, f1, p1 number
flies -> bird
soft: b1 > 3 -> bird
soft: f1 > 3 -> bird and flies
soft: f1 < 0 -> not flies
soft: p1 > 3 -> pet
"""


@pytest.mark.slow
@pytest.mark.parametrize("hard", ["", "f1 < -2 -> not flies"], ids=["listed", "factored"])
def test_rules_teach_many_labels_under_hard_rules(animals, hard):
    X, labels = animals
    model = fitted(MANY + hard, X)
    assert model.score(X, labels) > 0.85
    assert model.rules_.holds(X.join(model.predict(X))).all()


@pytest.mark.slow
def test_partial_labels_join_in_and_only_whole_ones_are_scored(animals):
    X, labels = animals
    few = labels.astype(object).where(np.arange(ROWS)[:, None] < [90, 30, 30])
    model = fitted(MANY, X, few, steps=60)
    assert model.verdict_.rows == 30 and model.score(X, labels) > 0.85
    assert all(source.gain is not None for source in model.feedback_.sources)


def test_a_claim_s_chance_is_a_sum_over_the_labels():
    rules = sp.Rules.parse("label a\nlabel k in 0..2\ninput n in 0..1\nsoft: a -> k > n")
    table = pd.DataFrame({"n": [0, 1, None]})
    (claim,) = claims_on(table, rules.knowledge.theory, rules.knowledge.heuristics)
    chances = claim.chance(torch.tensor([[0.3, 0.7, 0.2, 0.3, 0.5]] * 3))
    np.testing.assert_allclose(chances, [0.3 + 0.7 * 0.8, 0.3 + 0.7 * 0.5, 1], rtol=1e-6)
    assert claim.open_rows().rows.tolist() == [0, 1]


def test_a_rule_between_labels_is_judged_by_the_labels(animals):
    X, labels = animals
    text = "label bird, flies, pet\nsoft: flies -> bird\nsoft: bird -> pet"
    sound, unsound = fitted(text, X, labels, "supervised").feedback_.rules
    assert sound.trust > 0.98 and sound.weight > 2
    assert unsound.trust == pytest.approx((~labels.bird | labels.pet).mean(), abs=0.03)
    assert unsound.weight < 0.3


@pytest.fixture(scope="module")
def slope():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(ROWS, 2)), columns=["u", "w"])
    return X, (random.random(ROWS) < expit(4 * X.u - 3)).astype(int)


ENDS = "label y\ninput u number\nsoft: u > 1.5 -> y\nsoft: u < -1 -> not y\n"


@pytest.mark.parametrize("share", [20, 60])
def test_a_share_says_where_to_cut_rows_that_show_no_gap(slope, share):
    X, _ = slope
    chances = fitted(f"{ENDS}expect {share}%: y", X).predict_proba(X)[:, 1]
    assert chances.mean() == pytest.approx(share / 100, abs=0.03)
    assert spearmanr(chances, X.u).statistic > 0.8


@pytest.mark.parametrize("share", [5, 30])
def test_a_share_of_any_formula(slope, share):
    X, _ = slope
    text = "label a, b\ninput u, w number\nsoft: u > 1 -> a\nsoft: w > 1 -> b\n"
    predicted = fitted(f"{text}expect {share}%: a and b and u > -2", X).predict(X)
    assert (predicted.a & predicted.b).mean() == pytest.approx(share / 100, abs=0.06)


@pytest.mark.slow
def test_labels_overrule_a_share(slope):
    X, truth = slope
    model = fitted("label y\nexpect 70%: y", X, truth.where(truth.index < 700), steps=60)
    assert model.predict(X).mean() == pytest.approx(truth.mean(), abs=0.06)


def test_clear_clusters_overrule_a_share():
    random = np.random.default_rng(0)
    truth = (random.random(ROWS) < 0.15).astype(int)
    X = pd.DataFrame(random.normal(size=(ROWS, 5)) + 3 * truth[:, None], columns=[*"uabcd"])
    text = "label y\ninput u number\nsoft: u > 3.5 -> y\nsoft: u < -1 -> not y\nexpect 30%: y"
    model = fitted(text, X)
    assert model.feedback_.is_clustered and model.score(X, truth) > 0.98


def test_a_rule_is_used_where_it_applies_though_training_never_saw_that(slope, tmp_path):
    X, _ = slope
    text = f"{ENDS}input flag\nsoft: flag -> y"
    fitted(text, X.assign(flag=0)).save(tmp_path / "m")
    model = sp.load(tmp_path / "m")
    without, flagged = (model.predict_proba(X.assign(flag=flag))[:, 1] for flag in (None, 1))
    rule, weight = model.feedback_.rules[2], model.network_.votes.scale
    assert rule.trust is None and weight * rule.weight > 0.5
    np.testing.assert_allclose(logit(flagged) - logit(without), weight * rule.weight, rtol=1e-4)


@pytest.mark.parametrize(
    "text", ["label y\nexpect 9%: y", "label y\ninput u number\nsoft: u > 99 -> y"]
)
def test_with_nothing_to_learn_from_it_refuses(slope, text):
    with pytest.raises(sp.DataError, match="no row is labelled"):
        fitted(text, slope[0])


def test_features_that_leave_no_doubt_give_finite_guesses():
    frame, rules = zoo.animals(40, 9), zoo.RULES + "soft: wet -> swims\nexpect 30%: flies"
    frame.loc[frame.kind.dropna().index[::2], "kind"] = None
    X, truth = frame.drop(columns=["id", *zoo.LABELS]), zoo.animals(40)[zoo.LABELS]
    model = fitted(rules, X, frame[zoo.LABELS], steps=20)
    assert np.isfinite(model.predictions(X).confidence).all() and model.score(X, truth) > 0.5


def test_a_value_that_nothing_speaks_for_gets_a_warning(slope):
    with pytest.warns(UserWarning, match="nothing speaks for k = q, k = r, z"):
        fitted("label k in {p, q, r}\nlabel z\ninput u number\nsoft: u > 1 -> k = p", slope[0])


def test_rules_on_noise_are_found_out_beside_three_views():
    random = np.random.default_rng(1)
    truth = random.integers(2, size=ROWS)
    X = pd.DataFrame(random.normal(size=(ROWS, 12))).add_prefix("x")
    X.iloc[:, :3] += 1.4 * (truth[:, None] - 0.5)
    rules = "".join(f"soft: {x} > 0.6 -> y\nsoft: {x} < -0.6 -> not y\n" for x in X)
    model = fitted(f"label y\ninput {', '.join(X)} number\n{rules}", X)
    trust = [rule.trust for rule in model.feedback_.rules]
    assert min(trust[:6]) > 0.8 and max(trust[6:]) < 0.7
    assert model.score(X, truth) > ((X.iloc[:, :3].sum(axis=1) > 0) == truth).mean() - 0.03
