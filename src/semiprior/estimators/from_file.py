"""The arguments of `fit`, where X is the path of a table and the others name its columns."""

from pathlib import Path
from typing import Any

import pandas as pd

from semiprior.data.options import ReadOptions
from semiprior.data.source import Subsample, draw, if_large
from semiprior.errors import DataError
from semiprior.io.arff import WEIGHT
from semiprior.io.provenance import require_columns
from semiprior.io.reading import TableFile
from semiprior.io.titles import with_titles
from semiprior.training.run import Run


def from_file(
    table: Path, y: Any, columns: list[Any], how: ReadOptions, run: Run, *, verbose: bool
) -> tuple[pd.DataFrame | Subsample, pd.DataFrame, list[pd.Series | None]]:
    """X, y and the `columns` of groups, weights and times. A large table's rows are drawn."""
    names = [y] if isinstance(y, str) else [] if y is None else list(y)
    others = [name for name in columns if name is not None]
    if not all(isinstance(name, str) for name in [*names, *others]) or not (names or how.rules):
        raise DataError(
            "where X is a path, `y`, `groups`, `time` and `sample_weight` are names of its "
            "columns. With rules, `y` can be left out."
        )
    large = None if how.resumes_format_1 else if_large(table)
    frame = large.head if large else TableFile(table).read()
    if WEIGHT in frame.columns and columns[1] is None:
        columns, others = [columns[0], WEIGHT, *columns[2:]], [*others, WEIGHT]
    wanted = names or (how.rules.outputs if how.rules else [])
    require_columns(with_titles(frame, wanted), [*names, *others], "`fit` was given")
    drawn = None
    if large:
        drawn = draw(
            large, wanted, how.rules, how.unknown, run.seed, run.processes, verbose=verbose
        )
    frame = with_titles(drawn.frame if drawn else frame, wanted)
    present = [name for name in wanted if name in frame.columns]
    inputs = how.rules.inputs if how.rules else []
    features = frame.drop(columns=[*present, *{*others}.difference(inputs, present)])
    labels = frame[present] if present else frame.reindex(columns=wanted)
    found = [None if name is None else frame[name] for name in columns]
    return drawn.showing(features) if drawn else features, labels, found
