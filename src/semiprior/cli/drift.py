"""`semiprior drift`."""

import json
from dataclasses import asdict

from semiprior.cli import options
from semiprior.cli.signatures import with_options
from semiprior.cli.using import Using


@with_options
def drift(
    using: Using,
    model: options.Model,
    table: options.Table,
    as_json: options.AsJson = False,
) -> None:
    """Say whether a table's rows differ from those of training, and how. Needs no labels."""
    from semiprior.estimators.watching import drift_of

    classifier = using.classifier(model)
    found = drift_of(classifier, using.batches(classifier, table))
    print(json.dumps(asdict(found), indent=2) if as_json else found)
