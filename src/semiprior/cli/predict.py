"""`semiprior predict`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from semiprior.cli import options
from semiprior.cli.phrases import APPROXIMATE
from semiprior.errors import counted
from semiprior.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = 6


def predict(
    model: options.Model,
    table: options.Table,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write: .csv, .tsv, .xlsx or .parquet.")
    ],
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each value's probability.")
    ] = False,
    min_confidence: Annotated[
        float,
        typer.Option(min=0, max=1, help="Leave empty each label that is less probable than this."),
    ] = 0.0,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Leave empty a row that has no valid label.")
    ] = False,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    row_seconds: options.RowSeconds = None,
) -> None:
    """Predict valid labels for each row. Labels already filled in are kept."""
    options.check_output(out, model, table)

    import pandas as pd

    from semiprior.tables.reading import TableFile
    from semiprior.tables.writing import write_table

    classifier = options.load_classifier(model, row_seconds).set_params(skip_invalid=skip_invalid)
    progress = Progress("Predicting", None, delay=2.0)

    def answer(frame: pd.DataFrame) -> pd.DataFrame:
        predictions = classifier.predictions(frame, known=frame)
        result = pd.concat(
            [options.copied_columns(classifier, frame), predictions.sure_labels(min_confidence)],
            axis=1,
        )
        confidence = pd.DataFrame({"confidence": predictions.confidence}, frame.index)
        extras = [confidence, predictions.probability_table()] if probabilities else [confidence]
        progress.advance(len(frame))
        return options.beside(result, pd.concat(extras, axis=1).round(_DIGITS))

    with progress:
        rows = write_table(map(answer, TableFile(table, encoding, sheet).batches()), out)
    if classifier.rules_.evaluator == "blocks":
        print(APPROXIMATE, file=sys.stderr)
    print(f"Wrote {counted(rows, 'prediction')} to {out}.", file=sys.stderr)
