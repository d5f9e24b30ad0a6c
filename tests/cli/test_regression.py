"""A numeric label, from the command line."""

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import semiprior as sp
from semiprior.cli.app import main
from semiprior.data.quantities import are_quantities

RULES = """label price, deposit number
input rooms number
price >= 20000 * rooms
deposit <= 0.5 * price
"""
FIT = "fit t.csv --rules r --key id --steps 10 --out m"


def flats(rows, seed):
    """The noise grows with the area."""
    random = np.random.default_rng(seed)
    rooms, area = random.integers(1, 6, rows), random.uniform(0, 1, rows).round(3)
    price = (20000 * rooms + 90000 * area * random.uniform(0, 2, rows)).round()
    deposit = (price * np.where(area < 0.3, 0.5, random.uniform(0, 0.2, rows))).round(1)
    cells = {"rooms": rooms, "area": area, "town": random.choice(["a", "b"], rows)}
    return pd.DataFrame(
        {"id": [f"f{n}" for n in range(rows)], **cells, "price": price, "deposit": deposit}
    )


@pytest.fixture(scope="module")
def fitted_folder(tmp_path_factory):
    folder, before, table = tmp_path_factory.mktemp("flats"), Path.cwd(), flats(400, 0)
    table.loc[150:, ["price", "deposit"]] = np.nan
    os.chdir(folder)
    table.assign(price=table.price.map("${:,.0f}".format, "ignore")).to_csv("t.csv", index=False)
    flats(1000, 1).to_csv("test.csv", index=False)
    flats(1000, 1).drop(columns=["price", "deposit"]).to_csv("new.csv", index=False)
    Path("r").write_text(RULES)
    with pytest.raises(SystemExit, match="0"):
        main([*FIT.split(), "--report", "r.html"])
    os.chdir(before)
    return folder


@pytest.fixture
def here(run, fitted_folder, monkeypatch):
    monkeypatch.chdir(fitted_folder)


