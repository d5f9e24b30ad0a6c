"""`semiprior suggest`."""

from __future__ import annotations

import json
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.phrases import labels_in_words
from semiprior.cli.using import UseOptions, copied_columns, is_tagger
from semiprior.errors import SemipriorError

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.report.suggestions import Suggestions


def _columns(text: str) -> Any:
    return typer.Option(metavar="COL", help=text)


@with_options
def suggest(
    using: UseOptions,
    model: Annotated[Path, typer.Argument(metavar="[MODEL]", help="Leave it out to start afresh.")],
    table: Annotated[Path | None, typer.Argument(metavar="TABLE", help="The rows.")] = None,
    count: Annotated[int, typer.Option(min=1, help="How many rows of each kind.")] = 20,
    as_json: options.AsJson = False,
    ignore: Annotated[list[str] | None, _columns("With no model: an id, or no feature.")] = None,
    text: Annotated[list[str] | None, _columns("With no model: a column of prose.")] = None,
) -> None:
    """List the unlabelled rows most worth labelling, and the labels most likely to be wrong."""
    from semiprior.features.dates import DateTime
    from semiprior.io.provenance import row_name
    from semiprior.report.suggestions import worth_checking, worth_labelling

    if table is None:
        _start(using, model, count, ignore or [], text or [], as_json=as_json)
        return
    if ignore or text:
        raise SemipriorError("a model knows its columns. Leave out --ignore and --text.")
    opened = using.model(model)
    frame = using.rows(opened, table)
    if is_tagger(opened):
        to_label, to_check = _sentences(opened, frame, count), []
        steady = [opened.model_.form.text_name]
    else:
        to_label = _entries(opened, frame, worth_labelling(opened, frame, count))
        to_check = _entries(opened, frame, worth_checking(opened, frame, count))
        # A spreadsheet rewrites dates, so rows are known by their other cells.
        steady = [f.name for f in opened.features_ or [] if f.width and not isinstance(f, DateTime)]
        steady = steady or opened.encoder_.names
    _remember(table, frame.iloc[[each["row"] - 1 for each in to_label]][steady])
    if as_json:
        print(json.dumps({"label": to_label, "check": to_check}, indent=2, default=str))
        return

    def place(entry: dict[str, Any]) -> str:
        ids = f", {labels_in_words(entry['ids'])}" if entry["ids"] else ""
        return row_name(frame, entry["row"] - 1) + ids

    print("Rows most worth labelling:" if to_label else "No row lacks a label.")
    for entry in to_label:
        guess = labels_in_words(entry["predicted"])
        print(f"  {place(entry)}: {entry['probability']:.0%} sure of {guess}")
    if is_tagger(opened):  # its labels are not checked
        return
    print("\nLabels most likely to be wrong:" if to_check else "\nFound no label to doubt.")
    for entry in to_check:
        given, predicted = entry["given"], entry["predicted"]
        others = [name for name in given if str(given[name]) != str(predicted.get(name))]
        has, likelier = ({name: each[name] for name in others} for each in (given, predicted))
        chance = f"{entry['probability']:.1%} likely" if entry["probability"] else "not valid"
        print(
            f"  {place(entry)}: {labels_in_words(has, every=True)} is {chance}; "
            f"likelier is {labels_in_words(likelier, every=True)}"
        )


def _start(
    using: UseOptions, table: Path, count: int, ignore: list[str], text: list[str], *, as_json: bool
) -> None:
    from semiprior.io.provenance import row_name
    from semiprior.io.reading import TableFile
    from semiprior.io.wildcards import matching_columns
    from semiprior.report.suggestions import first_to_label

    frame = TableFile(table, using.encoding, using.sheet).read()
    ignored = matching_columns(frame, ignore, "--ignore")
    features = frame.drop(columns=ignored).dropna(axis=1, how="all")
    rows = first_to_label(features, count, matching_columns(features, text, "--text"))
    _remember(table, features.iloc[rows])
    ids = [frame[ignored].astype(object).iloc[row].dropna().to_dict() for row in rows]
    if as_json:
        entries = [
            {"row": row + 1, "ids": own} for row, own in zip(rows.tolist(), ids, strict=True)
        ]
        print(json.dumps({"label": entries, "check": []}, indent=2, default=str))
        return
    print("Rows that together stand for the table:")
    for row, own in zip(rows, ids, strict=True):
        print(f"  {row_name(frame, row)}" + (f", {labels_in_words(own)}" if own else ""))


def _remember(table: Path, rows: pd.DataFrame) -> None:
    from semiprior.io.suggested import note_path, remember

    if rows.empty:
        return
    try:
        remember(table, rows)
    except OSError as error:
        problem = f"{note_path(table)}: {error.strerror}, so `fit` will not know these rows"
        warnings.warn(
            f"{problem}. They are no random sample, and will bias its verdict.", stacklevel=1
        )
    else:
        advice = "Keep it beside the table, and `fit` will leave them out of its verdict"
        print(f"The rows to label are noted in {note_path(table)}. {advice}.", file=sys.stderr)


def _sentences(tagger: Any, frame: pd.DataFrame, count: int) -> list[dict[str, Any]]:
    from semiprior.report.suggestions import worth_tagging

    form, positions = tagger.model_.form, worth_tagging(tagger, frame, count)
    rows = frame.iloc[positions]
    found = tagger.predictions(rows[form.text_name], rows.get(form.tags_name))
    parts = _records(copied_columns(tagger, rows)), form.cells(found), found["confidence"].tolist()
    return [
        {"row": at + 1, "ids": ids, "predicted": {form.tags_name: tags}, "probability": chance}
        for at, ids, tags, chance in zip(positions.tolist(), *parts, strict=True)
    ]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [row.dropna().to_dict() for _, row in table.astype(object).iterrows()]


def _entries(
    model: SemiSupervisedClassifier, frame: pd.DataFrame, found: Suggestions
) -> list[dict[str, Any]]:
    rows = frame.iloc[found.positions]
    parts = (
        copied_columns(model, rows),
        rows.reindex(columns=model.rules_.outputs),
        model.form_.frame(model.rules_, found.assignments),
    )
    return [
        {"row": at + 1, "ids": ids, "given": given, "predicted": predicted, "probability": chance}
        for at, chance, ids, given, predicted in zip(
            found.positions.tolist(),
            found.probabilities.tolist(),
            *map(_records, parts),
            strict=True,
        )
    ]
