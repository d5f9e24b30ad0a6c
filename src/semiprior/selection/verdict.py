"""How good is the model, and did the unlabelled rows help?"""

import shlex
import textwrap
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal

from semiprior.decisions.goals import WORDINGS
from semiprior.decisions.metrics import Wording
from semiprior.errors import counted, rounded, some_of

Conclusion = Literal["helped", "hurt", "unclear", "no unlabelled rows", "needed", "untested"]

_LEAST_USEFUL_AUC, _MOST_TARGETS = 0.55, 10


@dataclass(frozen=True)
class AbsoluteError:
    """A numeric target's mean absolute error in its own unit. The fields are as in `Verdict`."""

    target: str
    estimate: float
    estimate_error: float
    commonest: float
    with_unlabelled: float | None = None
    without_unlabelled: float | None = None

    def __str__(self) -> str:
        figure = partial(rounded, beside=self.estimate)
        beside = f"the mean alone has {figure(self.commonest)}"
        if self.with_unlabelled is not None and self.without_unlabelled is not None:
            sides = figure(self.with_unlabelled), figure(self.without_unlabelled)
            beside = f"{sides[0]} with the unlabelled rows, and {sides[1]} without; {beside}"
        own = f"{figure(self.estimate)} ± {figure(self.estimate_error)}"
        return f"Mean absolute error of `{self.target}`: {own} ({beside})."


