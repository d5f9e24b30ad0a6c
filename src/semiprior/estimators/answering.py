"""A fitted classifier's answers. They need no scikit-learn, which takes seconds to load."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.data import intake, labels
from semiprior.data.hints import votes_on
from semiprior.data.label_checks import as_marks
from semiprior.decisions.predictions import Predictions, predictions_from
from semiprior.estimators.fitted import FittedModel
from semiprior.estimators.members import restore_ensemble
from semiprior.estimators.model_file import restore_encoder
from semiprior.estimators.outputs import NetworkUser, fitted
from semiprior.estimators.refusals import NewRows
from semiprior.estimators.watching import unfamiliar_of
from semiprior.features.embeddings import Embedded, located
from semiprior.files import StrPath
from semiprior.inference.layout import Layout
from semiprior.io.titles import with_titles
from semiprior.models.votes import LabelMatrix
from semiprior.tensor_file import Description


class Answering(NetworkUser):
    unknown: Any
    skip_invalid: bool
    allow_drift: bool
    ignored_columns_: list[str]

    model_: FittedModel
    network_ = fitted("model_.network")
    verdict_ = fitted("model_.verdict")
    feedback_ = fitted("model_.feedback")
    goal_ = fitted("model_.decision_rule.goal")
    held_out_ = fitted("model_.held_out")
    encoder_ = fitted("model_.schema.encoder")
    rules_ = fitted("model_.schema.rules")
    form_ = fitted("model_.schema.form")
    declares_values_ = fitted("model_.schema.declares_values")

    def predictions(self, X: Any, known: Any = None, *, decode: bool = True) -> Predictions:
        """Labels, confidence and probabilities in one pass."""
        features = self.checked_features(X)
        found = self.answers(X, features, known, decode=decode)
        if self.allow_drift:
            return found
        NewRows.of(self, X, features, promises=False).check(self.model_)
        return replace(found, check_basis=partial(self._check_basis, X))

    def answers(self, X: Any, features: Tensor, known: Any, *, decode: bool = True) -> Predictions:
        """`predictions` for rows that are encoded already, however unlike training they are."""
        logits, frame = self._logits(X, features), self.known_cells(X, known)
        decision_rule, skip = self.model_.decision_rule, self.skip_invalid
        found = predictions_from(
            self.rules_,
            self.form_,
            logits,
            frame,
            skip=skip,
            decode=decode,
            policy=decision_rule.policy,
        )
        return replace(found, guarantees=decision_rule.guarantees)

    def unfamiliar(self, X: Any) -> np.ndarray:
        """For each row, the share of training rows that look more ordinary, from 0 to 1."""
        return unfamiliar_of(self, X)

    def logits(self, X: Any) -> Tensor:
        """Those of `network_`, shrunk far from the training rows, plus the rules of thumb's."""
        return self._logits(X, self.checked_features(X))

    def _logits(self, X: Any, features: Tensor) -> Tensor:
        logits = self._outputs(features)
        if familiarity := self.model_.familiarity:
            logits = familiarity.shrunk(logits, features)
        if (trust := self.model_.trust) is None:
            return logits
        votes = LabelMatrix(votes_on(self.table(X), self.rules_))
        return logits + trust.logits(votes, Layout(self.rules_.theory.declared), logits)

    def _check_basis(self, X: Any) -> None:
        NewRows.of(self, X, self.encoded(X), promises=True).check(self.model_)

    def known_cells(self, X: Any, known: Any = None) -> pd.DataFrame:
        """The rules' inputs from X, beside the labels in `known`."""
        given = None if known is None else self.known_labels(known)
        return intake.beside(self.table(X), given, self.rules_)

    def table(self, X: Any) -> pd.DataFrame:
        """X under the names that it was fitted with, with the rules' numbers as numbers."""
        return self.model_.schema.table(X)

    def known_labels(self, known: Any) -> pd.DataFrame:
        """A column for each label, whose cells are missing where `known` does not have it."""
        names = list(self.form_.spellings)
        if isinstance(known, pd.DataFrame):
            known = with_titles(known.rename(columns=str), [*names, *self.encoder_.names])
            known = known.reindex(columns=names)
        return labels.label_frame(known, self.rules_, names, as_marks(self.unknown))

    def relocate(
        self, *, text_model: StrPath | None = None, image_model: StrPath | None = None
    ) -> Self:
        """Say where the pretrained models are now. They must be the ones that `fit` used."""
        given = {"text": text_model, "image": image_model}
        features = [
            replace(each, model=located(str(given[each.medium])), revision="")
            if isinstance(each, Embedded) and given[each.medium]
            else each
            for each in self.features_ or []
        ]
        schema = replace(
            self.model_.schema, encoder=replace(self.encoder_, features=features or None)
        )
        self.model_ = replace(self.model_, schema=schema)
        return self


class StoredClassifier(Answering):
    """What `semiprior predict` needs of a model file."""

    kind = "classifier"
    network, device = None, "cpu"

    def __init__(self, description: Description, tensors: dict[str, Tensor]) -> None:
        encoder = restore_encoder(description, "SemiSupervisedClassifier")
        network = restore_ensemble(description["members"], tensors, None)
        self.model_ = FittedModel.restore(description, encoder, network)
        self.ignored_columns_, self.unknown = (
            description["ignored"],
            description["parameters"].get("unknown"),
        )
        self.skip_invalid = self.allow_drift = self.verbose = False
