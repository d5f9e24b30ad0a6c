"""Learning from names alone, on made-up vectors whose classes are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import semiprior as sp
from semiprior.features import backbones
from semiprior.report.missed_topics import missed_topics

NAMES = ["billing", "delivery", "login", "repairs"]
STRAYS = [f"stray{letter}" for letter in "abcdefghij"]
UNRELATED = ["alpha", "beta", "gamma", "delta"]
AXES = dict(zip([*NAMES, *STRAYS, *UNRELATED], np.eye(384), strict=False))


def vector(text):
    """A text lies near the sum of its topics. A name alone lies some way off its own."""
    if text in UNRELATED:
        return AXES[text]
    *topics, last = text.split()
    random = np.random.default_rng([*text.encode()])
    return sum(AXES.get(each, 0) for each in topics or [last]) + random.normal(0, 0.04, 384)


@pytest.fixture(autouse=True)
def made_up_vectors(monkeypatch):
    monkeypatch.setattr(
        backbones, "text_backbone", lambda *_: lambda x: np.array([*map(vector, x)])
    )


def inbox(shares, seed=0):
    """The last share is of stray topics, of which the first is the largest."""
    random = np.random.default_rng(seed)
    truth = random.choice([*NAMES, "other"], 600, p=shares)
    topics = np.where(truth == "other", random.choice(STRAYS + STRAYS[:1] * 4, 600), truth)
    return pd.DataFrame({"text": [f"{x} {seed}.{at}" for at, x in enumerate(topics)]}), truth


def fitted(rules, X):
    rules = sp.Rules.parse(f"input text text\n{rules}")
    return sp.SemiSupervisedClassifier(
        rules, text_model="axes", words=False, steps=100, random_state=0
    ).fit(X)


def declared(*more):
    return f"label topic in {{{', '.join([*NAMES, *more])}}}\n"


def test_unequal_shares_are_found_and_not_assumed():
    X, truth = inbox([0.7, 0.17, 0.09, 0.04, 0])
    model = fitted(declared(), X)
    wanted = {f"topic = {name}": (truth == name).mean() for name in NAMES}
    assert model.feedback_.class_shares == pytest.approx(wanted, abs=0.02)
    found = model.predictions(X)
    assert (found.labels.topic == truth).mean() > 0.97 and found.confidence.mean() > 0.87


@pytest.mark.parametrize(("name", "line"), [("Misc", ""), ("rest", "otherwise topic = rest")])
@pytest.mark.parametrize("share", [0.05, 0.5])
def test_a_catch_all_takes_the_rows_that_fit_no_name(name, line, share):
    X, truth = inbox([(1 - share) / 4] * 4 + [share])
    model = fitted(declared(name) + line, X)
    assert model.feedback_.class_shares[f"topic = {name}"] == pytest.approx(
        np.mean(truth == "other"), abs=0.02
    )
    assert np.mean(model.predict(X) == np.where(truth == "other", name, truth)) > 0.95


def test_the_report_shows_the_largest_topic_that_has_no_name(tmp_path):
    X, _ = inbox([0.15] * 4 + [0.4])
    model = fitted(declared("other"), X)
    first = missed_topics(model, X)[0]
    assert first.words[0] == STRAYS[0] and all(STRAYS[0] in text for text in first.examples)
    assert first.share == pytest.approx(X.text.str.startswith(STRAYS[0]).mean(), abs=0.02)
    sp.write_report(model, X, None, tmp_path / "r.html")
    assert first.examples[0] in (tmp_path / "r.html").read_text()


def test_an_expected_share_is_not_echoed_as_a_finding():
    X, truth = inbox([0.4, 0.2, 0.2, 0.2, 0])
    model = fitted(declared() + "expect 10%: topic = billing\nexpect 20%: topic = login", X)
    wrong, sound = model.feedback_.shares
    assert wrong.found == pytest.approx((truth == "billing").mean(), abs=0.02)
    assert wrong.disagrees and not sound.disagrees


def test_a_message_may_have_two_topics_or_none():
    (X, first), (others, second) = inbox([0.17] * 4 + [0.32]), inbox([0.25] * 4 + [0], seed=1)
    is_double = np.arange(600) % 5 == 0
    X["text"] = X.text.where(~is_double, others.text + " " + X.text)
    truth = np.array([(first == name) | (is_double & (second == name)) for name in NAMES]).T
    predicted = fitted(f"label {', '.join(NAMES)}", X).predict(X).to_numpy(bool)
    assert f1_score(truth, predicted, average="micro") > 0.93
    assert f1_score(truth[is_double], predicted[is_double], average="micro") > 0.85


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("otherwise topic = lost", "`lost` is not a value"),
        ("otherwise topic", "otherwise topic = billing"),
        ("otherwise topic = login\notherwise topic = billing", "has `login` for that already"),
        ("soft: otherwise topic = login", "this is no rule"),
    ],
)
def test_mistakes_in_otherwise_are_named(text, message):
    with pytest.raises(sp.RulesError, match=message):
        sp.Rules.parse(declared() + text)


def test_a_label_may_still_be_called_otherwise():
    assert sp.Rules.parse("label otherwise, b\notherwise -> b\notherwise or b").count() == 2


def test_names_that_mean_nothing_get_no_confidence_from_clear_clusters():
    X, _ = inbox([0.25] * 4 + [0])
    model = fitted("label topic in {alpha, beta, gamma, delta}", X)
    assert model.predictions(X).confidence.mean() < 0.6
