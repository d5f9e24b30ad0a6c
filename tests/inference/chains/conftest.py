import pytest


@pytest.fixture(params=["kernel", "torch"])
def both_ways(request, monkeypatch):
    """On the CPU's kernel, and on the plain passes that other devices take."""
    monkeypatch.setattr("semiprior.inference.operators.KERNEL", request.param.replace("kernel", ""))
