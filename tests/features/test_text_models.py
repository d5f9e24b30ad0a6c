"""The choice of a text's pretrained model, its prompt, and the texts that it cannot read."""

import shutil

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from semiprior.features.text_models import (
    ENGLISH_MODEL,
    MULTILINGUAL_MODEL,
    chosen_model,
    prompt_of,
)
from tests.estimators.test_media import tiny_bert

ENGLISH = ["where is my parcel", "ok lol c u l8r", "I want my money back", "iPhone 12", "4711", ""]
FOREIGN = ["Ich möchte meine Bestellung stornieren", "พัสดุของฉันอยู่ที่ไหน", "¿Dónde está mi paquete?"]


@pytest.mark.parametrize("text", FOREIGN)
def test_a_few_foreign_texts_call_for_the_multilingual_model(text):
    assert chosen_model("auto", ENGLISH * 3) == ENGLISH_MODEL
    assert chosen_model("auto", [*ENGLISH * 3, text]) == MULTILINGUAL_MODEL
    assert chosen_model("mine", [text]) == "mine"


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("intfloat/multilingual-e5-large", "query: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("a/bert", ""),
    ],
)
def test_a_family_that_wants_a_prompt_gets_it(name, prompt):
    assert prompt_of(name, None) == prompt


def test_a_prompt_goes_before_the_text(bert, tmp_path):
    prompted = str(shutil.copytree(bert, tmp_path / "e5-small"))
    np.testing.assert_allclose(
        sp.text_vectors(["pho"], prompted), sp.text_vectors(["query: pho"], bert), atol=1e-6
    )
    assert not np.allclose(sp.text_vectors(["pho"], prompted), sp.text_vectors(["pho"], bert))


def test_joined_models_count_alike_and_are_stored(bert, orders, tmp_path):
    tiny_bert(tmp_path / "other", seed=1)
    X, y = orders[["text"]], orders.text.str.contains("want")
    model = sp.SemiSupervisedClassifier(None, "supervised", text="text", steps=5, words=False)
    model.set_params(text_model=f"{bert}+{tmp_path / 'other'}").fit(X, y).save(tmp_path / "m")
    halves = model.encoded(X).view(len(X), 2, 16)
    np.testing.assert_allclose(halves.square().mean((0, 2)), 1, atol=0.25)
    assert sp.load(tmp_path / "m").logits(X).equal(model.logits(X))


def test_a_text_that_the_model_cannot_read_gets_no_confidence(bert, orders, tmp_path):
    X, y = orders[["text"]], np.where(orders.text.str.contains("want"), "wish", "other")
    model = sp.SemiSupervisedClassifier(None, "supervised", text="text", text_model=bert, steps=200)
    model.fit(X, y).save(tmp_path / "m")
    new = pd.DataFrame({"text": ["i want pho in kew", *FOREIGN, "😀🎉"]})
    with pytest.warns(UserWarning, match="a language that the model cannot read"):
        confidence = sp.load(tmp_path / "m").predictions(new).confidence
    assert confidence[0] > 0.9 and confidence[1:].max() < 0.61
