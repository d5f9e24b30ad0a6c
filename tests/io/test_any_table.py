"""Whatever the format and the size of a batch, a table gives the same features, rows and cells."""

import contextlib
import csv
import gzip
import io
import json
import tempfile
import warnings
from datetime import date
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings, strategies as st

import semiprior as sp
from semiprior.features.columns import encode_features, learn_features
from semiprior.features.embeddings import Embedder
from semiprior.io import records
from semiprior.io.reading import TableFile
from semiprior.io.writing import write_table

FEATURES = ["amount", "day", "city"]
IDS = st.sampled_from(["007", "600 123 100", "1,3", "7.500", "1e5", "NA", "=1+1", "2024-01-31"])
WORDS = st.text("ab é,;|\"'%{}\\", min_size=1, max_size=6).map(str.strip).filter(bool)
ROWS = st.lists(
    st.tuples(
        IDS | WORDS,
        st.none() | st.integers(-(10**7), 10**7).map(lambda n: n / 1000) | st.integers(0, 10**4),
        st.none() | st.dates(date(1950, 1, 1), date(2050, 1, 1)),
        st.sampled_from([None, "Oslo", "St. John's", "Zürich"]),
    ),
    max_size=12,
)
# It comes last, and settles how the numbers and the dates are spelt.
TELLING = ("last", 1234.5, date(2024, 1, 31), "Oslo")
TITLES = ["id", *FEATURES]


def as_text(rows, number, day):
    return [
        [
            key,
            "" if amount is None else number(amount),
            when.strftime(day) if when else "",
            city or "",
        ]
        for key, amount, when, city in rows
    ]


def delimited(separator, number, day):
    def write(rows, path):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([TITLES, *as_text(rows, number, day)])
        data = text.getvalue().encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)

    return write


def german(number):
    return f"{number:,} €".translate(str.maketrans(",.", ".,"))


def workbook(rows, path):
    with xlsxwriter.Workbook(
        path, {"strings_to_formulas": False, "default_date_format": "d/m/yy"}
    ) as book:
        sheet = book.add_worksheet()
        for at, (key, *others) in enumerate([TITLES, *rows]):
            sheet.write_string(at, 0, key)
            sheet.write_row(at, 1, others)


def arff(rows, path):
    def quoted(cell):
        return "'" + cell.replace("\\", "\\\\").replace("'", "\\'") + "'" if cell else "?"

    lines = [f"@attribute {title} string" for title in TITLES] + ["@data"]
    lines += [",".join(map(quoted, row)) for row in as_text(rows, str, "%Y-%m-%d")]
    path.write_text("\n".join(lines), encoding="utf-8")


def as_dicts(rows):
    return [dict(zip(TITLES, row, strict=True)) for row in rows]


WRITERS = {
    "t.csv": delimited(",", "${:,}".format, "%m/%d/%Y"),
    "german.csv": delimited(";", german, "%d.%m.%Y"),
    "t.tsv": delimited("\t", german, "%d/%m/%Y"),
    "t.csv.gz": delimited(",", str, "%d %b %Y"),
    "t.xlsx": workbook,
    "t.arff": arff,
    "t.parquet": lambda rows, path: pd.DataFrame(as_dicts(rows)).to_parquet(path),
    "t.json": lambda rows, path: path.write_text(json.dumps(as_dicts(rows), default=str)),
    "t.jsonl": lambda rows, path: path.write_text(
        "".join(json.dumps(row, default=str) + "\n" for row in as_dicts(rows))
    ),
}
OUTPUTS = ["o.csv", "o.tsv.gz", "o.xlsx", "o.parquet", "o.json", "o.jsonl"]


def encoded(features, frame):
    return encode_features(features, frame, None, Embedder())


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(rows=ROWS, size=st.sampled_from([1, 2, 5, 100]), out=st.sampled_from(OUTPUTS))
def test_the_same_features_rows_and_copied_cells(name, rows, size, out):
    rows = [*rows, TELLING]
    clean = pd.DataFrame(as_dicts(rows)).astype({"amount": float, "day": "datetime64[s]"})
    right = encoded(learn_features(clean[FEATURES], {}, {}), clean)
    sizes = mock.patch.multiple(records, CELLS_AT_ONCE=1, FEWEST_ROWS=size)
    with tempfile.TemporaryDirectory() as folder, sizes:
        WRITERS[name](rows, path := Path(folder, name))
        features = learn_features(TableFile(path).read()[FEATURES], {}, {})
        batches = list(TableFile(path).batches())
        found = np.vstack([encoded(features, batch) for batch in batches])
        np.testing.assert_allclose(found, right, atol=1e-6)
        write_table([batch[["id", "city"]] for batch in batches], Path(folder, out))
        assert TableFile(Path(folder, out)).read().id.tolist() == clean.id.tolist()


ARFF = """@relation 'r: -C 1' % a comment
@attribute kind {a,'b c'}
@attribute x numeric
@attribute tree hierarchical 1,1/1,2
@data
a,1.5,1/1@2,{0.5}
{0 'b c', 1 2}
?\t?\t?
"""
PIECES = [
    *"{},'\"\\%?@/ \t\n",
    "@data\n",
    "@attribute ",
    "-C -9",
    "9" * 30,
    "²",
    "\0",
    "root/",
    "date",
]


@settings(max_examples=600)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(ARFF)),
            st.integers(0, 12),
            st.lists(st.sampled_from(PIECES), max_size=3),
        ),
        max_size=3,
    )
)
def test_any_arff_gives_a_table_or_our_own_error(edits):
    text = ARFF
    for start, length, pieces in edits:
        text = text[:start] + "".join(pieces) + text[start + length :]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (path := Path(folder, "t.arff")).write_text(text, encoding="utf-8")
        with contextlib.suppress(sp.SemipriorError):
            sp.Rules.load(path)
        try:
            assert len(sp.read_table(path)) > 0
        except sp.DataError as error:
            assert str(error).startswith(str(path))


@pytest.mark.parametrize("piece", [" ", "'", " '", '"\\', "{", ", {", "% "])
def test_a_long_run_in_an_arff_line_ends(tmp_path, piece):
    """A pattern that backtracks would take hours."""
    (tmp_path / "t.arff").write_text(ARFF + "a,'x" + piece * 200_000 + "%}")
    with pytest.raises(sp.DataError), warnings.catch_warnings(action="ignore"):
        sp.read_table(tmp_path / "t.arff")
