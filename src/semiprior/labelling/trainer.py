"""Refitting as the answers come, and all that the page shows of a model."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone

from semiprior.data.label_tables import joined, judged_rows
from semiprior.data.source import TableSource
from semiprior.errors import SemipriorError
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.files import write_whole
from semiprior.inference.factored import Factored
from semiprior.io.cells import text_of, truth
from semiprior.io.pictures import picture_columns
from semiprior.labelling.choices import Labels
from semiprior.labelling.curve import Point, Snapshot, advice_on, curve_of, is_about_half
from semiprior.labelling.pool import Pool
from semiprior.report.page import fit_page
from semiprior.report.suggestions import first_to_label, worth_labelling
from semiprior.selection.verdict import Verdict

_QUEUED, _PROPOSED = 60, 5
_MOST_SCORED = 2000
_SPACING = 1.1  # a model joins the curve once it has so many times the labels of the last one there


@dataclass(frozen=True)
class Status:
    """What a refit found.

    Attributes:
        answers: How many it had.
        queue: The rows most worth labelling, each with its likeliest labels and their chances.
        problem: Why there is no model.
        shares: Each value's `text`, `share`, `low` and `high`.
    """

    answers: int = 0
    queue: dict[int, list[tuple[Labels, float]]] = field(default_factory=dict)
    problem: str = ""
    warnings: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    curve: list[Point] = field(default_factory=list)
    advice: str = ""
    shares: list[dict] = field(default_factory=list)


class Trainer:
    """Fits the model that `fit --labels-from` would, and keeps the learning curve."""

    def __init__(self, estimator: SemiSupervisedClassifier, source: TableSource, pool: Pool):
        self.estimator, self.source, self.pool = estimator, source, pool
        self.status = Status()
        self._answers: pd.DataFrame | None = None
        self._fitted: tuple[SemiSupervisedClassifier, TableSource] | None = None
        self._snapshots: dict[int, Snapshot] = {}
        has_label = source.y.notna().any(axis=1).to_numpy()
        is_fair = np.where(has_label, ~source.suggested, pool.is_reserved)
        self._scored = np.sort(pool.shuffled(is_fair)[:_MOST_SCORED])

    def refit(self, answers: pd.DataFrame) -> Status:
        if self._answers is None or not answers.equals(self._answers):
            with warnings.catch_warnings(record=True) as said:
                status = self._status(answers)
            notes = [*dict.fromkeys(str(each.message) for each in said)] if status.verdict else []
            self._answers, self.status = answers, replace(status, warnings=notes)
            self.estimator.verbose = False  # only the first fit has to wait for embeddings
        return self.status

    def fill_curve(self) -> Status:
        """Add the model with half the answers, if the curve lacks it, as after a restart."""
        if self._answers is None or not self._fitted or not self.status.curve:
            return self.status
        source = self.labelled(self._answers[: len(self._answers) // 2])
        counts = int(source.y.notna().any(axis=1).sum()), *self._snapshots
        are_half = [is_about_half(each, max(counts)) for each in counts]
        if are_half[0] and not any(are_half[1:]):
            with warnings.catch_warnings(action="ignore"), suppress(SemipriorError):
                self._keep(clone(self.estimator).fit(source), source)
            self.status = self._with_curve(self.status, self._fitted[1])
        return self.status

    def save(self, out: Path, report: Path | None) -> None:
        if self._fitted is None:
            raise SemipriorError(f"there is no model yet: {self.status.problem}")
        model, source = self._fitted
        model.save(out)
        if report:
            with write_whole(report) as stream:
                stream.write(fit_page(model, source.X, source.y, self.status.warnings).encode())

    def _status(self, answers: pd.DataFrame) -> Status:
        source, self._fitted = self.labelled(answers), None
        is_labelled = source.y.notna().all(axis=1).to_numpy()
        is_open = ~is_labelled & ~self.pool.keys.isin(answers[self.pool.key_title])
        try:
            model = clone(self.estimator).fit(source)
        except SemipriorError as error:
            rows = self.pool.chosen(self._typical, _QUEUED, is_open, np.zeros_like(is_open))
            return Status(len(answers), {row: [] for row in rows.tolist()}, str(error))
        self._fitted, table = (model, source), source.X.join(source.y)

        def choose(among: np.ndarray, count: int) -> np.ndarray:
            return worth_labelling(model, table.iloc[among], count).positions

        rows = self.pool.chosen(choose, _QUEUED, is_open, is_labelled)
        queue = dict(zip(rows.tolist(), _proposals(model, table.iloc[rows]), strict=True))
        self._snapshots = {
            n: x for n, x in self._snapshots.items() if n < sum(model.row_counts_[:2])
        }
        self._keep(model, source)
        status = Status(len(answers), queue, verdict=model.verdict_, shares=_shares(model, source))
        return self._with_curve(status, source)

    def labelled(self, answers: pd.DataFrame) -> TableSource:
        """The table with these answers."""
        source, key = self.source, self.pool.key_title
        if source.listed:
            flags = source.listed.expanded(answers[source.listed.title], [*source.y.columns])
            answers = answers.join(flags)
        keyed = self.pool.features[[]].assign(**{key: self.pool.keys.to_numpy()})
        items, judged = judged_rows(keyed, source.y, [answers], [key])
        found = joined(keyed, items, judged, are_votes=False)
        return replace(source, y=found.labels, suggested=source.suggested | found.is_active)

    def _typical(self, among: np.ndarray, count: int) -> np.ndarray:
        roles, rules = self.source.roles, self.source.rules
        unused = [*roles.ignore, *{*roles.image}.difference(picture_columns(self.pool.features))]
        features = self.pool.features.drop(columns=unused, errors="ignore").iloc[among]
        if features.columns.empty:
            return np.arange(min(count, len(among)))
        texts = {*roles.text, *(rules.knowledge.texts if rules else ())}
        return first_to_label(features, count, sorted(texts), str(self.estimator.image_model))

    def _keep(self, model: SemiSupervisedClassifier, source: TableSource) -> None:
        if not len(self._scored):
            return
        is_learnt = source.y.notna().any(axis=1).to_numpy()
        if source.groups is not None:
            is_learnt = is_learnt | source.groups.isin(source.groups[is_learnt].dropna()).to_numpy()
        snapshot = Snapshot.of(model, source.X, self._scored, is_learnt[self._scored])
        *earlier, before, last = [-1, -1, *sorted(self._snapshots)]
        if earlier and last < snapshot.labels and last < _SPACING * before:
            del self._snapshots[last]
        self._snapshots[snapshot.labels] = snapshot

    def _with_curve(self, status: Status, source: TableSource) -> Status:
        if not status.verdict or status.verdict.estimate is None or not self._snapshots:
            return status
        labels = source.y.iloc[self._scored]
        weight = (labels.notna().any(axis=1) & ~source.suggested[self._scored]).to_numpy(float)
        if source.weight is not None:
            weight = weight * pd.to_numeric(source.weight).fillna(0).to_numpy()[self._scored]
        given = (
            [self._snapshots[n] for n in sorted(self._snapshots)],
            labels,
            weight,
            status.verdict,
        )
        return replace(status, curve=curve_of(*given), advice=advice_on(*given))


def _shares(model: SemiSupervisedClassifier, source: TableSource) -> list[dict]:
    """Of several yes/no labels, only the yeses."""
    found = model.shares(source.X, source.y, suggested=source.suggested)
    rules, texts = model.rules_, found.value.map(text_of)
    if len(rules.outputs) > 1:
        is_flag = found.label.isin([x.name for x in rules.theory.declared if x.is_yes_no])
        found = found[~is_flag | texts.map(truth).eq(True)]
        texts = found.label.where(is_flag, found.label + " = " + texts)
    figures = found[["share", "low", "high"]].astype(object)
    return figures.where(figures.notna(), None).assign(text=texts).to_dict("records")


def _proposals(
    model: SemiSupervisedClassifier, rows: pd.DataFrame
) -> list[list[tuple[Labels, float]]]:
    """Each row's likeliest valid labels."""
    if rows.empty:
        return []
    rules = model.rules_
    known = torch.tensor(rules.encode(model.known_cells(rows, rows)))
    posterior = Factored(rules).posterior(model.logits(rows).double(), known).given(known)
    if rules.evaluator == "blocks":  # each answer costs a search
        best = posterior.mode.unsqueeze(1)
        log_probs = posterior.log_prob(best[:, 0]).unsqueeze(1)
    else:
        log_probs, best = posterior.topk(_PROPOSED)

    def of_row(assignments: torch.Tensor, chances: list[float]) -> list[tuple[Labels, float]]:
        count = sum(each > 0 for each in chances)
        cells = model.form_.frame(rules, assignments[:count].numpy())[rules.labels]
        spelt = cells.astype(object).map(text_of).to_dict("records")
        return [*zip(spelt, chances[:count], strict=True)]

    return [*map(of_row, best, log_probs.exp().tolist())]
