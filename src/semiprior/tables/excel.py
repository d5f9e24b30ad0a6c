"""A workbook's sheet as rows of text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from semiprior.errors import DataError, did_you_mean, some_of
from semiprior.tables.cells import text_of
from semiprior.tables.records import Record

_FORMULA_OR_ERROR = re.compile(rb'[<:]f[ />]|t="e"')


def sheet_records(path: Path, sheet: str | None) -> list[Record]:
    """The sheet of that name, or else the only visible one that holds a table."""
    with path.open("rb") as stream:
        try:
            book = CalamineWorkbook.from_filelike(stream)
            chosen = book.get_sheet_by_name(_chosen(book, sheet, path))
            rows = [list(map(_text, row)) for row in chosen.to_python(False)]
        except CalamineError as error:
            raise DataError(f"{path}: this is not a readable workbook: {error}") from error
    for row, column, error_text in _errors(path, chosen.name):
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = error_text
    # A merged cell holds for each of its rows. Across columns it is a title.
    for (top, left), (bottom, _) in chosen.merged_cell_ranges or []:
        for below in rows[top + 1 : bottom + 1]:
            below[left : left + 1] = rows[top][left : left + 1]
    return list(enumerate(rows, start=1))


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # A long code that was typed as a number must not turn into 1e+16.
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18
    return f"{cell:.0f}" if is_whole else text_of(cell)


def _errors(path: Path, sheet: str) -> list[tuple[int, int, str]]:
    """Cells such as `#DIV/0!`. To calamine they are empty, like formulas with no value."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not _may_have_errors(path):
        return []
    formulas = {cell.coordinate for cell in _cells(path, sheet, False) if cell.data_type == "f"}
    errors, results = [], []
    for cell in _cells(path, sheet, True):
        if cell.data_type == "e":
            errors.append((cell.row - 1, cell.column - 1, cell.value))
        if cell.coordinate in formulas:
            results.append(cell)
    lacking = [cell for cell in results if cell.value is None and cell.data_type == "n"]
    # XlsxWriter gives each formula the value 0, and asks the spreadsheet to work it out.
    if all(cell.value == 0 for cell in results) and b"fullCalcOnLoad" in _settings(path):
        lacking = results
    for cell in lacking:
        raise DataError(
            f"{path}: the formula in {cell.coordinate} has never been worked out. Open the "
            "workbook in a spreadsheet program, and save it."
        )
    return errors


def _may_have_errors(path: Path) -> bool:
    """The closer look is ten times as slow as reading."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        sheets = [name for name in archive.namelist() if "worksheets/" in name]
        return any(_FORMULA_OR_ERROR.search(archive.read(name)) for name in sheets)


def _settings(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return b"".join(archive.read(n) for n in archive.namelist() if n.endswith("workbook.xml"))


def _cells(path: Path, sheet: str, as_values: bool) -> Iterator[Any]:
    import openpyxl

    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions that it does not keep
        found = openpyxl.load_workbook(stream, read_only=True, data_only=as_values)[sheet]
        found.reset_dimensions()
        yield from (cell for row in found.iter_rows() for cell in row if hasattr(cell, "row"))


def _chosen(book: CalamineWorkbook, sheet: str | None, path: Path) -> str:
    if sheet is not None:
        if sheet not in book.sheet_names:
            hint = did_you_mean(sheet, book.sheet_names)
            raise DataError(
                f"{path}: no sheet is called `{sheet}`.{hint} It has {some_of(book.sheet_names)}."
            )
        return sheet
    sheets = [
        book.get_sheet_by_name(each.name)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    filled = [each for each in sheets if each.height > 1]
    tables = [each.name for each in [each for each in filled if each.width > 1] or filled]
    if len(tables) > 1:
        raise DataError(f"{path}: {some_of(tables)} all hold a table. Choose one with --sheet.")
    if not tables:
        raise DataError(f"{path}: no visible sheet holds a table.")
    return tables[0]
