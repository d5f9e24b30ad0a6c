"""`semiprior rules complete`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.errors import counted
from semiprior.io.locations import Location


@with_options
def complete(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The rules.")],
    table: Location,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the completed table.")],
    unknown: options.Unknown = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Fill in each row's empty labels with their most probable valid values, using no features."""
    options.check_output(out, file, table)

    from semiprior.data.label_columns import labelled_as
    from semiprior.estimators import complete as abduction
    from semiprior.io.reading import TableFile
    from semiprior.io.writing import write_table
    from semiprior.rules import Rules

    rules = Rules.load(file)
    options.check_not_attached(out, rules)
    frame = labelled_as(TableFile(table, encoding, sheet).read(), rules, unknown)
    completed = abduction.complete(rules, frame)
    write_table(completed, out)
    print(f"Wrote {counted(len(completed), 'row')} to {out}.", file=sys.stderr)
