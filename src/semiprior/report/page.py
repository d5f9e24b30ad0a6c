"""Reports as single HTML pages that need no network and run no script."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from semiprior.decisions.goals import WORDINGS
from semiprior.errors import shortened
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.io.provenance import row_name, table_name
from semiprior.report import feedback, plots
from semiprior.report.curves import PER_ROWS
from semiprior.report.findings import findings_of
from semiprior.report.importance import MOST_COLUMNS
from semiprior.selection.comparison import MethodScore

_MOST_LABELS = 50
_MOST_CELLS = 6


def fit_page(
    model: SemiSupervisedClassifier,
    features: pd.DataFrame,
    labels: pd.DataFrame,
    warnings: Sequence[str] = (),
) -> str:
    """`features` and `labels` are the table that the model has just been fitted to."""
    found = findings_of(model, features, labels)
    by_label = found.held_out.scores.labels if found.held_out else {}
    scored = [(name, score) for name, score in by_label.items() if score is not None]
    verdict = model.verdict_
    said = [*verdict.doubts, verdict.warning, *warnings, *verdict.caveats]
    return _render(
        "fit.html",
        warnings=[*{each.casefold(): each for each in said if each}.values()],
        table=table_name(features),
        model=model,
        verdict=verdict,
        found=found,
        worst_labels=sorted(scored, key=lambda pair: pair[1])[:_MOST_LABELS],
        label_count=len(scored),
        rules_of_thumb=feedback.least_trusted_first(model.feedback_) if model.feedback_ else [],
        effect_of=feedback.effect_of,
        per_rows=PER_ROWS,
        most_columns=MOST_COLUMNS,
        example=partial(_example, model, features),
    )


def _example(model: SemiSupervisedClassifier, features: pd.DataFrame, row: int) -> str:
    """A row by what the rules read of it, its text first."""
    rules = model.rules_
    names = list(dict.fromkeys([*rules.knowledge.texts, *rules.inputs]))[:_MOST_CELLS]
    cells = ((name, features[name].iloc[row]) for name in names)
    shown = (f"{name}: {shortened(cell, 120)}" for name, cell in cells if pd.notna(cell))
    return "; ".join([row_name(features, row), *shown])


def comparison_page(table: str, scores: Sequence[MethodScore]) -> str:
    rivals = [each for each in scores if not each.problem and each.method != "supervised"]
    return _render(
        "comparison.html",
        table=table,
        scores=scores,
        rivals=rivals,
        wording=WORDINGS[scores[0].metric],
    )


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
