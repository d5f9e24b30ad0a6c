"""A file's label columns, under the rules' names and without the marks for "no label"."""

from collections.abc import Sequence

import pandas as pd

from semiprior.io.distinct import emptied
from semiprior.io.titles import with_titles
from semiprior.rules import Rules


def labelled_as(
    frame: pd.DataFrame, rules: Rules, unknown: Sequence[str] | None, others: Sequence[str] = ()
) -> pd.DataFrame:
    """The frame under the titles that the rules and `others` have, with `unknown` labels empty."""
    frame = with_titles(frame, [*rules.outputs, *rules.inputs, *others])
    return without_marks(frame, [name for name in rules.outputs if name in frame.columns], unknown)


def without_marks(
    frame: pd.DataFrame, labels: Sequence[str], unknown: Sequence[str] | None
) -> pd.DataFrame:
    if not unknown:
        return frame
    return frame.assign(**{name: emptied(frame[name], unknown) for name in labels})
