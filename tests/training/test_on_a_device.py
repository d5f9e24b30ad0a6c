"""With a device, the loss, the graph and the closed-form models run there, and no step waits."""

import numpy as np
import pytest
import torch

import semiprior as sp
from semiprior.training import loop, state
from tests.animals import LABELS, RULES, animals
from tests.other_device import Constructors, OtherDevice

FACTORED = RULES
LISTED = RULES.replace("input wet", "").replace(RULES.splitlines()[-1], "")


@pytest.fixture
def device(monkeypatch):
    """It notes the waits from each step's draw of a batch to the end of its update."""
    mode, draw, step = OtherDevice(), loop._batches, state.TrainingState.step
    mode.in_steps = []

    def drawing(*arguments):
        mode.waits = 0
        return draw(*arguments)

    def stepping(*arguments):
        step(*arguments)
        mode.in_steps.append(mode.waits)

    monkeypatch.setattr(loop, "_batches", drawing)
    monkeypatch.setattr(state.TrainingState, "step", stepping)
    monkeypatch.setattr("semiprior.training.run.seed_torch", lambda s, _: torch.manual_seed(s))
    return mode


def on_both(device, model, X, y):
    here = model.set_params(steps=6, random_state=0).fit(X, y).encoded(X)
    here = model.network_(here)
    device.in_steps.clear()
    with Constructors(), device:
        model.set_params(device="meta").fit(X, y)
    torch.testing.assert_close(model.network_(model.encoded(X)), here, atol=2e-3, rtol=2e-3)
    assert device.in_steps and not any(device.in_steps)


def table(is_partial, rows=40):
    frame = animals(rows, 9)
    if is_partial:
        frame.loc[frame[LABELS[0]].dropna().index[::2], LABELS[0]] = None
    return frame.drop(columns=["id", *LABELS]), frame[LABELS]


def test_the_default_learners(device):
    """Most rows are labelled, so that the kernel is among them without cross-validation."""
    on_both(device, sp.SemiSupervisedClassifier(sp.Rules.parse(LISTED)), *table(False, rows=17))
    assert {"_embedding_bag_forward_only", "cholesky_solve", "_softmax"} <= device.used


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "method"),
    [(LISTED, "recipe"), (FACTORED, "recipe"), (LISTED, "entropy"), (FACTORED, "semantic")],
    ids=["listed recipe", "factored recipe", "entropy", "semantic"],
)
def test_partial_labels_and_priors(device, rules, method):
    on_both(device, sp.SemiSupervisedClassifier(sp.Rules.parse(rules), method), *table(True))


def test_images(device):
    X, y = np.random.default_rng(0).random((40, 12, 12)), np.r_[np.arange(20) % 2, [-1] * 20]
    with Constructors(), device:
        sp.SemiSupervisedClassifier(method="recipe", steps=4, device="meta").fit(X, y)
    assert device.in_steps and not any(device.in_steps)


def test_a_regressor(device):
    X = np.random.default_rng(0).normal(size=(40, 3))
    on_both(device, sp.SemiSupervisedRegressor(), X, np.where(X[:, 1] > 0, X[:, 0], np.nan))
