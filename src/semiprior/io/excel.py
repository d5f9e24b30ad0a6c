"""A workbook's sheet as rows of text."""

import io
from datetime import timedelta
from pathlib import Path
from xml.etree.ElementTree import ParseError

import xlrd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from semiprior.errors import DataError, did_you_mean, some_of
from semiprior.io.cells import text_of
from semiprior.io.records import Record
from semiprior.io.sheet_markup import Markup, markup_of


def sheet_records(path: Path, sheet: str | None) -> list[Record]:
    """The sheet of that name, or else the only visible one that holds a table."""
    with path.open("rb") as stream:
        try:
            book = CalamineWorkbook.from_filelike(stream)
            chosen = book.get_sheet_by_name(_chosen(book, sheet, path))
            rows = [list(map(_text, row)) for row in chosen.to_python(False)]
            markup = (_errors_of_xls if _is_xls(path) else markup_of)(path, chosen.name)
        except (CalamineError, ParseError, xlrd.XLRDError) as error:
            raise DataError(f"{path}: this is not a readable workbook: {error}") from error
    for (row, column), error_text in markup.errors.items():
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = error_text
    merged = {corner: end[0] - corner[0] + 1 for corner, end in chosen.merged_cell_ranges or []}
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


def _is_xls(path: Path) -> bool:
    return xlrd.inspect_format(path) == "xls"


def _errors_of_xls(path: Path, sheet: str) -> Markup:
    with xlrd.open_workbook(path, logfile=io.StringIO(), on_demand=True) as book:
        rows = enumerate(book.sheet_by_name(sheet).get_rows())
        cells = ((at, column, cell) for at, row in rows for column, cell in enumerate(row))
        errors = ((at, column, c.value) for at, column, c in cells if c.ctype == xlrd.XL_CELL_ERROR)
        return Markup(
            {(at, column): xlrd.error_text_from_code[code] for at, column, code in errors}
        )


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
