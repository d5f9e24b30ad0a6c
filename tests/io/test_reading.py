import pandas as pd
import pytest

import semiprior as sp
from semiprior.files import write_whole
from semiprior.io.reading import read_table
from semiprior.io.writing import write_table

CLEAN = 'x,code,note\n1.5,007,"a, b"\n-2,None,\n'


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "x;code;note\n1,5;007;a, b\n-2;None;\n",
        "sep=;\nx;code;note\n1,5;007;a, b\n-2;None;\n",
        "x\tcode\tnote\n1.5\t007\ta, b\n-2\tNone\t\n",
        'x,code,note\n"1,5",007,"a, b"\n-2,None,\n',
        "Survey of May,,\n\n" + CLEAN.replace("\n", "\n,,\n"),
        ' x , code,note,\n 1.5 ,007, "a, b",\n-2, None , ,\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    frame = read(tmp_path, text)
    assert list(frame) == ["x", "code", "note"]
    assert frame.fillna("").values.tolist() == [["1.5", "007", "a, b"], ["-2", "None", ""]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b,a\n1,2,3\n", "two columns are called `a`"),
        ("a,b\n1,2\n1,2,3\n1,2\n", r"t\.csv:3: the row has 3 cells"),
        ("a,b,c\n1,2,3\n1,2\n", r"t\.csv:3: the row has 2 cells"),
        ('a,b\n1,"2\n3,4\n5,6\n', r"t\.csv:2: .*quote"),
        ("a,b\né,2\n".encode("latin-1"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_unreadable_files(tmp_path, text, message):
    with pytest.raises(sp.DataError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ('x,y\n"1,234.5",a\n−7,b\nNA,c\n', ["1234.5", "-7", "NA"]),
        ("x;y\n1.234,5;a\n12 000;b\n0,25;c\n", ["1234.5", "12000", "0.25"]),
        ("x;y\n1,234;a\n5;b\n", ["1.234", "5"]),
        ('x,y\n"1,234",a\n5,b\n', ["1,234", "5"]),
    ],
)
def test_local_spellings_of_numbers_are_read_unless_ambiguous(tmp_path, text, numbers):
    assert read(tmp_path, text).x.tolist() == numbers


def test_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "'=x", "-2.5", "-"]
    write_table(pd.DataFrame({"=t": cells, "n": 1}), tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv")["'=t"].tolist()
    assert written == ["'=1+1", "'@SUM(A1)", "'-2+3", "''=x", "-2.5", "-"]
    assert read_table(tmp_path / "t.csv")["=t"].tolist() == cells


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(OSError, match="No space"), write_whole(tmp_path / "f") as stream:
        stream.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


def test_quotes_in_a_tsv_that_knows_no_quoting(tmp_path):
    notes = ['"Best film', "plain", '"Yes" she said', 'ever"', '"last']
    for rows in ([["7", note] for note in notes], [[note, "7"] for note in notes]):
        (tmp_path / "t.tsv").write_text("\n".join(map("\t".join, [["a", "b"], *rows])))
        assert read_table(tmp_path / "t.tsv").values.tolist() == rows


def test_a_tsv_that_quotes(tmp_path):
    frame = pd.DataFrame({"a": ["two\nlines", "a\ttab", "x"], "b": ['"said"', "x", "two\nlines"]})
    frame.to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    assert read_table(tmp_path / "t.tsv").values.tolist() == frame.values.tolist()


def test_stray_quotes_that_join_rows_of_a_csv_are_refused(tmp_path):
    with pytest.raises(sp.DataError, match=r"t\.csv:2: a quote joins 3 lines"):
        read(tmp_path, 'a,b\n1,"x\n2,y\n3,z"\n4,w\n')


def test_a_very_long_cell(tmp_path):
    assert read(tmp_path, f'a,b\n1,"{"x, " * 100_000}y"\n').b.str.len().tolist() == [300_001]


def test_cells_as_written(tmp_path):
    (tmp_path / "t.csv").write_text("id;y\n600 123 100;1,3\n")
    assert read_table(tmp_path / "t.csv", as_written=True).values.tolist() == [
        ["600 123 100", "1,3"]
    ]
