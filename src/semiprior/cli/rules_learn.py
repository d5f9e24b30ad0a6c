"""`semiprior rules learn`."""

from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.errors import SemipriorError, counted
from semiprior.files import write_whole
from semiprior.io.locations import Location


@with_options
def learn(
    table: Location,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the rules.")],
    labels: options.Labels = None,
    max_rules: Annotated[int, typer.Option(min=1, help="The most hard rules to write.")] = 100,
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The share of unseen rows that they may forbid."),
    ] = None,
    unknown: options.Unknown = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Write a short rules file that a table's labels obey."""
    if not labels:
        raise SemipriorError("Say which columns are labels: give --labels A,B.")
    options.check_output(out, table)

    from semiprior.estimators.learn_rules import learn_rules
    from semiprior.io.reading import TableFile
    from semiprior.io.wildcards import matching_columns

    frame = TableFile(table, encoding, sheet).read()
    names = matching_columns(frame, labels, "--labels")
    learnt = learn_rules(frame[names], max_rules=max_rules, tolerance=tolerance, unknown=unknown)
    with write_whole(out) as stream:
        stream.write(learnt.text.encode())
    print(
        f"Wrote {counted(learnt.hard, 'hard rule')} and {counted(learnt.soft, 'soft rule')} to "
        f"{out}, from {counted(learnt.rows, 'labelled row')}.\nBy cross-validation they will "
        f"wrongly forbid {learnt.wrongly_forbidden:.2%} of unseen rows."
    )
