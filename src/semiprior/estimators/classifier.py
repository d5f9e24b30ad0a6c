"""The classifier: a table with few labels in, valid predictions out."""

import warnings
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import nn

from semiprior.errors import DataError, SemipriorError, counted, some_of
from semiprior.estimators import breaches, labels
from semiprior.estimators.base import NetworkEstimator
from semiprior.estimators.model_file import Description, describe_rules, restore_rules
from semiprior.estimators.predictions import Predictions, predictions_from
from semiprior.estimators.rule_learning import learn_rules
from semiprior.files import StrPath
from semiprior.logic.columns import UNKNOWN
from semiprior.logic.source import Source
from semiprior.logic.truth import Assignments
from semiprior.priors.prior import Prior
from semiprior.rules import Rules
from semiprior.tables.places import row_name, table_name
from semiprior.training.fitting import fit_ensemble
from semiprior.training.loop import Augment, outputs_of
from semiprior.training.methods import method_for
from semiprior.training.objective import Output
from semiprior.training.rows import Rows


class SemiSupervisedClassifier(ClassifierMixin, NetworkEstimator):
    """Learns from labelled, partly labelled and unlabelled rows; predicts only valid labels.

    Args:
        rules: `Rules` or the path of a rules file. With None, each column of `y` is a label with
            the values found in it.
        method: `auto`, `supervised`, the name of a prior or recipe, or a prior of your own.
        output: `posterior` or `independent`: what the network is trained to give. By default it
            is what the method needs. Predictions are valid either way.
        weight: The weight w_u that the unlabelled rows rise to, in place of the method's own.
        learn_rules: Without `rules`: learn them from the labels, and obey those.
        network: Your own module, from a batch of X to `rules.width` logits. A copy is trained.
            An array X reaches it as it is, and a data frame after encoding.
        augment: Your own random change to a batch of X, in place of Gaussian noise.
        steps: Training steps for each network. By default they grow with the labelled rows.
        skip_invalid: Go on without the labels that break the rules, rather than refuse them.
        random_state: The same seed gives the same model.
        verbose: Show progress on standard error.

    Attributes:
        rules_: The rules in use.
        classes_: The sorted values of the label, or a list of those for several labels.
        row_counts_: How many rows were labelled, partly labelled and unlabelled.
        skipped_rows_: The positions of the rows whose labels `skip_invalid` set aside.
    """

    kind = "classifier"

    def __init__(
        self,
        rules: Rules | StrPath | None = None,
        method: str | Prior = "auto",
        *,
        output: Output | None = None,
        weight: float | None = None,
        learn_rules: bool = False,
        network: nn.Module | None = None,
        augment: Augment | None = None,
        steps: int | None = None,
        skip_invalid: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.rules = rules
        self.method = method
        self.output = output
        self.weight = weight
        self.learn_rules = learn_rules
        self.network = network
        self.augment = augment
        self.steps = steps
        self.skip_invalid = skip_invalid
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, label_sample: Any = None) -> Self:
        """Fit to X, whose columns include the rules' inputs. In `y`, NaN, None or −1 is unknown.

        `label_sample` is shaped like `y`, and holds labels that belong to no row of X.
        """
        make_method = method_for(self.method, self.output, self.weight)
        rows = self._rows(X, y, label_sample)
        with self._seeded():
            lesson = make_method(rows).lesson(rows)
            self.network_ = fit_ensemble(lesson, self.rules_.width, self._plan(), self.rules_.edges)
        return self

    def predict(self, X: Any, known: Any = None) -> Any:
        """The most probable valid labels, shaped and spelt like `y`.

        Labels filled in in `known`, which is shaped like `y`, are kept and inform the others.
        """
        predicted = self.predictions(X, known).labels
        return self.form_.like_y(predicted)

    def predict_proba(self, X: Any, known: Any = None) -> Any:
        """Probabilities in the order of `classes_`; for several labels, a list of them."""
        by_label = self.predictions(X, known, decode=False).probabilities
        spellings = self.form_.spellings
        ordered = [by_label[name][:, np.argsort(values)] for name, values in spellings.items()]
        return ordered[0] if len(ordered) == 1 else ordered

    def predictions(self, X: Any, known: Any = None, *, decode: bool = True) -> Predictions:
        """Labels, confidence and probabilities in one pass."""
        check_is_fitted(self, "network_")
        table = self._table(X)
        given = None if known is None else self._given(known)
        frame = _beside(table, given, self.rules_)
        logits = outputs_of(self.network_, self._features(X))
        return predictions_from(
            self.rules_, self.form_, logits, frame, skip=self.skip_invalid, decode=decode
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of labelled rows on which every known label is right."""
        truth = labels.label_frame(y, self.rules_, list(self.form_.spellings))
        right, filled = self.predictions(X).against(truth)
        weights = filled.any(axis=1) * (1 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average((right | ~filled).all(axis=1), weights=weights))

    @property
    def classes_(self) -> Any:
        classes = [np.sort(values) for values in self.form_.spellings.values()]
        return classes[0] if len(classes) == 1 else classes

    def _given(self, known: Any) -> pd.DataFrame:
        names = list(self.form_.spellings)
        if isinstance(known, pd.DataFrame):
            known = known.rename(columns=str).reindex(columns=names)
        return labels.label_frame(known, self.rules_, names)

    def _rules(self, given: pd.DataFrame, sample: pd.DataFrame | None) -> Rules:
        """Rules for labels that came without any."""
        found = given if sample is None else pd.concat([given, sample], ignore_index=True)
        found.attrs = given.attrs
        if self.learn_rules:
            return Rules(Source("<learnt>", learn_rules(found).text))
        return labels.rules_without_constraints(found)

    def _sample(self, sample: pd.DataFrame) -> torch.Tensor:
        # A sample has no inputs, so the rules that mention one do not apply to it.
        frame = sample.assign(**dict.fromkeys(self.rules_.inputs))
        known = breaches.valid_assignments(self.rules_, frame, skip=self.skip_invalid)[0]
        if (known == UNKNOWN).all():
            raise DataError(f"{table_name(sample)}: the label sample holds no label.")
        return torch.from_numpy(known[(known != UNKNOWN).any(axis=1)])

    def _rows(self, X: Any, y: Any, label_sample: Any) -> Rows:
        if self.learn_rules and self.rules is not None:
            raise SemipriorError("give rules or have them learnt, not both.")
        rules = self.rules if isinstance(self.rules, Rules | None) else Rules.load(self.rules)
        rules = rules or (self.method.rules if isinstance(self.method, Prior) else None)
        given, sample = labels.label_frame(y, rules), None
        if label_sample is not None:
            sample = labels.label_frame(label_sample, rules, list(given.columns))
        self.declares_values_ = rules is not None
        self.rules_ = rules = rules or self._rules(given, sample)
        choices = [c.name for c in rules.theory.declared if c.cuts is None and not c.is_yes_no]
        named = self.declares_values_ or isinstance(y, pd.DataFrame)
        self._learn_features(X, rules.labels if named else (), set(choices) & set(rules.inputs))
        frame = _beside(self._table(X), given, rules)
        known, usable = self._known(frame)
        self.form_ = labels.label_form(labels.shape_of(y), rules, given)
        unpaired = None if sample is None else self._sample(sample)
        rows = Rows(rules, self._features(X)[usable], torch.from_numpy(known[usable]), unpaired)
        if not len(rows.labelled):
            raise DataError(
                f"{table_name(frame)}: no row is labelled. Fill in {some_of(rules.labels, 5)} for "
                "some rows."
            )
        partly = len(rows.labelled) + len(rows.unlabelled) - len(rows)
        self.row_counts_ = (len(rows.labelled) - partly, partly, len(rows.unlabelled) - partly)
        return rows

    def _known(self, frame: pd.DataFrame) -> tuple[Assignments, np.ndarray]:
        """The rows' assignments, and the rows that can be learnt from."""
        known, cleared, impossible = breaches.valid_assignments(
            self.rules_, frame, skip=self.skip_invalid
        )
        self.skipped_rows_ = np.union1d(cleared, impossible)
        for rows, what in [
            (cleared, "the labels of {} that break the rules"),
            (impossible, "{} whose inputs allow no valid label"),
        ]:
            if len(rows):
                places = some_of([row_name(frame, row) for row in rows], 5)
                skipped = what.format(counted(len(rows), "row"))
                warnings.warn(f"{table_name(frame)}: skipped {skipped}: {places}.", stacklevel=4)
        return known, np.setdiff1d(np.arange(len(frame)), impossible)

    def _describe(self) -> Description:
        return {
            "rules": describe_rules(self.rules_),
            "declares_values": self.declares_values_,
            "labels": asdict(self.form_),
            "ignored": getattr(self, "ignored_columns_", []),
        }

    def _restore(self, description: Description) -> None:
        self.rules_ = restore_rules(description["rules"])
        self.declares_values_ = description["declares_values"]
        self.rules = self.rules_ if self.declares_values_ else None
        self.form_ = labels.LabelForm(**description["labels"])
        self.ignored_columns_ = description["ignored"]


def _beside(table: pd.DataFrame, given: pd.DataFrame | None, rules: Rules) -> pd.DataFrame:
    """The inputs from the table and the labels from `given`, row by row."""
    frame = table[[name for name in rules.inputs if name in table.columns]]
    if given is not None:
        if len(given) != len(table):
            raise DataError(
                f"X has {counted(len(table), 'row')}, but the labels have {len(given)}."
            )
        frame = pd.concat([frame, given.set_axis(table.index)], axis=1)
    frame.attrs = table.attrs
    return frame
