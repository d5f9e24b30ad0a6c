"""`semiprior explain`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.phrases import labels_in_words
from semiprior.cli.regression import explain_number, is_regressor
from semiprior.cli.using import UseOptions, copied_columns
from semiprior.errors import DataError, SemipriorError, counted, shortened, some_of
from semiprior.io.locations import Location

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.predictor import Predictor
    from semiprior.report.explanation import Explanation

_MOST_RULES, _MOST_COLUMNS, _MOST_WORDS = 15, 12, 8
_LEAST_EFFECT = 0.005


@with_options
def explain(
    using: UseOptions,
    model: options.Model,
    table: Location,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="The row, from 1 below the header.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The row with this key or id.")
    ] = None,
    of: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL=VALUE", help="Explain this, and not the prediction. Repeatable."
        ),
    ] = None,
    top: Annotated[int, typer.Option(min=1, max=100, help="How many labels to show.")] = 5,
    as_json: options.AsJson = False,
) -> None:
    """Show one row's likeliest labels, and the columns, words and rules that made them so."""
    from semiprior.io.provenance import row_name, with_provenance
    from semiprior.report import explanation

    if (row is None) == (key is None):
        raise SemipriorError("name one row: by --row N, or by --key VALUE.")
    opened = using.of_rows(model).set_params(skip_invalid=False)
    frame = using.rows(opened, table)
    if row is None:
        row = 1 + _position(opened, frame, str(key))
    if not 1 <= row <= len(frame):
        size = counted(len(frame), "row")
        raise DataError(f"{table}: there is no row {row}. The table has {size}, counted from 1.")
    chosen = with_provenance(frame.iloc[row - 1 : row], rows_before=row - 1)
    if is_regressor(opened):
        explain_number(opened, chosen, of or (), as_json=as_json)
        return
    for each in (each for each in of or () if "=" not in each):
        raise SemipriorError(f"--of takes LABEL=VALUE, and `{each}` has no `=`.")
    asked = {name.strip(): value for name, _, value in (each.partition("=") for each in of or ())}
    story = explanation.explain(opened, chosen, top, asked or None)
    if as_json:
        print(json.dumps({"row": row, **asdict(story)}, indent=2))
        return

    print(f"{table}, {row_name(chosen, 0)}")
    if story.given:
        print(f"Filled in, and so kept: {labels_in_words(story.given)}")
    print("The likeliest valid labels:")
    best = story.likeliest[0].labels
    for other in story.likeliest:
        changes = {name: value for name, value in other.labels.items() if value != best[name]}
        words = labels_in_words(other.labels)
        if changes and len(best) > 8:
            words = f"the first, but {labels_in_words(changes, every=True)}"
        print(f"  {other.probability:6.1%}  {words}")
    changes = {name: value for name, value in story.network_alone.items() if value != best[name]}
    print(*_contributions_in_words(story), sep="\n")
    if story.rules:
        applied = [x.rule + "  (outweighed)" * (not x.agrees) for x in story.rules]
        print("The rules that applied:", *_some_rules(applied), sep="\n  ")
    if story.overruled_by:
        print(f"Without the rules, the network would say {labels_in_words(changes, every=True)}.")
        print("That was overruled by:", *_some_rules(story.overruled_by), sep="\n  ")
    elif opened.rules_.theory.rules:
        print("No rule overruled the network.")


def _position(model: Predictor, frame: pd.DataFrame, key: str) -> int:
    """Of the row with this key. For a model without one, its ids and ignored columns serve."""
    import numpy as np

    from semiprior.io.cells import text_of, without_point
    from semiprior.io.distinct import cell_texts
    from semiprior.io.provenance import require_columns, row_name, table_name
    from semiprior.io.titles import with_titles

    frame = with_titles(frame, model.ignored_columns_)
    names = [model.key] if model.key else [*copied_columns(model, frame).columns]
    if not names:
        raise SemipriorError("the model has no key. Fit it with --key COL, or give --row N.")
    require_columns(frame, names, "the model has as its key")
    has_it = np.zeros(len(frame), bool)
    for codes, texts in (cell_texts(frame[name]) for name in names):
        has_it |= np.array([without_point(x) == without_point(text_of(key)) for x in texts])[codes]
    rows, said = np.flatnonzero(has_it), f"`{key}` in {' or '.join(f'`{x}`' for x in names)}"
    if not len(rows):
        raise DataError(f"{table_name(frame)}: no row has {said}.")
    if len(rows) > 1:
        places = some_of([row_name(frame, each) for each in rows.tolist()], 5)
        raise DataError(f"{table_name(frame)}: several rows have {said}: {places}. Give --row N.")
    return int(rows[0])


def _contributions_in_words(story: Explanation) -> Iterator[str]:
    from scipy.special import expit

    if story.log_odds is None or story.baseline is None:
        yield "The rules are too hard to compile whole, so the columns' effects are not known."
        return
    is_hidden = not story.given.keys().isdisjoint(story.explained)
    title = "With the row's labels hidden, what" if is_hidden else "What"
    yield f"{title} adds to the log-odds of {labels_in_words(story.explained)}:"
    yield f"  {story.baseline:+6.2f}  the baseline ({expit(story.baseline):.1%})"
    shown = [
        x for x in story.contributions[:_MOST_COLUMNS] if abs(x.effect) >= _LEAST_EFFECT or x.words
    ]
    for each in shown:
        cell = "is empty" if each.value in (None, "") else f"= {shortened(each.value)}"
        yield f"  {each.effect:+6.2f}  {each.column} {cell}"
        for word, effect in sorted(each.words.items(), key=lambda x: -abs(x[1]))[:_MOST_WORDS]:
            yield f"          {effect:+6.2f}  {shortened(word, 60)}"
    if rest := [each.effect for each in story.contributions if each not in shown]:
        yield f"  {sum(rest):+6.2f}  {counted(len(rest), 'other column')}"
    yield f"  {story.log_odds:+6.2f}  in all ({expit(story.log_odds):.1%})"


def _some_rules(rules: list[str]) -> list[str]:
    more = [f"and {len(rules) - _MOST_RULES:,} more; --json gives all."]
    return rules[:_MOST_RULES] + more * (len(rules) > _MOST_RULES)
