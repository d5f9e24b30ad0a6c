"""The regressor: a table with few numeric labels in, numbers that obey the rules out."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from torch import Tensor, nn

from semiprior.data.label_checks import as_marks
from semiprior.data.label_columns import without_marks
from semiprior.data.label_tables import as_tables, item_keys, joined, judged_rows
from semiprior.data.options import ReadOptions
from semiprior.data.quantities import targets_from
from semiprior.data.regression import broken_rules, read_rows, targets_of
from semiprior.data.source import TableSource
from semiprior.errors import DataError, SemipriorError, counted, did_you_mean, some_of
from semiprior.estimators.base import TableEstimator
from semiprior.estimators.explanations import tabulated
from semiprior.estimators.predictor import NetworkUser, fitted
from semiprior.estimators.refusals import NewRows
from semiprior.features.arrays import as_frame
from semiprior.features.backbones import IMAGE_MODEL
from semiprior.features.text_models import AUTO
from semiprior.files import StrPath
from semiprior.io.provenance import row_name, table_name
from semiprior.io.titles import with_titles
from semiprior.learners.network import checked_copy
from semiprior.learners.regression import RegressionNetwork
from semiprior.logic.core.linear import LinearRules
from semiprior.persist.checkpoint_file import CheckpointFile
from semiprior.rules import Rules
from semiprior.tasks.explaining import Explanations
from semiprior.tasks.fitted_regressor import FittedRegressor, TargetForm
from semiprior.tasks.regression import Regression
from semiprior.tasks.regression_effects import RegressorExplainer
from semiprior.training.loop import Augment
from semiprior.training.run import Run


class SemiSupervisedRegressor(RegressorMixin, NetworkUser, TableEstimator):
    """Predicts numbers from labelled and unlabelled rows, within linear rules.

    It blends a Gaussian process, trees, and a network whose prior draws its outputs towards real
    targets. With a `network` or `augment` of your own, a `target_sample` or over 12 targets, that
    network is used alone. A target that never changed its sign is not predicted to.

    Args:
        weight: The prior's weight w_u. With 0, only the labelled rows count.
        rules: `Rules` whose labels are numbers, or the path of such a file.
        components: The size of the prior's mixture.
        noise: The deviation of a prediction's error, as a share of its target's deviation.
        text, image, text_model, image_model, key, ignore, read_as, unknown: As for
            `SemiSupervisedClassifier`, though −1 is a number like any other.
        network, augment, steps, skip_invalid, allow_drift, random_state, verbose, device: Likewise.
            The network predicts standardised targets: each has its own centre and scale.

    Attributes:
        verdict_: The R² and absolute errors to expect, and what the unlabelled rows added.
        feature_importances_: As for the classifier, in the targets' standard deviations.
        columns_, ignored_columns_, row_counts_, used_rows_: As for the classifier.
    """

    model_: FittedRegressor
    row_counts_ = fitted("rows.counts")
    used_rows_ = fitted("rows.used")

    def __init__(
        self,
        weight: float = 0.1,
        *,
        rules: Rules | StrPath | None = None,
        components: int = 20,
        noise: float = 0.3,
        text: str | Sequence[str] | None = None,
        image: str | Sequence[str] | None = None,
        text_model: str = AUTO,
        image_model: str = IMAGE_MODEL,
        key: str | None = None,
        ignore: str | Sequence[str] | None = None,
        read_as: Mapping[str, str] | None = None,
        unknown: Any = None,
        network: nn.Module | None = None,
        augment: Augment | None = None,
        steps: int | None = None,
        skip_invalid: bool = False,
        allow_drift: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.weight = weight
        self.rules = rules
        self.components = components
        self.noise = noise
        self.text = text
        self.image = image
        self.text_model = text_model
        self.image_model = image_model
        self.key = key
        self.ignore = ignore
        self.read_as = read_as
        self.unknown = unknown
        self.network = network
        self.augment = augment
        self.steps = steps
        self.skip_invalid = skip_invalid
        self.allow_drift = allow_drift
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def fit(
        self,
        X: Any,
        y: Any = None,
        target_sample: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        suggested: Any = None,
        labels_from: Any = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Fit to X. In `y`, NaN is unknown. All else is as for `SemiSupervisedClassifier.fit`.

        Args:
            target_sample: More targets, which belong to no row.
        """
        file, run = CheckpointFile(checkpoint, resume), self._new_run()
        of_rows = groups, sample_weight, time, suggested
        source = TableSource(X, y, *of_rows, target_sample, labels_from=as_tables(labels_from))
        return self._fit(self._task(source, run), run, file)

    def predict(self, X: Any, known: Any = None) -> Any:
        """Shaped like `y`. Labels that `known` has are kept, and bound the others."""
        return self._like_y(X, self.answers(X, self._admitted(X, promises=False), known)[0])

    def predict_interval(self, X: Any, known: Any = None, *, coverage: float = 0.9) -> Any:
        """The low ends and the high ends of conformal intervals, each shaped like `y`."""
        _, *ends = self.answers(X, self._admitted(X, promises=True), known, coverage)
        return tuple(self._like_y(X, each) for each in ends)

    def answers(
        self, X: Any, features: Tensor, known: Any = None, coverage: float | None = None
    ) -> list[np.ndarray]:
        """For encoded rows: the predictions and, with a `coverage`, the low and the high ends."""
        model, table, outputs = self.model_, self.encoder_.table(X), self._outputs(features)
        given = np.full(outputs.shape, np.nan) if known is None else self.known_targets(known)
        if given.shape != outputs.shape:
            raise DataError(f"the known labels must have the shape {(*outputs.shape,)}.")
        if rules := model.constraints.rules:
            culprits = model.constraints.broken(model.inputs(table), given)
            given = self._valid(given, culprits, table, rules)
        predicted = model.predicted(table, outputs, given)
        if coverage is None:
            return [predicted]
        reach = (
            model.conformal.factors(coverage) * model.spreads(features, outputs) * np.isnan(given)
        )
        ends = predicted - reach, predicted + reach
        return [predicted, *model.constraints.tightened(*ends, predicted, model.inputs(table))]

    def known_targets(self, known: Any) -> np.ndarray:
        """Shaped (rows, targets), with NaN for those that `known` does not have."""
        names, marks = self.model_.names, as_marks(self.unknown)
        is_named = self.model_.targets.names or self.model_.rules
        if isinstance(known, pd.DataFrame) and (is_named or names[0] in known.columns):
            known = with_titles(known.rename(columns=str), [*names, *self.encoder_.names])
            known = without_marks(known.reindex(columns=names), names, marks)
            return targets_from(known, names, "y", self.read_as)
        return targets_from(known, [], "y")

    def with_labels(self, X: Any, known: Any, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """X with the labels of `known` and of these tables."""
        X, names = self.encoder_.table(X), self.model_.names
        keys = item_keys(X.drop(columns=names, errors="ignore"), self.key, ())
        items, judged = judged_rows(X, known.reindex(columns=names), tables, keys)
        return X.assign(**dict(joined(X, items, judged, are_votes=False).labels.items()))

    def explanations(self, X: Any, *, of: str | None = None) -> Explanations:
        """Shapley values in the target's unit, with their baseline. Of several, name the target."""
        names, features = self.model_.names, self.checked_features(X)
        if (of := names[0] if of is None and len(names) == 1 else of) not in names:
            hint = did_you_mean(str(of), names)
            raise DataError(f"name the target to explain, one of {some_of(names, 6)}.{hint}")
        at, table, is_own = names.index(of), self.encoder_.table(X), self.network is not None
        labels = pd.DataFrame({of: self.answers(X, features)[0][:, at]}, table.index)
        explainer = RegressorExplainer(self.model_, self.device, is_own_network=is_own)
        rows = explainer.explain(table, features, at)
        found = tabulated(self, X, features, explainer, rows, labels, labels[[]])
        return replace(found, unit=self.model_.targets.scale[at] or 1.0)

    def explain(self, X: Any, *, of: str | None = None) -> pd.DataFrame:
        """What each column of X adds to each row's prediction: the `contributions` of those."""
        return self.explanations(X, of=of).contributions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean of the targets' R², each on the rows where it is known."""
        outputs, targets = (
            self.answers(X, self._admitted(X, promises=False))[0],
            self.known_targets(y),
        )
        is_known = ~np.isnan(targets)
        if targets.shape != outputs.shape or is_known.sum(axis=0).max() < 2:
            raise DataError(f"y must have shape {outputs.shape}, and a target known in two rows.")
        weights = np.ones(len(targets)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(targets[known, at], outputs[known, at], sample_weight=weights[known])
            for at, known in enumerate(is_known.T)
            if known.sum() > 1
        ]
        return float(np.mean(scores))

    def _admitted(self, X: Any, *, promises: bool) -> Tensor:
        features = self.checked_features(X)
        if not self.allow_drift:
            NewRows.of(self.model_, X, features, promises=promises).check(self.model_)
        return features

    def _like_y(self, X: Any, outputs: np.ndarray) -> Any:
        if names := self.model_.targets.names:
            return pd.DataFrame(outputs, self.encoder_.table(X).index, names)
        return outputs.reshape(len(outputs), *self.model_.targets.shape)

    def _task(self, source: TableSource, run: Run) -> Regression:
        rules = self.rules if isinstance(self.rules, Rules | None) else Rules.load(self.rules)
        if (linear := rules.linear if rules else None) is None and rules:
            problem = "its labels are classes. Declare numbers, as in `label price number`"
            raise SemipriorError(f"{rules.source.name}: {problem}.")
        how = ReadOptions(
            embedder=self._embedder,
            kinds={str(name): kind for name, kind in (self.read_as or {}).items()},
            unknown=as_marks(self.unknown),
            key=self.key,
            has_own_network=self.network is not None,
            seed=run.seed,
            owner=type(self).__name__,
            has_quantities=True,
        )
        source, how = self._source(source, self._with_roles(how, self._roles), linear)
        targets = targets_of(source, how, linear)
        if linear and len(table := as_frame(source.X)) == len(targets.values):
            culprits = broken_rules(table, linear, targets.values, how.kinds)
            targets = targets._replace(values=self._valid(targets.values, culprits, table, linear))
            source = (
                replace(source, X=with_titles(table, linear.inputs)) if linear.inputs else source
            )
        data, encoder, rows = read_rows(source, targets, how, linear)

        template = self.network and checked_copy(self.network, data.x.values, len(data.centre))
        settings = self.steps or 0, self.weight, self.components, self.noise, template, self.augment
        scaling = (each.tolist() for each in (data.centre, data.scale, data.signs))
        form = TargetForm(targets.names, targets.shape, *scaling)
        table = encoder.table(source.X).iloc[rows.used]
        network = RegressionNetwork(*settings)
        return Regression(data, network, encoder, form, rules, rows, table, [*how.ignored])

    def _source(
        self, given: TableSource, how: ReadOptions, rules: LinearRules | None
    ) -> tuple[TableSource, ReadOptions]:
        if rules and given.y is None and isinstance(given.X, str | Path):
            given = replace(given, y=rules.labels)
        source = self._opened(given, how, holds_all=True)
        if source.annotators:
            raise DataError("annotators' votes are for classes. Give each row one number.")
        roles = source.roles if source.roles.labels else self._roles_in(source.X)
        texts = [*dict.fromkeys([*roles.text, *(rules.texts if rules else ())])]
        return source, self._with_roles(how, replace(roles, text=texts))

    def _valid(
        self, known: np.ndarray, culprits: np.ndarray, table: pd.DataFrame, rules: LinearRules
    ) -> np.ndarray:
        """The known labels. With `skip_invalid`, a row that breaks the rules loses its own."""
        if not len(rows := np.flatnonzero(culprits.any(1))):
            return known
        places = some_of([row_name(table, row) for row in rows.tolist()], 5)
        problem = (
            f"{table_name(table)}: {counted(len(rows), 'row')} cannot obey the rules: {places}"
        )
        if not self.skip_invalid:
            advice = "Correct them, or give --skip-invalid. The first breaks:"
            raise DataError(f"{problem}. {advice}{rules.quoted(culprits[rows[0]])}")
        warnings.warn(f"{problem}. Their labels are left out.", stacklevel=4)
        return np.where(culprits.any(1, keepdims=True), np.nan, known)