@pytest.mark.slow
@pytest.mark.usefixtures("here")
class TestAFittedModel:
    def test_predictions_and_their_intervals_obey_the_rules_and_cover(self, run):
        run("predict m new.csv --coverage 0.9 --out p.csv")
        found, truth = pd.read_csv("p.csv"), flats(1000, 1)
        for form in ("{}", "low({})", "high({})"):
            price, deposit = (found[form.format(name)] for name in ("price", "deposit"))
            assert (price >= 20000 * truth.rooms - 1e-6).all()
            assert deposit.between(0, price / 2 + 1e-6).all()
        ends = {
            x: (found[f"low({x})"] - 1e-6, found[f"high({x})"] + 1e-6) for x in truth.columns[-2:]
        }
        is_covered = truth.price.between(*ends["price"]) & truth.deposit.between(*ends["deposit"])
        assert 0.86 < is_covered.mean() < 0.97
        widths = found["high(price)"] - found["low(price)"]
        assert widths[truth.area > 0.7].mean() > 1.5 * widths[truth.area < 0.3].mean()
        assert (
            "at least 200 held-out" in run("predict m new.csv --coverage 0.99 --out p.csv", 2).err
        )

    def test_a_filled_label_is_kept_and_bounds_the_other(self, run):
        Path("some.csv").write_text("id,rooms,area,town,deposit\nx,1,0.1,a,90000\n")
        run("predict m some.csv --out p.csv")
        assert pd.read_csv("p.csv").iloc[0].tolist() == ["x", 180000, 90000]
        Path("some.csv").write_text("id,rooms,area,town,price\nx,3,0.1,a,100\n")
        assert "r:3: price >= 20000" in run("predict m some.csv --out p.csv", status=2).err

    def test_the_verdict_foretells_what_evaluate_finds(self, run):
        scores, model = (
            json.loads(run("evaluate m test.csv --json --wrong w.csv").out),
            sp.load("m"),
        )
        verdict, truth = model.verdict_, flats(1000, 1)
        assert scores["r2"] == pytest.approx(verdict.estimate, abs=3 * verdict.estimate_error)
        for each in verdict.absolute_errors:
            error = (model.predict(truth) - truth)[each.target].abs().mean()
            assert scores["mae"][each.target] == pytest.approx(error)
            assert error == pytest.approx(each.estimate, abs=3 * each.estimate_error)
        assert "without" in str(verdict).partition("Mean absolute error of `price`")[2]
        assert len(pd.read_csv("w.csv")) == 100
        assert "How far off is it?" in Path("r.html").read_text()
        assert model.feature_importances_.direction["rooms"].endswith("rises")

    def test_contributions_add_up_to_the_prediction(self, run):
        story = json.loads(run("explain m new.csv --key f3 --of price --json").out)
        effects = {each["column"]: each["effect"] for each in story["contributions"]}
        predicted = sp.load("m").predict(flats(1000, 1)).price[3]
        assert story["baseline"] + sum(effects.values()) == pytest.approx(predicted)
        assert "in all" in run("explain m new.csv --row 1").out
        flats(3, 1).iloc[:, :4].to_csv("three.csv", index=False)
        run("predict m three.csv --reasons 1 --out p.csv")
        assert pd.read_csv("p.csv")["reason_1(price)"].str.match("rooms|area").all()

    def test_the_export_gives_the_same_numbers(self, run):
        run("export m --out m.onnx")
        rows = flats(300, 2).astype({"rooms": float})
        rows.loc[:20, "rooms"], rows.loc[21:40, "rooms"] = np.nan, 40
        columns = {
            name: rows[name].to_numpy(object if name == "town" else float)
            for name in rows.columns[1:4]
        }
        found = onnxruntime.InferenceSession("m.onnx").run(["price", "deposit"], columns)
        np.testing.assert_allclose(np.transpose(found), sp.load("m").predict(rows), 1e-5, 0.1)

    def test_drift_is_found_and_voids_the_intervals(self, run):
        assert "No shift" in run("drift m new.csv").out
        flats(1000, 1).query("area > 0.7").iloc[:, :4].to_csv("large.csv", index=False)
        assert json.loads(run("drift m large.csv --json").out)["columns"][0]["name"] == "area"
        assert "no guarantee" in run("predict m large.csv --coverage 0.9 --out p.csv", 2).err

    def test_suggestions_name_a_slip_and_make_a_sheet(self, run):
        table = pd.read_csv("t.csv")
        table.loc[7, "price"] = "$9,000,000"
        table.to_csv("slip.csv", index=False)
        assert json.loads(run("suggest m slip.csv --json").out)["check"][0]["ids"] == {"id": "f7"}
        assert "is far from the expected" in run("suggest m slip.csv").out
        run("suggest m t.csv --count 9 --out sheet.csv")
        assert (pd.read_csv("sheet.csv").id.str[1:].astype(int) >= 150).sum() == 9

    def test_what_is_for_classes_is_refused(self, run):
        assert "takes no --probabilities" in run("predict m new.csv --probabilities --out p", 2).err
        assert "takes no --metric" in run(f"{FIT}2 --metric f1", status=2).err
        assert "takes a classifier" in run("shares m new.csv", status=2).err
        assert "takes classes" in run("compare t.csv --labels price", status=2).err
        assert "0 break them" in run("rules check r --data t.csv").out


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([1, 2, 3, 4, 5] * 20, None, False),
        (range(10), None, False),
        ([*range(77)] * 3, None, False),
        (["1.1", "1.2", "2.1"] * 9, None, False),
        ([1, 2, 3, 4, 5] * 20, "number", True),
        ([n * n for n in range(3, 50)], None, True),
        ([n * n for n in range(3, 50)], "category", False),
        (["1,200", "3,450", "980", "2,210", "7,000", "15,300"], None, True),
        ([0.5, 1.5] * 9, None, True),
    ],
)
def test_quantities_are_told_from_classes(cells, kind, expected):
    assert are_quantities(pd.DataFrame({"y": cells}), {"y": kind}) == expected


@pytest.mark.slow
def test_groups_weights_and_time_shape_the_verdict(run):
    """Each shop has its own level, which its columns give away but do not explain."""
    random = np.random.default_rng(0)
    shops = pd.DataFrame(random.normal(size=(30, 3)), columns=["u", "v", "sales"]).rename_axis(
        "shop"
    )
    table = shops.loc[np.arange(150) % 30].reset_index().assign(day=np.arange(150), w=1)
    table[["u", "v", "sales"]] += random.normal(0, 0.02, (150, 3))
    table.loc[::7, ["sales", "w"]] = 1e6, 0
    table.to_csv("t.csv", index=False)
    fit = "fit t.csv --labels sales --row-weights w --steps 5 --out m"
    assert "Read `sales` as numbers" in run(f"{fit} --group shop --ignore day").out
    assert sp.load("m").verdict_.estimate < 0.3
    assert "from earlier rows alone" in run(f"{fit} --time day --ignore shop").out
    assert sp.load("m").verdict_.estimate > 0.7
