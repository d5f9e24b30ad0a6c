"""Writing harms no other file, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import semiprior as sp
from semiprior.errors import DataError
from semiprior.features import embedding_cache, graph
from semiprior.files import write_whole
from semiprior.io.writing import write_table
from semiprior.training.checkpoint import Checkpoint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev and signals")

WRITER = """
import os, sys
from semiprior.files import write_whole
with write_whole(sys.argv[1]) as stream:
    stream.write(b"new")
    if len(sys.argv) > 2:
        with write_whole(sys.argv[1] + "2"):
            os.kill(os.getpid(), int(sys.argv[2]))
"""


def test_a_table_that_the_rules_read_is_not_replaced(run):
    Path("valid.csv").write_text("y\r\na\r\nb\r\n")
    Path("r.rules").write_text('allow rows of "valid.csv"\n')
    Path("t.csv").write_text("x,y\n1,a\n2,b\n")
    fit = "fit t.csv --rules r.rules --method supervised --steps 2 --out"
    run(f"{fit} m")
    commands = ["predict m t.csv --out", "rules complete r.rules t.csv --out", f"{fit} m --report"]
    for command in [fit, *commands]:
        assert "the rules read this" in run(f"{command} valid.csv", status=2).err
    assert Path("valid.csv").read_bytes() == b"y\r\na\r\nb\r\n"


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_that_is_appended_to_a_file(tmp_path, name):
    (tmp_path / "log").write_text("old ")
    with (tmp_path / "log").open("ab") as log:
        subprocess.run([sys.executable, "-c", WRITER, name], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "old new"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft(tmp_path, number):
    def heed():
        signal.signal(number, signal.SIG_DFL)

    command = [sys.executable, "-c", WRITER, tmp_path / "f", str(int(number))]
    assert subprocess.run(command, preexec_fn=heed).returncode == -number
    assert not os.listdir(tmp_path)


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "f").touch(0o600)
    with write_whole(tmp_path / "f"):
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert (tmp_path / "f").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("replaces", [False, True])
def test_a_checkpoint_is_its_owners_alone_from_the_start(tmp_path, monkeypatch, replaces):
    path, modes, create = tmp_path / "c", [], os.open
    if replaces:
        path.touch()
        path.chmod(0o666)

    def watched(*arguments, **settings):
        descriptor = create(*arguments, **settings)
        modes.append(os.fstat(descriptor).st_mode & 0o777)
        return descriptor

    monkeypatch.setattr(os, "open", watched)
    monkeypatch.setattr(Checkpoint, "seconds", 0)
    model = sp.SemiSupervisedClassifier(method="supervised", steps=1)
    model.fit([[0], [1]], [0, 1], checkpoint=path)
    assert set(modes) == {0o600} and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("is_older", [False, True])
def test_cached_vectors_and_graphs_are_their_owners_alone(tmp_path, monkeypatch, is_older):
    monkeypatch.setenv("SEMIPRIOR_CACHE", str(tmp_path))
    monkeypatch.setattr(graph, "_LEAST_WORK", 0)
    if is_older:
        (tmp_path / "embeddings.sqlite").touch()
        (tmp_path / "embeddings.sqlite").chmod(0o644)
    embedding_cache.store({b"key": torch.ones(2).numpy()})
    graph.cached_neighbours(torch.eye(30))
    assert embedding_cache.fetch([b"key"])[b"key"].tolist() == [1, 1]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.stat().st_mode & 0o777 for path in files] == [0o600, 0o600]


def test_a_missing_input_is_named(run, folder):
    assert run("predict m absent.csv --out p.csv", status=2).err.startswith("absent.csv: No such")


def test_a_full_disk_gets_a_message(run, folder):
    Path("p.xlsx").symlink_to("/dev/full")
    assert "No space left" in run("predict m test.csv --out p.xlsx", status=2).err


def test_a_workbook_cuts_no_cell_short(tmp_path):
    with pytest.raises(DataError, match="`note` is too long"):
        write_table(pd.DataFrame({"note": ["x" * 40_000]}), tmp_path / "t.xlsx")
