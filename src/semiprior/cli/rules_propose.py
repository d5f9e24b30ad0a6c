"""`semiprior rules propose`."""

from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.using import UseOptions
from semiprior.errors import counted
from semiprior.files import write_whole
from semiprior.io.locations import Location


@with_options
def propose(
    using: UseOptions,
    model: options.Model,
    table: Location,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the rules.")],
    count: Annotated[int, typer.Option(min=1, help="The most rules for each value.")] = 5,
) -> None:
    """Write the model's rules again, followed by rules of thumb for you to keep or delete."""
    options.check_output(out, model, table)

    from semiprior.report.proposals import propose_rules

    classifier = using.classifier(model)
    options.check_not_attached(out, classifier.rules_)
    found = propose_rules(classifier, using.rows(classifier, table), count)
    with write_whole(out) as stream:
        stream.write(found.text.encode())
    proposed = counted(len(found.rules), "proposed rule")
    print(f"Wrote {out}: the model's rules, and {proposed} to keep or delete.")
    for name in classifier.rules_.source.attachments:
        if not (out.parent / name).exists():
            print(f"The rules read {name}. Put it beside them.")
