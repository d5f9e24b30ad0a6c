"""`semiprior shares`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.using import UseOptions
from semiprior.io.locations import Location

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.rules import Rules


@with_options
def shares(
    using: UseOptions,
    model: options.Model,
    table: Location,
    by: Annotated[
        str | None,
        typer.Option(metavar="COL", help="For each value of it. Of dates: COL:week or COL:month."),
    ] = None,
    as_json: options.AsJson = False,
    allow_drift: options.AllowDrift = False,
) -> None:
    """Estimate each value's share of a table's rows, with a 95% interval."""
    from semiprior.io.suggested import recalled
    from semiprior.shares.wording import BASES

    classifier = using.classifier(model).set_params(skip_invalid=True, allow_drift=allow_drift)
    frame = using.unjoined_rows(classifier, table)
    labels = classifier.known_labels(frame)
    suggested = recalled(table, frame, labels.notna().any(axis=1).to_numpy())
    tables = using.label_tables()
    found = classifier.shares(frame, frame, by, labels_from=tables, suggested=suggested)
    notes = {basis: BASES[basis] for basis in found.basis.value_counts().index}
    if as_json:
        entries = found.astype(object).where(found.notna(), None).to_dict("records")
        print(json.dumps({"shares": entries, "notes": notes}, indent=2, default=lambda x: x.item()))
        return
    marks = {basis: "*" * at for at, basis in enumerate(notes)}
    print("\n".join(_lines(found, marks, classifier.rules_)), end="\n\n")
    for basis, note in notes.items():
        print(f"{marks[basis]} {note}".strip())


def _lines(found: pd.DataFrame, marks: dict[str, str], rules: Rules) -> Iterator[str]:
    """The largest shares first; by groups, each value's groups in order. Of yes/no, the yes."""
    from semiprior.shares.wording import figures

    yes_no = {each.name for each in rules.theory.declared if each.is_yes_no}
    is_grouped = found.by.notna().any()
    names = "  " + found.by if is_grouped else found.label + " = " + found.value.map(str)
    width = names.map(len).max()
    for label, own in found.groupby("label", sort=False):
        parts = [part for _, part in own.groupby(own.value.map(str), sort=False)]
        parts = parts[1:] if label in yes_no and len(rules.outputs) > 1 else parts
        parts.sort(key=lambda part: -part.share.mean())
        for part in parts:
            if is_grouped:
                yield f"{label} = {part.value.iloc[0]}"
            for name, (_, row) in zip(names[part.index], part.iterrows(), strict=True):
                text = figures(row.share, row.low, row.high)
                yield f"{name:<{width}}  {text} {marks[row.basis]}".rstrip()
