"""Reading a workbook's sheet as rows of text, with calamine."""

import io
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import xlrd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from semiprior.errors import DataError, did_you_mean, some_of
from semiprior.io.cells import text_of
from semiprior.io.records import Record

_Cell = tuple[int, int]

_FORMULA_OR_ERROR = re.compile(rb"""[<:]f[ />]|t=["']e["']""")


@dataclass
class _SheetMarkup:
    """What a sheet's XML says and calamine drops: errors, and merged cells.

    Cells count from 0. `merges` are each a cell, and how many rows it spans.
    """

    errors: dict[_Cell, str] = field(default_factory=dict)
    merges: dict[_Cell, int] = field(default_factory=dict)


def _markup_of(path: Path, sheet: str) -> _SheetMarkup:
    if not zipfile.is_zipfile(path):
        return _SheetMarkup()
    with zipfile.ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            return _of_open_document(fromstring(archive.read("content.xml")), sheet)
        has_xml = "xl/workbook.xml" in archive.namelist()
        return _of_open_xml(archive, sheet, path) if has_xml else _SheetMarkup()


def _of_open_xml(archive: zipfile.ZipFile, sheet: str, path: Path) -> _SheetMarkup:
    book = archive.read("xl/workbook.xml")
    own = next(
        each for each in fromstring(book).iterfind(".//{*}sheet") if each.get("name") == sheet
    )
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == _get(own, "id"))
    content, found = archive.read(posixpath.join("/xl", target).lstrip("/")), _SheetMarkup()
    if not _FORMULA_OR_ERROR.search(content):
        return found
    results, row = {}, -1
    for line in fromstring(content).iterfind(".//{*}row"):
        row, column = int(line.get("r", row + 2)) - 1, -1
        for cell in line.iterfind("{*}c"):
            column, value = _column(cell.get("r"), column + 1), cell.findtext("{*}v") or ""
            if cell.get("t") == "e":
                found.errors[row, column] = value
            if cell.find("{*}f") is not None:
                results[cell.get("r", f"row {row + 1}")] = value or cell.get("t", "n") != "n"
    lacking = [place for place, value in results.items() if not value]
    # XlsxWriter gives each formula the value 0, and asks the spreadsheet to work it out.
    if set(results.values()) == {"0"} and b"fullCalcOnLoad" in book:
        lacking = [*results]
    for place in lacking:
        raise DataError(
            f"{path}: the formula in {place} has never been worked out. Open the workbook in a "
            "spreadsheet program, and save it."
        )
    return found


def _column(reference: str | None, otherwise: int) -> int:
    letters = reversed((reference or "").rstrip("0123456789"))
    number = sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(letters))
    return number - 1 if number else otherwise


def _of_open_document(content: Element, sheet: str) -> _SheetMarkup:
    table = next(each for each in content.iterfind(".//{*}table") if _get(each, "name") == sheet)
    found, row = _SheetMarkup(), 0
    for line in table.iterfind(".//{*}table-row"):
        rows, column = int(_get(line, "number-rows-repeated") or 1), 0
        for cell in line:
            columns = int(_get(cell, "number-columns-repeated") or 1)
            if spanned := _get(cell, "number-rows-spanned"):
                found.merges[row, column] = int(spanned)
            if "error" in (value for key, value in cell.items() if key.endswith("}value-type")):
                text = cell.findtext("{*}p") or ""
                places = ((row + i, column + j) for i in range(rows) for j in range(columns))
                # LibreOffice has codes of its own, such as Err:502.
                found.errors |= dict.fromkeys(places, text if text.startswith("#") else "#VALUE!")
            column += columns
        row += rows
    return found


def _get(element: Element, name: str) -> str | None:
    """An attribute in any namespace, since those of Strict Open XML are others."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)


def sheet_records(path: Path, sheet: str | None) -> list[Record]:
    """The sheet of that name, or else the only visible one that holds a table."""
    with path.open("rb") as stream:
        try:
            book = CalamineWorkbook.from_filelike(stream)
            kind = xlrd.inspect_format(path)
            chosen = _chosen(book, sheet, path, with_merges=kind != "ods")
            rows = [list(map(_text, row)) for row in chosen.to_python(False)]
            markup = (_errors_of_xls if kind == "xls" else _markup_of)(path, chosen.name)
        except (CalamineError, ParseError, xlrd.XLRDError) as error:
            raise DataError(f"{path}: this is not a readable workbook: {error}") from error
    for (row, column), error_text in markup.errors.items():
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = error_text
    ranges = [] if kind == "ods" else chosen.merged_cell_ranges  # calamine knows none in ODS
    merged = {corner: end[0] - corner[0] + 1 for corner, end in ranges}
    # A merged cell holds for each of its rows. Across columns it is a title.
    for (top, left), count in (merged | markup.merges).items():
        for below in rows[top + 1 : top + count]:
            below[left : left + 1] = rows[top][left : left + 1]
    return list(enumerate(rows, start=1))


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(total := round(cell.total_seconds())), 60)
        return f"{'-' * (total < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # A long code that was typed as a number must not turn into 1e+16.
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18
    return f"{cell:.0f}" if is_whole else text_of(cell)


def _errors_of_xls(path: Path, sheet: str) -> _SheetMarkup:
    with xlrd.open_workbook(path, logfile=io.StringIO(), on_demand=True) as book:
        rows = enumerate(book.sheet_by_name(sheet).get_rows())
        cells = ((at, column, cell) for at, row in rows for column, cell in enumerate(row))
        errors = ((at, column, c.value) for at, column, c in cells if c.ctype == xlrd.XL_CELL_ERROR)
        return _SheetMarkup(
            {(at, column): xlrd.error_text_from_code[code] for at, column, code in errors}
        )


def _chosen(
    book: CalamineWorkbook, sheet: str | None, path: Path, *, with_merges: bool
) -> CalamineSheet:
    if sheet is not None:
        if sheet not in book.sheet_names:
            hint = did_you_mean(sheet, book.sheet_names)
            raise DataError(
                f"{path}: no sheet is called `{sheet}`.{hint} It has {some_of(book.sheet_names)}."
            )
        return book.get_sheet_by_name(sheet, load_merged_cells=with_merges)
    sheets = [
        book.get_sheet_by_name(each.name, load_merged_cells=with_merges)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    filled = [each for each in sheets if each.height > 1]
    tables = [each for each in filled if each.width > 1] or filled
    if len(tables) > 1:
        names = some_of([each.name for each in tables])
        raise DataError(f"{path}: {names} all hold a table. Choose one with --sheet.")
    if not tables:
        raise DataError(f"{path}: no visible sheet holds a table.")
    return tables[0]
