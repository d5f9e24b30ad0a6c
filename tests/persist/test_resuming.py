import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import semiprior as sp
from semiprior.persist.checkpoint_file import FORMAT
from tests.animals import LABELS, RULES, animals

STORED = Path(__file__).parent.parent / "stored"
FIT = "fit few.csv --rules a.rules --ignore id --steps 150 --out"
# The command as it is, but that it keeps its work as often as it can.
EAGER = """from semiprior.training.checkpoint import Checkpoint
Checkpoint.seconds, Checkpoint.time_per_write = 0, 3
from semiprior.cli.app import main
main()"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "a.rules").write_text(RULES)
    animals(90, 30).to_csv(tmp_path / "few.csv", index=False)
    return animals(30, seed=1)


@pytest.mark.slow
def test_a_killed_fit_resumes_to_the_same_model(run, tmp_path, table):
    kept = tmp_path / "m.checkpoint"
    (tmp_path / "m").write_text("old")
    command = [sys.executable, "-c", EAGER, *FIT.split(), "m"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and not (kept.exists() and kept.stat().st_size > 500_000):
            time.sleep(0.01)
        child.kill()
    assert child.returncode == -signal.SIGKILL and (tmp_path / "m").read_text() == "old"

    assert "another table" in run(f"{FIT} m --resume --seed 1", status=2).err
    assert "afresh" not in run(f"{FIT} m --resume").err
    run(f"{FIT} unbroken")
    assert sp.load("m").logits(table).equal(sp.load("unbroken").logits(table))
    assert not kept.exists()


@pytest.mark.parametrize("version", range(1, FORMAT.version + 1))
def test_a_checkpoint_of_each_format_version_resumes(tmp_path, version):
    """The file holds a fit that was stopped at step 10 of 20."""
    shutil.copy(STORED / f"fit-{version}.checkpoint", tmp_path / "c")
    record = json.loads((STORED / f"fit-{version}.json").read_text())
    steps = []
    model = small_fit(tmp_path / "c", lambda: steps.append(1))
    np.testing.assert_allclose(model.logits(np.eye(3)), record["logits"], atol=1e-4)
    assert len(steps) == 10


def test_of_a_version_1_checkpoint_only_a_fold_that_needs_another_scale_is_trained_again(tmp_path):
    """The file holds all five folds' networks, and two in each are still trained, of 10 steps."""
    shutil.copy(STORED / "auto-1.checkpoint", tmp_path / "c")
    points, steps = np.random.RandomState(6).normal(size=(60, 2)) * [30, 1], []
    classes = points @ [1, 20] > 0

    def augment(batch):
        steps.append(1)
        return batch

    model = sp.SemiSupervisedClassifier(augment=augment, steps=10, random_state=0)
    few = np.where(np.arange(60) < 25, classes, -1)
    model.fit(points, few, checkpoint=tmp_path / "c", resume=True)
    assert 20 <= len(steps) <= 2 * 20  # that fold, and perhaps networks for all the rows
    assert model.score(points, classes) > 0.85


def small_fit(path, on_step):
    def augment(batch):
        on_step()
        return batch

    torch.manual_seed(0)
    model = sp.SemiSupervisedClassifier(
        method="supervised", network=torch.nn.Linear(3, 3), augment=augment, steps=20
    )
    model.set_params(random_state=0)
    return model.fit(np.eye(3), [0, 1, 2], checkpoint=path, resume=True)


@pytest.mark.slow
def test_two_processes_learn_what_one_does_and_one_writes(run, tmp_path, table):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    launch += ["--local-addr=127.0.0.1", "-m", "semiprior"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [*launch, *f"{FIT} two".replace("150", "40").split()],
        capture_output=True,
        text=True,
        env=environment,
        timeout=280,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote two") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.rules", "few.csv", "two"]
    assert sp.load("two").score(table, table[LABELS]) == 1


def test_what_the_first_release_stored_keeps_its_dates_and_amounts_as_categories(tmp_path):
    """The checkpoint holds the finished network of the model beside it."""
    table = sp.read_table(STORED / "orders-1.csv", as_written=True)
    record = json.loads((STORED / "orders-1.json").read_text())
    shutil.copy(STORED / "orders-1.checkpoint", tmp_path / "c")
    resumed = sp.SemiSupervisedClassifier(method="supervised", steps=20, random_state=0)
    resumed.fit(table.drop(columns="y"), table.y, checkpoint=tmp_path / "c", resume=True)
    for model in (sp.load(STORED / "orders-1.model"), resumed):
        np.testing.assert_allclose(model.logits(table), record["logits"], atol=1e-4)
        assert model.columns_["day"] == model.columns_["Weight"] == "categories"
