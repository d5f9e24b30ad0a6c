import pandas as pd
import pytest
import xlsxwriter

import semiprior as sp
from semiprior.tables import parquet
from semiprior.tables.reading import TableFile
from semiprior.tables.writing import write_table

FEATURES = "@attribute x numeric\n@attribute 'the coat' {fur,'wet, cold'}\n"
FLAGS = "@attribute a {0,1}\n@attribute b {0,1}\n"


def saved(path, text):
    path.write_text(text)
    return path


def cells(frame):
    return frame.astype(object).fillna("").values.tolist()


def workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def test_dense_and_sparse_arff_are_the_same_table(tmp_path):
    header = f"% a comment\n@RELATION r\n{FEATURES}{FLAGS}@DATA\n"
    dense = saved(tmp_path / "d.arff", header + "1.5,'wet, cold',1,0\n0,fur,?,1\n")
    sparse = saved(tmp_path / "s.arff", header + "{0 1.5, 1 'wet, cold', 2 1}\n{2 ?, 3 1}\n")
    for path in (dense, sparse):
        assert list(sp.read_table(path)) == ["x", "the coat", "a", "b"]
        assert cells(sp.read_table(path)) == [["1.5", "wet, cold", "1", "0"], ["0", "fur", "", "1"]]


def test_meka_and_mulan_name_their_labels(tmp_path):
    meka = saved(tmp_path / "m.arff", f"@relation 'r: -C 1'\n{FLAGS}{FEATURES}@data\n")
    assert TableFile(meka).declared_labels().names == ["a"]
    mulan = saved(tmp_path / "u-train.arff", f"@relation r\n{FEATURES}{FLAGS}@data\n")
    assert TableFile(mulan).declared_labels().names == ["a", "b"]
    saved(
        tmp_path / "u.xml", '<labels xmlns="x"><label name="b"><label name="a"/></label></labels>'
    )
    assert ("b", "a") in TableFile(mulan).declared_labels().edges


def test_a_clus_file_needs_no_rules(run, tmp_path):
    rows = "".join(f"{x},{'1/1' if x < 0 else '2@1' if x < 10 else '?'}\n" for x in range(-10, 20))
    header = "@relation r\n@attribute x numeric\n@attribute class hierarchical 1,1/1,1/2,2\n@data\n"
    path = saved(tmp_path / "c.arff", header + rows)
    assert cells(sp.read_table(path).iloc[[0, 10], 1:].astype(int)) == [[1, 1, 0, 0], [1, 0, 0, 1]]
    run("fit c.arff --out m --method supervised --steps 30")
    run("predict m c.arff --out p.csv")
    predicted = pd.read_csv("p.csv")
    assert len(predicted) == 30 and (predicted["1/1"] <= predicted["1"]).all()
    assert not sp.load("m").rules_.holds(predicted.assign(**{"1": 0, "1/1": 1})).any()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,fur,1\n", r"t\.arff:7: the row has 3 values, not 4"),
        ("1,wool,1,0\n", r"t\.arff:7: `the coat` declares no value `wool`"),
        ("{9 1}\n", "not an attribute's position"),
        ("", "no rows"),
    ],
)
def test_broken_arff(tmp_path, rows, message):
    with pytest.raises(sp.DataError, match=message):
        sp.read_table(saved(tmp_path / "t.arff", f"@relation r\n{FEATURES}{FLAGS}@data\n{rows}"))


def test_a_workbook_with_a_title_and_a_page_of_notes(tmp_path):
    rows = [["Survey"], [], ["x", "code", "n"], [1.5, "007", 12], [], [-2, " None ", None]]
    path = workbook(tmp_path / "t.xlsx", {"Notes": [["About"]], "Data": rows})
    assert cells(sp.read_table(path)) == [["1.5", "007", "12"], ["-2", "None", ""]]


def test_two_tables_in_a_workbook_need_a_choice(tmp_path):
    sheets = {name: [["x", "y"], [1, name]] for name in ("May", "June")}
    path = workbook(tmp_path / "t.xlsx", sheets)
    with pytest.raises(sp.DataError, match="--sheet"):
        sp.read_table(path)
    assert cells(sp.read_table(path, sheet="June")) == [["1", "June"]]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    frame = pd.DataFrame({"code": ["007", "None", "=1+1"], "note": ["a, b", None, "é"]})
    write_table([frame[:1], frame[1:]], tmp_path / f"t.{suffix}")
    assert cells(sp.read_table(tmp_path / f"t.{suffix}")) == cells(frame)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes("é,b\nü,2\n".encode(encoding))
    assert sp.read_table(tmp_path / "t.csv", encoding=encoding).to_dict("list")["é"] == ["ü"]


def test_parquet_comes_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_CELLS_AT_ONCE", 20)
    pd.DataFrame({"a": range(25), "b": 1.0}).to_parquet(tmp_path / "t.parquet")
    batches = list(TableFile(tmp_path / "t.parquet").batches())
    assert [len(batch) for batch in batches] == [10, 10, 5]
    assert pd.concat(batches).a.to_dict() == {row: row for row in range(25)}
