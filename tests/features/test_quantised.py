"""The encoder in 8-bit integers, against transformers."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import semiprior as sp
from semiprior.features import backbones
from semiprior.features.transformer_files import TransformerFiles
from tests.persist.test_model_file import STORED

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
TEXTS = ["pho", "i want pizza in kings cross", "pho in kew", "sushi near soho", "what " * 20]


def saved(folder, bert, family):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    sizes = {"dim": 32, "hidden_dim": 48, "n_layers": 2} if family == "distilbert" else SIZES
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer), num_attention_heads=2, initializer_range=0.15, **sizes
    )
    model = transformers.AutoModelForMaskedLM.from_config(config).eval()
    for name, each in model.named_parameters():  # or the biases would all be 0
        each.data += 0.1 * torch.randn_like(each) * (1 + 20 * ("relative" in name))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.base_model, tokenizer


@pytest.mark.parametrize("family", ["bert", "distilbert", "mpnet", "roberta", "xlm-roberta"])
def test_each_family_gives_nearly_the_vectors_of_transformers(tmp_path, bert, family):
    model, tokenizer = saved(tmp_path, bert, family)
    texts = [text for text in TEXTS if tokenizer.unk_token_id not in tokenizer(text).input_ids]
    with torch.no_grad():
        states = [model(torch.tensor([tokenizer(x).input_ids])).last_hidden_state for x in texts]
    expected = torch.nn.functional.normalize(torch.cat([each.mean(1) for each in states])).numpy()
    found = backbones.text_backbone(str(tmp_path), "cpu", "", True)(texts)
    assert len(texts) > 1
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected - expected.mean(0))


def test_a_text_s_vector_does_not_depend_on_the_texts_beside_it(tmp_path, bert, orders):
    saved(tmp_path, bert, "bert")
    embed, texts = backbones.text_backbone(str(tmp_path), "cpu", "", True), [*orders.text, *TEXTS]
    alone = np.vstack([embed([text]) for text in texts])
    np.testing.assert_allclose(embed(texts), alone, rtol=0, atol=1e-12)


def test_a_long_text_is_read_to_its_end(bert):
    texts = [" ".join(["pho"] * at + ["kew"] + ["pho"] * (69 - at)) for at in range(70)]
    *changed, plain = backbones.text_backbone(bert, "cpu", "", True)([*texts, "pho " * 70])
    assert np.abs(changed - plain).max(axis=1).min() > 1e-3


def fitted(orders, folder):
    model = sp.SemiSupervisedClassifier(method="supervised", text="text", steps=2)
    return model.set_params(text_model=str(folder)).fit(orders[["text"]], orders.index % 2)


def test_a_model_that_rounding_would_hurt_stays_in_floats(tmp_path, bert, orders):
    model, _ = saved(tmp_path / "plain", bert, "bert")
    assert fitted(orders, tmp_path / "plain").features_[0].quantised

    # One huge coordinate, which the next layers scale down again, leaves the others no bits.
    folder, layer = shutil.copytree(tmp_path / "plain", tmp_path / "odd"), model.encoder.layer[0]
    layer.intermediate.dense.bias.data[0], layer.output.dense.weight.data[:, 0] = 5000, 0
    model.save_pretrained(folder)
    assert TransformerFiles.of(folder) and not fitted(orders, folder).features_[0].quantised


def test_other_kinds_of_model_are_left_to_sentence_transformers(tmp_path, bert):
    transformers.BertConfig.from_pretrained(bert, hidden_act="relu").save_pretrained(
        shutil.copytree(bert, tmp_path / "relu")
    )
    assert TransformerFiles.of(tmp_path / "relu") is None and TransformerFiles.of(None) is None


def test_a_stored_model_keeps_its_vectors(bert):
    """Its release gave these probabilities."""
    model = sp.load(STORED / "text-2.model").relocate(text_model=bert)
    table = pd.DataFrame({"text": ["pho in kew", "i want pizza", "sushi " * 40]})
    np.testing.assert_allclose(
        model.predict_proba(table)[:, 1], [0.373988, 0.168, 0.047184], atol=1e-5
    )
