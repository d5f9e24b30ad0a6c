"""`semiprior explain`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.phrases import labels_in_words
from semiprior.cli.using import UseOptions
from semiprior.errors import DataError, counted
from semiprior.io.locations import Location

_MOST_RULES = 15


@with_options
def explain(
    using: UseOptions,
    model: options.Model,
    table: Location,
    row: Annotated[int, typer.Option(metavar="N", help="The row, from 1 below the header.")],
    top: Annotated[int, typer.Option(min=1, max=100, help="How many labels to show.")] = 5,
    as_json: options.AsJson = False,
) -> None:
    """Show one row's likeliest valid labels, and the rules that overruled the network."""
    from semiprior.io.provenance import row_name, with_provenance
    from semiprior.report import explanation

    classifier = using.classifier(model).set_params(skip_invalid=False)
    frame = using.rows(classifier, table)
    if not 1 <= row <= len(frame):
        size = counted(len(frame), "row")
        raise DataError(f"{table}: there is no row {row}. The table has {size}, counted from 1.")
    chosen = with_provenance(frame.iloc[row - 1 : row], rows_before=row - 1)
    story = explanation.explain(classifier, chosen, top)
    if as_json:
        print(json.dumps({"row": row, **asdict(story)}, indent=2))
        return

    print(f"{table}, {row_name(chosen, 0)}")
    if story.given:
        print(f"Filled in, and so kept: {labels_in_words(story.given)}")
    print("The likeliest valid labels:")
    best = story.likeliest[0].labels
    for each in story.likeliest:
        changes = {name: value for name, value in each.labels.items() if value != best[name]}
        words = labels_in_words(each.labels)
        if changes and len(best) > 8:
            words = f"the first, but {labels_in_words(changes, every=True)}"
        print(f"  {each.probability:6.1%}  {words}")
    changes = {name: value for name, value in story.network_alone.items() if value != best[name]}
    if not story.overruled_by:
        print("No rule overruled the network.")
    else:
        print(f"Without the rules, the network would say {labels_in_words(changes, every=True)}.")
        print("That was overruled by:", *story.overruled_by[:_MOST_RULES], sep="\n  ")
        if len(story.overruled_by) > _MOST_RULES:
            print(f"  and {len(story.overruled_by) - _MOST_RULES:,} more; --json gives all.")
