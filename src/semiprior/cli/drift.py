"""`semiprior drift`."""

import json
from dataclasses import asdict

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.using import UseOptions, is_tagger
from semiprior.io.locations import Location


@with_options
def drift(
    using: UseOptions,
    model: options.Model,
    table: Location,
    as_json: options.AsJson = False,
) -> None:
    """Say whether a table's rows differ from those of training, and how. Needs no labels."""
    from semiprior.tasks.monitoring import drift_of

    opened = using.model(model)
    batches = using.batches(opened, table)
    if is_tagger(opened):
        opened.verbose, text = False, opened.model_.form.text_name
        batches = (frame[text] for frame in batches)
    found = drift_of(opened.model_, map(opened.monitored, batches))
    print(json.dumps(asdict(found), indent=2) if as_json else found)