@dataclass(frozen=True)
class Verdict:
    """What cross-validation says about a model. Printed, it says so in words.

    A score is the `metric`: by default the share of held-out rows with every label right. Only
    rows that have all their labels are scored.

    Attributes:
        conclusion: `helped` or `hurt` if the difference passes two standard errors, and else
            `unclear`; or `no unlabelled rows`; or `needed`, with positives alone; or
            `untested`, for the `reason` given.
        with_unlabelled, without_unlabelled: The scores of the same learners, given the unlabelled
            rows or not.
        standard_error: That of the difference; or, with no unlabelled rows, of the one score.
        rows: How many held-out rows were scored.
        chosen: The models that make the predictions, each with its share of the ensemble.
        uses_unlabelled: Whether one of them learnt from the unlabelled rows.
        estimate, estimate_error: The score to expect on new rows, and its standard error. It
            covers the whole procedure: the mix of learners, and the choice to use the rows or not.
        commonest: The score of always giving the best single answer, such as the commonest.
        commonest_answer: That answer, if the model has one label.
        lead_error: The standard error of the estimate's lead over that.
        rare_value, rare_share: The rarest value, if it is rare, and its share of the rows.
        recall, precision: Of that value. The precision is None if it is never predicted.
        auc, auc_error: Of that value, or of a single label with two classes.
        lift: Then, how many times its share of all rows the rarer class has of the top tenth.
        carriers, without_carriers: The columns that carry most of the score, if so few do, and
            the score without them.
        forward_by, forward: A column of dates, if later rows are clearly harder to predict from
            earlier ones, and the score on those.
        beside: Further scores on the held-out rows, such as the teacher's, each under its words.
        absolute_errors: Of a regressor, for each target.
        student_gain, student_error: If one network that learnt from the `chosen` models takes their
            place: its score less theirs, and the standard error of that. The estimate is its own.
        caveats: Sentences on what the estimate rests on.
    """

    conclusion: Conclusion
    with_unlabelled: float | None = None
    without_unlabelled: float | None = None
    standard_error: float | None = None
    rows: int = 0
    chosen: dict[str, float] = field(default_factory=dict)
    uses_unlabelled: bool = False
    reason: str = ""
    estimate: float | None = None
    estimate_error: float | None = None
    commonest: float | None = None
    commonest_answer: str = ""
    lead_error: float | None = None
    metric: str = "accuracy"
    rare_value: str = ""
    rare_share: float | None = None
    recall: float | None = None
    precision: float | None = None
    auc: float | None = None
    caveats: list[str] = field(default_factory=list)
    auc_error: float | None = None
    lift: float | None = None
    carriers: list[str] = field(default_factory=list)
    without_carriers: float | None = None
    forward_by: str = ""
    forward: float | None = None
    beside: dict[str, float] = field(default_factory=dict)
    absolute_errors: list[AbsoluteError] = field(default_factory=list)
    student_gain: float | None = None
    student_error: float | None = None

    sure: ClassVar[float] = 2.0  # standard errors

    def by_metric(self, name: str) -> "Verdict":
        """From scores of which more is better, to the figures of this metric."""
        scores: tuple[str, ...] = ("with_unlabelled", "without_unlabelled", "estimate", "commonest")
        scores += ("without_carriers", "forward")
        given = {key: value for key in scores if (value := getattr(self, key)) is not None}
        figures: dict[str, Any] = {key: WORDINGS[name].signed(each) for key, each in given.items()}
        beside = {words: WORDINGS[name].signed(each) for words, each in self.beside.items()}
        return replace(self, metric=name, beside=beside, **figures)

    @property
    def wording(self) -> Wording:
        return WORDINGS[self.metric]

    @property
    def difference(self) -> float | None:
        """What the unlabelled rows gained. Of a loss, it is how much they lowered it."""
        if self.with_unlabelled is None or self.without_unlabelled is None:
            return None
        return self.wording.signed(self.with_unlabelled - self.without_unlabelled)

    @property
    def answer(self) -> str:
        """One sentence on whether the unlabelled rows helped."""
        if self.conclusion == "needed":
            return "The unlabelled rows stood in for the rows that lack the value."
        if self.conclusion == "untested" and self.uses_unlabelled:
            question = "Whether the unlabelled rows helped"
            return f"{question} is untested, and so is the score: {self.reason}."
        if self.difference is None or self.standard_error is None:
            untested = f" The score is untested: {self.reason}." if self.reason else ""
            return f"No unlabelled row was learnt from.{untested}"
        size = self.wording.gain(self.difference, self.standard_error)
        if self.conclusion == "unclear":
            return f"The unlabelled rows made no clear difference: {size} (one standard error)."
        return f"The unlabelled rows {self.conclusion}: {size} (one standard error)."

    @property
    def warning(self) -> str:
        """One sentence if the model does not clearly beat the commonest answer, and else none."""
        if self.estimate is None or self.commonest is None or self.lead_error is None:
            return ""
        lead = self.wording.signed(self.estimate - self.commonest)
        if lead > self.sure * self.lead_error:
            return ""
        if self.ranks_well and self.metric == "accuracy":
            return (
                f"Its answers alone are right about as often as {self._always}, but its "
                "probabilities rank the rows well. Use them to decide whom to look at first: "
                f"the top tenth holds {self.lift:.1f} times its share of the rarer class. For "
                "answers that find that class, give --metric f1 or --costs."
            )
        how = "no better" if lead <= 0 else "not clearly better"
        return f"By this score, the model is {how} than {self._always}."

    @property
    def ranks_well(self) -> bool:
        if self.auc is None or self.auc_error is None or self.lift is None:
            return False
        return self.auc - self.sure * self.auc_error > _LEAST_USEFUL_AUC

    @property
    def doubts(self) -> list[str]:
        """Sentences on where the estimate will not hold."""
        found, figure = [], self.wording.figure
        if self.without_carriers is not None:
            names, it = some_of([f"`{name}`" for name in self.carriers]), len(self.carriers) == 1
            found.append(
                f"The score rests on {names}: without {'it' if it else 'them'}, expect about "
                f"{figure(self.without_carriers)}. A column that is filled in only once the "
                "outcome is known is a leak: --ignore it."
            )
        if self.forward is not None:
            found.append(
                f"Forward in time, expect about {figure(self.forward)}: by `{self.forward_by}`, "
                "later rows are clearly harder to predict from earlier ones. To choose and score "
                f"the model for the future, give --time {shlex.quote(self.forward_by)}."
            )
        return found

    @property
    def comparisons(self) -> dict[str, float]:
        """The scores that the estimate stands beside, each under its words."""
        found: dict[str, float | None] = {}
        if self.with_unlabelled is not None:
            found["with the unlabelled rows"] = self.with_unlabelled
            found["without the unlabelled rows"] = self.without_unlabelled
        found[f"without {some_of([f'`{name}`' for name in self.carriers])}"] = self.without_carriers
        found[f"forward in time, by `{self.forward_by}`"] = self.forward
        found |= self.beside
        found[self._always] = self.commonest
        return {words: score for words, score in found.items() if score is not None}

    @property
    def of_rare_value(self) -> str:
        """One sentence on the rare value; or, of two even classes, on the ranking."""
        error = "" if self.auc_error is None else f" ± {self.auc_error:.3f}"
        if not self.rare_value:
            is_said = self.auc is None or self.metric == "auc"
            return "" if is_said else f"AUC {self.auc:.3f}{error}, where 0.5 is a random order."
        precision = (
            "none, as it is never predicted" if self.precision is None else f"{self.precision:.1%}"
        )
        figures = f"recall {self.recall:.1%}, precision {precision}, AUC {self.auc:.3f}{error}"
        return f"For `{self.rare_value}`, in {self.rare_share:.1%} of rows: {figures}."

    @property
    def of_student(self) -> str:
        """One sentence if a student is shipped, and else none."""
        if self.student_gain is None or self.student_error is None:
            return ""
        return (
            "One small network learnt from these and takes their place, to predict faster. The "
            f"estimate is its own: {self.wording.gain(self.student_gain, self.student_error)} "
            "beside theirs."
        )

    @property
    def _always(self) -> str:
        if self.wording.baseline:
            return self.wording.baseline
        if self.commonest_answer:
            return f"always answering `{self.commonest_answer}`"
        return "always giving the commonest answer"

    def __str__(self) -> str:
        lines, figure = [], self.wording.figure
        if self.estimate is not None:
            error = "" if self.estimate_error is None else f" ± {figure(self.estimate_error)}"
            rows = counted(self.rows, "held-out labelled row")
            lines.append(
                f"Estimated {self.wording.title}, on {rows}: {figure(self.estimate)}{error}"
            )
        width = max(map(len, self.comparisons), default=0)
        lines += [
            f"  {words:<{width}}  {figure(score):>6}" for words, score in self.comparisons.items()
        ]
        chosen = ", ".join(f"{name} {share:.0%}" for name, share in self.chosen.items())
        unused = self.with_unlabelled is not None and not self.uses_unlabelled
        ending = ". These leave the unlabelled rows out." if unused else "."
        wrap = partial(textwrap.fill, width=100, break_on_hyphens=False)
        lines += [wrap(str(each)) for each in self.absolute_errors[:_MOST_TARGETS]]
        lines += [self.of_rare_value, *map(wrap, [*self.doubts, self.warning]), self.answer]
        lines += map(wrap, self.caveats)
        lines += [f"Chose: {chosen}{ending}", wrap(self.of_student)]
        return "\n".join(filter(None, lines))


def conclusion_of(gain: float, error: float) -> Conclusion:
    if abs(gain) <= Verdict.sure * error:
        return "unclear"
    return "helped" if gain > 0 else "hurt"
