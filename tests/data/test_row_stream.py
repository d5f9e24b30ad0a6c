"""`fit` learns from every labelled row, loses no rare class, and still scores on unseen rows."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import semiprior as sp
from semiprior.data.block_store import Bins
from semiprior.data.options import ReadOptions
from semiprior.data.shards import OpenParquet, draw
from semiprior.io.parquet import pieces_of
from semiprior.learners.boosting import StreamedBoosting
from semiprior.learners.defaults import FitConfig
from semiprior.learners.streamed import StreamedNetwork
from semiprior.selection.splits import splits_of
from semiprior.tasks.classification import streaming
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.distributed import Processes
from semiprior.training.run import Run
from tests.datasets import read
from tests.stripes import stripes, write_folder

pytestmark = pytest.mark.usefixtures("small_limits")
TEST = stripes(1000, seed=1).dropna()


def opened(table):
    return OpenParquet.of(table, pieces_of(table))


def quick(**settings):
    return sp.SemiSupervisedClassifier(steps=10, random_state=0, **settings)


@pytest.mark.slow
def test_the_command_streams_a_folder(run, tmp_path):
    frame = stripes(6000).sort_values("y").assign(id=range(6000))
    write_folder(frame, tmp_path / "rows")
    said = run("fit rows --labels y --ignore id --steps 10 --out m --report r.html").out
    assert f"streamed all {frame.y.count():,} that have labels" in said
    model = sp.load("m")
    assert model.score(TEST, TEST.y) > 0.9 and model.verdict_.estimate > 0.85
    run("predict m rows --out p.parquet")
    assert pd.read_parquet("p.parquet").id.tolist() == [*range(6000)]
    assert "part of the table" in run("predict m rows --out rows/p.parquet", status=2).err


@pytest.mark.slow
def test_a_frame_with_rules_and_partial_labels_is_streamed_too():
    frame = stripes(6000).assign(high=lambda rows: (rows.v > 0.5).astype(int))
    frame["z"] = ((frame.y == "odd") & (frame.high == 1)).astype(object).mask(frame.y.isna())
    frame.loc[::3, "z"] = None
    rules = sp.Rules.parse("input high\nlabel y in {odd, even}\nlabel z\nz <-> y = odd and high")
    model = quick(rules=rules).fit(frame[["u", "v", "high"]], frame[["y", "z"]])
    predicted = model.predict(test := TEST.assign(high=(TEST.v > 0.5).astype(int)))
    assert model.streamed_rows_ == frame.y.count() and (predicted.y == test.y).mean() > 0.9
    assert quick(method="supervised").fit(frame[["u", "v"]], frame.y).streamed_rows_ == 0


@pytest.mark.parametrize("is_on_disk", [False, True])
def test_a_rare_class_is_kept_and_its_share_is_not_inflated(tmp_path, is_on_disk):
    frame = stripes(5000)
    frame.loc[[17, 2500, 4999], "y"], frame.loc[100:139, "y"] = "rarest", "rare"
    X, y, drawn = frame[["u", "v"]], frame.y, None
    if is_on_disk:
        drawn = draw(opened(write_folder(frame, tmp_path / "t")), ["y"], None, None, 0, Processes())
        X, y = drawn.frame[["u", "v"]], drawn.frame.y
    data, schema = read(X, y, subsample=drawn)
    held = frame.y[schema.row_summary.used_in_table[data.labelled]].to_numpy()
    weights = data.design.weights(data.labelled).numpy()
    assert (held == "rarest").sum() == 3 and 5 <= (held == "rare").sum() < 20
    assert np.average(held == "rare", weights=weights) == pytest.approx(0.009, abs=0.005)
    assert schema.row_summary.counts == (frame.y.count(), 0, frame.y.isna().sum())


def test_the_same_rows_are_drawn_however_the_files_split_them(tmp_path):
    frame = stripes(3000)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=170)
    tables = [tmp_path / "t.parquet", write_folder(frame, tmp_path / "t", files=7)]
    first, second = (draw(opened(each), ["y"], None, None, 3, Processes()).frame for each in tables)
    pd.testing.assert_frame_equal(first, second)
    assert first.u.equals(frame.u[first.index]) and 100 < len(first) < 200


@pytest.mark.parametrize("fact", ["none", "group", "time"])
@pytest.mark.parametrize("is_on_disk", [False, True])
def test_a_fold_streams_no_row_that_would_give_away_a_held_out_one(tmp_path, fact, is_on_disk):
    frame = whole = stripes(3000).assign(group=np.arange(3000) % 500, time=np.arange(3000))
    drawn = None
    if is_on_disk:
        drawn = draw(opened(write_folder(frame, tmp_path / "t")), ["y"], None, None, 0, Processes())
        frame = drawn.frame
    of_rows = {"none": {}, "group": {"groups": frame.group}, "time": {"time": frame.time}}[fact]
    data, schema = read(frame[["u", "v"]], frame.y, subsample=drawn, **of_rows)
    split = splits_of(data, Run(0))[0]
    held_out = whole.iloc[schema.row_summary.used_in_table[split.held_out]]
    allowed = {
        "none": ~whole.index.isin(held_out.index),
        "group": ~whole.group.isin(held_out.group),
        "time": whole.time < held_out.time.min(),
    }[fact] & whole.y.notna()
    with streaming(data, FitConfig(), Run(0)) as data:
        every = data.take(split.training).labelled_part.stream
        assert every.store.sizes.sum() == whole.y.count()
        seen = sum(every.block(number).weights.sum() for number in range(len(every.store.sizes)))
    assert seen == allowed.sum() if fact != "time" else 0.9 * allowed.sum() < seen <= allowed.sum()
    assert not every.store.folder.exists()


def test_a_row_that_is_not_drawn_is_checked_and_named_all_the_same(tmp_path):
    frame = stripes(3000).assign(z=False)
    frame.loc[2345, ["y", "u"]] = "odd", np.inf
    frame.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(sp.DataError, match="parquet, row 2346: `u`"):
        quick().fit(tmp_path / "t.parquet", ["y", "z"])


@pytest.mark.parametrize("rows", [2000, 8000], ids=["one block", "three blocks"])
def test_stored_trees_give_the_loss_that_they_were_grown_for(rows):
    frame, checkpoint = stripes(rows), Checkpoint(write=lambda states: None)
    data, _ = read(frame[["u", "v"]], frame.y, ReadOptions())
    with streaming(data, FitConfig(), Run(0)) as data:
        model = StreamedBoosting(rounds=200).fit(data, Run(0, checkpoint=checkpoint))
        block = data.stream.block(0)
        logits = model(torch.from_numpy(data.stream.store.bins.values(block.numbers)))
    (state,) = checkpoint.states.values()
    _, losses = json.loads(state["lightgbm"].numpy().tobytes())
    assert -block.log_likelihood(logits).mean() == pytest.approx(min(losses), rel=1e-4)
    assert min(losses) < 0.1


def test_the_trees_that_an_earlier_release_kept_are_grown_afresh():
    class Earlier(dict):
        def get(self, *_):
            return {
                "trees": torch.tensor([[0, 1]]),
                "value": torch.ones(1),
                "losses": torch.ones(1),
            }

    frame, found = stripes(1200), []
    for states in ({}, Earlier()):
        data, run = read(frame[["u", "v"]], frame.y)[0], Run(0)
        run.checkpoint.states = states
        with streaming(data, FitConfig(), run) as data:
            found.append(StreamedBoosting(rounds=20).fit(data, run)(data.x.values))
    assert torch.equal(*found)


@pytest.mark.parametrize("rows", [1200, 4000], ids=["one block", "two blocks"])
@pytest.mark.parametrize("learner", [StreamedBoosting(rounds=60), StreamedNetwork(hidden=(8,))])
def test_a_streamed_learner_resumes_to_the_same_model(monkeypatch, learner, rows):
    frame, keep, kept = stripes(rows), Checkpoint.keep, []
    monkeypatch.setattr(Checkpoint, "is_due", True)
    monkeypatch.setattr(Checkpoint, "keep", lambda *a: kept.append(a[1:]) or keep(*a))

    def logits(states):
        data, checkpoint = read(frame[["u", "v"]], frame.y)[0], Checkpoint()
        checkpoint.states |= states
        with streaming(data, FitConfig(), Run(0)) as data:
            torch.manual_seed(len(states))
            return learner.fit(data, Run(0, checkpoint=checkpoint))(data.x.values)

    whole, steps = logits({}), len(kept)
    assert torch.equal(logits(dict([kept[2]])), whole) and len(kept) < 2 * steps


def test_bins_keep_the_order_and_every_rare_value():
    random = np.random.default_rng(0)
    sample = np.stack([random.lognormal(size=5000), np.arange(5000) == 7], 1).astype(np.float32)
    bins = Bins.of(sample)
    restored = bins.values(bins.numbers(sample))
    assert (np.diff(restored[sample[:, 0].argsort(), 0]) >= 0).all()
    assert np.corrcoef(restored[:, 0], sample[:, 0])[0, 1] > 0.999
    assert (restored[:, 1] == sample[:, 1]).all()


@pytest.mark.slow
def test_under_torchrun_each_process_reads_its_own_share(tmp_path):
    class Second:
        rank, count, gathered = 1, 2, staticmethod(lambda thing: [thing])

    frame = stripes(6000)
    table = write_folder(frame, tmp_path / "t", files=16)
    pieces = draw(opened(table), ["y"], None, None, 0, Second).source.pieces
    assert [piece.path.name for piece in pieces] == [f"part-{n}.parquet" for n in range(10, 25, 2)]

    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    launch += ["--local-addr=127.0.0.1", "-m", "tests.small_limits", "fit", table]
    launch += ["--labels", "y", "--steps", "10", "--out", tmp_path / "m"]
    how = {"cwd": Path(__file__).parents[2], "env": os.environ | {"OMP_NUM_THREADS": "1"}}
    done = subprocess.run(launch, capture_output=True, text=True, timeout=280, **how)
    assert f"streamed all {frame.y.count():,}" in done.stdout, done.stderr
    assert sp.load(tmp_path / "m").score(TEST, TEST.y) > 0.9
