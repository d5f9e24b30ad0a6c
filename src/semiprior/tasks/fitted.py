"""What a fit leaves, for each task. Using one needs no scikit-learn, which is slow to load."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from semiprior.attribution.importance import Importance
from semiprior.data import intake
from semiprior.data.hints import judgements_on, votes_on
from semiprior.data.schema import Schema
from semiprior.decisions.conformal import DecisionRule
from semiprior.decisions.predictions import predictions_from
from semiprior.drift.familiarity import Familiarity, guessed
from semiprior.drift.reliance import Reliance
from semiprior.drift.summary import Summary
from semiprior.evidence.judgements import judged_logits
from semiprior.features.encoder import Encoder
from semiprior.inference.factored import Factored
from semiprior.inference.layout import Layout
from semiprior.models.ensemble import Ensemble
from semiprior.models.neighbours import NeighbourModel
from semiprior.models.trees import Trees
from semiprior.models.votes import LabelMatrix
from semiprior.selection.feedback import Feedback
from semiprior.selection.nested import HeldOut
from semiprior.selection.verdict import Verdict
from semiprior.shares.record import LabelRecord
from semiprior.training.loop import outputs_of


@dataclass(frozen=True, kw_only=True)
class FittedModel:
    """What every task's model has.

    Attributes:
        kind: Its name in a model file.
        held_out: For the report, with positions among the rows that were used. No file holds it.
        ignored: The columns that are not learnt from, which `predict` copies.
        summary: Of the training rows, for `drift`.
    """

    kind: ClassVar[str]

    verdict: Verdict
    held_out: HeldOut | None = None
    ignored: list[str] = field(default_factory=list)
    summary: Summary | None = None

    def __getstate__(self) -> dict[str, object]:
        """A pickle must not hold the training rows either, and needs nothing that is cached."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"held_out": None}

    @cached_property
    def in_double(self) -> nn.Module:
        """A copy of the `network`, for the tasks that have one."""
        return copy.deepcopy(vars(self)["network"]).double()

    @cached_property
    def compiled(self) -> nn.Module:
        """`in_double` with a kernel for its trees, which takes a while to load."""
        network = copy.deepcopy(self.in_double)
        for member in network.modules():
            if isinstance(member, Trees):
                from semiprior.models.compiled_trees import compiled_leaves_of

                member.leaves_of = compiled_leaves_of
        return network

    @cached_property
    def for_many_rows(self) -> nn.Module:
        """`compiled` with one for its neighbours too, which may round the last digit otherwise."""
        network = copy.deepcopy(self.compiled)
        for member in network.modules():
            if isinstance(member, NeighbourModel):
                member.is_compiled = True
        return network


@dataclass(frozen=True, kw_only=True)
class FittedClassifier(FittedModel):
    """How to read a row, how to turn it into logits, and how to decide on those.

    Attributes:
        confusions: By label, the annotators' P(answer | truth), unless those are features.
        record: Of the labelled rows, for `shares`. An earlier release kept none.
    """

    kind = "classifier"

    schema: Schema
    network: Ensemble
    confusions: dict[str, np.ndarray] = field(default_factory=dict)
    feedback: Feedback | None = None
    decision_rule: DecisionRule = DecisionRule()
    familiarity: Familiarity | None = None
    reliance: Reliance = Reliance()
    record: LabelRecord | None = None
    importances: Sequence[Importance] = ()

    @property
    def encoder(self) -> Encoder:
        return self.schema.encoder

    def with_encoder(self, encoder: Encoder) -> Self:
        return replace(self, schema=replace(self.schema, encoder=encoder))

    @property
    def row_counts(self) -> tuple[int, int, int] | None:
        return self.schema.row_summary.counts if self.schema.row_summary else None

    @property
    def values(self) -> dict[str, list]:
        return self.schema.form.spellings

    def logits(self, table: pd.DataFrame, encoded: Tensor, outputs: Tensor) -> Tensor:
        """The network's `outputs`, shrunk far from the training rows, plus any votes."""
        read = self.schema.table(table) if self.network.votes else table
        return self.logits_as_read(read, encoded, outputs)

    def logits_as_read(self, table: pd.DataFrame, encoded: Tensor, outputs: Tensor) -> Tensor:
        """As `logits`, for the schema's table. It needs only the texts, inputs and votes."""
        logits = self.familiarity.shrunk(outputs, encoded) if self.familiarity else outputs
        if (are_unreadable := self.encoder.are_unreadable(table)).any():
            logits = guessed(logits, torch.from_numpy(are_unreadable))
        rules = self.schema.rules
        if votes := self.network.votes:
            matrix = LabelMatrix(votes_on(table, rules))
            logits = logits + votes.logits(matrix, Layout(rules.theory.declared), logits)
        if self.confusions:
            judgements = judgements_on(table, rules, self.encoder.annotators)
            confusions = [torch.tensor(self.confusions[each.label]) for each in judgements]
            logits = logits + judged_logits(judgements, confusions, Layout(rules.theory.declared))
        return logits

    @torch.no_grad()
    def probabilities(self, table: pd.DataFrame, encoded: Tensor) -> dict[str, np.ndarray]:
        """For each label, its values' probabilities. A row with no valid label has NaN."""
        rules, form = self.schema.rules, self.schema.form
        logits = self.logits(table, encoded, outputs_of(self.network, encoded))
        inputs = intake.beside(self.schema.table(table), None, rules)
        return predictions_from(rules, form, logits, inputs, skip=True, decode=False).probabilities

    @torch.no_grad()
    def predicted_counts(self, table: pd.DataFrame, encoded: Tensor) -> list[np.ndarray]:
        """For each label, how many rows get each value. A row with no valid label gets none."""
        rules, form, policy = self.schema.rules, self.schema.form, self.decision_rule.policy
        logits = self.logits(table, encoded, outputs_of(self.network, encoded))
        inputs, space = intake.beside(self.schema.table(table), None, rules), Factored(rules)
        if rules.evaluator == "blocks":  # each label's likeliest value spares the solver its search
            by_state = space.posterior(logits, rules.encode(inputs)).by_state()
            answers = [each.argmax(1).numpy() for each in by_state.split(space.outputs.sizes, 1)]
        else:
            found = predictions_from(
                rules, form, logits, inputs, skip=True, decode=True, policy=policy
            )
            answers = [*found.label_states.T]
        pairs = zip(answers, space.outputs.sizes, strict=True)
        return [np.bincount(states[states >= 0], minlength=size) for states, size in pairs]
