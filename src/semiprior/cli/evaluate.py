"""`semiprior evaluate`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.tagging import evaluate_tagger, refuse_for_tags
from semiprior.cli.using import UseOptions, is_tagger
from semiprior.errors import counted
from semiprior.io.locations import Location

_MOST_LABELS = 30


@with_options
def evaluate(
    using: UseOptions,
    model: options.Model,
    table: Location,
    as_json: options.AsJson = False,
    row_weights: Annotated[
        str | None, typer.Option(metavar="COL", help="How much each row counts.")
    ] = None,
    allow_drift: options.AllowDrift = False,
) -> None:
    """Hide a table's labels, predict them, and score the predictions."""
    from semiprior.data.design import weights_from
    from semiprior.data.label_checks import check_new_classes
    from semiprior.decisions.goals import WORDINGS
    from semiprior.decisions.scores import score
    from semiprior.io.arff import WEIGHT
    from semiprior.io.provenance import require_columns
    from semiprior.io.wildcards import matching_columns

    if is_tagger(opened := using.model(model)):
        refuse_for_tags({"--row-weights": row_weights})
        evaluate_tagger(opened, using.rows(opened, table), as_json=as_json)
        return
    classifier = opened.set_params(skip_invalid=False, allow_drift=allow_drift)
    frame = using.rows(classifier, table)
    rules = classifier.rules_
    needed = rules.needed_among(frame)
    require_columns(frame, needed, "the model predicts and `evaluate` compares with")
    if classifier.declares_values_:
        # A strange value is a mistake here. Without rules it is a class that training never saw.
        rules.encode(classifier.known_cells(frame, frame))
    else:
        check_new_classes(frame[rules.labels], rules)
    weight, row_weights = None, row_weights or (WEIGHT if WEIGHT in frame.columns else None)
    for name in matching_columns(frame, [row_weights], "--row-weights") if row_weights else []:
        weight = weights_from(
            frame[name], frame.filter(rules.outputs).notna().any(axis=1).to_numpy()
        )
    goal = classifier.goal_
    scores = score(classifier.predictions(frame), frame, goal.all_metrics, weight)
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    is_plain = goal.name == "accuracy" and not goal.costs and not classifier.verdict_.rare_value
    for name in [] if is_plain else sorted(scores.metrics, key=lambda name: name != goal.name):
        if name != "accuracy":
            title, figure = WORDINGS[name].title, WORDINGS[name].figure(scores.metrics[name])
            print(f"{title[0].upper()}{title[1:]}: {figure}")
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
