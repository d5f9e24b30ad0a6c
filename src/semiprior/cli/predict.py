"""`semiprior predict`."""

from __future__ import annotations

import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.engine import Engine
from semiprior.cli.options import with_options
from semiprior.cli.regression import NumberOutput, is_regressor, refuse_for_numbers
from semiprior.cli.tagging import TagOutput, refuse_for_tags
from semiprior.cli.using import UseOptions, as_fitted, copied_columns, is_tagger
from semiprior.errors import SemipriorError, counted
from semiprior.io.locations import Location, paths_of
from semiprior.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.predictor import Predictor
    from semiprior.estimators.refusals import Guarded, NewRows

_DIGITS = 6


@with_options
def predict(
    using: UseOptions,
    engine: Engine,
    model: options.Model,
    table: Location,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="A .csv, .tsv, .json(l), .xlsx, .parquet or .conll file."
        ),
    ],
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each value's probability.")
    ] = False,
    reasons: Annotated[
        int, typer.Option(min=0, max=100, metavar="K", help="Add each row's K strongest reasons.")
    ] = 0,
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
    allow_drift: options.AllowDrift = False,
) -> None:
    """Predict valid labels for each row. Labels already filled in are kept."""
    options.check_output(out, model, table, *using.labels_from or ())
    engine.check(table)
    if engine.is_ray and using.labels_from:
        raise SemipriorError("--labels-from is joined in one process. Leave out --engine ray.")

    from semiprior.estimators.loading import load_to_predict
    from semiprior.inference.cores import map_concurrently

    opened = using.set_up(load_to_predict(model), model)
    opened.skip_invalid = skip_invalid
    asked: LabelOutput | NumberOutput | TagOutput
    if is_tagger(opened):
        extras = {
            "--probabilities": probabilities,
            "--unfamiliar": unfamiliar,
            "--reasons": reasons,
        }
        promises = {"--coverage": coverage is not None, "--max-error": max_error is not None}
        refuse_for_tags({**extras, **promises, "--min-confidence": min_confidence})
        asked, opened.verbose = TagOutput(out, keep or ()), False
    elif is_regressor(opened):
        flags = {"--probabilities": probabilities, "--min-confidence": min_confidence}
        refuse_for_numbers(flags | {"--max-error": max_error is not None})
        asked = NumberOutput(unfamiliar, coverage, keep or (), reasons)
    else:
        options.check_not_attached(out, opened.rules_)
        asked = LabelOutput(
            probabilities, unfamiliar, min_confidence, coverage, max_error, keep or (), reasons
        )
    checked = partial(_checked, None if allow_drift else opened.model_)
    if not engine.is_ray:
        each: Any = map_concurrently if _is_arithmetic(opened) and not reasons else map
        answers = each(partial(asked.answer, opened), using.batches(opened, table))
        _write(checked(answers), table, out)
        return
    worker = partial(_Predicting, model.read_bytes(), using, asked, skip_invalid)
    with engine.cluster() as cluster:
        _write(checked(cluster.map(worker, paths_of(table)[0])), table, out)


def _is_arithmetic(model: Any) -> bool:
    """Whether batches may share the cores: a pretrained model or a solver has its own threads."""
    from semiprior.features.embeddings import Embedded

    if model.model_.kind != "classifier" or model.rules_.evaluator == "blocks":
        return False
    return not any(isinstance(each, Embedded) for each in model.features_ or [])


@dataclass(frozen=True)
class LabelOutput:
    """What goes into the output besides the labels."""

    probabilities: bool
    unfamiliar: bool
    min_confidence: float
    coverage: float | None
    max_error: float | None
    keep: Sequence[str]
    reasons: int = 0

    def answer(self, classifier: Predictor, frame: pd.DataFrame) -> tuple[pd.DataFrame, NewRows]:
        import numpy as np
        import pandas as pd

        from semiprior.estimators.explanations import explanations_of
        from semiprior.estimators.refusals import NewRows
        from semiprior.io.provenance import with_provenance
        from semiprior.logic.core.columns import UNKNOWN

        features = classifier.checked_features(frame)
        predictions = classifier.answers(frame, features, known=frame)
        labels = predictions.sure_labels(self.min_confidence, self.max_error)
        lists = [listed.joined(labels)] if (listed := classifier.form_.listed) else []
        result = pd.concat([copied_columns(classifier, frame, self.keep), *lists, labels], axis=1)
        extras = [pd.DataFrame({"confidence": predictions.confidence}, frame.index)]
        if self.unfamiliar:
            extras[0]["unfamiliar"] = classifier.unfamiliar(frame)
        if self.reasons:
            # A label that is left empty as unsure gets no reasons.
            is_empty = labels.reindex(columns=classifier.rules_.names).isna().to_numpy()
            shown = replace(
                predictions, assignments=np.where(is_empty, UNKNOWN, predictions.assignments)
            )
            extras.append(explanations_of(classifier, frame, features, shown).reasons(self.reasons))
        if self.probabilities:
            extras.append(predictions.probability_table())
        if self.coverage is not None:
            sets = predictions.sets(self.coverage).map(lambda values: "|".join(map(str, values)))
            extras.append(sets.rename(columns="set({})".format))
        result = options.beside(result, pd.concat(extras, axis=1).round(_DIGITS))
        result = with_provenance(result, frame)
        promises = self.coverage is not None or self.max_error is not None
        return result, NewRows.of(classifier.model_, frame, features, promises=promises)


class _Predicting:
    """A Ray worker that predicts. It is sent the model's bytes, as it may lack the file."""

    def __init__(self, stored: bytes, using: UseOptions, asked: Any, skip_invalid: bool) -> None:
        from semiprior.estimators.loading import load_to_predict

        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "model").write_bytes(stored)
            self._model, self._asked = using.set_up(load_to_predict(path), path), asked
        self._model.skip_invalid, self._model.verbose = skip_invalid, False

    def __call__(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, NewRows]:
        return self._asked.answer(self._model, as_fitted(self._model, frame))


def _checked(
    model: Guarded | None, answers: Iterable[tuple[pd.DataFrame, Any]]
) -> Iterator[pd.DataFrame]:
    """The rows are judged together, so that a sorted table's batches raise no false alarm."""
    seen = None
    for batch, counts in answers:
        seen = counts if seen is None else seen + counts
        yield batch
    if model and seen:
        seen.check(model)


def _write(batches: Iterable[pd.DataFrame], table: Location, out: Path) -> None:
    """Each batch has the provenance of the rows that it answers."""
    from semiprior.io.provenance import Provenance, provenance_of
    from semiprior.io.writing import write_table

    seen = Provenance()

    def noted(batch: pd.DataFrame) -> pd.DataFrame:
        nonlocal seen
        progress.advance(len(batch))
        seen = provenance_of(batch)
        return batch

    with Progress("Predicting", None, delay=2.0) as progress:
        rows = write_table(map(noted, batches), out)
    if seen.skipped:
        warnings.warn(
            f"{table}: skipped {counted(seen.skipped, 'row')} with no data, first at line "
            f"{seen.first_skipped}, so {out} does not line up with it. Join the two by an id, "
            "or copy columns with --keep.",
            stacklevel=1,
        )
    print(f"Wrote {counted(rows, 'prediction')} to {out}.", file=sys.stderr)
