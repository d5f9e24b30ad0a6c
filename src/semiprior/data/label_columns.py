"""A file's label columns, under the rules' names and without the marks for "no label"."""

from collections.abc import Sequence

import pandas as pd

from semiprior.io.distinct import emptied
from semiprior.io.picture_folders import LABEL
from semiprior.io.pictures import is_folder
from semiprior.io.titles import with_titles
from semiprior.rules import Rules


def labelled_as(
    frame: pd.DataFrame, rules: Rules, unknown: Sequence[str] | None, others: Sequence[str] = ()
) -> pd.DataFrame:
    """The frame under the titles that the rules and `others` have, with `unknown` labels empty."""
    frame = frame if LABEL in others else with_label_title(frame, rules)
    frame = with_titles(frame, [*rules.outputs, *rules.inputs, *others])
    return without_marks(frame, [name for name in rules.outputs if name in frame.columns], unknown)


def with_label_title(frame: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """The subfolders of pictures are the values of the only label, whatever the rules call it."""
    is_meant = is_folder(frame) and len(rules.labels) == 1 and rules.labels[0] not in frame.columns
    return frame.rename(columns={LABEL: rules.labels[0]}) if is_meant else frame


def without_marks(
    frame: pd.DataFrame, labels: Sequence[str], unknown: Sequence[str] | None
) -> pd.DataFrame:
    if not unknown:
        return frame
    return frame.assign(**{name: emptied(frame[name], unknown) for name in labels})
