"""Everything that a fitted classifier knows."""

from dataclasses import dataclass

from semiprior.data.schema import Schema
from semiprior.decisions.conformal import DecisionRule
from semiprior.drift.familiarity import Familiarity
from semiprior.drift.reliance import Reliance
from semiprior.drift.summary import Summary
from semiprior.estimators.model_file import (
    DECIDING,
    LABELS,
    TRUST,
    VERDICT,
    describe_feedback,
    describe_rules,
    restore_feedback,
    restore_rules,
)
from semiprior.estimators.summary_file import describe_summary, restore_summary
from semiprior.features.encoder import Encoder
from semiprior.models.ensemble import Ensemble
from semiprior.models.votes import VoteModel
from semiprior.selection.evaluation import HeldOut
from semiprior.selection.feedback import Feedback
from semiprior.selection.verdict import Verdict
from semiprior.tensor_file import Description


@dataclass(frozen=True)
class FittedModel:
    """How to read a row, how to turn it into logits, and how good those are.

    Attributes:
        held_out: For the report, with positions among the rows that were used. A model file does
            not hold it.
        trust: What the rules of thumb add to the network's logits.
    """

    schema: Schema
    network: Ensemble
    verdict: Verdict
    held_out: HeldOut | None = None
    trust: VoteModel | None = None
    feedback: Feedback | None = None
    decision_rule: DecisionRule = DecisionRule()
    summary: Summary | None = None
    familiarity: Familiarity | None = None
    reliance: Reliance = Reliance()

    def __getstate__(self) -> dict[str, object]:
        """A pickle must not hold the training rows either."""
        return vars(self) | {"held_out": None}

    def describe(self) -> Description:
        return {
            "rules": describe_rules(self.schema.rules),
            "declares_values": self.schema.declares_values,
            "labels": LABELS.describe(self.schema.form),
            "verdict": VERDICT.describe(self.verdict),
            "deciding": DECIDING.describe(self.decision_rule),
            "trust": self.trust and TRUST.describe(self.trust),
            "feedback": self.feedback and describe_feedback(self.feedback),
            "summary": describe_summary(self.summary),
            "familiarity": describe_summary(self.familiarity),
            "reliance": describe_summary(self.reliance),
        }

    @classmethod
    def restore(
        cls, description: Description, encoder: Encoder, network: Ensemble
    ) -> "FittedModel":
        rules, form = restore_rules(description["rules"]), LABELS.restore(description["labels"])
        schema = Schema(rules, description["declares_values"], form, encoder)
        verdict = VERDICT.restore(description["verdict"])
        trust = description.get("trust") and TRUST.restore(description["trust"])
        feedback = description.get("feedback") and restore_feedback(description["feedback"])
        summary = restore_summary(description.get("summary"))
        decision_rule = (
            DECIDING.restore(description["deciding"])
            if "deciding" in description
            else DecisionRule()
        )
        familiarity = restore_summary(description.get("familiarity"))
        watching = summary, familiarity, restore_summary(description.get("reliance")) or Reliance()
        return cls(schema, network, verdict, None, trust, feedback, decision_rule, *watching)
