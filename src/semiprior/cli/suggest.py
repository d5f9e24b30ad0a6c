"""`semiprior suggest`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.phrases import labels_in_words
from semiprior.cli.signatures import with_options
from semiprior.cli.using import Using, copied_columns
from semiprior.tables.places import row_name

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.report.suggestions import Suggestions


@with_options
def suggest(
    using: Using,
    model: options.Model,
    table: options.Table,
    count: Annotated[int, typer.Option(min=1, help="How many rows of each kind.")] = 20,
    as_json: options.AsJson = False,
) -> None:
    """List the unlabelled rows most worth labelling, and the labels most likely to be wrong."""
    from semiprior.report.suggestions import worth_checking, worth_labelling

    classifier = using.classifier(model)
    frame = using.rows(classifier, table)
    to_label = _entries(classifier, frame, worth_labelling(classifier, frame, count))
    to_check = _entries(classifier, frame, worth_checking(classifier, frame, count))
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


def _entries(
    model: SemiSupervisedClassifier, frame: pd.DataFrame, found: Suggestions
) -> list[dict[str, Any]]:
    def records(table: pd.DataFrame) -> list[dict[str, Any]]:
        return [row.dropna().to_dict() for _, row in table.astype(object).iterrows()]

    rows = frame.iloc[found.positions]
    parts = (
        copied_columns(model, rows),
        rows.reindex(columns=model.rules_.labels),
        model.form_.frame(model.rules_, found.assignments),
    )
    return [
        {"row": at + 1, "ids": ids, "given": given, "predicted": predicted, "probability": chance}
        for at, chance, ids, given, predicted in zip(
            found.positions.tolist(),
            found.probabilities.tolist(),
            *map(records, parts),
            strict=True,
        )
    ]
