"""Local spellings of numbers: decimal commas, thousands separators and the minus sign."""

from dataclasses import dataclass, field

import pandas as pd

_SPACES = " '\u00a0\u202f"
# The form of a number, by its decimal mark.
_FORMS = {
    mark: (
        f"[-−+]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+)"
        f"(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in [(".", ","), (",", ".")]
}


@dataclass
class Spelling:
    """What a column's cells have shown so far. One spelling holds for the whole column."""

    marks: set[str] = field(default_factory=lambda: set(_FORMS))
    is_local: bool = False
    has_comma: bool = False

    def see(self, cells: pd.Series) -> None:
        numbers = _with_digits(cells)
        self.marks = {mark for mark in self.marks if numbers.str.fullmatch(_FORMS[mark]).all()}
        self.is_local |= numbers.str.contains(f"[,−{_SPACES}]").any()
        self.has_comma |= numbers.str.contains(",", regex=False).any()

    def plain(self, cells: pd.Series, separator: str) -> pd.Series:
        marks = self.marks
        # 1,234 can be read both ways. Semicolons go with decimal commas; otherwise it stays text.
        if len(marks) > 1 and self.has_comma:
            marks = {","} if separator == ";" else set()
        if not self.is_local or not marks:
            return cells
        mark, other = (".", ",") if "." in marks else (",", ".")
        numbers = _with_digits(cells).str.replace(f"[{other}{_SPACES}]", "", regex=True)
        return (
            numbers.str.replace(mark, ".").str.replace("−", "-").reindex(cells.index).fillna(cells)
        )


def _with_digits(cells: pd.Series) -> pd.Series:
    return cells[cells.str.contains("[0-9]", na=False)]
