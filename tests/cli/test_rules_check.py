import json

import pytest

from tests.animals import animals

TEXT = """label a, b, c, d, x[1..12]
label k in {p, q, r}
a -> b
b -> c
a -> c
k = r -> d
not d
x[1] or d
b -> c
soft 0.9: a
"""


@pytest.mark.parametrize("options", ["", "--compile-megabytes 1"])
def test_findings(run, tmp_path, options):
    (tmp_path / "f.rules").write_text(TEXT)
    found = json.loads(run(f"rules check f.rules --json {options}").out)
    exact = ("circuit", 4 * 2 * 2**11)
    assert (found["evaluator"], found["count"]) == (("blocks", None) if options else exact)
    assert found["forced"] == {"d": False, "x[1]": True}
    assert found["impossible"] == {"d": [True], "x[1]": [False], "k": ["r"]}
    assert [entry["line"] for entry in found["implied"]] == [5, 9]
    text = run(f"rules check f.rules {options}").out
    assert "Impossible: d = yes, k = r" in text and "line 5: a -> c" in text
    assert ("approximate" in text) == bool(options)


def test_rows_that_break_rules(run, folder):
    frame = animals(30, 20)
    frame.loc[[0, 3], "flies"] = "no"
    frame.loc[4, "kind"] = "brid"
    frame.loc[25, ["wet", "flies", "swims"]] = ["yes", "yes", "no"]
    frame.to_csv("t.csv", index=False)
    found = json.loads(run("rules check a.rules --data t.csv --json").out)["data"]
    assert (found["labelled_rows"], found["invalid_rows"]) == (21, 4)
    assert [(b["line"], b["rows"]) for b in found["broken"]] == [
        (4, [1, 4]),
        (None, [5]),
        (None, [26]),
    ]
    assert "2 rows: row 1 (line 2), row 4 (line 5)" in run("rules check a.rules --data t.csv").out


def test_a_count_of_thousands_of_digits(run, tmp_path):
    (tmp_path / "f.rules").write_text("label x[1..20000]")
    assert "about 3.98e6020" in run("rules check f.rules").out
    assert json.loads(run("rules check f.rules --json").out)["count"] == 2**20000


def test_an_answer_is_kept_until_the_file_or_its_table_changes(run, tmp_path, monkeypatch):
    (tmp_path / "a.rules").write_text('label a, b\nallow rows of "t.csv"\n')
    (tmp_path / "t.csv").write_text("a,b\n0,0\n1,1\n")
    first = run("rules check a.rules").out
    with monkeypatch.context() as patched:
        patched.setattr("semiprior.rules.Rules.load", None)
        assert run("rules check a.rules").out == first and "Valid labels: 2" in first
    (tmp_path / "t.csv").write_text("a,b\n0,0\n1,1\n0,1\n")
    assert "Valid labels: 3" in run("rules check a.rules").out
    (tmp_path / "a.rules").write_text("label a, b\n")
    assert "Valid labels: 4" in run("rules check a.rules").out
