"""`semiprior predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.phrases import APPROXIMATE
from semiprior.errors import counted

_DIGITS = 6


def predict(
    model: options.Model,
    table: options.Table,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write: CSV or Parquet.")],
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each value's probability.")
    ] = False,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Leave empty a row that has no valid label.")
    ] = False,
    row_seconds: options.RowSeconds = None,
) -> None:
    """Predict valid labels for each row. Labels already filled in are kept."""
    options.check_output(out, model, table)

    import pandas as pd

    from semiprior.tables.reading import read_table
    from semiprior.tables.writing import write_table

    classifier = options.load_classifier(model, row_seconds).set_params(skip_invalid=skip_invalid)
    frame = read_table(table)
    predictions = classifier.predictions(frame, known=frame)
    copied = frame[[name for name in classifier.ignored_columns_ if name in frame.columns]]
    result = pd.concat([copied, predictions.labels], axis=1)
    title = "confidence"
    while title in result.columns:
        title += "_"
    parts = [result, pd.Series(predictions.confidence, frame.index, name=title).round(_DIGITS)]
    if probabilities:
        parts.append(predictions.probability_table().round(_DIGITS))
    write_table(pd.concat(parts, axis=1), out)
    if classifier.rules_.evaluator == "blocks":
        print(APPROXIMATE, file=sys.stderr)
    print(f"Wrote {counted(len(frame), 'prediction')} to {out}.", file=sys.stderr)
