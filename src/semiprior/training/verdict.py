"""Did the unlabelled rows help?"""

from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from semiprior.errors import counted
from semiprior.training.rows import Rows

Conclusion = Literal["helped", "hurt", "unclear", "no unlabelled rows", "untested"]

_FEWEST_WHOLE_ROWS = 20
_SURE = 2.0  # standard errors


@dataclass(frozen=True)
class Verdict:
    """What cross-validation says about the unlabelled rows. Printed, it says so in words.

    Attributes:
        conclusion: `helped` or `hurt` if the difference passes two standard errors, and else
            `unclear`; or `no unlabelled rows`; or `untested`, for the `reason` given.
        with_unlabelled, without_unlabelled: The share of held-out rows with every label right.
        standard_error: That of the difference; or, with no unlabelled rows, of the one score.
        rows: How many held-out rows were scored.
        chosen: The models that make the predictions, each with its share of the say.
        uses_unlabelled: Whether one of them learnt from the unlabelled rows.
    """

    conclusion: Conclusion
    with_unlabelled: float | None = None
    without_unlabelled: float | None = None
    standard_error: float | None = None
    rows: int = 0
    chosen: dict[str, float] = field(default_factory=dict)
    uses_unlabelled: bool = False
    reason: str = ""

    @property
    def difference(self) -> float | None:
        if self.with_unlabelled is None or self.without_unlabelled is None:
            return None
        return self.with_unlabelled - self.without_unlabelled

    @property
    def answer(self) -> str:
        """One sentence on whether the unlabelled rows helped."""
        if self.conclusion == "untested":
            return f"Whether the unlabelled rows helped is untested: {self.reason}."
        if self.difference is None or self.standard_error is None:
            return "No unlabelled row was learnt from."
        size = f"{100 * self.difference:+.1f} ± {100 * self.standard_error:.1f} points"
        if self.conclusion == "unclear":
            return f"The unlabelled rows made no clear difference: {size} (one standard error)."
        return f"The unlabelled rows {self.conclusion}: {size} (one standard error)."

    def __str__(self) -> str:
        lines = []
        if self.rows:
            lines.append(f"Estimated score, on {counted(self.rows, 'held-out labelled row')}:")
        if self.with_unlabelled is not None:
            lines.append(f"  with the unlabelled rows     {self.with_unlabelled:6.1%}")
            lines.append(f"  without the unlabelled rows  {self.without_unlabelled:6.1%}")
        elif self.rows:
            lines.append(f"  {self.without_unlabelled:.1%} ± {self.standard_error:.1%}")
        chosen = ", ".join(f"{name} {share:.0%}" for name, share in self.chosen.items())
        unused = self.with_unlabelled is not None and not self.uses_unlabelled
        ending = ". These leave the unlabelled rows out." if unused else "."
        return "\n".join([*lines, self.answer, f"Chose: {chosen}{ending}"])


def judge(with_unlabelled: Tensor | None, without: Tensor, groups: Tensor) -> Verdict:
    """From whether each held-out row was right, either way."""
    count, score = len(without), float(without.double().mean())
    if with_unlabelled is None:
        error = standard_error(without.double(), groups)
        return Verdict("no unlabelled rows", None, score, error, count)
    gains = with_unlabelled.double() - without.double()
    gain, error = float(gains.mean()), standard_error(gains, groups)
    conclusion: Conclusion = "unclear"
    if abs(gain) > _SURE * error:
        conclusion = "helped" if gain > 0 else "hurt"
    return Verdict(conclusion, float(with_unlabelled.double().mean()), score, error, count)


def standard_error(values: Tensor, groups: Tensor) -> float:
    """Of the mean, where a group's rows vary together.

    One row's worth of variance is added, so that a few rows that all agree prove nothing.
    """
    distinct, numbers = groups.unique(return_inverse=True)
    totals = values.new_zeros(len(distinct)).index_add(0, numbers, values - values.mean())
    correction = len(distinct) / max(len(distinct) - 1, 1)
    return float((correction * totals.square().sum() + 1).sqrt()) / len(values)


def scorable(rows: Rows, positions: Tensor) -> Tensor:
    """Which of these rows to score: the wholly labelled ones, unless they are too few."""
    is_whole = rows.outcomes.is_known(rows.known[positions]).all(1)
    chosen = (is_whole | (is_whole.sum() < _FEWEST_WHOLE_ROWS)).nonzero()[:, 0]
    if rows.rules.evaluator != "blocks":
        return chosen
    # Each row costs a search by the solver.
    most = min(300, max(30, 100_000 // rows.rules.width))
    return chosen[:: -(-len(chosen) // most)]


@torch.no_grad()
def are_right(rows: Rows, positions: Tensor, logits: Tensor) -> Tensor:
    """For each row, whether the mode has every known label right."""
    outcomes, known = rows.outcomes, rows.known[positions]
    modes = outcomes.model.posterior(logits, known).mode
    return ((modes == known)[:, outcomes.layout.label_columns] | ~outcomes.is_known(known)).all(1)
