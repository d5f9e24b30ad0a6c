"""A column whose cells list several labels, as `a;b` does, and the yes/no labels that it holds."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semiprior.errors import DataError, did_you_mean
from semiprior.io.cells import text_of
from semiprior.io.distinct import holds_lists
from semiprior.io.provenance import row_name, table_name, with_provenance
from semiprior.rules import Rules

_SEPARATORS = (";", "|", ",")
_JSON = "[]"
_NONE = "none"  # as a cell, it says that no label applies; an empty cell is unlabelled
_COLLECTIONS = list | tuple | set | frozenset | np.ndarray


@dataclass(frozen=True)
class LabelList:
    """The column's title, and what stands between its items: nothing, if cells are real lists."""

    title: str
    separator: str

    @classmethod
    def of(cls, cells: pd.Series, rules: Rules | None) -> "LabelList | None":
        """None if the cells are classes."""
        title = "y" if cells.name is None else str(cells.name)
        if rules and (title in rules.outputs or not can_be_listed(rules)):
            return None
        if holds_lists(cells) or (
            cells.dtype == object and any(isinstance(x, _COLLECTIONS) for x in cells)
        ):
            return cls(title, "")
        texts = [each for each in cells.dropna().unique() if isinstance(each, str)]
        if texts and all(_as_array(text) is not None for text in texts):
            return cls(title, _JSON)
        used = [sign for sign in _SEPARATORS if any(sign in text for text in texts)]
        if rules:
            return cls(title, [*used, ";"][0]) if texts else None
        return next((cls(title, sign) for sign in used if _separates(sign, texts)), None)

    def expanded(self, cells: pd.Series, names: Sequence[str] | None = None) -> pd.DataFrame:
        """A yes/no column for each of the `names`, or for each item that occurs."""
        lists = [self._items(cell) for cell in cells.tolist()]
        found = {item for items in lists if items for item in items}
        names = sorted(found - {_NONE}) if names is None else names
        for item in sorted(found - {*names, _NONE}):
            row = next(at for at, items in enumerate(lists) if items and item in items)
            place = f"{table_name(cells.to_frame())}, {row_name(cells.to_frame(), row)}"
            raise DataError(f"{place}: no label is called `{item}`.{did_you_mean(item, names)}")
        flags = {
            name: [None if own is None else int(name in own) for own in lists] for name in names
        }
        return with_provenance(pd.DataFrame(flags, cells.index, dtype=object), cells.to_frame())

    def joined(self, flags: pd.DataFrame) -> pd.Series:
        """The cells for these labels. One is missing if a label of its row is."""
        is_yes = flags.notna().to_numpy() & (flags.fillna(0).to_numpy() == 1)
        cells: list[Any] = [flags.columns[row].tolist() for row in is_yes]
        if self.separator == _JSON:
            cells = [json.dumps(items, ensure_ascii=False) for items in cells]
        elif self.separator:
            cells = [self.separator.join(items) or _NONE for items in cells]
        return pd.Series(cells, flags.index, object, self.title).where(
            flags.notna().all(axis=1), None
        )

    def _items(self, cell: Any) -> set[str] | None:
        if not isinstance(cell, _COLLECTIONS):
            if pd.isna(cell) or (text := text_of(cell)) in ("", "-1"):
                return None
            array = _as_array(text)
            cell = array if array is not None else text.split(self.separator or ";")
        return set(map(text_of, cell)) - {""}


def can_be_listed(rules: Rules) -> bool:
    labels = [column for column in rules.theory.declared if not column.is_input]
    return len(labels) > 1 and all(each.is_label and each.is_yes_no for each in labels)


def _as_array(text: str) -> list | None:
    with suppress(ValueError):
        return json.loads(text) if text.startswith("[") else None
    return None


def _separates(sign: str, texts: list[str]) -> bool:
    """Whether the parts combine freely. Those of a name such as `Paris, Texas` keep their place."""
    places, parts = defaultdict(set), set()
    for items in ([each.strip() for each in text.split(sign)] for text in texts):
        parts |= {*items} if len(items) > 1 else set()
        for at, item in enumerate(items):
            places[item].add(at if len(items) > 1 else None)
    free = sum(len(places[item]) > 1 for item in parts)
    return 2 * free >= len(parts) if sign == "," else free > 0
