"""Reports as single HTML pages that need no network and run no script."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from sklearn.utils.validation import check_is_fitted

from semiprior.data.labels import as_given
from semiprior.decisions.calibration import Calibration
from semiprior.decisions.goals import WORDINGS
from semiprior.errors import SemipriorError, rounded, shortened
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.files import StrPath, write_whole
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.provenance import row_name, table_name
from semiprior.report import feedback, plots
from semiprior.report.curves import PER_ROWS
from semiprior.report.findings import findings_of
from semiprior.report.missed_topics import missed_topics
from semiprior.report.periods import periods_of
from semiprior.selection.comparison import MethodScore

_MOST_LABELS = 50
_MOST_CELLS, _MOST_PLOTS = 6, 6


def write_report(model: Any, X: Any, y: Any, path: StrPath) -> None:
    """Write the HTML report of a classifier, tagger or regressor that was just fitted to X and y.

    It is the page of `semiprior fit --report`. A loaded model lacks the held-out rows for it.
    """
    page = fit_page(model, X, y)
    with write_whole(path) as stream:
        stream.write(page.encode())


@torch_defaults()
def fit_page(model: Any, X: Any, y: Any, warnings: Sequence[str] = ()) -> str:
    """X and y are the table that the model has just been fitted to."""
    check_is_fitted(model, "model_")
    fitted, verdict = model.model_, model.verdict_
    if fitted.row_counts is None:
        raise SemipriorError("a report needs the model as `fit` left it, and this one was loaded.")
    said = [*verdict.doubts, verdict.warning, *warnings, *verdict.caveats]
    return _render(
        f"{fitted.kind}.html",
        warnings=[*{each.casefold(): each for each in said if each}.values()],
        table=table_name(X),
        row_counts=fitted.row_counts,
        verdict=verdict,
        wording=verdict.wording,
        **_DETAILS[fitted.kind](model, X, y),
    )


def _of_classifier(model: SemiSupervisedClassifier, X: Any, y: Any) -> dict[str, object]:
    if isinstance(X, str | Path) or model.features_ is None:
        raise SemipriorError("a classifier's report needs its table, as a data frame or an array.")
    features = model.encoder_.table(X)
    labels = model.known_labels(as_given(model.form_.unlisted(y), model.rules_, len(features)))
    found = findings_of(model, features, labels)
    assert model.model_.schema.row_summary is not None
    by_label = found.held_out.scores.labels if found.held_out else {}
    scored = [(name, score) for name, score in by_label.items() if score is not None]
    return {
        "model": model,
        "found": found,
        "missed_topics": missed_topics(model, features.iloc[model.model_.schema.row_summary.used]),
        "worst_labels": sorted(scored, key=lambda pair: pair[1])[:_MOST_LABELS],
        "label_count": len(scored),
        "rules_of_thumb": feedback.least_trusted_first(model.feedback_) if model.feedback_ else [],
        "effect_of": feedback.effect_of,
        "per_rows": PER_ROWS,
        "periods": periods_of(model.held_out_.graded)
        if model.held_out_ and model.held_out_.graded
        else [],
        "example": partial(_example, model, features),
    }


def _of_tagger(model: Any, X: Any, y: Any) -> dict[str, object]:
    if not (held_out := model.model_.held_out) or not held_out.graded:
        return {"scores": None}
    confidence, tags = held_out.outputs[:, 0], held_out.outputs[:, 1:]
    matches = held_out.graded.evaluation.matches(tags)
    right = np.array([ours == true for ours, true in matches.pairs])
    return {"scores": matches.scores(), "calibration": Calibration.of(confidence.numpy(), right)}


def _of_regressor(model: Any, X: Any, y: Any) -> dict[str, object]:
    graded = model.model_.held_out and model.model_.held_out.graded
    pairs = [*zip(graded.evaluation.truth.T, graded.outputs.T, strict=True)] if graded else []
    shown = [*zip(model.model_.names, pairs[:_MOST_PLOTS], strict=False)]
    return {"model": model, "held_out": shown, "rounded": rounded}


_DETAILS = {"classifier": _of_classifier, "tagger": _of_tagger, "regressor": _of_regressor}


def _bar(share: float, kind: str = "") -> Markup:
    return Markup('<div class="bar {}" style="width: {:.1%}"></div>').format(kind, max(share, 0))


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
    environment.filters["shortened"] = shortened
    environment.filters["number"] = "{:,}".format
    return environment.get_template(template).render(plots=plots, bar=_bar, **values)
