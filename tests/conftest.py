import gc
import os
from dataclasses import dataclass

import pytest
import torch
from hypothesis import HealthCheck, settings

from semiprior.cli.app import main

# Without a GPU, Triton's interpreter runs the kernel. It must be chosen before Triton is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# With so many libraries loaded, the collector's default pace takes a tenth of the tests' time.
gc.set_threshold(200_000, 20, 100)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["SEMIPRIOR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def words_alone(monkeypatch):
    """Texts are read as under `--text-model none`, so that no model is downloaded."""
    monkeypatch.setattr("semiprior.data.encoding._by_words_alone", lambda model: True)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main(line.split() if isinstance(line, str) else line)
        outcome = Outcome(stopped.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run_command
