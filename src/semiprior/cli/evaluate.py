"""`semiprior evaluate`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.regression import evaluate_regressor, is_regressor
from semiprior.cli.tagging import evaluate_tagger, refuse_for_tags
from semiprior.cli.using import UseOptions, is_tagger
from semiprior.errors import counted, shortened
from semiprior.io.locations import Location

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.decisions.predictions import Predictions
    from semiprior.decisions.scores import Scores

_MOST_LABELS, _MOST_CONFUSIONS = 30, 10


@with_options
def evaluate(
    using: UseOptions,
    model: options.Model,
    table: Location,
    as_json: options.AsJson = False,
    row_weights: Annotated[
        str | None, typer.Option(metavar="COL", help="How much each row counts.")
    ] = None,
    wrong: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows that it gets wrong.")
    ] = None,
    allow_drift: options.AllowDrift = False,
) -> None:
    """Hide a table's labels, predict them, and score the predictions."""
    from semiprior.data.design import weights_from
    from semiprior.data.label_checks import check_new_classes
    from semiprior.decisions.goals import WORDINGS
    from semiprior.decisions.scores import score
    from semiprior.io.arff import WEIGHT
    from semiprior.io.provenance import require_columns
    from semiprior.io.wildcards import matching_columns
    from semiprior.io.writing import write_table

    if wrong:
        options.check_output(wrong, model, table, *using.labels_from or (), flag="--wrong")
    if is_tagger(opened := using.model(model)):
        refuse_for_tags({"--row-weights": row_weights, "--wrong": wrong})
        evaluate_tagger(opened, using.rows(opened, table), as_json=as_json)
        return
    classifier = opened.set_params(skip_invalid=False, allow_drift=allow_drift)
    frame = using.rows(classifier, table)
    row_weights = row_weights or (WEIGHT if WEIGHT in frame.columns else None)
    if is_regressor(opened):
        evaluate_regressor(opened, frame, row_weights, wrong, as_json=as_json)
        return
    rules = classifier.rules_
    needed = rules.needed_among(frame)
    require_columns(frame, needed, "the model predicts and `evaluate` compares with")
    if classifier.declares_values_:
        # A strange value is a mistake here. Without rules it is a class that training never saw.
        rules.encode(classifier.known_cells(frame, frame))
    else:
        check_new_classes(frame[rules.labels], rules)
    weight = None
    for name in matching_columns(frame, [row_weights], "--row-weights") if row_weights else []:
        weight = weights_from(
            frame[name], frame.filter(rules.outputs).notna().any(axis=1).to_numpy()
        )
    goal = classifier.goal_
    predictions = classifier.predictions(frame)
    scores = score(predictions, frame, goal.all_metrics, weight)
    if wrong:
        options.check_not_attached(wrong, rules, "--wrong")
        rows = write_table(_wrong_rows(predictions, frame), wrong)
        print(f"Wrote {counted(rows, 'wrong row')} to {wrong}.", file=sys.stderr)
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    is_plain = goal.name == "accuracy" and not goal.costs and not classifier.verdict_.rare_value
    for name in [] if is_plain else sorted(scores.metrics, key=lambda name: name != goal.name):
        if name != "accuracy":
            title, figure = WORDINGS[name].title, WORDINGS[name].figure(scores.metrics[name])
            print(f"{title[0].upper()}{title[1:]}: {figure}")
    print(
        f"Every label right: {scores.accuracy:.1%} ± {scores.standard_error:.1%} of "
        f"{counted(scores.rows, 'row')}"
    )
    print(f"Predictions that obey the rules: {scores.valid:.1%}")
    scored = [(name, accuracy) for name, accuracy in scores.labels.items() if accuracy is not None]
    if len(scored) > _MOST_LABELS:
        print(f"The {_MOST_LABELS} hardest labels; --json gives all:")
        scored = sorted(scored, key=lambda entry: entry[1])[:_MOST_LABELS]
    longest = max(len(name) for name, _ in scored)
    for name, accuracy in scored:
        print(f"  {name:<{longest}}  {accuracy:6.1%}")
    print(*_classes_in_words(scores), *_confusions_in_words(scores), sep="\n")


def _classes_in_words(scores: Scores) -> Iterator[str]:
    classes, title = scores.classes, "Each value"
    if len(classes) > _MOST_LABELS:
        title = f"The {_MOST_LABELS} most missed (--json has all)"
        classes = sorted(classes, key=lambda each: each.rows * ((each.recall or 0) - 1))
    named = {f"{x.label} = {shortened(x.value, 50)}": x for x in classes[:_MOST_LABELS]}
    longest = max(len(title) - 2, *map(len, named))
    yield f"\n{title:<{longest + 2}}  Precision  Recall     Rows"
    for name, each in named.items():
        precision, recall = (
            "-" if x is None else f"{x:.1%}" for x in (each.precision, each.recall)
        )
        yield f"  {name:<{longest}}  {precision:>9}  {recall:>6}  {each.rows:>7,}"


def _confusions_in_words(scores: Scores) -> Iterator[str]:
    if scores.confusions:
        yield "\nThe commonest mistakes:"
    for each in scores.confusions[:_MOST_CONFUSIONS]:
        true, predicted = shortened(each.true, 50), shortened(each.predicted, 50)
        how_often = f"{each.rows:,} of {counted(each.of, 'row')}"
        yield f"  {each.label} = {true} taken for {predicted}: {how_often}"


def _wrong_rows(predictions: Predictions, frame: pd.DataFrame) -> pd.DataFrame:
    """The table's own rows beside their predictions. The surest come first, as the likeliest to
    have a wrong label.
    """
    import numpy as np

    from semiprior.io.provenance import with_provenance

    right, filled = predictions.against(frame)
    ours = predictions.labels.rename(columns="predicted({})".format)
    ours = ours.assign(confidence=predictions.confidence.round(6), row=np.arange(len(frame)) + 1)
    order = np.argsort(-predictions.confidence, kind="stable")
    rows = order[(filled & ~right)[order].any(axis=1)]
    return with_provenance(options.beside(frame, ours), frame).iloc[rows]
