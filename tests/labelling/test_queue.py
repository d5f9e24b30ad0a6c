"""The labelling loop, without its page."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import semiprior as sp
from semiprior.cli.fit_options import FitOptions
from semiprior.labelling.pool import Pool
from semiprior.labelling.setup import labelling_loop
from semiprior.labelling.view import View

RULES = """
label kind in {bird, fish, "=cat"}
label flies, swims
input wet
flies -> kind = bird
kind = fish -> swims
wet -> swims
"""


@pytest.fixture
def table(run):
    points = np.random.default_rng(0).normal(size=(400, 2)).round(4)
    table = pd.DataFrame(points, columns=["u", "v"]).assign(wet=np.arange(400) % 3 == 0)
    table.to_csv("t.csv", index=False)
    Path("r").write_text(RULES)
    return table


def loop(**options):
    estimator, source = FitOptions(steps=10, **options).classifier(
        Path("t.csv"), "auto", to_label=True
    )
    return labelling_loop(estimator, source, Path("a.csv"))


def key_of(queue):
    return queue.pool.keys[queue.question().row]


def label_by_sign(queue, table, count):
    for _ in range(count):
        side = "=right" if table.u[queue.question().row] > 0 else "left"
        assert queue.answer(key_of(queue), {"side": side})


@pytest.mark.parametrize("is_wet", [False, True])
def test_the_options_lead_to_every_valid_answer_and_to_no_other(table, is_wet):
    choices, row = loop(rules=Path("r"))[0].choices, int(not is_wet)

    def reached(labels):
        found, options = choices.narrowed(row, labels)
        own = {(found["kind"], int(found["flies"]), int(found["swims"]))} if not options else set()
        return own.union(*(reached(found | each.labels) for each in options))

    assert reached({}) == {
        (kind, flies, swims)
        for kind, flies, swims in itertools.product(["bird", "fish", "=cat"], [0, 1], [0, 1])
        if (kind == "bird" or not flies) and (swims or (kind != "fish" and not is_wet))
    }
    with pytest.raises(sp.DataError, match="allow no such"):
        choices.narrowed(row, {"kind": "fish", "flies": "1"})


def test_answers_outlast_a_restart_and_can_then_be_undone(table):
    queue = loop(labels=["side"])[0]
    label_by_sign(queue, table, 5)
    queue.skip(skipped := key_of(queue))
    before, last = Path("a.csv").read_bytes(), key_of(queue)
    assert queue.answer(last, {"side": " LEFT "}) and queue.file.answers()[-1].labels == {
        "side": "left"
    }
    again = loop(labels=["side"])[0]
    assert (
        again.file.answers() == queue.file.answers() and key_of(again) == key_of(queue) != skipped
    )
    with pytest.raises(sp.DataError, match="nothing was undone"):
        again.undo(skipped)
    again.undo(last)
    assert Path("a.csv").read_bytes() == before and key_of(again) == last


def test_what_someone_adds_to_the_file_meanwhile_stays(table):
    queue = loop(labels=["side"])[0]
    label_by_sign(queue, table, 2)
    pd.read_csv("a.csv").assign(note="a,\nb").to_csv("a.csv", index=False, encoding="utf-8-sig")
    label_by_sign(queue, table, 1)
    assert pd.read_csv("a.csv").note.fillna("").tolist() == ["a,\nb", "a,\nb", ""]
    Path("a.csv").write_text(foreign := "name;age\nx;3\n")
    with pytest.raises(sp.DataError, match="answers cannot be added"):
        label_by_sign(queue, table, 1)
    assert Path("a.csv").read_text() == foreign


def test_lists_of_labels_are_written_as_the_table_has_them(table):
    table.assign(tags=["a;b", "b", "a", "c;a", *[None] * 396]).to_csv("t.csv", index=False)
    queue, trainer = loop(labels=["tags"])
    key = key_of(queue)
    assert not queue.answer(key, {"a": "1", "c": "1"})
    found, options = queue.options({"a": "1", "c": "1"})
    assert [each.text for each in options] == ["none of the others", "b"]
    assert queue.answer(key, found | options[0].labels)
    assert pd.read_csv("a.csv").tags.tolist() == ["a;c"]
    labels = trainer.labelled(queue.file.table()).y[queue.pool.keys == key]
    assert labels.to_numpy().tolist() == [[1, 0, 1]]


@pytest.mark.slow
def test_the_saved_model_is_that_of_fit_and_only_random_rows_score_it(run, table):
    queue, trainer = loop(labels=["side"])
    for count in (0, 30, 45):
        label_by_sign(queue, table, count)
        queue.status = trainer.refit(queue.file.table())
    assert queue.status.verdict.rows == 25 == (pd.read_csv("a.csv").picked == "random").sum()
    assert [point.labels for point in queue.status.curve] == [30, 75]
    assert queue.status.curve[-1].score == pytest.approx(queue.status.verdict.estimate)
    for _ in range(6):
        is_proposed = [each.probability is not None for each in queue.options({})[1]]
        assert any(is_proposed) != queue.question().is_random
        queue.skip(key_of(queue))
    trainer.save(Path("saved"), None)
    run("fit t.csv --labels side --labels-from a.csv --steps 10 --out fitted")
    assert sp.load("saved").logits(table).equal(sp.load("fitted").logits(table))
    restarted = loop(labels=["side"])[1]
    restarted.refit(queue.file.table())
    assert [point.labels for point in restarted.fill_curve().curve] == [40, 75]


def test_random_rows_are_a_fair_sample_whatever_else_was_chosen():
    """Earlier rounds took the largest values, and half of the table is copies of one row."""
    values = pd.DataFrame({"x": np.r_[np.arange(1, 301), [0] * 300]})
    largest, drawn = lambda among, count: np.argsort(-values.x.to_numpy()[among])[:count], []
    for seed in range(100):
        pool, labels = Pool.of(values, None, seed), pd.DataFrame({"y": [None] * 600})
        first = pool.sheet(largest, 150, labels)
        labels.loc[values.x.isin(first.x), "y"] = "done"
        second = pool.sheet(largest, 60, labels)
        assert not second.x.duplicated().any()
        drawn += second.x[second.picked == "random"].tolist()
    assert np.mean(drawn) == pytest.approx(150, abs=6)


def test_only_a_picture_is_served_as_one(run):
    Image.new("RGB", (2000, 1000), "red").save("red.png")
    Path("secret.png").write_text("<svg onload=alert(1)>")
    pd.DataFrame({"file": ["red.png", "secret.png"]}).to_csv("t.csv", index=False)
    view = View(loop(labels=["y"], image=["file"])[0], [], ["file"])
    Path("served.jpg").write_bytes(view.picture(0, 0))
    assert Image.open("served.jpg").size == (900, 450)
    with pytest.raises(sp.DataError, match="not a readable image"):
        view.picture(1, 0)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--labels-to t.csv", "also an input"),
        ("--labels-to a.xlsx", "ends in .csv"),
        ("--labels-to a.csv --out a.csv", "a file of its own"),
        ("--labels-to a.csv --sampling positives", "its own random rows"),
        ("--labels-to strange.csv", "that t.csv lacks: `r0`"),
    ],
)
def test_mistakes_are_refused_before_the_page_opens(run, table, more, message):
    Path("strange.csv").write_text("row_key,side,picked\nr0,left,random\n")
    assert message in run(f"label t.csv --labels side {more}", status=2).err
