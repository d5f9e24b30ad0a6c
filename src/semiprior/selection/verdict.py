"""How good is the model, and did the unlabelled rows help?"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from semiprior.errors import counted

Conclusion = Literal["helped", "hurt", "unclear", "no unlabelled rows", "untested"]


@dataclass(frozen=True)
class Verdict:
    """What cross-validation says about a model. Printed, it says so in words.

    A score is the share of held-out rows with every label right. Only rows that have all their
    labels are scored.

    Attributes:
        conclusion: `helped` or `hurt` if the difference passes two standard errors, and else
            `unclear`; or `no unlabelled rows`; or `untested`, for the `reason` given.
        with_unlabelled, without_unlabelled: The scores of the same learners, given the unlabelled
            rows or not.
        standard_error: That of the difference; or, with no unlabelled rows, of the one score.
        rows: How many held-out rows were scored.
        chosen: The models that make the predictions, each with its share of the say.
        uses_unlabelled: Whether one of them learnt from the unlabelled rows.
        estimate, estimate_error: The score to expect on new rows, and its standard error. It
            covers the whole procedure: the mix of learners, and the choice to use the rows or not.
        commonest: The score of always giving the commonest answer.
        commonest_answer: That answer, if the model has one label.
        lead_error: The standard error of the estimate's lead over that.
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

    sure: ClassVar[float] = 2.0  # standard errors

    @property
    def difference(self) -> float | None:
        if self.with_unlabelled is None or self.without_unlabelled is None:
            return None
        return self.with_unlabelled - self.without_unlabelled

    @property
    def answer(self) -> str:
        """One sentence on whether the unlabelled rows helped."""
        if self.conclusion == "untested" and self.uses_unlabelled:
            question = "Whether the unlabelled rows helped"
            return f"{question} is untested, and so is the score: {self.reason}."
        if self.difference is None or self.standard_error is None:
            untested = f" The score is untested: {self.reason}." if self.reason else ""
            return f"No unlabelled row was learnt from.{untested}"
        size = f"{100 * self.difference:+.1f} ± {100 * self.standard_error:.1f} points"
        if self.conclusion == "unclear":
            return f"The unlabelled rows made no clear difference: {size} (one standard error)."
        return f"The unlabelled rows {self.conclusion}: {size} (one standard error)."

    @property
    def warning(self) -> str:
        """One sentence if the model does not clearly beat the commonest answer, and else none."""
        if self.estimate is None or self.commonest is None or self.lead_error is None:
            return ""
        lead = self.estimate - self.commonest
        if lead > self.sure * self.lead_error:
            return ""
        how = "no better" if lead <= 0 else "not clearly better"
        return f"By this score, the model is {how} than {self._always}."

    @property
    def comparisons(self) -> dict[str, float]:
        """The scores that the estimate stands beside, each under its words."""
        found: dict[str, float | None] = {}
        if self.with_unlabelled is not None:
            found["with the unlabelled rows"] = self.with_unlabelled
            found["without the unlabelled rows"] = self.without_unlabelled
        found[self._always] = self.commonest
        return {words: score for words, score in found.items() if score is not None}

    @property
    def _always(self) -> str:
        if self.commonest_answer:
            return f"always answering `{self.commonest_answer}`"
        return "always giving the commonest answer"

    def __str__(self) -> str:
        lines = []
        if self.estimate is not None:
            error = "" if self.estimate_error is None else f" ± {self.estimate_error:.1%}"
            rows = counted(self.rows, "held-out labelled row")
            lines.append(f"Estimated score, on {rows}: {self.estimate:.1%}{error}")
        width = max(map(len, self.comparisons), default=0)
        lines += [f"  {words:<{width}}  {score:6.1%}" for words, score in self.comparisons.items()]
        chosen = ", ".join(f"{name} {share:.0%}" for name, share in self.chosen.items())
        unused = self.with_unlabelled is not None and not self.uses_unlabelled
        ending = ". These leave the unlabelled rows out." if unused else "."
        return "\n".join(
            filter(None, [*lines, self.warning, self.answer, f"Chose: {chosen}{ending}"])
        )


def conclusion_of(gain: float, error: float) -> Conclusion:
    if abs(gain) <= Verdict.sure * error:
        return "unclear"
    return "helped" if gain > 0 else "hurt"
