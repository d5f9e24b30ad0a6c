"""The classifier: a table with few labels in, valid predictions out."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from torch import Tensor, nn

from semiprior.data import labels
from semiprior.data.arrays import as_frame, dense
from semiprior.data.features.backbones import IMAGE_MODEL, TEXT_MODEL
from semiprior.data.features.columns import units_of
from semiprior.data.features.embeddings import Embedded, Medium
from semiprior.decisions.predictions import Predictions, predictions_from
from semiprior.errors import DataError, SemipriorError, some_of
from semiprior.estimators import intake
from semiprior.estimators.base import NetworkEstimator
from semiprior.estimators.learn_rules import learn_rules
from semiprior.estimators.model_file import describe_rules, restore_rules
from semiprior.files import StrPath
from semiprior.learners.methods import Choice
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.source import Source
from semiprior.priors.prior import Prior
from semiprior.rules import Rules
from semiprior.tables.places import require_columns, table_name
from semiprior.tensor_file import Description
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.comparison import MethodScore, compare_methods
from semiprior.training.distributed import is_first_process
from semiprior.training.fitting import fit_model
from semiprior.training.loop import Augment
from semiprior.training.objective import Output
from semiprior.training.outcomes import Outcomes
from semiprior.training.recipe import Recipe
from semiprior.training.rows import Rows
from semiprior.training.verdict import Verdict
from semiprior.training.views import are_images
from semiprior.training.workshop import Plan


class SemiSupervisedClassifier(ClassifierMixin, NetworkEstimator):
    """Learns from labelled, partly labelled and unlabelled rows; predicts only valid labels.

    Args:
        rules: `Rules` or the path of a rules file. With None, each column of `y` is a label with
            the values found in it.
        method: `auto`, `supervised`, the name of a prior, `recipe`, or a `Prior` or `Recipe`.
        output: `posterior` or `independent`: what the network is trained to give. By default it
            is what the method needs. Predictions are valid either way.
        weight: The weight w_u that the unlabelled rows rise to, in place of the method's own.
        learn_rules: Without `rules`: learn them from the labels, and obey those.
        text, image: The columns that hold prose, and those that hold paths of pictures.
        text_model, image_model: The pretrained models for them: a name on the hub, or a folder.
        network: Your own module, from a batch of X to `rules.width` logits. A copy is trained.
            An array X reaches it as it is, and a data frame after encoding.
        augment: Your own random change to a batch of X, in place of Gaussian noise.
        steps: Training steps for each network. By default they grow with the labelled rows.
        skip_invalid: Go on without the labels that break the rules, rather than refuse them.
        random_state: The same seed gives the same model.
        verbose: Show progress on standard error.
        device: Where networks are trained, such as `cuda`.

    Attributes:
        verdict_: The `Verdict`: whether the unlabelled rows helped, and what was chosen.
        rules_: The rules in use.
        classes_: The sorted values of the label, or a list of those for several labels.
        row_counts_: How many rows were labelled, partly labelled and unlabelled.
        used_rows_: The positions of the rows that training drew on: all, unless they are many.
        skipped_rows_: The positions of the rows whose labels `skip_invalid` set aside.
    """

    kind = "classifier"

    def __init__(
        self,
        rules: Rules | StrPath | None = None,
        method: str | Prior | Recipe = "auto",
        *,
        output: Output | None = None,
        weight: float | None = None,
        learn_rules: bool = False,
        text: str | Sequence[str] | None = None,
        image: str | Sequence[str] | None = None,
        text_model: str = TEXT_MODEL,
        image_model: str = IMAGE_MODEL,
        network: nn.Module | None = None,
        augment: Augment | None = None,
        steps: int | None = None,
        skip_invalid: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.rules = rules
        self.method = method
        self.output = output
        self.weight = weight
        self.learn_rules = learn_rules
        self.text = text
        self.image = image
        self.text_model = text_model
        self.image_model = image_model
        self.network = network
        self.augment = augment
        self.steps = steps
        self.skip_invalid = skip_invalid
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def fit(
        self,
        X: Any,
        y: Any,
        label_sample: Any = None,
        *,
        proportions: Any = None,
        groups: Any = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Fit to X, whose columns include the rules' inputs. In `y`, NaN, None or −1 is unknown.

        Args:
            label_sample: Shaped like `y`: labels that belong to no row of X.
            proportions: The true shares of the label's values, as a mapping or in the order of
                `classes_`. For several labels, a mapping from some of their names to those.
            groups: An entry for each row. Rows that share one are held out together.
            checkpoint: A file to keep the work in, every few seconds. It is left in place.
            resume: Go on from that file, if it exists.
        """
        choice = Choice(self.method, self.output, self.weight)
        if resume and checkpoint is None:
            raise SemipriorError("to resume, give the `checkpoint` too.")
        processes, seed = self._start()
        rows = self._rows(X, y, seed, label_sample, proportions, groups)
        store = Checkpoint()
        if checkpoint is not None:
            fingerprint = rows.fingerprint(json.dumps([seed, self._plain_parameters()]))
            store = Checkpoint(Path(checkpoint), fingerprint, writes=is_first_process())
            if processes.agreed(resume and Path(checkpoint).exists()):
                store.read()
        with self._running(processes, seed, store) as run:
            fitted = fit_model(rows, self._units(), self._plan(), choice, run)
        self.network_, self.verdict_ = fitted.ensemble, fitted.verdict
        self.held_out_ = fitted.held_out and fitted.held_out.renumbered(self.used_rows_)
        return self

    def compare(
        self,
        X: Any,
        y: Any,
        label_sample: Any = None,
        *,
        proportions: Any = None,
        groups: Any = None,
        methods: Sequence[str] | None = None,
    ) -> list[MethodScore]:
        """Every method's score on the same folds, or that of the `methods` named. Fits no model."""
        twin = self._twin()
        processes, seed = twin._start()
        rows = twin._rows(X, y, seed, label_sample, proportions, groups)
        choice = Choice("auto", self.output, self.weight)
        with twin._running(processes, seed) as run:
            return compare_methods(rows, twin._units(), twin._plan(), choice, methods, run)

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
        logits, frame = self.logits(X), self.known_cells(X, known)
        return predictions_from(
            self.rules_, self.form_, logits, frame, skip=self.skip_invalid, decode=decode
        )

    def logits(self, X: Any) -> Tensor:
        """What the model gives before the rules, shaped (rows, `rules_.width`)."""
        return self._outputs(X)

    def known_cells(self, X: Any, known: Any = None) -> pd.DataFrame:
        """The rules' inputs from X, beside the labels in `known`."""
        given = None if known is None else self._given(known)
        return intake.beside(self._table(X), given, self.rules_)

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

    def _rows(
        self, X: Any, y: Any, seed: int, label_sample: Any, proportions: Any, groups: Any
    ) -> Rows:
        if self.learn_rules and self.rules is not None:
            raise SemipriorError("give rules or have them learnt, not both.")
        rules = self.rules if isinstance(self.rules, Rules | None) else Rules.load(self.rules)
        rules = rules or (self.method.rules if isinstance(self.method, Prior) else None)
        table = pd.DataFrame(index=range(len(dense(X)))) if self._is_raw(X) else as_frame(X)
        given, sample = labels.label_frame(y, rules), None
        if label_sample is not None:
            sample = labels.label_frame(label_sample, rules, list(given.columns))
        self.declares_values_ = rules is not None
        self.rules_ = rules = rules or self._rules(given, sample)
        frame = intake.beside(table, given, rules)
        known, usable, self.skipped_rows_ = intake.checked_rows(
            rules, frame, skip=self.skip_invalid
        )
        self.form_ = labels.label_form(labels.shape_of(y), rules, given)

        is_label = [not column.is_input for column in rules.theory.declared]
        is_known = (known != UNKNOWN)[usable][:, is_label]
        some, whole = int(is_known.any(axis=1).sum()), int(is_known.all(axis=1).sum())
        if not some:
            raise DataError(
                f"{table_name(frame)}: no row is labelled. Fill in {some_of(rules.labels, 5)} for "
                "some rows."
            )
        self.row_counts_ = (whole, some - whole, len(usable) - some)
        outcomes = Outcomes(rules, min(some, intake.MOST_LABELLED))
        most = intake.MOST_UNLABELLED
        if not self._is_raw(X):
            most = intake.most_unlabelled(outcomes, max(1, table.shape[1]))
        self.used_rows_ = pool = intake.pool(usable, is_known.any(axis=1), most, seed)
        shares = intake.shares(rules, self.form_, proportions)
        numbers = intake.group_numbers(groups, len(table))
        unpaired = intake.label_sample(rules, sample, skip=self.skip_invalid)

        choices = {c.name for c in rules.theory.declared if c.cuts is None and not c.is_yes_no}
        named = rules.labels if self.declares_values_ or isinstance(y, pd.DataFrame) else ()
        self._learn_features(X, named, choices & set(rules.inputs), self._embedded(table, pool))
        return Rows(
            outcomes,
            self.encoded(X, pool),
            torch.from_numpy(known[pool]),
            unpaired,
            shares,
            None if numbers is None else numbers[pool],
        )

    def _embedded(self, table: pd.DataFrame, rows: np.ndarray) -> dict[str, Embedded]:
        media: list[tuple[Medium, Any, str]] = [
            ("text", self.text, self.text_model),
            ("image", self.image, self.image_model),
        ]
        embedded = {}
        for medium, named, model in media:
            names = [named] if isinstance(named, str) else list(map(str, named or ()))
            require_columns(table, names, f"`{medium}` names")
            for name in names:
                vectors = self._embedder.vectors(table, name, medium, str(model), rows)
                embedded[name] = Embedded.of(name, medium, str(model), vectors)
        return embedded

    def _is_raw(self, X: Any) -> bool:
        return super()._is_raw(X) or (not isinstance(X, pd.DataFrame) and are_images(dense(X)))

    def _units(self) -> Tensor | None:
        units = units_of(self.features_) if self.features_ else None
        return None if units is None else torch.from_numpy(units)

    def _plan(self) -> Plan:
        recipe = self.method if isinstance(self.method, Recipe) else None
        return Plan(self.network, self.augment, self.steps, recipe)

    def _twin(self) -> Self:
        return type(self)(**self.get_params(deep=False))

    def _describe(self) -> Description:
        return {
            "rules": describe_rules(self.rules_),
            "declares_values": self.declares_values_,
            "labels": asdict(self.form_),
            "verdict": asdict(self.verdict_),
            "ignored": getattr(self, "ignored_columns_", []),
        }

    def _restore(self, description: Description) -> None:
        self.rules_ = restore_rules(description["rules"])
        self.declares_values_ = description["declares_values"]
        self.rules = self.rules_ if self.declares_values_ else None
        self.form_ = labels.LabelForm(**description["labels"])
        self.verdict_ = Verdict(**description["verdict"])
        self.ignored_columns_ = description["ignored"]
