"""The model file's format. Its names are written out here, so that no renaming can change them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from semiprior.circuits.budget import Budget
from semiprior.data.labels import LabelForm
from semiprior.decisions.conformal import DecisionRule, Guarantees
from semiprior.decisions.costs import Costs
from semiprior.decisions.goals import Goal
from semiprior.decisions.policy import Policy
from semiprior.features.categories import Category, LevelIndex
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.identifiers import Identifier
from semiprior.features.numbers import Number
from semiprior.features.words import Bag, Vocabulary
from semiprior.io.dates import Calendar
from semiprior.io.numerals import Numerals
from semiprior.logic.core.source import Source
from semiprior.models.votes import VoteModel
from semiprior.rules import Rules
from semiprior.selection.feedback import Feedback, RuleFeedback, ShareFeedback, SourceFeedback
from semiprior.selection.verdict import Verdict
from semiprior.tensor_file import Description, Format

FORMAT = Format("semiprior", 3, noun="model", cure="Copy it afresh, or fit the model again.")


@dataclass(frozen=True)
class Record:
    """A class, and the keys under which a file holds its fields.

    Attributes:
        later: Keys that an older file lacks. Their fields then have their defaults.
        parts: The keys that hold a record of their own.
    """

    kind: type
    keys: tuple[str, ...]
    later: tuple[str, ...] = ()
    parts: dict[str, "Record"] = field(default_factory=dict)

    def describe(self, thing: object) -> Description:
        fields = {key: getattr(thing, key) for key in self.keys}
        return fields | {
            key: fields[key] and part.describe(fields[key]) for key, part in self.parts.items()
        }

    def restore(self, description: Description) -> Any:
        fields = {k: description[k] for k in self.keys if k in description or k not in self.later}
        parts = {
            key: part.restore(fields[key]) for key, part in self.parts.items() if fields.get(key)
        }
        return self.kind(**fields | parts)


NUMERALS = Record(Numerals, ("decimal", "signs", "unit", "gaps", "has_bounds"))
CALENDAR = Record(
    Calendar, ("order", "has_date", "has_zone", "gaps", "reads_zones"), later=("reads_zones",)
)
FEATURES = {
    "Number": Record(
        Number,
        ("name", "mean", "scale", "marks_gaps", "numerals"),
        later=("numerals",),
        parts={"numerals": NUMERALS},
    ),
    "Moment": Record(
        DateTime,
        ("name", "calendar", "first", "last", "mean", "scale", "cycles", "marks_gaps"),
        parts={"calendar": CALENDAR},
    ),
    "Category": Record(Category, ("name", "values")),
    "Embedded": Record(
        Embedded,
        ("name", "medium", "model", "mean", "scale", "probe", "revision", "crops"),
        later=("probe", "revision", "crops"),
    ),
    "Bag": Record(
        Bag, ("name", "words", "weights", "mean", "scale", "segments"), later=("segments",)
    ),
    "Identifier": Record(Identifier, ("name",)),
}
VOCABULARY = Record(Vocabulary, ("name", "terms", "segments"), later=("segments",))
TRUST = Record(VoteModel, ("weights", "overlaps", "say"))
SOURCE = Record(Source, ("name", "text", "format", "attachments", "version"))
BUDGET = Record(Budget, ("seconds", "megabytes", "size", "row_seconds", "exact"), later=("exact",))
LABELS = Record(LabelForm, ("shape", "spellings"))
LEVELS = Record(LevelIndex, ("name", "terms"))
COSTS = Record(Costs, ("entries",))
GOAL = Record(Goal, ("name", "rare", "costs"), parts={"costs": COSTS})
POLICY = Record(Policy, ("hits", "prices", "costs"))
GUARANTEES = Record(Guarantees, ("rows", "sets", "answers", "reason"))
DECIDING = Record(
    DecisionRule,
    ("goal", "policy", "guarantees"),
    parts={"goal": GOAL, "policy": POLICY, "guarantees": GUARANTEES},
)
_LATER_IN_VERDICT = (
    *("metric", "rare_value", "rare_share", "recall", "precision", "auc", "caveats"),
    *("auc_error", "lift", "carriers", "without_carriers", "forward_by", "forward"),
)
VERDICT = Record(
    Verdict,
    (
        *("conclusion", "with_unlabelled", "without_unlabelled", "standard_error", "rows"),
        *("chosen", "uses_unlabelled", "reason"),
        *("estimate", "estimate_error", "commonest", "commonest_answer", "lead_error"),
        *_LATER_IN_VERDICT,
    ),
    later=_LATER_IN_VERDICT,
)
FEEDBACK = Record(
    Feedback, ("rules", "shares", "sources", "coverage", "trust_in_names", "is_clustered")
)
FEEDBACK_PARTS = {
    "rules": Record(
        RuleFeedback,
        (
            *("line", "rule", "coverage", "conflicts", "trust", "weight"),
            *("labelled", "right", "wrong_rows", "doubted_rows"),
        ),
    ),
    "shares": Record(ShareFeedback, ("line", "rule", "expected", "found")),
    "sources": Record(SourceFeedback, ("source", "changes", "gain", "gain_error")),
}


def describe_feedback(feedback: Feedback) -> Description:
    whole = FEEDBACK.describe(feedback)
    return whole | {key: [*map(part.describe, whole[key])] for key, part in FEEDBACK_PARTS.items()}


def restore_feedback(whole: Description) -> Feedback:
    parts = {key: [*map(part.restore, whole[key])] for key, part in FEEDBACK_PARTS.items()}
    return FEEDBACK.restore(whole | parts)


def describe_rules(rules: Rules) -> Description:
    source = SOURCE.describe(rules.source) | {"name": Path(rules.source.name).name}
    return {"source": source, "budget": BUDGET.describe(rules.budget)}


def restore_rules(description: Description) -> Rules:
    source, budget = SOURCE.restore(description["source"]), BUDGET.restore(description["budget"])
    return Rules(source, budget=budget)


def describe_encoder(encoder: Encoder) -> Description:
    names = {record.kind: name for name, record in FEATURES.items()}
    named = [(names[type(feature)], feature) for feature in encoder.features or []]
    return {
        "features": [(name, FEATURES[name].describe(feature)) for name, feature in named],
        "feature_count": encoder.count,
        "feature_names": encoder.names,
        "row_shape": encoder.row_shape,
        "vocabularies": [VOCABULARY.describe(each) for each in encoder.vocabularies],
        "levels": [LEVELS.describe(each) for each in encoder.levels],
        "is_concealed": encoder.is_concealed,
    }


def restore_encoder(description: Description, owner: str) -> Encoder:
    features = [FEATURES[name].restore(fields) for name, fields in description["features"]]
    vocabularies = tuple(map(VOCABULARY.restore, description.get("vocabularies", [])))
    names, shape = description["feature_names"], description["row_shape"]
    levels = tuple(map(LEVELS.restore, description.get("levels", [])))
    is_concealed = description.get("is_concealed", False)
    return Encoder(features or None, names, shape, owner, vocabularies, levels, is_concealed)


def migrated(version: int, description: Description) -> Description:
    """The description as the present version would have it."""
    if version < 3 and description["kind"] == "classifier":
        description["rules"]["source"]["version"] = version
    if version < 3:
        _keep_old_readings(description)
    if version > 1 or "verdict" not in description:
        return description
    # Version 1 has the two sides' scores alone. The estimate is that of the side that was used.
    old = description["verdict"]
    is_alone = old["with_unlabelled"] is None
    verdict = {
        "estimate": old["with_unlabelled" if old["uses_unlabelled"] else "without_unlabelled"],
        "estimate_error": old["standard_error"] if is_alone else None,
        "commonest": None,
        "commonest_answer": "",
        "lead_error": None,
    }
    return description | {"verdict": old | verdict}


def _keep_old_readings(description: Description) -> None:
    """A model must read new rows as it read those that it learnt from."""
    for kind, fields in description.get("features", []):
        if kind == "Moment":
            fields["calendar"]["reads_zones"] = False
        fields |= {"segments": False, "crops": fields.get("medium") == "image"}
    for vocabulary in description.get("vocabularies", []):
        vocabulary["segments"] = False
