"""What a sheet's XML says and calamine drops: errors, formulas without a value, and merges."""

import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

from semiprior.errors import DataError

Place = tuple[int, int]

_FORMULA_OR_ERROR = re.compile(rb"""[<:]f[ />]|t=["']e["']""")


@dataclass
class Markup:
    """Places count from 0. `merges` are each a cell, and how many rows it spans."""

    errors: dict[Place, str] = field(default_factory=dict)
    merges: dict[Place, int] = field(default_factory=dict)


def markup_of(path: Path, sheet: str) -> Markup:
    if not zipfile.is_zipfile(path):
        return Markup()
    with zipfile.ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            return _of_open_document(fromstring(archive.read("content.xml")), sheet)
        has_xml = "xl/workbook.xml" in archive.namelist()
        return _of_open_xml(archive, sheet, path) if has_xml else Markup()


def _of_open_xml(archive: zipfile.ZipFile, sheet: str, path: Path) -> Markup:
    book = archive.read("xl/workbook.xml")
    own = next(
        each for each in fromstring(book).iterfind(".//{*}sheet") if each.get("name") == sheet
    )
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == _get(own, "id"))
    content, found = archive.read(posixpath.join("/xl", target).lstrip("/")), Markup()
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


def _of_open_document(content: Element, sheet: str) -> Markup:
    table = next(each for each in content.iterfind(".//{*}table") if _get(each, "name") == sheet)
    found, row = Markup(), 0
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
