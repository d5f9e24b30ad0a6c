"""Folds and metrics that know unlabelled rows, against scikit-learn's on the labelled ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn import metrics
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import semiprior as sp

X, CLASSES = make_blobs(90, centers=3, cluster_std=3, random_state=0)
HAS_LABEL = np.arange(90) % 2 == 0
WORDS = np.array(["ant", "bee", "cat"])[CLASSES]
FORMS = {
    "nan": (np.where(HAS_LABEL, CLASSES, np.nan), CLASSES),
    "-1": (np.where(HAS_LABEL, CLASSES, -1), CLASSES),
    "none": (np.where(HAS_LABEL, CLASSES, None).tolist(), CLASSES),
    "words": (np.where(HAS_LABEL, WORDS, None), WORDS),
    "empty": (np.where(HAS_LABEL, WORDS, ""), WORDS),
    "nullable": (pd.Series(CLASSES, range(90, 0, -1), "Int64").where(HAS_LABEL), CLASSES),
    "category": (pd.Series(WORDS, dtype="category").where(HAS_LABEL).to_frame("kind"), WORDS),
}
TRUTHS = pd.DataFrame({"left": X[:, 0] < 0, "first": CLASSES == 0})
SEVERAL = TRUTHS.map({True: "yes", False: "no"}.get).where(
    np.column_stack([HAS_LABEL, np.arange(90) % 3 == 0])
)


def classifier(rules=None):
    return sp.SemiSupervisedClassifier(rules, "entropy", steps=15, random_state=0)


def held_out(model, y):
    return sorted(np.concatenate([test for _, test in sp.LabelledKFold(model, 3).split(X, y)]))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_cross_validation_is_scikit_learns_on_the_labelled_rows(form):
    y, truth = FORMS[form]
    names = ["f1_macro", "neg_log_loss", "roc_auc_ovr"]
    results = cross_validate(
        classifier(),
        X,
        y,
        cv=sp.LabelledKFold(classifier(), 3),
        scoring={name: sp.LabelledScorer(name) for name in names},
        error_score="raise",
        return_estimator=True,
        return_indices=True,
    )
    labelled = np.flatnonzero(HAS_LABEL)
    for fold, (_, test) in enumerate(StratifiedKFold(3).split(labelled, truth[labelled])):
        test, model = labelled[test], results["estimator"][fold]
        assert results["indices"]["test"][fold].tolist() == test.tolist()
        assert set(results["indices"]["train"][fold]) == set(range(90)) - set(test)
        for name in names:
            expected = metrics.get_scorer(name)(model, X[test], truth[test])
            assert results[f"test_{name}"][fold] == pytest.approx(expected)


@pytest.mark.parametrize("form", FORMS)
def test_the_scorer_leaves_out_unlabelled_rows_and_their_weights(form):
    (y, truth), weights = FORMS[form], np.arange(90.0)
    model = classifier().fit(X, y)
    right = np.ravel(model.predict(X)) == truth
    found = sp.LabelledScorer("accuracy")(model, X, y, sample_weight=weights)
    assert found == pytest.approx(np.average(right, weights=weights * HAS_LABEL))


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_a_pipeline_with_groups(routing):
    pipeline, groups = make_pipeline(MaxAbsScaler(), classifier()), np.arange(90) // 6
    folds = sp.LabelledKFold(pipeline, 3, shuffle=True, random_state=0)
    grid = {"semisupervisedclassifier__steps": [1, 60]}
    scorer = sp.LabelledScorer("neg_log_loss")
    search = GridSearchCV(pipeline, grid, cv=folds, scoring=scorer, error_score="raise")
    sparse, y = scipy.sparse.csr_array(X), FORMS["words"][0]
    with sklearn.config_context(enable_metadata_routing=routing):
        if routing:
            pipeline[-1].set_fit_request(groups=False)
        search.fit(sparse, y, groups=groups)
    train, test = next(folds.split(X, y, groups))
    model = pipeline.set_params(semisupervisedclassifier__steps=60).fit(sparse[train], y[train])
    expected = -metrics.log_loss(WORDS[test], model.predict_proba(sparse[test]))
    results = pickle.loads(pickle.dumps(search)).cv_results_
    assert results["split0_test_score"][1] == pytest.approx(expected)


@pytest.mark.parametrize("y", [FORMS["nan"][0], SEVERAL], ids=["one", "several"])
def test_no_fold_trains_on_a_held_out_group_even_unlabelled(y):
    groups = np.array([f"group {row // 6}" for row in range(90)])
    for train, test in sp.LabelledKFold(classifier(), 3).split(X, y, groups):
        assert train.tolist() == np.flatnonzero(~np.isin(groups, groups[test])).tolist()


def test_several_labels_together_and_one_at_a_time():
    model, known = classifier().fit(X, SEVERAL), SEVERAL.notna()
    whole, shuffled = known.all(axis=1).to_numpy(), SEVERAL[["first", "left"]]
    said = model.predict(X) == "yes"
    chances = np.column_stack([each[:, 1] for each in model.predict_proba(X)])
    expected = {
        sp.LabelledScorer("f1_micro"): metrics.f1_score(
            TRUTHS[whole], said[whole], average="micro"
        ),
        sp.LabelledScorer("roc_auc"): metrics.roc_auc_score(TRUTHS[whole], chances[whole]),
        sp.LabelledScorer("roc_auc", label="first"): metrics.roc_auc_score(
            TRUTHS["first"][known["first"]], chances[known["first"], 1]
        ),
    }
    for scorer, value in expected.items():
        assert scorer(model, X, shuffled) == pytest.approx(value)
    assert held_out(model, SEVERAL) == np.flatnonzero(known.any(axis=1)).tolist()


def test_the_models_own_score_needs_only_the_folds():
    y = SEVERAL.assign(kind=FORMS["words"][0])
    folds = sp.LabelledKFold(classifier(), 2)
    assert cross_val_score(classifier(), X, y, cv=folds, error_score="raise").min() > 0.2
    with pytest.raises(sp.DataError, match="label='kind'"):
        sp.LabelledScorer("f1_macro")(classifier().fit(X, y), X, y)


def test_minus_one_is_a_class_where_the_rules_say_so():
    y, rules = np.where(HAS_LABEL, CLASSES - 1, np.nan), sp.Rules.parse("label y in -1..1")
    assert held_out(classifier(rules), y) == np.flatnonzero(HAS_LABEL).tolist()
    assert held_out(classifier(), y) == np.flatnonzero(y >= 0).tolist()
    model = classifier(rules).fit(X, y)
    expected = (model.predict(X) == y)[HAS_LABEL].mean()
    assert sp.LabelledScorer("accuracy")(model, X, y) == pytest.approx(expected)


def test_minus_one_is_a_number_to_a_regressor():
    y = np.where(HAS_LABEL, CLASSES - 1.0, np.nan)
    model = sp.SemiSupervisedRegressor(steps=15, random_state=0).fit(X, y)
    assert held_out(model, y) == np.flatnonzero(HAS_LABEL).tolist()
    expected = np.nanmean(np.abs(model.predict(X) - y))
    assert sp.LabelledScorer("neg_mean_absolute_error")(model, X, y) == pytest.approx(-expected)


def test_a_models_further_marks_mean_no_label():
    model, y = DummyClassifier().fit(X, ["ant"] * 90), np.where(HAS_LABEL, WORDS, "?")
    model.unknown = ["?"]
    assert held_out(model, y) == np.flatnonzero(HAS_LABEL).tolist()
    expected = (WORDS[HAS_LABEL] == "ant").mean()
    assert sp.LabelledScorer("accuracy")(model, X, y) == pytest.approx(expected)


def test_mistakes_are_named():
    model = DummyClassifier().fit(X, CLASSES)
    with pytest.raises(TypeError, match="the model comes first"):
        sp.LabelledKFold(5)
    with pytest.raises(sp.DataError, match="only 2 rows"):
        held_out(model, [0, 1] + [None] * 88)
    with pytest.raises(ValueError, match="f1_marco"):
        sp.LabelledScorer("f1_marco")
    with pytest.raises(sp.DataError, match="no row has a label"):
        sp.LabelledScorer("accuracy")(model, X, [None] * 90)
    with pytest.raises(sp.DataError, match="Did you mean `left`"):
        sp.LabelledScorer("accuracy", label="lefts")(model, X, SEVERAL)
