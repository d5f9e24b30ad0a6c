"""Text and image columns, through tiny models that are made here."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

import semiprior as sp
from semiprior.features import backbones

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "very", "quite"]
QUICK = "--labels y --method supervised --steps 60 --out m"


def tiny_bert(folder, seed):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)


def test_a_text_column_is_embedded_once(run, tmp_path, monkeypatch):
    tiny_bert("bert", seed=0)
    notes = [f"{much} {word}" for much in ("", "very", "quite") for word in ("good", "bad")] * 3
    table = pd.DataFrame({"note": notes, "y": ["up", "down"] * 9})
    table.to_csv("t.csv", index=False)
    run(f"fit t.csv --text note --text-model bert {QUICK}")

    with monkeypatch.context() as patch:
        patch.setattr(
            "semiprior.features.embedding_cache.store", None
        )  # shortened texts are not kept
        (words,) = sp.load("m").explanations(table[5:6]).words
    assert words["note"]["bad"] > abs(words["note"]["quite"])

    monkeypatch.setattr(backbones, "text_backbone", None)
    assert sp.load("m").predict(table).y.tolist() == table.y.tolist()


def test_a_long_text_is_read_to_its_end(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), num_hidden_layers=1, num_attention_heads=1, **sizes
    )
    transformers.BertModel(config).save_pretrained(tmp_path)
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=16).save_pretrained(tmp_path)
    words = ["very"] * 70
    texts = [" ".join([*words[:at], "good", *words[at + 1 :]]) for at in range(len(words))]
    *changed, plain = backbones.text_backbone(str(tmp_path), "cpu")([*texts, " ".join(words)])
    assert np.abs(changed - plain).max(axis=1).min() > 1e-3


def test_a_column_of_images(run, tmp_path):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained("resnet")
    (tmp_path / "resnet/preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}'
    )
    (tmp_path / "data").mkdir()
    for at in range(12):
        Image.new("RGB", (9, 9), (200 * (at % 2), 5 * at, 90)).save(f"data/{at}.png")
    table = pd.DataFrame({"photo": [f"{at}.png" for at in range(12)], "y": ["blue", "red"] * 6})
    table.to_csv("data/t.csv", index=False)
    fit = f"fit data/t.csv --image photo --image-model resnet {QUICK}"
    run(fit)
    assert "100.0%" in run("evaluate m data/t.csv").out
    story = json.loads(run("explain m data/t.csv --row 2 --json").out)
    (photo,) = story["contributions"]
    assert (photo["column"], photo["value"]) == ("photo", "1.png") and photo["effect"] > 0

    (tmp_path / "data/3.png").write_text("no picture")
    assert "3.png: this is not a readable image" in run(fit, status=2).err
    (tmp_path / "data/3.png").unlink()
    assert "there is no file" in run(fit, status=2).err


def test_an_array_of_images_gets_the_convolutional_network(tmp_path):
    random = np.random.default_rng(0)
    images, classes = 0.1 * random.random((60, 12, 12)), np.arange(60) % 2
    images[classes == 0, 5:7, :] = images[classes == 1, :, 5:7] = 1
    model = sp.SemiSupervisedClassifier(method="recipe", steps=30, random_state=0)
    model.fit(images, np.where(np.arange(60) < 10, classes, -1)).save(tmp_path / "m")
    assert sp.load(tmp_path / "m").score(images, classes) == 1


def test_a_folder_without_a_model(run, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(sp.SemipriorError, match="--text-model"):
        sp.SemiSupervisedClassifier(text="note", text_model="empty").fit(
            pd.DataFrame({"note": ["good", "bad"]}), [1, 0]
        )


def test_a_text_model_that_was_swapped_or_moved(run, tmp_path):
    tiny_bert("bert", seed=0)
    notes = [f"{much} {word}" for much in ("", "very", "quite") for word in ("good", "bad")] * 3
    pd.DataFrame({"note": notes, "y": ["up", "down"] * 9}).to_csv("t.csv", index=False)
    run(f"fit t.csv --text note --text-model bert {QUICK}")
    scores = run("evaluate m t.csv").out
    (tmp_path / "bert").rename("moved")
    backbones.text_backbone.cache_clear()  # as in a new process
    assert "--text-model" in run("predict m t.csv --out p.csv", status=2).err
    run("predict m t.csv --out p.csv --text-model moved")
    assert run("evaluate m t.csv --text-model moved").out == scores
    tiny_bert("bert", seed=1)
    assert "is not the text model that `note` was" in run("evaluate m t.csv", status=2).err
