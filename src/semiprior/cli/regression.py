"""What the commands do differently for a regressor."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semiprior.cli import options
from semiprior.cli.phrases import columns_in_words, rows_in_words
from semiprior.errors import DataError, SemipriorError, counted, rounded, shortened, some_of

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.data.source import TableSource
    from semiprior.estimators.refusals import NewRows
    from semiprior.estimators.regressor import SemiSupervisedRegressor
    from semiprior.rules import Rules

_MOST_CAUSES, _MOST_TARGETS = 12, 30


def is_regressor(model: Any) -> bool:
    return bool(model.model_.kind == "regressor")


def refuse_for_numbers(given: dict[str, object]) -> None:
    """`given` says of each flag whether it was."""
    if flags := [flag for flag, is_given in given.items() if is_given]:
        raise SemipriorError(
            f"a model of numbers takes no {', '.join(flags)}. Leave that out; or, if the labels "
            "are codes of classes, fit with --read-as COL=category."
        )


def reading_of_numbers(model: SemiSupervisedRegressor, source: TableSource) -> Iterator[str]:
    """What `fit` says of the table."""
    yield rows_in_words(model.row_counts_, "row")
    if len(model.used_rows_) < sum(model.row_counts_):
        yield f"Training drew on {len(model.used_rows_):,} of them, with every labelled one."
    yield from columns_in_words(model.columns_)
    names = model.model_.names
    flag = shlex.quote(f"{names[0]}=category")
    advice = "" if model.rules else f" For classes, give --read-as {flag}."
    yield f"Read {some_of([f'`{x}`' for x in names], 6)} as numbers to predict.{advice}"


def numbers_as_fitted(model: SemiSupervisedRegressor, frame: pd.DataFrame) -> pd.DataFrame:
    from semiprior.io.titles import with_titles
    from semiprior.io.totals import without_totals

    titles = [*model.model_.names, *model.encoder_.names, *model.ignored_columns_]
    return with_titles(without_totals(frame), titles)


@dataclass(frozen=True)
class NumberOutput:
    """What `predict` writes besides the numbers."""

    unfamiliar: bool
    coverage: float | None
    keep: Sequence[str]
    reasons: int

    def answer(
        self, model: SemiSupervisedRegressor, frame: pd.DataFrame
    ) -> tuple[pd.DataFrame, NewRows]:
        import pandas as pd

        from semiprior.cli.using import copied_columns
        from semiprior.estimators.refusals import NewRows
        from semiprior.io.provenance import with_provenance

        names, features = model.model_.names, model.checked_features(frame)
        known = frame.reindex(columns=names)
        predicted, *ends = (
            pd.DataFrame(each, frame.index, names)
            for each in model.answers(frame, features, known, self.coverage)
        )
        extras = pd.DataFrame(index=frame.index)
        for name in names if ends else ():
            extras[f"low({name})"], extras[f"high({name})"] = (each[name] for each in ends)
        if self.unfamiliar:
            extras["unfamiliar"] = model.unfamiliar(frame).round(6)
        for name in names if self.reasons else ():
            reasons = model.explanations(frame, of=name).reasons(self.reasons)
            reasons = reasons.where(known[name].isna(), axis=0)
            extras[[f"{x}({name})" if len(names) > 1 else x for x in reasons.columns]] = reasons
        result = pd.concat([copied_columns(model, frame, self.keep), predicted], axis=1)
        counts = NewRows.of(model.model_, frame, features, promises=self.coverage is not None)
        return with_provenance(options.beside(result, extras), frame), counts


def evaluate_regressor(
    model: SemiSupervisedRegressor,
    frame: pd.DataFrame,
    weight_column: str | None,
    wrong: Path | None,
    *,
    as_json: bool,
) -> None:
    import numpy as np
    import pandas as pd
    import torch

    from semiprior.data.design import weights_from
    from semiprior.decisions.metrics import Answers, measure
    from semiprior.decisions.residuals import MeanAbsoluteError, RSquared
    from semiprior.io.provenance import require_columns, table_name, with_provenance
    from semiprior.io.wildcards import matching_columns
    from semiprior.io.writing import write_table

    require_columns(frame, names := model.model_.names, "the model predicts, to be compared with")
    truth = model.known_targets(frame[names])
    if not (has_label := ~np.isnan(truth).all(axis=1)).any():
        raise DataError(f"{table_name(frame)}: no row is labelled, so there is nothing to score.")
    weight = None
    for name in matching_columns(frame, [*filter(None, [weight_column])], "--row-weights"):
        weight = weights_from(frame[name], has_label)
    predicted = np.reshape(model.predict(frame), truth.shape)
    given = Answers(torch.tensor(np.asarray(predicted)), {}), torch.tensor(truth), weight
    whole = measure(RSquared(), *given)
    errors = {x: measure(MeanAbsoluteError(at), *given) for at, x in enumerate(names)}
    errors = {name: each for name, each in errors.items() if not np.isnan(each.value)}
    if wrong:
        ours = pd.DataFrame(given[0].labels, frame.index, [f"predicted({x})" for x in names])
        sizes = np.nan_to_num(np.abs(truth - ours) / model.model_.targets.scale).max(axis=1)
        order = np.argsort(-sizes, kind="stable")[: -(-has_label.sum() // 10)]
        both = options.beside(frame, ours.assign(row=np.arange(len(frame)) + 1))
        rows = counted(write_table(with_provenance(both, frame).iloc[order], wrong), "row")
        print(f"Wrote the tenth with the largest errors, {rows}, to {wrong}.", file=sys.stderr)
    is_defined, count = not np.isnan(whole.value), int(has_label.sum())
    if as_json:
        r2 = {"r2": whole.value, "standard_error": whole.error}
        scores = {"rows": count, **(r2 if is_defined else dict.fromkeys(r2))}
        print(json.dumps(scores | {"mae": {x: -y.value for x, y in errors.items()}}, indent=2))
        return
    figure = f"{whole.value:.3f} ± {whole.error:.3f}" if is_defined else "undefined"
    print(f"R²: {figure} on {counted(count, 'row')}")
    for name, each in [*errors.items()][:_MOST_TARGETS]:
        own = f"{rounded(-each.value)} ± {rounded(each.error, each.value)}"
        print(f"Mean absolute error of `{name}`: {own}")


def explain_number(
    model: SemiSupervisedRegressor, row: pd.DataFrame, of: Sequence[str], *, as_json: bool
) -> None:
    """`row` is one row of a table. With several targets, the first is explained unless named."""
    from semiprior.io.provenance import provenance_of, row_name, table_name

    if len(of) > 1:
        raise SemipriorError("for a model of numbers, --of names one label.")
    name = of[0] if of else model.model_.names[0]
    found = model.explanations(row, of=name)
    predicted, baseline = float(found.labels.iloc[0, 0]), float(found.baseline.iloc[0])
    if as_json:
        cells = found.cells.astype(object).where(found.cells.notna(), None).iloc[0]
        effects = found.contributions.iloc[0].sort_values(key=abs, ascending=False)
        contributions = [
            {"column": x, "value": cells[x], "effect": y, "words": found.words[0].get(x, {})}
            for x, y in effects[effects != 0].items()
        ]
        story = {"row": provenance_of(row).rows_before + 1, "predicted": {name: predicted}}
        story |= {"baseline": baseline, "contributions": contributions}
        print(json.dumps(story, indent=2, default=str))
        return
    causes = found.causes(0)[:_MOST_CAUSES]
    rest = predicted - baseline - sum(effect for _, effect in causes)
    lines = [("the baseline", baseline), *causes, ("all else", rest), ("in all", predicted)]
    figures = [rounded(effect, found.unit, "+") for _, effect in lines]
    print(f"{table_name(row)}, {row_name(row, 0)}\nWhat adds to the predicted `{name}`:")
    for figure, (cause, _) in zip(figures, lines, strict=True):
        print(f"  {figure:>{max(map(len, figures))}}  {shortened(cause, 100)}")


def numeric_entries(
    model: SemiSupervisedRegressor, frame: pd.DataFrame, count: int
) -> tuple[list[dict], list[dict]]:
    """For `suggest`: the rows to label, and those to check."""
    import pandas as pd

    from semiprior.cli.using import copied_columns
    from semiprior.report.numeric_suggestions import outlying, worth_measuring

    def entries(predicted: pd.DataFrame) -> list[dict]:
        rows = frame.iloc[predicted.index]
        parts = copied_columns(model, rows), rows.reindex(columns=predicted.columns), predicted
        records = ([x.dropna().to_dict() for _, x in each.iterrows()] for each in parts)
        return [
            {"row": at + 1, "ids": ids, "given": given, "predicted": ours}
            for at, ids, given, ours in zip(predicted.index.tolist(), *records, strict=True)
        ]

    at = worth_measuring(model, frame, count)
    ours = model.answers(frame.iloc[at], model.encoded(frame, at))[0] if len(at) else None
    return entries(pd.DataFrame(ours, at, model.model_.names)), entries(
        outlying(model, frame, count)
    )


def check_numeric_rules(rules: Rules, frame: pd.DataFrame | None, *, as_json: bool) -> None:
    """For `rules check`."""
    import numpy as np

    from semiprior.data.regression import broken_rules
    from semiprior.io.provenance import row_name

    linear = rules.linear
    assert linear is not None
    found: dict[str, Any] = {"labels": linear.labels, "inputs": linear.inputs}
    lines = [f"The rules can all hold. Their labels are numbers: {some_of(linear.labels)}."]
    if frame is not None:
        culprits = broken_rules(frame, linear)
        found["rows_that_break"] = (rows := np.flatnonzero(culprits.any(1)) + 1).tolist()
        lines.append(f"Of {counted(len(frame), 'row')}, {len(rows):,} break them.")
        lines += [
            f"  {row_name(frame, row - 1)}:{linear.quoted(culprits[row - 1])}" for row in rows[:10]
        ]
    print(json.dumps(found, indent=2) if as_json else "\n".join(lines))
