"""Naming columns by patterns, as on the command line."""

import re
from collections.abc import Sequence

import pandas as pd

from semiprior.errors import DataError, did_you_mean
from semiprior.io.provenance import table_name
from semiprior.io.titles import plain_title


def matching_columns(frame: pd.DataFrame, patterns: Sequence[str], option: str) -> list[str]:
    """The columns that the patterns name. A comma inside brackets does not split."""
    titles = dict.fromkeys(frame.columns)
    found: list[str] = []
    for pattern in patterns:
        parts = [pattern] if pattern in titles else re.split(r",(?![^\[(]*[\])])", pattern)
        for part in filter(None, map(str.strip, parts)):
            wildcard = re.compile(".*".join(map(re.escape, part.split("*"))), re.DOTALL)
            matches = [part] if part in titles else list(filter(wildcard.fullmatch, titles))
            alike = [] if matches else [t for t in titles if plain_title(t) == plain_title(part)]
            if not matches and len(matches := alike) != 1:
                raise DataError(
                    f"{table_name(frame)}: no column is called `{part}`, which {option} names."
                    f"{did_you_mean(part, titles)}"
                )
            found += matches
    return list(dict.fromkeys(found))
