"""What a user has set in torch changes no result, and is left as it was."""

import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import make_blobs

import semiprior as sp
from tests.priors.test_in_pytorch import INPUTS, PRIORS

X, CLASSES = make_blobs(60, centers=3, cluster_std=3, random_state=0)
FEW = np.where(np.arange(60) < 30, CLASSES, -1)
LOGITS = torch.randn(60, 5, generator=torch.Generator().manual_seed(0))
BIRDS = "label bird, flies\nflies -> bird"
THREE = "label y in 0..2"


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


SETTINGS = {
    "float64": lambda: default_dtype(torch.float64),
    "bfloat16": lambda: default_dtype(torch.bfloat16),
    "another device": lambda: torch.device("meta"),
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
}


def settings():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    return torch.empty(0).dtype, torch.empty(0).device, torch.is_autocast_enabled("cpu"), modes


def classifier(**options):
    return sp.SemiSupervisedClassifier(steps=4, random_state=0, **options)


def saved_and_loaded(model, **options):
    model.save("model")
    return sp.load("model", **options)


def auto():
    model = classifier().fit(X, FEW)
    loaded = saved_and_loaded(model)
    return model.predict_proba(X), model.score(X, FEW), loaded.predictions(X).confidence


def compare():
    return repr(classifier().compare(X, FEW, methods=["entropy", "learned"]))


def images():
    pictures = np.random.default_rng(0).random((12, 12, 12))
    model = classifier(method="recipe").fit(pictures, [0, 1, -1] * 4)
    return saved_and_loaded(model).predict_proba(pictures)


def own_network():
    network = torch.nn.Linear(2, 3, device="cpu")
    torch.nn.init.constant_(network.weight, 0.5)
    torch.nn.init.zeros_(network.bias)
    model = classifier(method="entropy", network=network).fit(X, FEW)
    assert network.weight.dtype == torch.get_default_dtype()
    return saved_and_loaded(model, network=network).predict_proba(X)


def regressor():
    model = sp.SemiSupervisedRegressor(steps=4, random_state=0)
    return saved_and_loaded(model.fit(X, np.where(FEW < 0, np.nan, X[:, 0]))).predict(X)


def soft_targets():
    return sp.SoftTargets(sp.Rules.parse(THREE), FEW[:, None], X)(LOGITS[:, :3]).numpy()


def constrain():
    return sp.constrain(sp.Rules.parse(BIRDS), {"bird": [0.4], "flies": [0.9]}).confidence


def complete():
    table = pd.DataFrame({"bird": [None, "no", None], "flies": ["yes", None, None]})
    return sp.complete(sp.Rules.parse(BIRDS), table).to_numpy()


def propose_rules():
    table = pd.DataFrame(X, columns=["across", "up"])
    model = sp.SemiSupervisedClassifier(method="supervised", steps=30, random_state=0)
    return sp.propose_rules(model.fit(table, FEW), table).text


def proportions():
    shares = sp.shrunk_proportions([5, 3, 0, 1, 1])
    return shares.numpy(), sp.align(LOGITS.softmax(1), [0.1, 0.2, 0.3, 0.3, 0.1]).numpy()


def learned_prior():
    logits = LOGITS[:, :3].clone()
    priors = sp.LearnedPrior(3).fit(logits), sp.LearnedPrior(3).fit_labels([0, 0, 2])
    return [prior(logits).numpy(force=True) for prior in priors]


def posteriors():
    results = []
    for build in (PRIORS["listed"], PRIORS["circuit"], PRIORS["fuzzy"]):
        posterior = build().posterior(LOGITS[:3], INPUTS)
        torch.manual_seed(0)
        results += [posterior.mean, posterior.mode, posterior.sample([2]), *posterior.topk(2)]
    return [each.numpy() for each in results]


CASES = [
    auto,
    compare,
    images,
    own_network,
    regressor,
    soft_targets,
    constrain,
    complete,
    propose_rules,
    proportions,
    learned_prior,
    posteriors,
]


@cache
def as_usual(case):
    return case()


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_results_are_the_usual_ones(case, setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SETTINGS[setting]():
        before = settings()
        found = case()
        assert settings() == before
    np.testing.assert_equal(found, as_usual(case))


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", PRIORS)
def test_a_prior_built_under_a_setting_works_there_and_trains_afterwards(name, setting):
    def with_gradient(prior):
        logits = LOGITS[:3].clone().requires_grad_()
        values = prior(logits, INPUTS)
        return values, torch.autograd.grad(values.sum(), logits)[0]

    with SETTINGS[setting]():
        prior = PRIORS[name]()
        inside = prior(LOGITS[:3], INPUTS)
    expected = with_gradient(PRIORS[name]())
    assert torch.equal(inside, expected[0])
    assert all(map(torch.equal, with_gradient(prior), expected))


def test_a_refusal_leaves_the_setting_too():
    with default_dtype(torch.float64):
        with pytest.raises(sp.DataError):
            classifier().fit(X, FEW[:5])
        assert torch.get_default_dtype() == torch.float64


@pytest.mark.slow
def test_settings_made_before_the_import():
    program = """import torch
torch.set_default_device("meta")
torch.set_default_dtype(torch.float64)
import semiprior as sp
model = sp.SemiSupervisedClassifier(method="recipe", steps=30, random_state=0)
assert model.fit([[0], [1], [9], [10]], [0, -1, -1, 1]).predict([[0], [10]]).tolist() == [0, 1]
assert torch.empty(0).is_meta
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
