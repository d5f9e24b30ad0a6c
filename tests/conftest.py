import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from semiprior.cli.app import main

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
