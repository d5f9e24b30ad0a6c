"""`--engine ray`, on a real cluster of this machine."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ray
from ray.cluster_utils import Cluster

import semiprior as sp
from semiprior.cli import embedding, predict
from semiprior.cli.predict import _Predicting
from semiprior.features import backbones
from tests.stripes import stripes, write_folder


class DiesOnce:
    """The first worker to meet row 500 is killed. Each that starts leaves a file."""

    def __init__(self, *arguments):
        Path(f"started {os.getpid()}").touch(exist_ok=False)
        self.work = _Predicting(*arguments)

    def __call__(self, frame):
        if 500 in frame.index and not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.work(frame)


def counting_letters(*_):
    return lambda texts: np.array([[1, text.count("o"), text.count("e")] for text in texts])


class EmbedsApart(embedding._Embedding):
    """As on another machine: with a cache of its own."""

    def __call__(self, frame):
        os.environ["SEMIPRIOR_CACHE"], backbones.text_backbone = "their cache", counting_letters
        return super().__call__(frame)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Only its last cell tells that the prices have decimal commas."""
    frame = stripes(1200).assign(price=["1,250", "7"] * 599 + ["3", "2,5"])
    model = sp.SemiSupervisedClassifier(method="supervised", steps=20, random_state=0)
    model.fit(frame[["u", "v"]].assign(price=[1.25, 7] * 600), frame.y).save(tmp_path / "m")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    return write_folder(frame.drop(columns="y"), tmp_path / "rows")


@pytest.mark.slow
def test_two_workers_give_the_rows_of_one_process_though_one_is_killed(run, folder, monkeypatch):
    line = "predict m rows --probabilities --keep u --out"
    run(f"{line} one.parquet")
    monkeypatch.setattr(predict, "_Predicting", DiesOnce)
    run(f"{line} two.parquet --engine ray --workers 2")
    pd.testing.assert_frame_equal(pd.read_parquet("two.parquet"), pd.read_parquet("one.parquet"))
    assert Path("killed").exists() and len([*Path().glob("started *")]) <= 3
    assert not ray.is_initialized()


@pytest.mark.slow
def test_a_running_cluster_embeds_for_fit_and_is_left_running(run, folder, monkeypatch):
    frame = stripes(300)
    notes = [f"{'ooo' if u % 2 else 'eee'} {at}" for at, u in enumerate(frame.u)]
    write_folder(frame[["y"]].assign(note=notes), Path("notes"))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setattr(embedding, "_Embedding", EmbedsApart)
    here, embed = [], counting_letters("", "")
    monkeypatch.setattr(backbones, "text_backbone", lambda *_: lambda x: embed(here.extend(x) or x))
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1})
    try:
        line = "fit notes --labels y --text note --text-model letters --method supervised --out n"
        run(f"{line} --engine ray --ray-address {cluster.address}")
        assert cluster.head_node.remaining_processes_alive()
    finally:
        cluster.shutdown()
    assert not {*here} & {*notes}
    known = frame.assign(note=notes).dropna()
    assert sp.load("n").score(known[["note"]], known.y) == 1


def test_what_ray_cannot_take_is_refused(run, folder):
    stripes(5).to_csv("t.csv")
    assert "reads a Parquet" in run("predict m t.csv --out p.csv --engine ray", status=2).err
    assert "go with --engine ray" in run("predict m rows --out p.csv --workers 2", status=2).err
    stripes(50).to_parquet("t.parquet")
    assert "has neither" in run("fit t.parquet --labels y --out n --engine ray", status=2).err


@pytest.mark.slow
def test_workers_embed_and_tag_sentences_as_one_process_does(run, orders, bert, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    write_folder(orders.assign(tags=orders.tags.where(orders.index < 15)), Path("orders"))
    run(f"fit orders --text text --tags tags --text-model {bert} --out m --engine ray --workers 1")
    run("predict m orders --out one.parquet")
    run("predict m orders --out two.parquet --engine ray --workers 1")
    pd.testing.assert_frame_equal(pd.read_parquet("two.parquet"), pd.read_parquet("one.parquet"))
    assert pd.read_parquet("one.parquet").tags.tolist() == orders.tags.tolist()
