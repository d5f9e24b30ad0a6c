"""Columns' titles: matching one that is typed another way, and what one says of its cells."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from semiprior.errors import DataError
from semiprior.io.cells import composed
from semiprior.io.provenance import provenance_of, with_provenance

_QUANTITIES = """
    age amount area balance cost count days depth distance dose duration fee height hours income
    length minutes months price profit quantity rate revenue salary sales score seconds size speed
    spend temperature tenure time total value volume weight width year years
"""


def one_line(title: object) -> str:
    """The title on one line, since a spreadsheet's titles often wrap."""
    return " ".join(filter(None, map(str.strip, composed(str(title)).splitlines())))


def refuse_duplicates(titles: Iterable[str], place: object) -> None:
    for title, times in Counter(titles).items():
        if times > 1:
            raise DataError(f"{place}: two columns are called `{title}`. Rename one.")


def plain_title(title: str) -> str:
    """A normal form, the same for `order_date`, `Order Date` and R's `order.date`."""
    return re.sub(r"[\s_.]+", " ", composed(title)).strip().casefold()


def with_titles(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Rename columns to the absent `names` that they match but for case and punctuation."""
    wanted, titles = set(names), {x for x in frame.columns.tolist() if isinstance(x, str)}
    if wanted <= titles:
        return frame
    absent, spare = _by_folded(wanted - titles), _by_folded(titles - wanted)
    pairs = [(*spare[key], *absent[key]) for key in absent.keys() & spare.keys()]
    found = {pair[0]: pair[1] for pair in pairs if len(pair) == 2}
    return _renamed(frame, found) if found else frame


def _renamed(frame: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    own = provenance_of(frame)
    return with_provenance(
        frame.rename(columns=titles),
        witnesses={titles.get(name, name): cells for name, cells in own.witnesses.items()},
        decimal_commas=frozenset(titles.get(name, name) for name in own.decimal_commas),
    )


def _by_folded(titles: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for title in titles:
        found.setdefault(plain_title(title), []).append(title)
    return found


def natural(name: str) -> str:
    """A sort key that puts x2 before x10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), name)


def words_of(title: str) -> list[str]:
    """The title's words in small letters: `customerID` gives `customer` and `id`."""
    parted = re.sub("(?<=[a-z])(?=[A-Z])", " ", title)
    return re.findall(r"[^\W\d_]+|#", parted.casefold())


def names_a_quantity(title: str) -> bool:
    return not set(_QUANTITIES.split()).isdisjoint(words_of(title))


def names_a_date(title: str) -> bool:
    words = words_of(title)
    is_named = not {"date", "datum", "fecha", "day", "timestamp"}.isdisjoint(words)
    return (is_named or words[-1:] in (["at"], ["on"])) and not names_a_quantity(title)
