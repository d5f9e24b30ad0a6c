"""Finding a column by its name, though its title is typed another way."""

import re
from collections.abc import Iterable

import pandas as pd

from semiprior.io.cells import composed
from semiprior.io.provenance import renamed


def one_line(title: object) -> str:
    """A spreadsheet's titles often wrap."""
    return " ".join(filter(None, map(str.strip, composed(str(title)).splitlines())))


def plain_title(title: str) -> str:
    """The same for `order_date`, `Order Date` and R's `order.date`."""
    return re.sub(r"[\s_.]+", " ", composed(title)).strip().casefold()


def with_titles(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Each absent name is given to the one other column that is called nearly that."""
    wanted, titles = set(names), {title for title in frame.columns if isinstance(title, str)}
    absent, spare = _by_folded(wanted - titles), _by_folded(titles - wanted)
    pairs = [(*spare[key], *absent[key]) for key in absent.keys() & spare.keys()]
    found = {pair[0]: pair[1] for pair in pairs if len(pair) == 2}
    return renamed(frame, found) if found else frame


def _by_folded(titles: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for title in titles:
        found.setdefault(plain_title(title), []).append(title)
    return found


def natural(name: str) -> str:
    """A sort key that puts x2 before x10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), name)
