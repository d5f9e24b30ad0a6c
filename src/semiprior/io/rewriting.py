"""Normalising local spellings of numbers, for a caller of `read_table` who goes on with pandas."""

import pandas as pd
import pyarrow
import pyarrow.compute as pc

from semiprior.io.cells import DIGITS, GROUPING, plain_number
from semiprior.io.provenance import provenance_of, with_provenance


def with_plain_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Normalise the columns in which every cell with a digit is a number of one format."""
    # A plain frame gives its columns in half the time, which counts where there are thousands.
    columns, commas, is_changed = dict(pd.DataFrame(frame).items()), set(), False
    for name, cells in columns.items():
        if isinstance(cells.dtype, pd.StringDtype) and _looks_local(cells):
            numbers = cells[cells.str.contains("[0-9]", na=False)]
            if mark := _mark(numbers, provenance_of(frame).separator):
                plain = {text: plain_number(text, mark) for text in numbers.unique()}
                columns[name] = cells.map(plain).astype(cells.dtype).fillna(cells)
                is_changed = True
                commas |= {name} if mark == "," else set()
    if not is_changed:
        return frame
    return with_provenance(pd.DataFrame(columns), frame, decimal_commas=frozenset(commas))


def _looks_local(cells: pd.Series) -> bool:
    found = pc.match_substring_regex(pyarrow.array(cells.array), f"[,−{GROUPING}]")
    return bool(pc.any(found).as_py())


def _mark(numbers: pd.Series, separator: str | None) -> str:
    marks = [mark for mark in DIGITS if numbers.str.fullmatch(f"[-−+]?{DIGITS[mark]}").all()]
    # 1,234 can be read both ways. Semicolons go with decimal commas; otherwise it stays text.
    if len(marks) > 1 and numbers.str.contains(",", regex=False).any():
        return "," if separator == ";" else ""
    return marks[0] if marks and len(numbers) else ""
