"""Votes of several people: in columns, in a row for each judgement, or in a table of their own."""

import numpy as np
import pandas as pd
import pytest

import semiprior as sp

CLASSES = np.array(["ant", "bee", "cow"])
# Dee takes every bee for a cow, and every cow for a bee.
CONFUSIONS = {
    "ann": 0.85 * np.eye(3) + 0.05,
    "bo": 0.55 * np.eye(3) + 0.15,
    "cy": 0.4 * np.eye(3) + 0.2,
    "dee": 0.85 * np.eye(3)[[0, 2, 1]] + 0.05,
}
RULES = f"""
label kind in {{ant, bee, cow}}
input {", ".join(CONFUSIONS)} in {{ant, bee, cow}}
""" + "".join(f"soft: kind = {name}\n" for name in CONFUSIONS)


def crowd(rows=600, seed=0):
    """Features, votes, the truth, and the log-likelihoods of the features and of the votes."""
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=rows)
    X = pd.DataFrame(random.normal(size=(rows, 3)) + 1.5 * np.eye(3)[truth]).add_prefix("x")
    votes, scores = pd.DataFrame(), np.zeros((rows, 3))
    for name, confusion in CONFUSIONS.items():
        said = (confusion[truth].cumsum(1) < random.random((rows, 1))).sum(1)
        has_voted = random.random(rows) < 0.75
        votes[name] = pd.Series(CLASSES[said]).where(has_voted)
        scores += np.log(confusion[:, said].T) * has_voted[:, None]
    return X, votes, CLASSES[truth], 1.5 * X.to_numpy(), scores


def right(scores, truth):
    return (CLASSES[scores.argmax(1)] == truth).mean()


def judgements(votes):
    long = (
        votes.rename_axis("item")
        .reset_index()
        .melt("item", var_name="annotator", value_name="kind")
    )
    return long.dropna().sample(frac=1, random_state=0)


def quick(rules=None, **settings):
    return sp.SemiSupervisedClassifier(rules, steps=150, random_state=0, **settings)


def test_columns_of_votes_are_optional_and_come_near_the_bayes_rule(tmp_path):
    X, votes, *_ = crowd()
    quick(sp.Rules.parse(RULES)).fit(X.join(votes)).save(tmp_path / "m")
    model, (X, votes, truth, by_features, by_votes) = sp.load(tmp_path / "m"), crowd(2000, 1)
    assert model.score(X, truth) > right(by_features, truth) - 0.025
    assert model.score(X.join(votes), truth) > right(by_features + by_votes, truth) - 0.015
    assert model.score(X.join(votes[["ann"]]), truth) > model.score(X, truth) + 0.05
    found = {each.name: each.accuracy for each in model.feedback_.annotators}
    assert found == pytest.approx({k: v.diagonal().mean() for k, v in CONFUSIONS.items()}, abs=0.06)
    with pytest.raises(sp.DataError, match="`ants` is not a value of `ann`"):
        model.predict(X.assign(ann="ants"))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["long", "apart", "votes alone"])
def test_a_row_for_each_judgement(run, form):
    X, votes, truth, by_features, by_votes = crowd()
    items, long = X.rename_axis("item").reset_index(), judgements(votes)
    long.to_csv("votes.csv", index=False)
    table = {"long": long.merge(items), "apart": items, "votes alone": long}[form]
    table.to_csv("t.csv", index=False)
    apart = "--labels-from votes.csv" * (form == "apart")
    said = run(
        f"fit t.csv --labels kind --key item {apart} --steps 150 --out m --report r.html"
    ).out
    assert "Krippendorff" in said and " dee\n" in said and "no row is labelled" in said
    run(f"predict m t.csv {apart} --out p.csv")
    found = pd.read_csv("p.csv").drop_duplicates("item")
    best = right(by_votes + by_features * (form != "votes alone"), truth)
    assert (found.kind == truth[found.item]).mean() > best - 0.025


def test_agreement_is_krippendorffs_alpha():
    """The nominal example of Krippendorff (2011), whose α is 0.743."""
    answers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    votes = pd.DataFrame({f"p{at}": [*each] for at, each in enumerate(answers)}).replace(".", None)
    model = quick(key="item").set_params(steps=1)
    model.fit(
        pd.DataFrame({"item": range(12), "x": np.arange(12) % 3}), labels_from=judgements(votes)
    )
    assert model.feedback_.agreement == {"kind": pytest.approx(0.743, abs=5e-4)}


@pytest.mark.slow
def test_true_labels_score_the_model_with_the_votes_and_without():
    X, votes, truth, by_features, by_votes = crowd()
    verdict = (
        quick(sp.Rules.parse(RULES))
        .fit(X.join(votes), pd.Series(truth).where(X.index < 150))
        .verdict_
    )
    assert verdict.estimate == pytest.approx(right(by_features[:150], truth[:150]), abs=0.05)
    best = right((by_features + by_votes)[:150], truth[:150])
    assert verdict.beside == {"where the annotators have voted too": pytest.approx(best, abs=0.04)}


def test_labels_from_a_table_of_their_own_are_joined_by_the_key():
    X, _, truth, *_ = crowd(100)
    X, y = X.assign(item=[f"i{at}" for at in range(100)]), pd.Series(truth, name="kind")
    labels = X[["item"]].join(y)[:40].sample(frac=1, random_state=0)
    model = quick(key="item", method="supervised").set_params(steps=5)
    wanted = model.fit(X, y.where(y.index < 40)).logits(X)
    assert model.fit(X, labels_from=labels).logits(X).equal(wanted)
    with pytest.raises(sp.DataError, match=r"1 row with a `item` that the table lacks: `i500`"):
        model.fit(X, labels_from=labels.replace("i5", "i500"))
    with pytest.raises(sp.DataError, match=r"its `kind` is given as `\w+` and `dog`"):
        model.fit(X, labels_from=[labels, labels[:1].assign(kind="dog")])


@pytest.mark.parametrize(
    ("text", "annotators"),
    [
        (
            "label y in {a, b}\ninput p in {a, b, unsure}\nfor v in {a, b}: soft: p = v -> y = v",
            ["p"],
        ),
        ("label y\ninput p, q\nsoft: p <-> y\nsoft: q -> y\nsoft: not q -> not y", ["p", "q"]),
        ("label y\ninput p\nsoft: p <-> y", []),
        ("label y in {a, b}\ninput p in {a, b}\nsoft: p = a -> y = b\nsoft: p = b -> y = a", []),
        ("label y in {a, b}\ninput p in {a, b}\nsoft: y = p\np = a -> y = a", []),
    ],
)
def test_an_annotator_is_a_column_that_rules_of_thumb_only_copy(text, annotators):
    assert [*sp.Rules.parse(text).knowledge.annotators] == annotators
