"""`semiprior evaluate`."""

import json
from dataclasses import asdict

from semiprior.cli import options
from semiprior.errors import counted

_MOST_LABELS = 30


def evaluate(
    model: options.Model,
    table: options.Table,
    as_json: options.AsJson = False,
    row_seconds: options.RowSeconds = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Hide a table's labels, predict them, and score the predictions."""
    from semiprior.decisions.scores import score
    from semiprior.tables.places import require_columns
    from semiprior.tables.reading import read_table

    classifier = options.load_classifier(model, row_seconds).set_params(skip_invalid=False)
    frame = read_table(table, encoding=encoding, sheet=sheet)
    rules = classifier.rules_
    require_columns(frame, rules.labels, "the model predicts and `evaluate` compares with")
    if classifier.declares_values_:
        # A strange value is a mistake here. Without rules it is a class that training never saw.
        rules.encode(frame)
    scores = score(classifier.predictions(frame), frame)
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    print(
        f"Every label right: {scores.accuracy:.1%} ± {scores.standard_error:.1%} of "
        f"{counted(scores.rows, 'row')}"
    )
    print(f"Predictions that obey the rules: {scores.valid:.1%}")
    scored = [(name, accuracy) for name, accuracy in scores.labels.items() if accuracy is not None]
    if len(scored) > _MOST_LABELS:
        print(f"The {_MOST_LABELS} hardest labels; --json gives all:")
        scored = sorted(scored, key=lambda entry: entry[1])[:_MOST_LABELS]
    longest = max(len(name) for name, _ in scored)
    for name, accuracy in scored:
        print(f"  {name:<{longest}}  {accuracy:6.1%}")
