"""Levels of a taxonomy in which a branch ends early, so that an empty cell there is no gap."""

import warnings
from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd

from semiprior.errors import some_of
from semiprior.io.cells import whole_number
from semiprior.io.distinct import cell_texts
from semiprior.io.provenance import table_name
from semiprior.rules import Rules

# The value of a level that a row does not have. Predictions spell it as an empty cell.
ENDED = "(none)"

_MOST_LEVELS = 20
_MOST_CHANCE = 0.01
_LEAST_NESTED = 0.7


def with_ends(labels: pd.DataFrame, rules: Rules | None) -> pd.DataFrame:
    """`ENDED` below each value that ends its branch, where the rules have it or are yet to come."""
    ended = labels
    for parent, child, values, rows in _ends(labels):
        shown = some_of([f"`{value}`" for value in values], 5)
        problem = f"{table_name(labels)}: `{child}` is always empty where `{parent}` is {shown}"
        if rules is None and not any(map(_is_whole, cell_texts(labels[child])[1])):
            warnings.warn(
                f"{problem}, so the taxonomy is taken to end there, and predictions may leave it "
                "empty too. If it does not, fill in some of those cells.",
                stacklevel=5,
            )
        elif rules is None or ENDED not in rules.values[child]:
            if rules is not None and not _is_ruled(rules, parent, child):
                warnings.warn(
                    f"{problem}, and will be guessed there. If the taxonomy ends there, give "
                    f"`{child}` a value for that, such as 0 or `nothing`, and fill it in.",
                    stacklevel=5,
                )
            continue
        ended = ended.assign(**{child: ended[child].astype(object).mask(rows, ENDED)})
    return ended


def _ends(labels: pd.DataFrame) -> Iterator[tuple[str, str, list[str], np.ndarray]]:
    """A level, one below it, the upper one's values that end their branch, and those rows."""
    if not 1 < labels.shape[1] <= _MOST_LEVELS:
        return
    levels = {name: _cells(cells) for name, cells in labels.items()}
    for (parent, above), (child, below) in permutations(levels.items(), 2):
        both = (above != "") & (below != "")
        parents = above[both].groupby(below[both]).nunique()
        if len(parents) <= above[both].nunique() or (parents == 1).mean() < _LEAST_NESTED:
            continue
        bare = above[(above != "") & ~above.isin(above[both])].value_counts()
        # How often the lower level is just not filled in, where it does exist.
        unfilled = 1 - both.sum() / (above.isin(above[both]).sum() + 1)
        values = sorted(bare.index[unfilled**bare < _MOST_CHANCE])
        if values:
            yield parent, child, values, above.isin(values).to_numpy()


def _cells(cells: pd.Series) -> pd.Series:
    codes, texts = cell_texts(cells)
    return pd.Series(np.array(texts, object)[codes])


def _is_whole(text: str) -> bool:
    return whole_number(text) is not None


def _is_ruled(rules: Rules, parent: str, child: str) -> bool:
    """Whether a hard rule ties the two together, and so says what lies below."""
    theory, pair = rules.theory, {rules.names.index(parent), rules.names.index(child)}
    return any(pair <= set(theory.formulas.columns_of(rule.formula)) for rule in theory.hard)
