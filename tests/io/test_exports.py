"""Files as other programs write them: each gives the right value, or a refusal that says why."""

import csv
import sqlite3
import uuid
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from odf import opendocument, table, text

import semiprior as sp
from semiprior.features.recognition import TypeDetector
from semiprior.io.dates import DateFormat

CALC = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
ROWS = [f"{at},item {at % 7},{at % 5},{'ab'[at % 2]}" for at in range(60)]


def read(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return sp.read_table(path, **options)


def values(cells):
    frame = pd.DataFrame({"x": cells})
    return TypeDetector(frame).spelling("x").read(frame, "x")


def seconds(*stamps):
    return [pd.Timestamp(each).timestamp() for each in stamps]


@pytest.mark.parametrize("between", [[], [""]])
@pytest.mark.parametrize(("first", "last"), [(0, 30), (10, 11), (10, 50)])
def test_rows_between_stray_quotes_are_not_swallowed(tmp_path, first, last, between):
    rows = ROWS.copy()
    rows[first], rows[last] = f'{first},"big,1,a', f'{last},27",1,a'
    lines = ["id,name,x,kind", *rows[: first + 1], *between, *rows[first + 1 :]]
    with pytest.raises(sp.DataError, match=f"t.csv:{first + 2}: a quote joins"):
        read(tmp_path / "t.csv", "\n".join(lines))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_cells_of_several_lines_keep_their_characters(tmp_path, end):
    cells = [f"note {at}" for at in range(20)]
    cells += [end.join(each) for each in (["Hi, Bob", "thanks"], ["a, b", "c, d", "", "e"])]
    with (tmp_path / "t.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([["text", "kind"], *([cell, "ham"] for cell in cells)])
    assert sp.read_table(tmp_path / "t.csv").text.tolist() == cells


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/x", "Hudi"),
    ],
)
@pytest.mark.parametrize("inner", ["", "data"])
def test_a_folder_that_keeps_deleted_rows_is_refused(tmp_path, log, name, inner):
    for path in (tmp_path / "t" / log, tmp_path / "t/data/0.parquet"):
        path.parent.mkdir(parents=True)
        pd.DataFrame({"x": [1]}).to_parquet(path)
    with pytest.raises(sp.DataError, match=f"{name}.*deleted rows"):
        sp.read_table(tmp_path / "t" / inner)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize("every", ["MS", "QS"])
def test_the_order_of_monthly_dates_follows_from_their_spacing(form, every):
    dates = pd.date_range("2020-01-01", "2023-06-01", freq=every).delete(3)
    assert values(dates.strftime(form)).tolist() == seconds(*dates)


def test_dates_that_nothing_orders_are_refused():
    with pytest.raises(sp.DataError, match=r"several ways.*--read-as x=day-first"):
        values([f"01/{month:02}/2024" for month in range(1, 13)])


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (
            ["2024-01-31 10:00 EST", "2024-07-01 10:00 PDT"],
            ["2024-01-31 15:00", "2024-07-01 17:00"],
        ),
        (["31.01.2024 18.00.00", "2024-02-01 7.05"], ["2024-01-31 18:00", "2024-02-01 07:05"]),
        (["18.00.00", "10.11.12"], ["1970-01-01 18:00", "1970-01-01 10:11:12"]),
        (["2022-07-28", "44772", "44772.5"], ["2022-07-28", "2022-07-30", "2022-07-30 12:00"]),
        (["２０２４-０１-３１", "2024-02-01"], ["2024-01-31", "2024-02-01"]),
    ],
)
def test_times_mean_what_they_say(cells, meant):
    assert values(cells).tolist() == seconds(*meant)


def test_an_ambiguous_zone_is_refused_and_an_old_model_still_drops_any():
    with pytest.raises(sp.DataError, match="time zone of `2024-01-31 10:00 IST`"):
        values(["2024-01-31 10:00 IST"])
    frame = pd.DataFrame({"x": ["2024-01-31 10:00 EST"]})
    assert DateFormat(reads_zones=False).read(frame, "x").tolist() == seconds("2024-01-31 10:00")


def test_digits_of_any_width_and_script_are_numbers():
    assert values(["１２．５", "－３", "٤٢", "7"]).tolist() == [12.5, -3, 42, 7]


