"""An installation that cannot be written to, for a user with no home."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import semiprior as sp
from semiprior.features import embedding_cache

PROGRAM = """
import math, os, torch, semiprior as sp
from semiprior.features import embedding_cache
from semiprior.report import plots
assert sp.__file__.startswith(os.environ["PYTHONPATH"])
prior = sp.RulePrior(sp.Rules.parse("label x[1..12]\\ncount(x[i] for i in 1..12) = 6"))
assert prior.rules.evaluator == "circuit"
assert math.isclose(prior(torch.zeros(12)).exp(), math.comb(12, 6) / 2**12, rel_tol=1e-5)
assert embedding_cache.fetch([b"key"]) == {}
assert plots.gains(["recipe"], [0.1], [0.01], "gain").startswith("data:image/svg")
"""


@pytest.mark.slow
def test_no_cache_is_needed(tmp_path):
    """Permissions do not bind root, so a file stands wherever a cache's folder would go."""
    package, home, work = tmp_path / "site" / "semiprior", tmp_path / "home", tmp_path / "work"
    shutil.copytree(Path(sp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    home.touch()
    work.mkdir()
    places = ("SEMIPRIOR_CACHE", "NUMBA_CACHE", "MPLCONFIGDIR", "XDG_")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(places)}
    environment |= {"HOME": str(home), "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, env=environment, cwd=work, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(work.iterdir()) == []


def test_a_user_whom_the_system_does_not_know(monkeypatch, tmp_path):
    def no_such_user(number):
        raise KeyError(number)

    monkeypatch.setattr(pytest.importorskip("pwd"), "getpwuid", no_such_user)
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CACHE_HOME", "SEMIPRIOR_CACHE"):
        monkeypatch.delenv(name, raising=False)
    assert sp.Rules.parse("label x[1..12]\ncount(x[i] for i in 1..12) = 6").count() == 924
    embedding_cache.store({b"key": np.ones(2)})
    assert embedding_cache.fetch([b"key"]) == {}
