"""Explanations of fitted models, against an enumeration that uses only their predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.feature_selection import SelectFromModel

import semiprior as sp
from semiprior.models.trees import Trees
from tests.animals import animals
from tests.attribution.test_shapley import by_definition
from tests.customers import customers, quickly_fitted
from tests.persist.test_model_file import STORED

MOST = np.log(1e6)


def leavers(rows, seed=0):
    """The young leave, and those in Cork."""
    table = customers(rows, seed)
    odds = (40 - table.age) / 6 + 4 * (table.town == "Cork") - 1
    return table, np.where(np.random.default_rng(seed).random(rows) < expit(odds), "yes", "no")


@pytest.fixture(scope="module")
def churn():
    table, left = leavers(400)
    table.insert(0, "ref", [f"c{row}" for row in range(len(table))])
    return quickly_fitted(table, pd.DataFrame({"left": left}), steps=150, key="ref")


def mixed(row, background, own):
    return background.assign(**{name: row[name].iloc[0] for name in own})


def test_contributions_match_an_enumeration_of_predictions(churn):
    rows = customers(30, seed=1)[["seen", "town", "spent", "weight", "height", "age"]]
    row = rows[rows.spent.isna()][:1]
    found, at = churn.explanations(row), [*churn.classes_].index(churn.predict(row).left.iloc[0])

    def value(own):
        return logit(churn.predict_proba(mixed(row, found.background, own))[:, at]).mean()

    baseline, expected = by_definition(value, [*row])
    assert [*found.contributions] == [*row]
    assert found.contributions.iloc[0].to_dict() == pytest.approx(expected, abs=1e-6)
    assert found.baseline.iloc[0] == pytest.approx(baseline, abs=1e-6)


def test_the_background_is_spread_like_the_training_rows_and_is_none_of_them(churn):
    table, background = customers(400), churn.explanations(customers(1)).background
    for name in ("age", "height", "spent"):
        assert background[name].mean() == pytest.approx(
            table[name].mean(), abs=table[name].std() / 4
        )
        assert background[name].isna().mean() == pytest.approx(table[name].isna().mean(), abs=0.06)
    assert (background.town == "Ayr").mean() == pytest.approx(0.6, abs=0.11)
    assert not {*background.height} & {*table.height}


def test_a_row_gets_the_same_in_any_batch_and_from_a_file(churn, tmp_path):
    rows = customers(5, seed=2).assign(ref="x").rename(columns={"age": "Age"})
    together = churn.explain(rows)
    churn.save(tmp_path / "m")
    pd.testing.assert_frame_equal(
        sp.load(tmp_path / "m").explain(rows[3:4]), together[3:4], atol=0, rtol=0
    )
    assert [*together] == [*rows] and not together.ref.any()
    towards_yes = churn.explain(rows, of={"left": "yes"})
    signs = np.where(churn.predict(rows).left == "yes", 1, -1)
    np.testing.assert_allclose(towards_yes, together.mul(signs, axis=0), atol=1e-6)
    assert ((towards_yes.Age > 0) == (rows.Age < 43.5))[(rows.Age - 43.5).abs() > 8].all()
    with pytest.raises(sp.DataError, match="Did you mean `left`"):
        churn.explain(rows, of={"lefts": "yes"})


def test_importances_find_what_was_planted_and_outlast_saving(churn, tmp_path):
    churn.save(tmp_path / "m")
    found, loaded = churn.feature_importances_, sp.load(tmp_path / "m").feature_importances_
    assert [*found.index] == [*churn.feature_names_in_]
    assert [*found.nlargest(2).index] == ["age", "town"]
    assert found.direction.age == "higher → left = no"
    assert found.direction.town == "Cork → left = yes"
    assert found.equals(loaded) and found.error.equals(loaded.error)
    assert [*SelectFromModel(churn, prefit=True).get_support()] == [*(found >= found.mean())]

    fresh = customers(3000, seed=5)
    shuffled = fresh.assign(age=np.roll(fresh.age, 1))
    moves = np.abs(churn.predict_proba(fresh) - churn.predict_proba(shuffled))[:, 0]
    assert found.age == pytest.approx(moves.mean(), abs=3 * found.error.age)
    assert found.error.age == pytest.approx(moves.std() / 400**0.5, rel=0.5)


@pytest.mark.parametrize("flies", [None, "No"])
def test_rules_with_inputs_and_several_labels(fitted, flies):
    model, row = sp.load(fitted), animals(4, 0, seed=3)[:1].assign(flies=flies, wet="yes")
    found, answer = model.explanations(row, row), model.predict(row, row).iloc[0]
    columns = ["size", "coat", "weight", "wet"]
    # Each as kind, flies and swims. The logits are those of the three kinds, then the other two.
    labels = np.array([(kind, kind == 0, swims) for kind in range(3) for swims in (0, 1)])
    vectors = np.c_[np.eye(3)[labels[:, 0]], labels[:, 1:]]
    kind = ["bird", "None", "007"].index(answer.kind)
    is_answer = (labels[:, 0] == kind) & (labels[:, 2] == (kind != 2))

    def value(own):
        is_valid = (labels[:, 2] == (labels[:, 0] != 2)) | ("wet" not in own)
        is_valid &= (labels[:, 1] == 0) | ("flies" not in own)
        logits = model.logits(mixed(row, found.background, own - {"flies"})).numpy()
        chances = softmax(np.where(is_valid, logits @ vectors.T, -np.inf), axis=1)
        return logit(chances[:, is_answer][:, 0]).clip(-MOST, MOST).mean()

    _, expected = by_definition(value, columns + ["flies"] * bool(flies))
    assert found.contributions.iloc[0][[*expected]].to_dict() == pytest.approx(expected, abs=1e-5)
    confidence = model.predictions(row, row).confidence[0]
    assert found.log_odds.iloc[0] == pytest.approx(min(logit(confidence), MOST), abs=1e-6)


@pytest.mark.slow
def test_compiled_trees_give_a_batch_what_each_row_gets_alone():
    model = sp.load(STORED / "classes-2.model")
    rows = np.array(json.loads((STORED / "others-2.json").read_text())["rows"])[:2]
    assert any(isinstance(each, Trees) for each in model.network_.modules())
    np.testing.assert_array_equal(model.explain(rows)[1:], model.explain(rows[1:]))


HINTS = """input note text
input vip
label topic in {refund, delivery}
soft: note contains "money back" -> topic = refund
soft: note contains "parcel" -> topic = delivery
soft: vip -> topic = refund
"""


@pytest.mark.slow
def test_words_and_rules_of_thumb(run, words_alone):
    random = np.random.default_rng(0)
    is_refund = random.random(120) < 0.5
    fillers = [" ".join(random.choice(["hello", "please", "my", "now"], 2)) for _ in is_refund]
    notes = np.where(is_refund, "money back ", "late parcel ") + np.array(fillers)
    table = pd.DataFrame({"note": notes, "vip": random.random(120) < 0.1 + 0.3 * is_refund})
    model = sp.SemiSupervisedClassifier(sp.Rules.parse(HINTS), steps=10, random_state=0).fit(table)
    row = pd.DataFrame({"note": ["Please, money back"], "vip": [True]})
    found, words = model.explanations(row), ["Please,", "money", "back"]

    def value(own):
        note = " ".join(word for word in words if word in own)
        rows = mixed(row, found.background, own & {"vip"}).assign(note=note)
        return logit(model.predict_proba(rows)[:, 1]).clip(-MOST, MOST).mean()

    model.set_params(allow_drift=True)
    _, expected = by_definition(value, [*words, "vip"])
    assert found.contributions.vip[0] == pytest.approx(expected.pop("vip"), abs=1e-5)
    assert [*found.words[0]["note"].values()] == pytest.approx([*expected.values()], abs=1e-5)
    assert found.contributions.note[0] == pytest.approx(sum(expected.values()), abs=1e-5)
    assert (
        found.reasons(1).reason_1[0].startswith(('note contains "money"', 'note contains "back"'))
    )
    assert model.feature_importances_.idxmax() == "note"

    long = pd.DataFrame({"note": ["my parcel 遅い " * 50, None], "vip": [None, False]})
    sums = model.explanations(long).log_odds
    np.testing.assert_allclose(sums, logit(model.predictions(long).confidence), atol=1e-5)

    model.save("m")
    row.to_csv("t.csv", index=False)
    rules = json.loads(run("explain m t.csv --row 1 --json").out)["rules"]
    assert [each["agrees"] for each in rules if "money back" in each["rule"]] == [True]
    assert not [each for each in rules if "parcel" in each["rule"]]


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("name", ["classifier", "classes", "images"])
def test_stored_models_explain_their_confidence(name, version):
    model = sp.load(STORED / f"{name}-{version}.model")
    record = "classifier" if name == "classifier" else "others"
    rows = json.loads((STORED / f"{record}-{version}.json").read_text())["rows"]
    rows = pd.DataFrame(rows) if name == "classifier" else np.array(rows)
    rows = (np.arange(144).reshape(1, 12, 12) % 7 / 7 if name == "images" else rows)[:1]
    found, confidence = model.explanations(rows), model.predictions(rows).confidence
    np.testing.assert_allclose(found.log_odds, logit(confidence).clip(max=MOST), atol=1e-4)
    assert found.reasons(1).notna().all().all() and not hasattr(model, "feature_importances_")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::semiprior.ApproximationWarning")
def test_under_blocks_no_contribution_is_claimed(run):
    text = "label r[0..5] in 0..5\ndistinct(r[i] for i in 0..5)"
    rules, table = sp.Rules.parse(text, budget=sp.Budget(size=100)), customers(6)
    orders = pd.DataFrame([np.roll(range(6), at) for at in range(6)], columns=rules.labels)
    quickly_fitted(table, orders, rules=rules).save("m")
    table[:1].to_csv("t.csv", index=False)
    story = json.loads(run("explain m t.csv --row 1 --top 1 --json").out)
    assert story["likeliest"] and story["baseline"] is None and not story["contributions"]
    assert "no exact log-odds" in run("predict m t.csv --reasons 1 --out p.csv", status=2).err


def test_the_commands_name_columns_and_cells(churn, run):
    churn.save("m")
    table = customers(3, seed=4).assign(ref=["a", "007", "7"], age=[44, 18, 69], left=None)
    table.loc[0, "left"] = "yes"
    table.to_csv("t.csv", index=False)
    story = json.loads(run("explain m t.csv --key 007 --json").out)
    first, effects = story["contributions"][0], [x["effect"] for x in story["contributions"]]
    assert (story["row"], first["column"], str(first["value"])) == (2, "age", "18")
    assert story["baseline"] + sum(effects) == pytest.approx(
        logit(story["likeliest"][0]["probability"])
    )
    assert f"{first['effect']:+.2f}  age = 18" in run("explain m t.csv --row 2").out
    assert "labels hidden" in run("explain m t.csv --key a").out
    assert "of left = no" in run("explain m t.csv --row 2 --of left=no").out

    run("predict m t.csv --reasons 7 --out p.csv")
    reasons = pd.read_csv("p.csv")
    assert reasons.reason_1[1] == f"age = 18 ({first['effect']:+.2f})"
    assert reasons.reason_7.isna().all() and pd.isna(reasons.reason_1[0])

    run("predict m t.csv --reasons 1 --min-confidence 1 --out p.parquet")
    assert pd.read_parquet("p.parquet").reason_1.isna().all()

    assert "no row has `b` in `ref`" in run("explain m t.csv --key b", status=2).err
    assert "name one row" in run("explain m t.csv", status=2).err
    assert "not a value of `left`" in run("explain m t.csv --row 1 --of left=gone", status=2).err
    table.assign(ref="a").to_csv("t.csv", index=False)
    assert "several rows" in run("explain m t.csv --key a", status=2).err
