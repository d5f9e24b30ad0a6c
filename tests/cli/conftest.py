import shutil

import pytest

import semiprior as sp
from tests.animals import LABELS, RULES, animals


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    path, frame = tmp_path_factory.mktemp("fitted") / "m", animals(90, 15)
    model = sp.SemiSupervisedClassifier(
        sp.Rules.parse(RULES), "supervised", steps=80, random_state=0
    )
    model.fit(frame.drop(columns=["id", *LABELS]), frame[LABELS]).save(path)
    return path


@pytest.fixture
def folder(tmp_path, fitted):
    """The current folder of `run`, with rules, tables and a model in it."""
    (tmp_path / "a.rules").write_text(RULES)
    animals(90, 15).to_csv(tmp_path / "few.csv", index=False)
    animals(30, seed=1).to_csv(tmp_path / "test.csv", index=False)
    shutil.copy(fitted, tmp_path / "m")
    return tmp_path
