import pytest

from semiprior.circuits import cache
from semiprior.circuits.compiler.child import Child
from semiprior.circuits.frontier.compiling import compile_along


@pytest.fixture
def along_frontier(monkeypatch):
    """The frontier compiler takes every job, in this process, and nothing is cached."""
    monkeypatch.setattr(Child, "compile", lambda _, job, *rest: compile_along(job, 10**6).piece)
    monkeypatch.setattr(cache, "fetch", lambda key: None)
    monkeypatch.setattr(cache, "store", lambda key, compiled: None)
