import pytest

from semiprior.circuits import cache
from semiprior.circuits.compiler.child import Child
from semiprior.circuits.frontier.compiling import compile_by_frontier


@pytest.fixture
def frontier_only(monkeypatch):
    """The frontier compiler takes every job, in this process, and nothing is cached."""
    monkeypatch.setattr(
        Child, "compile", lambda _, job, *rest: compile_by_frontier(job, 10**6).subcircuit
    )
    monkeypatch.setattr(cache, "fetch", lambda key: None)
    monkeypatch.setattr(cache, "store", lambda key, compiled: None)
