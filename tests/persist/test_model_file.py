import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch

import semiprior as sp
from semiprior.persist.model_file import FORMAT
from semiprior.tensor_file import read_tensors

STORED = Path(__file__).parent.parent / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT.version + 1))
def test_a_file_of_each_format_version_predicts_as_it_did(version):
    model = sp.load(STORED / f"classifier-{version}.model")
    record = json.loads((STORED / f"classifier-{version}.json").read_text())
    predictions = model.predictions(pd.DataFrame(record["rows"]))
    assert predictions.labels.to_dict("list") == record["labels"]
    np.testing.assert_allclose(predictions.confidence, record["confidence"], atol=1e-5)


@pytest.mark.parametrize("version", range(1, FORMAT.version + 1))
def test_stored_models_of_classes_images_and_numbers(version):
    record = json.loads((STORED / f"others-{version}.json").read_text())
    rows = np.array(record["rows"])
    images = np.arange(3 * 144).reshape(3, 12, 12) % 7 / 7
    for name, X in [("classes", rows), ("images", images)]:
        confidence = sp.load(STORED / f"{name}-{version}.model").predictions(X).confidence
        np.testing.assert_allclose(confidence, record[name], rtol=1e-4)
    outputs = sp.load(STORED / f"regressor-{version}.model").predict(rows)
    np.testing.assert_allclose(outputs, record["regressor"], atol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_keeps_the_members_of_learners_that_are_no_longer_tried(version):
    model = sp.load(STORED / f"classes-{version}.model")
    record = json.loads((STORED / f"others-{version}.json").read_text())
    assert {"kernel recipe", "linear"} <= {*model.verdict_.chosen}
    confidence = model.predictions(np.array(record["rows"])).confidence
    np.testing.assert_allclose(confidence, record["classes"], rtol=1e-4)


def test_a_stored_rules_file_means_what_it_did():
    rules = sp.Rules.load(STORED / "language-1.rules")
    assert (rules.width, rules.count()) == (21, 382)


def test_a_loaded_model_saves_and_pickles_unchanged(tmp_path):
    model = sp.load(STORED / "classifier-1.model")
    rows = pd.DataFrame(json.loads((STORED / "classifier-1.json").read_text())["rows"])
    model.save(tmp_path / "m")
    for twin in (sp.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert (twin.predictions(rows).confidence == model.predictions(rows).confidence).all()


def test_a_verdict_from_version_1_has_an_estimate():
    verdict = sp.load(STORED / "classes-1.model").verdict_
    assert verdict.estimate == verdict.with_unlabelled == 0.8 and verdict.commonest is None
    assert str(verdict).startswith("Estimated score, on 15 held-out labelled rows: 80.0%")


def keys_of(stored, path=()):
    if isinstance(stored, dict):
        inner = (keys_of(value, (*path, key)) for key, value in stored.items())
        return {(*path, key) for key in stored}.union(*inner)
    return set().union(*(keys_of(each, path) for each in stored)) if type(stored) is list else set()


@pytest.mark.parametrize("path", sorted(STORED.glob("*-[23].model")), ids=lambda path: path.stem)
def test_a_stored_file_loses_no_key_when_saved_again(tmp_path, path):
    """A field's name is its key in the file, so this fails if one is renamed."""
    sp.load(path).save(tmp_path / "m")
    before, after = (read_tensors(each, FORMAT).description for each in (path, tmp_path / "m"))
    # Some stored files name the class of each part, which is never read.
    assert not {path for path in keys_of(before) - keys_of(after) if path[-1] != "kind"}


@pytest.mark.parametrize("harm", ["empty", "cut", "weight", "rules", "foreign", "pickle", "newer"])
def test_damage_is_noticed(tmp_path, harm):
    whole = (STORED / "classifier-1.model").read_bytes()
    harmed = {
        "empty": b"",
        "cut": whole[:-9],
        "weight": whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:],
        "rules": whole.replace(b"flies <-> kind", b"swims <-> kind"),
        "foreign": safetensors.torch.save({}),
        "pickle": pickle.dumps([1, 2, 3] * 9),
        "newer": whole.replace(b'"format_version":"1"', b'"format_version":"9"'),
    }[harm]
    (tmp_path / "m").write_bytes(harmed)
    with pytest.raises(sp.ModelFileError, match="Upgrade" if harm == "newer" else "damaged"):
        sp.load(tmp_path / "m")
