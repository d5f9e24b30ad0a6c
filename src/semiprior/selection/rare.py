"""Which values are rare, and how well the rarest is found. "Percent right" says nothing of it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from semiprior.data.dataset import Dataset
from semiprior.decisions.by_label import Auc, Marked, marked
from semiprior.decisions.metrics import Answers
from semiprior.selection.exam import Exam
from semiprior.selection.verdict import Verdict

# A value is rare below this part of an even share: of two values, below a quarter of the rows.
_RARE = 0.5
_MOST_STATES = 20


def rare_states(data: Dataset) -> dict[str, int]:
    """For each label with two values. Where they are even, it is the later one, such as yes."""
    layout = data.space.layout
    shares = layout.probabilities(data.space.marginals(data.proportions)).split(layout.sizes)
    by_label = zip(data.rules.labels, shares, strict=True)
    return {name: int(each[1] <= each[0] + 1e-6) for name, each in by_label if len(each) == 2}


@dataclass(frozen=True)
class Focus:
    """The rarest value that the scored rows hold, among few labels."""

    name: str
    state: int
    label: Marked

    @classmethod
    def of(cls, exam: Exam, answers: Answers) -> "Focus | None":
        if exam.data.space.layout.states > _MOST_STATES:
            return None
        labels = marked(answers, exam.truth, exam.weight.double(), {})
        found = [
            cls(name, state, label)
            for name, label in zip(answers.probabilities, labels, strict=True)
            for state in reversed(range(len(label.counted) - 1))
            if 0 < label.true[state] < label.true.sum()
        ]
        return min(found, key=lambda each: round(each.evenness, 9), default=None)

    @property
    def share(self) -> float:
        return float(self.label.true[self.state] / self.label.true.sum())

    @property
    def evenness(self) -> float:
        return self.share * (len(self.label.counted) - 1)

    @property
    def auc(self) -> float:
        _, yes, no = self.label.ranking(self.state)
        return float((no @ (yes.cumsum(0) - yes / 2) / yes.sum() / no.sum()).clamp(0, 1))

    @property
    def lift(self) -> float:
        """The value's share of the top tenth of rows, over its share of all."""
        _, yes, no = self.label.ranking(self.state)
        found, looked_at = (np.r_[0, each.cumsum(0) / each.sum()] for each in (yes, yes + no))
        return float(10 * np.interp(0.1, looked_at, found))

    def title(self, data: Dataset) -> str:
        values = data.form.spellings[self.name] if data.form else data.rules.values[self.name]
        return f"{self.name} = {values[self.state]}"


def with_rare_value(verdict: Verdict, exam: Exam, answers: Answers) -> Verdict:
    if (focus := Focus.of(exam, answers)) is None:
        return verdict
    if exam.data.space.outputs.sizes == [2]:
        error = replace(exam, metric=Auc({focus.name: focus.state})).score(answers).error
        verdict = replace(verdict, auc=focus.auc, auc_error=error, lift=focus.lift)
    if focus.evenness >= _RARE and exam.data.origin.sampling != "positives":
        return verdict
    label, state = focus.label, focus.state
    answered = torch.maximum(label.answered[state], label.hits[state])
    return replace(
        verdict,
        rare_value=focus.title(exam.data),
        rare_share=focus.share,
        recall=float(label.hits[state] / label.true[state]),
        precision=float(label.hits[state] / answered) if answered > 0 else None,
        auc=focus.auc,
    )
