"""No file spells out a training row, an id, or a value that few rows share."""

import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch
import torch

import semiprior as sp
from semiprior.io.hashing import hash_of
from tests.persist.test_model_file import STORED

RARE = ["Tromsø", "Narvik", "7"]


def orders(rows=200):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 3))).add_prefix("x")
    table["city"] = [*RARE * 3, *random.choice(["Oslo", "Ålesund", "12", "Mo i Rana"], rows - 9)]
    table["shop"] = [f"shop {int(n)}" for n in 150 * random.random(rows) ** 2]
    is_north = table.city.isin([*RARE, "Oslo"])
    return table, (np.hypot(table.x0, table.x1) + is_north > 1.6).astype(int)


@pytest.mark.slow
def test_no_tensor_holds_a_training_row(tmp_path):
    table, labels = orders()
    points = table[["x0", "x1", "x2"]]
    few = labels.where(labels.index < 8)  # so few that every learner is kept
    for known in (few, labels):
        model = sp.SemiSupervisedClassifier(steps=10, random_state=0).fit(points, known)
        model.save(tmp_path / "m")
        rows = model.encoded(points)
        for tensor in safetensors.torch.load_file(tmp_path / "m").values():
            if tensor.dim() == 2 and tensor.shape[1] == 3:
                assert torch.cdist(tensor.double(), rows.double()).min() > 1e-3
        assert model.held_out_ is None or pickle.loads(pickle.dumps(model)).held_out_ is None


@pytest.mark.slow
def test_rare_values_and_words_are_hashed_and_still_read(run, tmp_path, words_alone):
    table, labels = orders()
    table["note"] = [
        f"{'late' if each else 'fine'} parcel {n % 9}" for n, each in enumerate(labels)
    ]
    table.loc[20:29, "note"] = "zebulon 4929123456781234"  # one message, sent ten times
    table["email"] = [f"person{n // 2}@example.org" for n in range(len(table))]
    table.assign(y=labels).to_csv("t.csv", index=False)
    run("fit t.csv --labels y --text note --steps 10 --out m")
    stored = (tmp_path / "m").read_bytes().lower()
    assert b"oslo" in stored and b"parcel" in stored
    assert not [
        each for each in (b"narvik", b"zebulon", b"492912", b"example.org") if each in stored
    ]

    model = sp.load("m")
    assert model.encoded(table[:3])[:, model.encoder_.spans["city"]].sum(0).count_nonzero() == 3
    found = json.loads(run("inspect m --json").out)
    cities = next(each for each in found["values"] if each["column"] == "city")
    assert (len(cities["readable"]), cities["hashed"], found["holds_rows"]) == (4, 3, False)
    assert "holds no training row" in run("inspect m").out


@pytest.mark.slow
def test_the_export_hashes_them_too_and_matches_cells_as_predict_does(run, tmp_path):
    table, labels = orders(900)
    model = sp.SemiSupervisedClassifier(steps=30, random_state=0).fit(table, labels)
    model.save("m")
    run("export m --out m.onnx")
    assert b"narvik" not in (tmp_path / "m.onnx").read_bytes().lower()

    cities = ["Oslo ", "\toslo\xa0", "OSLO", "12.0", " 7.00", "narvik", "Tromsø", "ÅLESUND", ""]
    cities += ["A\u030alesund", "Mo i Rana\r\n", "Oslo.", "Paris", "12.5", "  "]
    new = table[: len(cities)].assign(city=cities, shop=table.shop[: len(cities)].str.title() + " ")
    new.loc[0, "x2"] = 40  # far from all training rows
    session = onnxruntime.InferenceSession("m.onnx")
    for rows in (new, new[-1:]):
        feed = {each.name: rows[each.name].to_numpy() for each in session.get_inputs()}
        np.testing.assert_allclose(session.run(["logits"], feed)[0], model.logits(rows), atol=1e-4)


def test_the_hash_is_that_of_the_format():
    assert hash_of("Hello") == 613153351  # MurmurHash3's published value for `hello`


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_file_is_said_to_hold_rows_even_once_it_is_saved_again(run, version):
    path = STORED / f"classes-{version}.model"
    sp.load(path).save("again")
    for each in (path, "again"):
        assert "training rows, which can be read back" in run(["inspect", str(each)]).out
    assert "training rows" in run("export again --out m.onnx").err
