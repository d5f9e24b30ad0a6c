"""Reports as single HTML pages that need no network and run no script."""

from collections.abc import Sequence

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.report import plots
from semiprior.report.findings import findings_of
from semiprior.selection.comparison import MethodScore
from semiprior.tables.places import table_name

_MOST_LABELS = 50


def fit_page(model: SemiSupervisedClassifier, features: pd.DataFrame, labels: pd.DataFrame) -> str:
    """`features` and `labels` are the table that the model has just been fitted to."""
    found = findings_of(model, features, labels)
    by_label = found.held_out.scores.labels if found.held_out else {}
    scored = [(name, score) for name, score in by_label.items() if score is not None]
    return _render(
        "fit.html",
        table=table_name(features),
        model=model,
        verdict=model.verdict_,
        found=found,
        worst_labels=sorted(scored, key=lambda pair: pair[1])[:_MOST_LABELS],
        label_count=len(scored),
    )


def comparison_page(table: str, scores: Sequence[MethodScore]) -> str:
    rivals = [each for each in scores if not each.problem and each.method != "supervised"]
    return _render("comparison.html", table=table, scores=scores, rivals=rivals)


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("semiprior.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["number"] = "{:,}".format
    return environment.get_template(template).render(plots=plots, **values)
