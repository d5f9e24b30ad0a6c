from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow.parquet
import pytest
import xlsxwriter

import semiprior as sp
from semiprior.io import records
from semiprior.io.reading import TableFile
from semiprior.io.writing import write_table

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
    monkeypatch.setattr(records, "CELLS_AT_ONCE", 10)
    monkeypatch.setattr(records, "FEWEST_ROWS", 1)
    pd.DataFrame({"a": range(25), "b": 1.0}).to_parquet(tmp_path / "t.parquet")
    batches = list(TableFile(tmp_path / "t.parquet").batches())
    assert [len(batch) for batch in batches] == [10, 10, 5]
    assert pd.concat(batches).a.to_dict() == {row: row for row in range(25)}


@pytest.mark.parametrize(
    "row",
    [
        "1.5,'wet, cold',1,0, {1}",
        "{0 1.5, 1 'wet, cold', 2 1},{1.0}",
        "1.5\t'wet, cold'\t1\t0",
        "1.5 'wet, cold' 1 0",
        "{0\t1.5\t1\t'wet, cold'\t2\t1}",
        "1.5,'wet, cold',1,0 % it's 50% sure",
    ],
)
def test_arff_rows_as_weka_takes_them(tmp_path, row):
    header = f"@relation r % a name\n{FEATURES}{FLAGS.replace('}', '} % a {flag}')}@data % rows\n"
    path = saved(tmp_path / "t.arff", header + row)
    assert cells(sp.read_table(path)) == [["1.5", "wet, cold", "1", "0"]]


def test_arff_weights_get_a_column(tmp_path):
    path = saved(tmp_path / "t.arff", "@attribute a {5%,'x % y'}\n@data\n5%,{0.5}\n'x % y'\n")
    assert cells(sp.read_table(path)) == [["5%", "0.5"], ["x % y", "1"]]


def test_an_arff_past_the_limit_is_refused_before_a_row_is_read(tmp_path):
    header = "".join(f"@attribute a{at} numeric\n" for at in range(30_000))
    with pytest.raises(sp.DataError, match="over 200,000,000 cells"):
        sp.read_table(saved(tmp_path / "t.arff", header + "@data\n" + "{no row}\n" * 7000))


def test_errors_and_merged_cells_of_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:C1", "A title")
        sheet.write_row("A2", ["x", "share", "kind"])
        sheet.write_column("A3", [1, 0, 2])
        for row, value in enumerate([1, "#DIV/0!", 0.5], start=3):
            sheet.write_formula(f"B{row}", f"=1/A{row}", None, value)
        sheet.merge_range("C3:C4", "cat")
    found = cells(sp.read_table(tmp_path / "t.xlsx"))
    assert found == [["1", "1", "cat"], ["0", "#DIV/0!", "cat"], ["2", "0.5", ""]]


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_worked_out(tmp_path, engine):
    frame = pd.DataFrame({"x": [1, 2], "twice": ["=2*A2", "=2*A3"]})
    frame.to_excel(tmp_path / "t.xlsx", index=False, engine=engine)
    with pytest.raises(sp.DataError, match="formula in B2"):
        sp.read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "lines"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    frame = pd.DataFrame({"x": [1.5, None], "code": ["007", "é"]})
    settings = {"orient": "records", "lines": True} if orient == "lines" else {"orient": orient}
    frame.to_json(tmp_path / "t.json", **settings)
    assert cells(sp.read_table(tmp_path / "t.json")[["x", "code"]]) == cells(frame)


def test_json_lines_with_nested_and_absent_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CELLS_AT_ONCE", 1)
    monkeypatch.setattr(records, "FEWEST_ROWS", 1)
    path = saved(tmp_path / "t.jsonl", '{"a": 1}\n\n{"a": 2, "b": {"c": "x"}}\n')
    assert [batch.to_dict("list") for batch in TableFile(path).batches()][1] == {
        "a": [2],
        "b.c": ["x"],
    }
    assert [list(batch) for batch in TableFile(path).batches()] == [["a", "b.c"]] * 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.jsonl", '{"a": 1}\n{"a": \n', r"t\.jsonl:\d: this is not JSON"),
        ("t.json", "[1, 2]", "must be an object"),
        ("t.csv.gz", "a,b\n1,2\n", "cannot be unpacked"),
        ("t.csv.zip", "PK", "a table is CSV"),
    ],
)
def test_files_that_are_not_what_their_names_say(tmp_path, name, text, message):
    with pytest.raises(sp.DataError, match=message):
        sp.read_table(saved(tmp_path / name, text))


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "json", "jsonl.gz"])
def test_pandas_reads_what_is_written(tmp_path, suffix):
    frame, path = pd.DataFrame({"x": [1.5, 2.0], "note": ["a, b", "é"]}), tmp_path / f"t.{suffix}"
    write_table([frame[:1], frame[1:]], path)
    found = pd.read_json(path, lines="jsonl" in suffix) if "json" in suffix else pd.read_csv(path)
    assert found.equals(frame)


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 35, 3), pd.Index(list("abcdefghij"))])
def test_parquet_keeps_its_index_and_types_in_every_batch(tmp_path, monkeypatch, index):
    monkeypatch.setattr(records, "CELLS_AT_ONCE", 4)
    monkeypatch.setattr(records, "FEWEST_ROWS", 1)
    late = ["a", True, 2**62 + 1, date(2024, 1, 31), Decimal("1.50"), [1, 2]]
    columns = {f"c{at}": pyarrow.array([None] * 9 + [cell]) for at, cell in enumerate(late)}
    frame = pyarrow.table(columns).to_pandas(integer_object_nulls=True).set_axis(index.rename("id"))
    frame.assign(kind=pd.Categorical(frame.c0)).to_parquet(tmp_path / "t.parquet")
    write_table(TableFile(tmp_path / "t.parquet").batches(), tmp_path / "out.parquet")
    written = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert written.pop("id") == list(index)
    assert list(written.values()) == [[None] * 9 + [cell] for cell in [*late, "a"]]
