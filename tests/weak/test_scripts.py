"""Words in any script: in rules, in the classes' names, and as a text's terms."""

import pandas as pd
import pytest

import semiprior as sp
from semiprior.data.hints import descriptions_of
from semiprior.features.words import terms_of
from semiprior.logic.core.source import Source


def passes(phrase, text, version=3):
    source = f'label y\ninput t text\nt contains "{phrase}" <-> y'
    rules = sp.Rules(Source("r", source, version=version))
    return sp.constrain(rules, {"y": [0.5]}, pd.DataFrame({"t": [text]})).labels.y[0]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("free", "✔️FREE"),
        ("iphone", "我的iPhone坏了"),
        ("iphone", "iPhone이 고장"),
        ("istanbul", "İstanbul'da"),
        ("İstanbul", "istanbul"),
        ("straße", "STRASSE 5"),
    ],
)
def test_contains_finds_a_word_and_a_stored_model_keeps_its_ways(phrase, text):
    assert passes(phrase, text) and not passes(phrase, text, version=2)


@pytest.mark.parametrize(("phrase", "text"), [("free", "freedom"), ("कम", "कमी"), ("cafe", "café")])
def test_contains_finds_no_part_of_a_word(phrase, text):
    assert not passes(phrase, text)


def test_a_name_keeps_its_marks():
    rules = sp.Rules.parse("label kind in {शिकायत, सुझाव}")
    assert descriptions_of(rules) == [["शिकायत"], ["सुझाव"]]


def test_terms_are_whole_words_or_else_characters():
    assert {"मेरी", "शिकायत", "मेरी शिकायत"} == {*sp.text_terms("मेरी शिकायत")}
    assert {"坏", "了", "坏 了", "tv", "tv 坏"} == {*sp.text_terms("TV坏了")}
    assert "free" in sp.text_terms("✔️free")
    assert terms_of("坏了", segments=False) == {"坏了"}


def test_a_model_of_one_text_takes_a_list_and_half_a_surrogate_pair():
    notes = pd.DataFrame({"note": pd.Series(["late parcel \ud83d", "a refund"] * 10, dtype=object)})
    model = sp.SemiSupervisedClassifier(
        method="supervised", text="note", text_model="none", steps=50, random_state=0
    )
    model.fit(notes, ["a", "b"] * 10)
    assert model.predict(["my refund", "parcel \udc00"]).tolist() == ["b", "a"]
    assert model.predict(pd.Series(["my refund"], index=[7])).tolist() == ["b"]
