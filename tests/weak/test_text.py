"""Learning from text with no labels. A word's vector is made up here, so nothing is downloaded."""

import json
import re
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import semiprior as sp
from semiprior.data import encoding
from semiprior.features import backbones

TOPICS = {
    "fruit": ["apple", "pear", "plum", "grape", "lemon", "cherry"],
    "tools": ["hammer", "saw", "drill", "wrench", "chisel", "pliers"],
    "birds": ["owl", "wren", "crow", "finch", "heron", "swan"],
}
FILLERS = ["the", "some", "old", "my", "new", "that", "here", "today"]
HEAD = "label topic in {fruit, tools, birds}\ninput note text\n"
CODES = "label topic in {c0, c1, c2}\ninput note text\n"


def drawn(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=48)


def vector(word):
    return drawn(word) + sum(drawn(name) for name, words in TOPICS.items() if word in words)


@pytest.fixture(autouse=True)
def made_up_encoder(monkeypatch, tmp_path):
    def embed(texts):
        return np.array([sum(map(vector, re.findall(r"\w+", text)), drawn("")) for text in texts])

    monkeypatch.setenv("SEMIPRIOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(backbones, "text_backbone", lambda *_: embed)


def notes(rows, seed):
    random = np.random.default_rng(seed)
    topics = random.choice([*TOPICS], rows)
    words = ([*random.choice(TOPICS[t], 2), *random.choice(FILLERS, 3)] for t in topics)
    return pd.DataFrame({"note": [" ".join(random.permutation(w)) for w in words], "topic": topics})


TRAIN, TEST = notes(450, 0), notes(300, 1)
AS_CODES = {"topic": {name: f"c{at}" for at, name in enumerate(TOPICS)}}
KEYWORDS = "".join(
    f'soft: note contains "{word}" -> topic = c{at}\n'
    for at, words in enumerate(TOPICS.values())
    for word in words[:2]
)


def fitted(text, y=None, **settings):
    model = sp.SemiSupervisedClassifier(sp.Rules.parse(text), steps=60, random_state=0, **settings)
    return model.fit(TRAIN[["note"]], y)


def test_names_alone_are_enough():
    model = fitted(HEAD)
    assert model.score(TEST, TEST) > 0.95 and model.verdict_.conclusion == "untested"
    assert model.feedback_.trust_in_names is None


def test_descriptions_stand_in_for_names_that_are_codes():
    with pytest.raises(sp.DataError, match="no row is labelled"):
        fitted(CODES)
    about = 'about topic = c0: "apple"\nabout topic = c1: "saw or drill"\nabout topic = c2: "owl"'
    assert fitted(CODES + about).score(TEST, TEST.replace(AS_CODES)) > 0.95


def test_yes_no_labels_are_described_by_their_names():
    model = fitted("label fruit, tools, birds\ninput note text")
    assert model.score(TEST, pd.get_dummies(TEST.topic)) > 0.85


def test_misleading_names_do_no_harm_once_there_are_labels():
    turned = {"topic": {"fruit": "tools", "tools": "birds", "birds": "fruit"}}
    scores = []
    for head, spelling in [(HEAD, turned), (CODES, AS_CODES)]:
        model = fitted(head, TRAIN.replace(spelling).topic.where(TRAIN.index < 24))
        scores.append(model.score(TEST, TEST.replace(spelling)))
        assert head == CODES or model.feedback_.trust_in_names < 0.2
    assert scores[0] >= scores[1] - 0.01


def test_keywords_reach_other_rows_and_a_wrong_rule_is_found_out():
    wrong = 'soft: note contains "plum" -> topic = c2\nsoft: note contains "old" -> topic = c1\n'
    model = fitted(CODES + KEYWORDS + wrong)
    silent = TEST[~TEST.note.str.contains("apple|pear|hammer|saw|owl|wren")]
    assert len(silent) > 100 and model.score(silent, silent.replace(AS_CODES)) > 0.93
    *sound, plum, old = model.feedback_.rules
    assert max(plum.trust, old.trust) < 0.5 < 0.85 < min(rule.trust for rule in sound)
    assert (TRAIN.topic[plum.doubted_rows] == "fruit").tolist() == [True] * 5


def test_a_hard_rule_on_text_has_the_last_word():
    predicted = fitted(f'{HEAD}note contains "today" -> topic != fruit').predict(TEST)
    is_today = TEST.note.str.contains("today")
    assert not (predicted[is_today] == "fruit").any()
    assert (predicted == TEST.topic)[~is_today].mean() > 0.9


def test_words_alone_do_without_the_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(encoding, "has_text_extra", lambda: False)
    monkeypatch.setattr(backbones, "text_backbone", None)
    about = "".join(
        f'about topic = c{at}: "{w[0]} {w[2]}"\n' for at, w in enumerate(TOPICS.values())
    )
    for text in (KEYWORDS, about):
        with pytest.raises(sp.SemipriorError, match=r"extra `text`.*--text-model none"):
            fitted(CODES + text)
        fitted(CODES + text, text_model="none").save(tmp_path / "m")
        assert sp.load(tmp_path / "m").score(TEST, TEST.replace(AS_CODES)) > 0.8


def test_pairs_of_words_tell_what_the_vectors_cannot_and_are_exported(run):
    def ordered(table):
        is_first = table.index % 2 == 0
        start = np.where(is_first, "Dog bites man: ", "man bites dog: ").astype(object)
        return table.assign(note=(start + table.note).str.lower(), topic=is_first.astype(int))

    ordered(TRAIN[:120]).to_csv("t.csv", index=False)
    table, scores = ordered(TEST), {}
    for flag in ("--no-words", "--words"):
        run(f"fit t.csv --labels topic --text note --steps 20 --out m {flag}")
        scores[flag] = (model := sp.load("m")).score(table, table)
    assert scores["--no-words"] < 0.65 and scores["--words"] > 0.95

    assert "`note terms`" in run("export m --out m.onnx").out
    tokens = [re.findall(r"\w+|[^\w\s]", text) for text in table.note]
    terms = [[*{*each, *map(" ".join, pairwise(each))}] for each in tokens]
    given = {"note": sp.text_vectors(table.note)}
    session = onnxruntime.InferenceSession("m.onnx")
    assert [each.name for each in session.get_inputs()] == ["note", "note terms"]
    with pytest.raises(ValueError, match="note terms"):
        session.run(["topic"], given)
    given["note terms"] = np.array([[*each, *[""] * (20 - len(each))] for each in terms], object)
    np.testing.assert_allclose(session.run(["logits"], given)[0], model.logits(table), atol=1e-4)


def test_from_no_labels_to_proposed_rules_on_the_command_line(run):
    hostile = TRAIN.note.mask(TRAIN.index == 0, "<script>plum</script>\nlabel x")
    TRAIN.assign(note=hostile).drop(columns="topic").to_csv("t.csv", index=False)
    TEST.to_csv("test.csv", index=False)
    Path("r.rules").write_text(
        f'{HEAD}soft: note contains "script" -> topic = birds\nexpect 33%: topic = fruit'
    )
    shown = run("fit t.csv --rules r.rules --steps 60 --out m --report r.html").out
    assert all(
        words in shown
        for words in ("coverage  conflicts  trust", "names and descriptions", "untested")
    )
    page = Path("r.html").read_text()
    assert 'id="heuristics"' in page and "<script>" not in page
    assert json.loads(run("evaluate m test.csv --json").out)["accuracy"] > 0.9
    assert "`note text`" in run("export m --out m.onnx").out
    for line in ("predict m t.csv --out p.csv", "explain m t.csv --row 2", "suggest m t.csv"):
        run(line)

    run("rules propose m t.csv --out more.rules --count 3")
    text = Path("more.rules").read_text()
    proposed = re.findall(
        r'\((\d+) rows\).*\n(?:#   .*\n){3}soft: note contains "(.*)" -> topic = "(.*)"', text
    )
    assert len(proposed) == 9
    for rows, word, topic in proposed:
        assert word in TOPICS[topic] and int(rows) == hostile.str.contains(rf"\b{word}\b").sum()
    run("fit t.csv --rules more.rules --steps 20 --out m")


def test_rules_are_proposed_on_numbers_and_categories_too():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age (y)": random.uniform(0, 90, 400), "job": random.choice(["a", "b c", "d"], 400)}
    )
    y = ((X["age (y)"] > 70) | (X.job == "b c")).rename("buys")
    model = sp.SemiSupervisedClassifier(method="supervised", steps=100, random_state=0).fit(
        X, y.to_frame()
    )
    found = sp.propose_rules(model, X)
    assert 'soft: job = "b c" -> buys' in found.text and re.search(
        r"`age \(y\)` > \S+ -> buys", found.text
    )
    rules = sp.Rules.parse(found.text)
    feedback = sp.SemiSupervisedClassifier(rules, "supervised", steps=1).fit(X, y).feedback_
    assert [rule.coverage for rule in feedback.rules] == [rule.coverage for rule in found.rules]
    assert min(rule.right / rule.labelled for rule in feedback.rules) > 0.7


def test_a_stored_model_of_hints_predicts_as_it_did():
    stored = Path(__file__).parent.parent / "stored"
    model, record = (
        sp.load(stored / "hints-2.model"),
        json.loads((stored / "hints-2.json").read_text()),
    )
    predictions = model.predictions(pd.DataFrame(record["rows"]))
    np.testing.assert_allclose(predictions.confidence, record["confidence"], atol=1e-5)
    assert [rule.trust for rule in model.feedback_.rules] == record["trust"]
    assert model.rules_.text == (stored / "language-2.rules").read_text()
