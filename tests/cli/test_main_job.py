import json
import re
from pathlib import Path

import pandas as pd
import pytest

import semiprior as sp
from tests.animals import LABELS, RULES, animals


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.mark.slow
def test_two_commands_give_valid_predictions_spelt_like_the_table(run, folder):
    fitted = run("fit few.csv --rules a.rules --ignore id --out new.model")
    assert "90 rows: 15 labelled, 0 partly labelled, 75 unlabelled" in fitted.out
    (folder / "a.rules").unlink()
    truth = read("test.csv")
    truth.drop(columns=LABELS).iloc[:, ::-1].to_parquet("new.parquet")
    run("predict new.model new.parquet --out p.csv --probabilities")
    predicted = read("p.csv")
    assert list(predicted) == [
        *["id", *LABELS, "confidence"],
        *["P(kind=bird)", "P(kind=None)", "P(kind=007)", "P(flies)", "P(swims)"],
    ]
    assert predicted[["id", *LABELS]].equals(truth[["id", *LABELS]])
    numbers = predicted.iloc[:, 4:].astype(float)
    assert numbers["P(kind=bird)"].to_numpy() == pytest.approx(numbers["P(flies)"], abs=1e-5)
    assert numbers["confidence"].to_numpy() == pytest.approx(
        numbers.iloc[:, 1:4].max(axis=1), abs=1e-5
    )


def test_labels_filled_in_are_kept_and_inform_the_others(run, folder):
    frame = animals(3, 0).assign(flies="yes")
    frame.to_csv("partly.csv", index=False)
    run("predict m partly.csv --out p.csv")
    assert read("p.csv")[["kind", "confidence"]].values.tolist() == [["bird", "1.0"]] * 3


def test_evaluate_hides_the_labels(run, folder):
    frame = read("test.csv")
    frame.loc[frame.kind == "None", ["kind", "flies"]] = ["bird", "Yes"]
    frame.to_csv("wrong.csv", index=False)
    scores = json.loads(run("evaluate m wrong.csv --json").out)
    assert (scores["rows"], scores["valid"], scores["labels"]["swims"]) == (30, 1, 1)
    assert scores["accuracy"] == pytest.approx(2 / 3)
    assert "66.7%" in run("evaluate m wrong.csv").out


def test_labels_without_rules(run, folder):
    names = {"kind": "y[0,0]", "flies": "y[0,1]", "swims": "confidence"}
    animals(30).rename(columns=names).replace("007", "-1").to_csv("t.csv", index=False)
    run("fit t.csv --labels y[0,0],y[*,1] --labels conf* --ignore id --method supervised --out n")
    run("predict n test.csv --out p.csv")
    assert list(read("p.csv")) == ["id", *names.values(), "confidence_"]
    assert read("p.csv")["y[0,0]"].tolist() == ["bird", "None", "-1"] * 10


def edited(row, **cells):
    frame = animals(90, 15)
    for name, cell in cells.items():
        frame[name] = frame[name].astype(object)
        frame.loc[row, name] = cell
    return frame


@pytest.mark.parametrize(
    ("frame", "rules", "message"),
    [
        (animals(90, 15), RULES + "flies\nkind = None", "nothing satisfies"),
        (edited(4, kind="brid"), RULES, r"row 5 \(line 6\): `brid` .* Did you mean `bird`"),
        (
            edited(3, flies="No"),
            RULES,
            r"row 4 \(line 5\): the labels break .*\n.*a.rules:4: flies",
        ),
        (
            edited(20, kind=None, flies="yes", swims="no", wet="yes"),
            RULES,
            r"row 21 .*together:\n.*a.rules:4.*\n.*a.rules:5",
        ),
        (edited(40, wet="yes"), RULES + "not wet", "inputs allow no valid label"),
        (animals(90, 15).rename(columns={"flies": "flys"}), RULES, "`flies`.*Did you mean `flys`"),
        (animals(90, 15).drop(columns="wet"), RULES, "no column is called `wet`"),
        (animals(90, 0), RULES, "no row is labelled"),
        (animals(0), RULES, "no rows"),
        (edited(7, size="1.2.3"), RULES, r"row 8 \(line 9\): `size` holds numbers"),
    ],
)
def test_fit_refuses_bad_input_and_keeps_the_old_model(run, folder, frame, rules, message):
    frame.to_csv("bad.csv", index=False)
    (folder / "a.rules").write_text(rules)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert re.search(message, run("fit bad.csv --rules a.rules --ignore id --out m", status=2).err)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit few.csv --out n", "--rules FILE or --labels"),
        ("fit none.csv --rules a.rules --out n", "none.csv: No such file"),
        ("fit few.csv --rules none.rules --out n", "none.rules: cannot read"),
        ("fit few.csv --rules a.rules --out few.csv", "also an input"),
        ("fit few.csv --rules a.rules --out no/n", "does not exist"),
        ("fit few.csv --rules a.rules --ignore idd --out n", "Did you mean `id`"),
        ("fit few.csv --rules a.rules --ignore wet --out n", "a label or an input"),
        ("fit few.csv --rules a.rules --method supervized --out n", "Did you mean `supervised`"),
        ("predict few.csv test.csv --out n", "no semiprior model"),
        ("predict m m --out n", "not UTF-8"),
    ],
)
def test_mistaken_arguments(run, folder, line, message):
    assert message in run(line, status=2).err
    assert not (folder / "n").exists()


