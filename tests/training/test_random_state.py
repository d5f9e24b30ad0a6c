"""A seed fixes the model whatever other threads fit or load, and nobody else's draws change."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs

import semiprior as sp
from semiprior.features import backbones
from semiprior.inference import random_state
from semiprior.training.run import Run

X, CLASSES = make_blobs(60, centers=3, cluster_std=4, random_state=0)
FEW = np.where(np.arange(60) < 30, CLASSES, -1)


def shaken(batch):
    return batch + 0.1 * torch.randn_like(batch)


def fitted(seed, **options):
    model = sp.SemiSupervisedClassifier(
        method="entropy", steps=30, augment=shaken, random_state=seed, **options
    )
    return model.fit(X, FEW)


def test_two_fits_in_threads_give_what_each_gives_alone():
    alone = [fitted(seed).logits(X) for seed in (0, 1)]
    before, together = torch.get_rng_state(), threading.Barrier(2)

    def fit(seed):
        together.wait()
        return fitted(seed).logits(X)

    with ThreadPoolExecutor(2) as pool:
        assert all(map(torch.equal, pool.map(fit, (0, 1)), alone))
    assert torch.equal(torch.get_rng_state(), before)


def test_loading_and_predicting_neither_wait_for_a_fit_nor_draw(tmp_path, monkeypatch):
    model = fitted(0)
    model.save(tmp_path / "model")
    # Then a draw shows even if it was to be undone, by when a fit may have drawn too.
    monkeypatch.setattr(torch, "set_rng_state", lambda state: None)
    with ThreadPoolExecutor(1) as pool, Run(0).started():
        before = torch.get_rng_state()
        logits = pool.submit(lambda: sp.load(tmp_path / "model").logits(X)).result(timeout=120)
        assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(logits, model.logits(X))


def test_a_pretrained_model_loads_in_its_turn():
    pytest.importorskip("transformers")
    with ThreadPoolExecutor(1) as pool, backbones.loading("model", "--text-model"):
        assert not pool.submit(random_state._turn.acquire, blocking=False).result()


def test_a_fit_on_the_cpu_seeds_no_gpu(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    fitted(0)
    assert seeds == []


def test_a_stand_in_gpu_is_seeded_and_put_back(monkeypatch):
    gpu, device, generator = torch.Generator(), torch.device("cuda:1"), torch.Generator
    by_device = {device: gpu}
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda at: by_device[at].get_state())
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda new, at: by_device[at].set_state(new))
    monkeypatch.setattr(torch, "Generator", lambda at: generator())
    before = gpu.get_state()
    with Run(0, SimpleNamespace(device=device)).started() as run:
        assert run.reseed("network") == gpu.initial_seed()
    assert torch.equal(gpu.get_state(), before)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_fit_on_a_gpu_is_seeded_and_leaves_its_state():
    first = fitted(0, device="cuda").logits(X)
    torch.cuda.manual_seed(7)
    before = torch.cuda.get_rng_state()
    torch.testing.assert_close(fitted(0, device="cuda").logits(X), first)
    assert torch.equal(torch.cuda.get_rng_state(), before)
