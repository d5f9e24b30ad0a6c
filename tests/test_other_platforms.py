"""What other platforms lack, with a stand-in for each lack."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestNeighbors
from torch.nn import functional

import semiprior as sp
from semiprior.features import neighbours
from semiprior.inference.gpu import passes
from semiprior.logic.solver import decoding
from tests.enumeration import evaluated_by


def test_macos_finds_many_neighbours_without_faiss(monkeypatch):
    points = neighbours.directions(torch.randn(50, 4, generator=torch.Generator().manual_seed(0)))
    expected = NearestNeighbors(n_neighbors=3).fit(points.numpy()).kneighbors()[1]
    monkeypatch.setattr(neighbours, "_MOST_EXACT", 10)
    monkeypatch.setitem(sys.modules, "faiss", None)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert neighbours.nearest(points, points, 3, skip_first=True)[0].tolist() == expected.tolist()


@pytest.mark.parametrize("size", [(8, 8), (20, 44), (64, 64)])
def test_images_of_any_size_without_adaptive_pooling(size, monkeypatch):
    network, seen = sp.ConvNet(3).eval(), {}
    network.convolutions.register_forward_hook(lambda _, __, maps: seen.update(maps=maps))
    with monkeypatch.context() as mps:
        mps.delattr(functional, "adaptive_avg_pool2d")
        found = network(torch.rand(2, *size))
    pooled = functional.adaptive_avg_pool2d(seen["maps"], 4)
    torch.testing.assert_close(found, network.head(pooled.flatten(1)))


def test_cuda_without_a_c_compiler_gets_plain_torch(monkeypatch, tmp_path):
    pytest.importorskip("triton")
    program = sp.RulePrior(evaluated_by("label a, b\na -> b", "circuit")).space.evaluator._program
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(passes, "LayeredCircuit", lambda levels, device: "plain torch")
    with pytest.warns(RuntimeWarning, match="C compiler"):
        assert passes._circuits("", torch.device("cuda"), *program) == ["plain torch"] * 2


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux's affinity")
def test_searches_get_only_the_cores_that_a_container_allows(monkeypatch):
    sizes = []

    def recorded_pool(size):
        sizes.append(size)
        return ThreadPoolExecutor(size)

    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0})
    monkeypatch.setattr(decoding, "ThreadPoolExecutor", recorded_pool)
    decoding.satisfiable(sp.Rules.parse("label a, b\na -> b").theory, np.array([[1, -1]]), 10)
    assert sizes == [1]
