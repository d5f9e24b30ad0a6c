"""Labels that look like tags of words."""

import re
from collections.abc import Iterator

import pandas as pd

from semiprior.tables.places import table_name

_TAGS = re.compile(r"(O|[BIESLU]-\S+)( (O|[BIESLU]-\S+))+")
_MOST_ROWS = 2000
_MOST_LABELS = 100


def suspect_labels(labels: pd.DataFrame) -> Iterator[str]:
    """A warning for each label that holds a tag for each word, and so a class for each row."""
    for name, column in labels.iloc[:, :_MOST_LABELS].items():
        cells = column.dropna().iloc[:_MOST_ROWS].tolist()
        if 2 * sum(bool(_TAGS.fullmatch(str(cell))) for cell in cells) > len(cells):
            yield (
                f"{table_name(labels)}: `{name}` looks like a tag for each word, and each of its "
                "cells is learnt as one class. To tag words, give it as --tags."
            )