def test_sparks_last_day_and_newer_parquet_types(tmp_path):
    ids = [uuid.UUID(int=7), None]
    columns = {
        "until": pa.array([datetime(9999, 12, 31), datetime(2024, 1, 1)]),
        "key": pa.array([each and each.bytes for each in ids], pa.uuid()),
        "payload": pa.array(['{"a": 1}', None], pa.json_()),
        "city": pa.array(["Oslo", None], pa.string_view()),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.pq", use_deprecated_int96_timestamps=True)
    found = sp.read_table(tmp_path / "t.pq")
    assert found.iloc[0].tolist() == [datetime(9999, 12, 31), str(ids[0]), '{"a": 1}', "Oslo"]
    assert found.iloc[1, 1:].isna().all()


def test_a_negative_duration(tmp_path):
    book = openpyxl.Workbook()
    for row in (["late", "x"], [timedelta(minutes=-30), 1], [timedelta(minutes=90), 2]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert values(sp.read_table(tmp_path / "t.xlsx").late).tolist() == [-1800, 5400]


def test_errors_in_xls(tmp_path):
    sheet = (book := xlwt.Workbook()).add_sheet("s")
    for row, cells in enumerate([["a", "b"], [1, 2], [3]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.row(2).set_cell_error(1, "#DIV/0!")
    book.save(tmp_path / "t.xls")
    assert sp.read_table(tmp_path / "t.xls").b.tolist() == ["2", "#DIV/0!"]


def test_errors_and_merged_cells_in_ods(tmp_path):
    def cell(words, **attributes):
        made = table.TableCell(valuetype="string", **attributes)
        made.addElement(text.P(text=words))
        return made

    error = cell("#DIV/0!", stringvalue="")
    error.setAttrNS(CALC, "value-type", "error")
    rows = [[cell("a"), cell("b")], [cell("north", numberrowsspanned=2), cell("x")]]
    sheet = table.Table(name="s")
    for cells in [*rows, [table.CoveredTableCell(), error]]:
        sheet.addElement(row := table.TableRow())
        for each in cells:
            row.addElement(each)
    (book := opendocument.OpenDocumentSpreadsheet()).spreadsheet.addElement(sheet)
    book.save(tmp_path / "t.ods")
    found = sp.read_table(tmp_path / "t.ods").to_numpy().tolist()
    assert found == [["north", "x"], ["north", "#DIV/0!"]]


def test_strict_open_xml_with_a_formula(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "usual.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write(1, 0, 2)
        sheet.write_formula(1, 1, "=A2*3", value=6)
    usual, strict = b"schemas.openxmlformats.org/", b"purl.oclc.org/ooxml/"
    with (
        zipfile.ZipFile(tmp_path / "usual.xlsx") as source,
        zipfile.ZipFile(tmp_path / "t.xlsx", "w") as target,
    ):
        for name in source.namelist():
            content = source.read(name)
            for part in (b"spreadsheetml", b"officeDocument"):
                content = content.replace(usual + part + b"/2006", strict + part)
            target.writestr(name, content)
    assert sp.read_table(tmp_path / "t.xlsx").to_numpy().tolist() == [["2", "6"]]


def test_arff_weights_are_the_rows_weights(run, tmp_path):
    head = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n"
    rows = "".join(f"{at % 2},a\n{at % 2},b,{{9}}\n" for at in range(20))
    assert read(tmp_path / "t.arff", head + rows)["{weight}"][:2].tolist() == ["1", "9"]
    run("fit t.arff --method supervised --steps 200 --out m")
    from_path = sp.SemiSupervisedClassifier(method="supervised", steps=200).fit("t.arff", "y")
    for model in (sp.load("m"), from_path):
        chances = model.predict_proba(pd.DataFrame({"x": [0, 1]}))[:, 1]
        np.testing.assert_allclose(chances, 0.9, atol=0.07)
    assert "90.0%" in run("evaluate m t.arff").out


def test_bytes_that_are_no_text_are_named(tmp_path):
    with pytest.raises(sp.DataError, match=r"t.csv:3: this is not UTF-8"):
        read(tmp_path / "t.csv", b"a,b\n1,x\n2,caf\xe9\n")
    sqlite3.connect(tmp_path / "t.db").execute("CREATE TABLE t (x)").connection.close()
    with pytest.raises(sp.DataError, match="to read a database, give --query"):
        sp.read_table(tmp_path / "t.db")


def test_half_a_surrogate_pair_is_a_replacement_character(tmp_path):
    found = read(tmp_path / "t.jsonl", r'{"a": "cut \ud83d", "b": "\ud83d\ude00"}')
    assert found.iloc[0].tolist() == ["cut \ufffd", "😀"]


def test_notes_after_the_tags_comments_with_tabs_and_wide_spaces(tmp_path):
    lines = ["#\thttp://example.org\t[2009]", "1\tOslo\tB-LOC\t-\tann", "2\t\u3000\tO\t-\tann", ""]
    lines += ["1\t#\tO\t-\tbea", "2\tRome\tB-LOC\t-\tbea"]
    found = read(tmp_path / "t.iob2", "\n".join(lines))
    assert found.words.tolist() == [["Oslo", "\u3000"], ["#", "Rome"]]
    assert found.tags.tolist() == [["B-LOC", "O"], ["O", "B-LOC"]]


@pytest.mark.parametrize("columns", [["text", "kind"], ["n", "text", "kind"], ["kind", "text"]])
def test_prose_with_commas_and_line_breaks_is_no_stray_quote(tmp_path, columns):
    random = np.random.default_rng(0)
    lines = ["Hi,", "yes, no", "one, two, three", "thanks", "call 5, or 6", ", and so"]
    texts = ["\n".join(random.choice(lines, random.integers(1, 5))) + f" {n}" for n in range(400)]
    frame = pd.DataFrame({"n": range(400), "text": texts, "kind": random.choice(["a", "b"], 400)})
    frame[columns].to_csv(tmp_path / "t.csv", index=False)
    assert sp.read_table(tmp_path / "t.csv").text.tolist() == texts
