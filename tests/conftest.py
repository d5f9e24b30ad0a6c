import gc
import os
import shutil
from dataclasses import dataclass

import pytest
import torch
from hypothesis import HealthCheck, settings

import semiprior as sp
from semiprior.cli.app import main
from tests.animals import LABELS, RULES, animals
from tests.sentences import tagged_orders, write_bert
from tests.small_limits import shrink

# Without a GPU, Triton's interpreter runs the kernel. It must be chosen before Triton is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# With so many libraries loaded, the collector's default pace takes a tenth of the tests' time.
gc.set_threshold(200_000, 20, 100)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["SEMIPRIOR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def words_alone(monkeypatch):
    """Texts are read as under `--text-model none`, so that no model is downloaded."""
    monkeypatch.setattr("semiprior.data.encoding._by_words_alone", lambda model: True)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main(line.split() if isinstance(line, str) else line)
        outcome = Outcome(stopped.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run_command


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


@pytest.fixture
def orders():
    return tagged_orders(60)


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture
def small_limits(monkeypatch):
    """Limits so low that a few thousand rows count as a table that outgrows the machine."""
    shrink(monkeypatch.setattr)


@pytest.fixture
def small_regressors(monkeypatch):
    """Few trees and rounds, for tests that fit often."""
    from semiprior.learners import gaussian_process, regression_trees
    from semiprior.tasks import regression_checks

    monkeypatch.setattr(regression_trees.RandomTrees, "_count", lambda *_: 4)
    monkeypatch.setattr(regression_trees, "_USUAL_ROUNDS", 40)
    monkeypatch.setattr(regression_checks, "_TREES", 2)
    monkeypatch.setattr(gaussian_process, "_STEPS", 8)
    monkeypatch.setattr(gaussian_process, "_LANDMARKS", (40, 40))
