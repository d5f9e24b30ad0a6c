"""The compiler's process is killed from outside, or started through a launcher."""

import math
import subprocess
import sys

import pytest

import semiprior as sp
from semiprior.circuits import choosing
from semiprior.circuits.compiler.child import Child

TEXT = "label x[1..12]\ncount(x[i] for i in 1..12) = 6"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMIPRIOR_CACHE", str(tmp_path / "cache"))


def kill_the_first(count, monkeypatch):
    start, killed = Child._start, []

    def start_and_kill(child):
        process = start(child)
        if len(killed) < count:
            process.kill()
            killed.append(process)
        return process

    monkeypatch.setattr(Child, "_start", start_and_kill)


def test_one_death_costs_only_another_try(monkeypatch):
    kill_the_first(1, monkeypatch)
    assert sp.Rules.parse(TEXT).count() == math.comb(12, 6)


def test_blocks_that_deaths_caused_are_not_remembered(monkeypatch):
    kill_the_first(2, monkeypatch)
    with pytest.warns(RuntimeWarning, match="ended from outside"):
        assert sp.Rules.parse(TEXT).evaluator == "blocks"
    assert sp.Rules.parse(TEXT).count() == math.comb(12, 6)


def test_blocks_that_the_budget_caused_are_remembered(monkeypatch):
    assert sp.Rules.parse(TEXT, budget=sp.Budget(size=10)).evaluator == "blocks"
    monkeypatch.setattr(choosing, "compile_theory", None)
    assert sp.Rules.parse(TEXT, budget=sp.Budget(size=10)).evaluator == "blocks"


@pytest.mark.skipif(sys.platform == "win32", reason="the launcher is a shell script")
def test_the_memory_budget_reaches_past_a_launcher(tmp_path, monkeypatch):
    """On Windows, a virtual environment's python.exe only starts the real one and waits."""
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    # More than a shell takes, and less than Python does.
    assert sp.Rules.parse(TEXT, budget=sp.Budget(megabytes=8)).evaluator == "blocks"


def test_the_worker_starts_without_numpy():
    """An easy job compiles in less time than numpy takes to load."""
    program = "import sys, semiprior.circuits.compiler.worker; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
