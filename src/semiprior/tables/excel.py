"""A workbook's sheet as rows of text."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from semiprior.errors import DataError, did_you_mean, some_of
from semiprior.tables.cells import text_of
from semiprior.tables.records import Record


def sheet_records(path: Path, sheet: str | None) -> list[Record]:
    """The sheet of that name, or else the only visible one that holds a table."""
    with path.open("rb") as stream:
        try:
            book = CalamineWorkbook.from_filelike(stream)
            rows = book.get_sheet_by_name(_chosen(book, sheet, path)).to_python(False)
        except CalamineError as error:
            raise DataError(f"{path}: this is not a readable workbook: {error}") from error
    return [(line, list(map(_text, row))) for line, row in enumerate(rows, start=1)]


def _text(cell: object) -> str:
    # A long code that was typed as a number must not turn into 1e+16.
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18
    return f"{cell:.0f}" if is_whole else text_of(cell)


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
