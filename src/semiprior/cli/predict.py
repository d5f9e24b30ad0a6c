"""`semiprior predict`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from semiprior.cli import options
from semiprior.cli.signatures import with_options
from semiprior.cli.tagger_fit import refuse_for_tags
from semiprior.cli.tagger_use import tagged_batches
from semiprior.cli.using import Using, copied_columns
from semiprior.errors import counted
from semiprior.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = 6


@with_options
def predict(
    using: Using,
    model: options.Model,
    table: options.Table,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="A .csv, .tsv, .json(l), .xlsx, .parquet or .conll file."
        ),
    ],
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each value's probability.")
    ] = False,
    unfamiliar: Annotated[
        bool, typer.Option("--unfamiliar", help="Add how unlike training each row is, from 0 to 1.")
    ] = False,
    min_confidence: Annotated[
        float,
        typer.Option(min=0, max=1, help="Leave empty each label that is less probable than this."),
    ] = 0.0,
    coverage: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Add sets of values that hold the truth in this share of rows."
        ),
    ] = None,
    max_error: Annotated[
        float | None,
        typer.Option(metavar="E", help="Leave rows empty, so that at most this share is wrong."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Copy this column too. Repeatable; * is a wildcard."),
    ] = None,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Leave empty a row that has no valid label.")
    ] = False,
) -> None:
    """Predict valid labels for each row. Labels already filled in are kept."""
    options.check_output(out, model, table)

    import pandas as pd

    from semiprior.estimators.tagger import SemiSupervisedTagger

    opened = using.model(model).set_params(skip_invalid=skip_invalid)
    if isinstance(opened, SemiSupervisedTagger):
        extras = {"--probabilities": probabilities, "--unfamiliar": unfamiliar}
        promises = {"--coverage": coverage is not None, "--max-error": max_error is not None}
        refuse_for_tags({**extras, **promises, "--min-confidence": min_confidence})
        tagger = opened.set_params(verbose=False)
        _write(tagged_batches(using, tagger, table, out, keep or ()), table, out)
        return
    classifier = opened
    options.check_not_attached(out, classifier.rules_)

    def answer(frame: pd.DataFrame) -> pd.DataFrame:
        predictions = classifier.predictions(frame, known=frame)
        result = pd.concat(
            [
                copied_columns(classifier, frame, keep or ()),
                predictions.sure_labels(min_confidence, max_error),
            ],
            axis=1,
        )
        confidence = pd.DataFrame({"confidence": predictions.confidence}, frame.index)
        if unfamiliar:
            confidence["unfamiliar"] = classifier.unfamiliar(frame)
        extras = [confidence, predictions.probability_table()] if probabilities else [confidence]
        if coverage is not None:
            sets = predictions.sets(coverage).map(lambda values: "|".join(map(str, values)))
            extras.append(sets.rename(columns="set({})".format))
        result = options.beside(result, pd.concat(extras, axis=1).round(_DIGITS))
        result.attrs = frame.attrs
        return result

    _write(map(answer, using.batches(classifier, table)), table, out)


def _write(batches: Iterable[pd.DataFrame], table: Path, out: Path) -> None:
    """Each batch has the `attrs` of the rows that it answers."""
    from semiprior.tables.writing import write_table

    notes: dict = {}

    def noted(batch: pd.DataFrame) -> pd.DataFrame:
        progress.advance(len(batch))
        notes.update(batch.attrs)
        return batch

    with Progress("Predicting", None, delay=2.0) as progress:
        rows = write_table(map(noted, batches), out)
    if "skipped" in notes:
        warnings.warn(
            f"{table}: skipped {counted(notes['skipped'], 'row')} with no data, first at line "
            f"{notes['first_skipped']}, so {out} does not line up with it. Join the two by an id, "
            "or copy columns with --keep.",
            stacklevel=1,
        )
    print(f"Wrote {counted(rows, 'prediction')} to {out}.", file=sys.stderr)
