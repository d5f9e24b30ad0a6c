"""Predicting with a fitted model. It needs no scikit-learn, which takes seconds to load."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from semiprior.attribution.importance import MOST_COLUMNS, Importances
from semiprior.data import intake, labels
from semiprior.data.label_checks import as_marks
from semiprior.data.label_columns import labelled_as
from semiprior.data.label_tables import ANNOTATOR, Joined, as_tables, item_keys, joined, judged_rows
from semiprior.decisions.predictions import Predictions, predictions_from
from semiprior.drift.result import Drift
from semiprior.estimators.explanations import explanations_of
from semiprior.estimators.refusals import FEWEST_ROWS, NewRows
from semiprior.features.arrays import as_frame
from semiprior.features.embeddings import Embedded, Embedder, located
from semiprior.files import StrPath
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.titles import with_titles
from semiprior.tasks.explaining import Explanations
from semiprior.tasks.fitted import FittedClassifier
from semiprior.tasks.monitoring import drift_of, novelty_of
from semiprior.training.distributed import is_first_process
from semiprior.training.loop import outputs_of

_MANY_ROWS = 5000  # as in one batch of a long file


def fitted(path: str) -> Any:
    """An attribute that stands for a part of `model_`, and is missing until that is there."""

    def get(self: Any) -> Any:
        return attrgetter(path)(self.model_)

    return property(get, doc="")


class ModelUser:
    """What holds a fitted model, whatever its task."""

    verbose: bool
    device: str

    model_: Any
    verdict_ = fitted("verdict")
    ignored_columns_ = fitted("ignored")

    def __init_subclass__(cls, **options: Any) -> None:
        """Every public method runs under torch's defaults, whatever the caller's are."""
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, torch_defaults()(method))
        super().__init_subclass__(**options)

    @property
    def _embedder(self) -> Embedder:
        return Embedder(self.device, self.verbose and is_first_process())

    def _check_fitted(self) -> None:
        """Only an estimator can be without its model."""


class NetworkUser(ModelUser):
    """From X to the outputs of a fitted network."""

    network: nn.Module | None

    network_ = fitted("network")
    encoder_ = fitted("encoder")
    features_ = fitted("encoder.features")
    n_features_in_ = fitted("encoder.count")
    row_shape_ = fitted("encoder.row_shape")

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.encoder_.names:
            raise AttributeError(
                "X had no names for its columns, so there is no feature_names_in_."
            )
        return np.array(self.encoder_.names, object)

    def encoded(self, X: Any, rows: np.ndarray | None = None) -> Tensor:
        """X, or the `rows` of it, as the network takes it."""
        self._check_fitted()
        return self.encoder_.encode(X, rows, self._embedder)

    def checked_features(self, X: Any) -> Tensor:
        """X as `encoded` gives it, with a warning for each column that looks wrong."""
        features = self.encoded(X)
        self.encoder_.warn_of_surprises(X, features)
        return features

    def unfamiliar(self, X: Any) -> np.ndarray:
        """For each row, the share of training rows that look more ordinary, from 0 to 1."""
        return novelty_of(self.model_, *self.monitored(X))

    def monitored(self, X: Any) -> tuple[pd.DataFrame, Tensor]:
        """X as `drift` compares it: its table and its features."""
        features = self.encoded(X)
        return self.encoder_.table(X), features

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
        self.model_ = self.model_.with_encoder(replace(self.encoder_, features=features or None))
        return self

    def drift(self, X: Any) -> Drift:
        """Whether these rows differ from those of training, and how. It needs no labels."""
        batch = self.monitored(X)
        return drift_of(self.model_, [batch])

    @property
    def feature_importances_(self) -> Importances:
        if not self.model_.importances:
            raise AttributeError(
                "the model has no feature_importances_. They need a fit by this release, to a "
                f"table of at most {MOST_COLUMNS:,} columns, under rules that compile whole."
            )
        return Importances.of(self.model_.importances, [*self.columns_])

    @property
    def columns_(self) -> dict[str, str]:
        found = {feature.name: str(feature) for feature in self.features_ or []}
        return {name: found[name] for name in self.encoder_.names or found}

    def _outputs(self, features: Tensor) -> Tensor:
        if self.features_ is None or self.network is not None:
            return outputs_of(self.network_, features)
        # In float32, a row's result would depend a little on the rows that come with it.
        model = self.model_
        network = model.for_many_rows if len(features) >= _MANY_ROWS else model.in_double
        return outputs_of(network, features, dtype=torch.float64)


class Predictor(NetworkUser):
    """A classifier's predictions."""

    unknown: Any
    key: str | None
    skip_invalid: bool
    allow_drift: bool

    model_: FittedClassifier
    feedback_ = fitted("feedback")
    goal_ = fitted("decision_rule.goal")
    held_out_ = fitted("held_out")
    rules_ = fitted("schema.rules")
    form_ = fitted("schema.form")
    declares_values_ = fitted("schema.declares_values")

    def predictions(
        self, X: Any, known: Any = None, *, decode: bool = True, labels_from: Any = None
    ) -> Predictions:
        """Labels, confidence and probabilities in one pass."""
        if labels_from is not None or (known is not None and self.has_judgements(X)):
            X = known = self.with_labels(X, known, as_tables(labels_from))
        features = self.checked_features(X)
        found = self.answers(X, features, known, decode=decode)
        if self.allow_drift:
            return found
        if len(features) >= FEWEST_ROWS:
            NewRows.of(self.model_, X, features, promises=False).check(self.model_)
        return replace(found, check_basis=partial(self._check_basis, X))

    def has_judgements(self, X: Any) -> bool:
        """Whether X has a row for each judgement of the model's annotators."""
        is_table = isinstance(X, pd.DataFrame) and self.encoder_.annotators
        return bool(is_table) and ANNOTATOR in with_titles(as_frame(X), [ANNOTATOR])

    def with_labels(self, X: Any, known: Any, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """X with the labels of `known` and of these tables, and a column for each annotator."""
        return self.joined(X, known, tables)[0]

    def joined(
        self, X: Any, known: Any, tables: Sequence[pd.DataFrame]
    ) -> tuple[pd.DataFrame, Joined, np.ndarray]:
        """What `with_labels` gives, with how the labels were joined, and each row's item."""
        X, names = with_titles(self.encoder_.table(X), [ANNOTATOR]), [*self.form_.spellings]
        own = self.known_labels(pd.DataFrame(index=X.index) if known is None else known)
        marks = as_marks(self.unknown)
        tables = [labelled_as(self.form_.unlisted(x), self.rules_, marks) for x in tables]
        others = [
            *names,
            *self.encoder_.annotators,
            *filter(None, [self.form_.listed and self.form_.listed.title]),
        ]
        keys = item_keys(
            X.drop(columns=others, errors="ignore"),
            self.key,
            () if tables else self.ignored_columns_,
        )
        items, judged = judged_rows(X, own, tables, keys)
        found = joined(X, items, judged, are_votes=bool(self.encoder_.annotators))
        lists = {listed.title: listed.joined(found.labels)} if (listed := self.form_.listed) else {}
        X = X.assign(**lists, **dict(found.labels.items()), **dict(found.votes.items()))
        return X, found, items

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

    def explanations(
        self, X: Any, known: Any = None, *, of: Mapping[str, Any] | None = None
    ) -> Explanations:
        """Each prediction's Shapley values, with its baseline and the effects of a text's words.

        Labels in `known` are kept, as in `predict`, and have contributions of their own. `of` asks
        about other labels than the predicted ones, such as `{"churn": "yes"}` for every row.
        """
        features = self.checked_features(X)
        return explanations_of(self, X, features, self.answers(X, features, known), of)

    def logits(self, X: Any) -> Tensor:
        """Those of `network_`, shrunk far from the training rows, plus the rules of thumb's."""
        return self._logits(X, self.checked_features(X))

    def _logits(self, X: Any, features: Tensor) -> Tensor:
        return self.model_.logits(self.encoder_.table(X), features, self._outputs(features))

    def _check_basis(self, X: Any) -> None:
        NewRows.of(self.model_, X, self.encoded(X), promises=True).check(self.model_)

    def known_cells(self, X: Any, known: Any = None) -> pd.DataFrame:
        """The rules' inputs from X, beside the labels in `known`."""
        given = None if known is None else self.known_labels(known)
        return intake.beside(self.table(X), given, self.rules_)

    def table(self, X: Any) -> pd.DataFrame:
        """X under the names that it was fitted with, with the rules' numbers as numbers."""
        return self.model_.schema.table(X)

    def known_labels(self, known: Any) -> pd.DataFrame:
        """A column for each label, whose cells are missing where `known` does not have it."""
        names, known = list(self.form_.spellings), self.form_.unlisted(known)
        if isinstance(known, pd.DataFrame):
            known = with_titles(known.rename(columns=str), [*names, *self.encoder_.names])
            known = known.reindex(columns=names)
        return labels.label_frame(known, self.rules_, names, as_marks(self.unknown))


class StoredClassifier(Predictor):
    """What `semiprior predict` needs of a classifier's file."""

    network, device = None, "cpu"

    def __init__(self, model: FittedClassifier, parameters: dict[str, Any]) -> None:
        self.model_, self.unknown, self.key = (
            model,
            parameters.get("unknown"),
            parameters.get("key"),
        )
        self.skip_invalid = self.allow_drift = self.verbose = False