def test_predict_names_a_missing_feature_and_keeps_the_old_output(run, folder):
    (folder / "p.csv").write_text("old")
    read("test.csv").drop(columns="size").to_csv("t.csv", index=False)
    assert "t.csv: no column is called `size`" in run("predict m t.csv --out p.csv", status=2).err
    assert (folder / "p.csv").read_text() == "old"


@pytest.mark.slow
def test_skipping_labels_that_break_the_rules(run, folder):
    frame = edited(3, flies="No")
    frame.loc[4, "kind"] = "brid"
    frame.to_csv("bad.csv", index=False)
    outcome = run(
        "fit bad.csv --rules a.rules --ignore id --skip-invalid --method supervised --out n"
    )
    assert "13 labelled, 1 partly labelled" in outcome.out and "rules: 2 rows" in outcome.out
    assert "row 4 (line 5), row 5 (line 6)" in outcome.err


def test_a_row_whose_inputs_allow_nothing_is_named_or_left_empty(run, folder):
    (folder / "b.rules").write_text("input a, b\nlabel y\na -> y\nb -> not y")
    (folder / "t.csv").write_text("a,b,y\n1,0,1\n0,1,0\n")
    (folder / "new.csv").write_text("a,b\n1,0\n1,1\n,1\n")
    run("fit t.csv --rules b.rules --method supervised --out n")
    assert (
        "row 2 (line 3): the inputs allow no" in run("predict n new.csv --out p.csv", status=2).err
    )
    assert "row 2" in run("predict n new.csv --out p.csv --skip-invalid").err
    assert read("p.csv").values.tolist() == [["1", "1.0"], ["", "0.0"], ["0", "1.0"]]


@pytest.mark.slow
def test_demo(run, tmp_path, words_alone):
    shown = run("demo")
    names, everything = re.findall(r"(?:names|above) +([\d.]+)%", shown.out)
    assert float(names) < float(everything)
    assert re.search(r'least trusted rule.*"please"', shown.out)
    scores = re.findall(r"([\d.]+)% +([\d.]+)%", shown.out)
    labels, unlabelled, rules, both = (float(right) for right, _ in scores)
    assert labels < unlabelled <= both and labels < rules < both
    bars = {*re.findall(r"Training(?: \w+)*", shown.err)}  # a slow one is printed again
    assert bars == {"Training two models", "Training four models"}
    assert len(scores) == 4 and [valid for _, valid in scores[2:]] == ["100.0", "100.0"]
    assert (
        "Rows that break the rules: 0 of 1,297"
        in run("rules check semiprior-demo/digits.rules --data semiprior-demo/few_labels.csv").out
    )
    (tmp_path / "semiprior-demo/digits.rules").write_text("label mine")
    assert "differs" in run("demo", status=2).err


def test_python_reads_a_path_as_the_command_does(run, folder):
    text = Path("few.csv").read_text().replace("kind", " Kind ", 1)
    Path("t.csv").write_text(text)
    run("fit t.csv --rules a.rules --ignore id --method supervised --steps 5 --out m")
    model = sp.SemiSupervisedClassifier("a.rules", "supervised", ignore="id", steps=5)
    model.set_params(random_state=0).fit("t.csv")
    rows = sp.read_table("test.csv")
    assert model.logits(rows).equal(sp.load("m").logits(rows))
