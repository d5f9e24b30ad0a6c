"""How a column of numbers is read. A warning that no test expects is a failure."""

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from semiprior.features.categories import Category

pytestmark = pytest.mark.filterwarnings("error")
NAN = np.nan
MANY = [str(number) for number in range(20, 50)]


@pytest.mark.parametrize(
    ("cells", "numbers", "words"),
    [
        (["00", "07", "59"], [0, 7, 59], "numbers"),
        (["44 kg", "5.5kg", "0", ""], [44, 5.5, 0, NAN], "numbers in kg"),
        (["1 220 €", "9,5 €", "-3 €"], [1220, 9.5, -3], "numbers in €, as in 1.234,5"),
        (["₹410", "₹1,20,000.50", "12"], [410, 120000.5, 12], "numbers in ₹, as in 1,234.5"),
        (["5%", "10%", "5%", "0"], [5, 10, 5, 0], "numbers in %"),
        (["$5", "-$6", "($7.50)", "$-8"], [5, -6, -7.5, -8], "numbers in $"),
        (["EUR 5", "6 EUR"], [5, 6], "numbers in EUR"),
        (["1 year", "2 years", "3 Years"], [1, 2, 3], "numbers in year"),
        (["−7", "1'200.5", "1e3", "12-"], [-7, 1200.5, 1000, -12], "numbers"),
        (["1", "unknown", "NaN", "n/a", "-", "\\N", "2"], [1, *[NAN] * 5, 2], "numbers"),
        (["yes", "No", "NA"], [1, 0, NAN], "numbers"),
        (["007", "123", "007"], None, None),
        (["1st", "2nd", "1st"], None, None),
        (["2", "4", "5more", "2"], None, None),
        (["0", "1", "3+", "0"], None, None),
        (["yes", "no", "unknown", "no"], None, None),
    ],
)
def test_spellings(table, feature, cells, numbers, words):
    found = feature(frame := table(cells))
    if numbers is None:
        assert isinstance(found, Category)
    else:
        np.testing.assert_array_equal(found.values(frame), numbers)
        assert str(found) == words


@pytest.mark.parametrize(
    ("odd", "number", "message"),
    [("<8", 8, "bounds such as `<8`"), ("not measured", NAN, "`not measured` will count as a gap")],
)
def test_words_and_bounds_among_numbers_are_said(table, feature, odd, number, message):
    with pytest.warns(UserWarning, match=f"{message}.*--read-as x=category"):
        found = feature(frame := table([odd] * 9 + MANY * 2))
    np.testing.assert_array_equal(found.values(frame), [number] * 9 + list(range(20, 50)) * 2)
    assert isinstance(feature(frame, "category"), Category)


def test_an_error_of_a_spreadsheet_is_a_gap_that_is_said(table, feature):
    with pytest.warns(UserWarning, match="row 2.*#DIV/0!"):
        frame = table(["1", "#DIV/0!", "3"])
        np.testing.assert_array_equal(feature(frame).values(frame), [1, NAN, 3])


def test_mixed_units_are_no_numbers(table, feature):
    frame = table([f"{n} kg" for n in MANY] * 2 + [f"{n} lb" for n in MANY] * 2)
    with pytest.warns(UserWarning, match="`20 lb` among numbers such as `20 kg`"):
        assert isinstance(feature(frame), Category)


@pytest.mark.parametrize("stray", ["about 5", "12 lb", "10k", "inf", "1e999"])
def test_one_stray_cell_is_refused(table, feature, stray):
    with pytest.raises(sp.DataError, match=f"row 31.*`x` holds numbers.*`{stray}`"):
        feature(table([*MANY, stray]))


@pytest.mark.parametrize(("fitted", "new"), [("5 kg", "5 lb"), ("5", "5 kg"), ("5%", "0.05")])
def test_another_unit_than_that_of_training_is_refused(table, feature, fitted, new):
    with pytest.raises(sp.DataError, match=f"`{new}`"):
        feature(table([fitted])).values(table([new]))


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize(("beside", "number"), [("1.234,5", 7500), ("12,5", 7500), ("3.25", 7.5)])
def test_what_training_decided_holds(table, feature, separator, beside, number):
    found = feature(frame := table(["7.500", beside], separator))
    assert found.values(frame)[0] == found.values(table(["7.500"], separator))[0] == number


def test_a_table_that_gainsays_training_is_refused_where_it_matters(table, feature):
    found = feature(table(["7.500", "3.25"], ";"))
    assert found.values(table(["1,5", "12,345"], ";")).tolist() == [1.5, 12.345]
    with pytest.raises(sp.DataError, match=r"row 1.*`7\.500` in `x`"):
        found.values(table(["7.500", "1,5"], ";"))


def test_other_columns_settle_a_doubt(table, feature):
    for beside, number in [("0,5", 7500), ("0.5", 7.5)]:
        frame = table(["7.500", "950"], ";", price=[beside, "2"])
        assert feature(frame).values(frame).tolist() == [number, 950]


def test_a_doubt_that_nothing_settles(table, feature):
    frame = table(["7.500", "950"], ";")
    with pytest.raises(sp.DataError, match=r"`7\.500` in `x`.*--read-as x=decimal-point"):
        feature(frame)
    assert feature(frame, "decimal-comma").values(frame).tolist() == [7500, 950]
    assert feature(frame, "decimal-point").values(frame).tolist() == [7.5, 950]
    with pytest.warns(UserWarning, match="taken as 55000"):
        assert feature(table(["55,000", "65,000"])).mean == 60_000


def test_the_decision_survives_read_table_and_the_model_file(tmp_path):
    def read(*cells):
        lines = [f"{cell};{'ab'[at % 2]}\n" for at, cell in enumerate(cells)]
        (tmp_path / "t.csv").write_text("x;y\n" + "".join(lines))
        return sp.read_table(tmp_path / "t.csv")

    train = read("7.500", "1,5", "8.000", "2,5")
    model = sp.SemiSupervisedClassifier(method="supervised", steps=2).fit(train[["x"]], train.y)
    model.save(tmp_path / "m")
    right = model.encoded(pd.DataFrame({"x": [7500.0]}))[0]
    for rows in (read("7.500"), read("7.500", "0,5"), read("7500,0")):
        assert sp.load(tmp_path / "m").encoded(rows)[0].equal(right)


def test_the_rules_read_a_number_as_the_learners_do():
    rules = sp.Rules.parse("label heavy\ninput weight number\nweight > 1000 <-> heavy")
    cells = ["1.200,5 kg", "7.500 kg", "900 kg", "NaN", "n/a", "-"]
    assert rules.encode(pd.DataFrame({"weight": cells}))[:, 1].tolist() == [1, 1, 0, -1, -1, -1]
    model = sp.SemiSupervisedClassifier(rules, "supervised", steps=2)
    model.fit(pd.DataFrame({"weight": cells}), [1, 1, 0, 0, 0, 0])
    assert model.predict(pd.DataFrame({"weight": ["1.001 kg", "999"]})).tolist() == [1, 0]
    with pytest.raises(sp.DataError, match="`<8` is a bound"):
        model.fit(pd.DataFrame({"weight": ["<8", "9"]}), [0, 0])
