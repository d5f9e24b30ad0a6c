"""The tagger, in Python and from the command line."""

import json
import random
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from tests.estimators.test_media import tiny_bert
from tests.sentences import tagged_orders

STORED = Path(__file__).parents[1] / "stored"


def few(orders, count=25):
    return orders.assign(tags=orders.tags.where(orders.index < count))


def test_from_a_table_to_tags_and_their_score(run, orders, bert):
    few(orders).assign(id=range(60)).to_csv("few.csv", index=False)
    orders.assign(id=range(60)).to_csv("all.csv", index=False)
    out = run(f"fit few.csv --text text --tags tags --ignore id --text-model {bert} --out m").out
    assert "25 labelled, 0 partly labelled, 35 unlabelled" in out and "BIO tags" in out
    assert "span F1" in out and "without the unlabelled rows" in out

    run("predict m few.csv --out p.csv")
    found = pd.read_csv("p.csv")
    assert list(found) == ["text", "id", "tags", "confidence"]
    assert found.tags.tolist() == orders.tags.tolist()
    assert (found.confidence[:25] == 1).all() and (found.confidence[25:] < 1).all()
    scores = json.loads(run("evaluate m all.csv --json").out)
    assert scores["f1"] == 1
    assert scores["kinds"]["dish"]["spans"] == orders.tags.str.count("B-dish").sum()

    run("predict m few.csv --out p.conll")
    assert sp.read_table("p.conll").tags.map(" ".join).tolist() == orders.tags.tolist()
    run(f"fit p.conll --text-model {bert} --method supervised --out again")
    assert "100.0%" in run("evaluate again p.conll").out

    for line, message in [
        ("fit few.csv --text text --tags tags --out x --metric auc", "takes no --metric"),
        ("fit few.csv --tags tags --out x", "give --text"),
        ("predict m few.csv --out x.csv --coverage 0.9", "takes no --coverage"),
        ("export m --out x.onnx", "the command takes a classifier"),
    ]:
        assert message in run(line, status=2).err


def test_tags_given_as_a_label_get_a_warning(run, orders, words_alone):
    orders.to_csv("t.csv", index=False)
    fit = "fit t.csv --labels tags --method supervised --steps 2 --out m"
    assert "give it as --tags" in run(fit).err


def test_spans_go_in_and_come_out_by_their_characters(bert):
    texts = ["Pizza, in Kings Cross!", "bring pho to Kew", "is Soho open?"]
    spans = [[(0, 5, "dish"), (10, 21, "place")], [(6, 9, "dish"), (13, 16, "place")]]
    model = sp.SemiSupervisedTagger(text_model=bert).fit(texts, [*spans, None])
    assert model.verdict_.conclusion == "untested"
    assert model.predict(texts)[0] == [
        {"start": 0, "end": 5, "label": "dish", "text": "Pizza"},
        {"start": 10, "end": 21, "label": "place", "text": "Kings Cross"},
    ]


def test_any_sentence_gets_valid_tags_and_known_ones_are_kept(orders, bert):
    model = sp.SemiSupervisedTagger(text_model=bert).fit(*few(orders, 15).T.values)
    generator, words = random.Random(0), [*" ".join(orders.text).split(), "zzz"]
    texts = [" ".join(generator.choices(words, k=length)) for length in (0, 1, 7, 100)]
    for text, tags in zip(texts, model.predict(texts), strict=True):
        assert len(tags.split()) == len(text.split())
        assert all(b[0] != "I" or a[2:] == b[2:] for a, b in pairwise(["O", *tags.split()]))
    assert model.predict(["i want pho"], known=["? I-place ?"])[0].startswith("B-place I-place")


def test_tags_that_are_noise_get_a_low_estimate(orders, bert):
    generator, choices = random.Random(0), ["O", "B-a", "B-b", "B-c"]
    noise = [generator.choices(choices, k=len(text.split())) for text in orders.text[:40]]
    model = sp.SemiSupervisedTagger(text_model=bert, random_state=0)
    verdict = model.fit(orders.text, [*noise, *[None] * 20]).verdict_
    assert verdict.estimate < 0.4 and verdict.conclusion != "helped"


def test_a_slip_can_count_as_unlabelled(orders, bert):
    table = few(orders, 10)
    table.loc[3, "tags"] = "O"
    with pytest.raises(sp.DataError, match="row 3"):
        sp.SemiSupervisedTagger(text_model=bert).fit(table.text, table.tags)
    model = sp.SemiSupervisedTagger(text_model=bert, skip_invalid=True).fit(table.text, table.tags)
    assert model.skipped_rows_.tolist() == [3] and model.row_counts_ == (9, 0, 51)


def test_a_saved_tagger_answers_alike_and_knows_its_text_model(orders, bert, tmp_path):
    model = sp.SemiSupervisedTagger(text_model=bert).fit(*few(orders, 10).T.values)
    model.save(tmp_path / "m")
    loaded = sp.load(tmp_path / "m")
    pd.testing.assert_frame_equal(loaded.predictions(orders.text), model.predictions(orders.text))
    tiny_bert(tmp_path / "other", seed=1)
    with pytest.raises(sp.SemipriorError, match="not the text model"):
        loaded.relocate(text_model=tmp_path / "other").predict(orders.text)


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_tagger_still_opens(orders, bert, version):
    model = sp.load(STORED / f"tagger-{version}.model").relocate(text_model=bert)
    assert model.predict(orders.text) == orders.tags.tolist()
    assert (model.scheme_, model.verdict_.rows) == ("BIO", 25)


def test_copies_of_a_sentence_do_not_flatter_the_verdict(bert):
    random = np.random.default_rng(0)
    texts = [
        " ".join(random.choice(["i", "want", "soho", "pho", "kew", "to"], 6)) for _ in range(15)
    ]
    tags = [" ".join(random.choice(["O", "B-thing"], 6)) for _ in texts]
    model = sp.SemiSupervisedTagger(text_model=bert, random_state=0).fit(texts * 4, tags * 4)
    assert model.verdict_.estimate < 0.7 < model.score(texts, tags)


def test_a_tagger_has_a_report_suggestions_and_drift(run, bert):
    orders = tagged_orders(150)
    few(orders, 30).to_csv("few.csv", index=False)
    orders.assign(text=orders.text + " tonight" * 9).to_csv("longer.csv", index=False)
    run(f"fit few.csv --text text --tags tags --text-model {bert} --out m --report r.html")
    assert "<td>place</td>" in Path("r.html").read_text()

    suggested = json.loads(run("suggest m few.csv --count 5 --json").out)["label"]
    confidence = sp.load("m").predictions(orders.text).confidence[30:]
    assert len(suggested) == 5 and all(each["row"] > 30 for each in suggested)
    assert np.mean([each["probability"] for each in suggested]) < confidence.mean()

    assert not json.loads(run("drift m few.csv --json").out)["shifted"]
    assert json.loads(run("drift m longer.csv --json").out)["shifted"]


@pytest.mark.parametrize(("weights", "tag"), [([9, 1], "B-dish"), ([1, 9], "B-place")])
def test_weights_settle_which_of_two_taggings_wins(bert, weights, tag):
    model = sp.SemiSupervisedTagger(text_model=bert)
    model.fit(["pho tonight"] * 2, ["B-dish O", "B-place O"], sample_weight=weights)
    assert model.predict(["pho tonight"]) == [f"{tag} O"]
