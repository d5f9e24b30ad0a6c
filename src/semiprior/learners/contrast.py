"""Pseudo-negatives: learning a rare value from how its rows differ from the unlabelled ones."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.evidence.hints import Hints
from semiprior.evidence.labels import Labels
from semiprior.inference.random_state import thread_generator
from semiprior.learners.learner import Learner
from semiprior.logic.core.columns import UNKNOWN
from semiprior.training.run import Run

# The weight of the usual rows together, beside that of the rare ones.
_NEGATIVE_WEIGHT = 2.0


@dataclass(frozen=True)
class PseudoNegatives:
    """Unlabelled rows as examples of the usual values.

    They are a sample of p(x), so a model of the others against them learns p(x | y) / p(x). That
    ranks the rows as p(y | x) does, whatever the share of y.

    Attributes:
        rows: So many are drawn, or twice as many as are labelled.
    """

    rows: int = 4000

    def __call__(self, data: Dataset, rare: dict[int, int]) -> tuple[Dataset, Tensor]:
        """`rare` gives a state for some columns. Also returns the positions of the rows taken."""
        shuffled = torch.randperm(len(data.blank), generator=thread_generator())
        drawn = data.blank[shuffled[: max(self.rows, 2 * len(data.labelled))]]
        rows = torch.cat([data.labelled, drawn]).sort().values
        part = data.take(rows)
        known = _with_usual_values(part, rare)
        is_rare = (known[:, list(rare)] == torch.tensor(list(rare.values()))).any(1)
        own = part.design.weights(torch.arange(len(part)))
        share = (_NEGATIVE_WEIGHT * own[is_rare].sum() / own[~is_rare].sum()).clamp(max=1)
        design = replace(part.design, weight=torch.where(is_rare, own, own * share).double())
        evidence = (Labels(data.space, known),)
        return replace(part, evidence=evidence, design=design, hints=Hints()), rows


def _with_usual_values(data: Dataset, rare: dict[int, int]) -> Tensor:
    """Fill the blanks with as few rare values as the rules allow. Other labels stay unknown."""
    layout = data.space.layout
    firsts = dict(zip(layout.label_columns.tolist(), layout.first_states, strict=True))
    scores = torch.zeros(layout.states)
    scores[[firsts[column] + state for column, state in rare.items()]] = -100
    distinct, copies = data.known.unique(dim=0, return_inverse=True)
    filled = data.space.posterior(layout.logits(scores), distinct).given(distinct).mode[copies]
    is_filled = torch.isin(torch.arange(filled.shape[1]), torch.tensor(list(rare)))
    return torch.where(is_filled & (data.known == UNKNOWN), filled, data.known)


@dataclass(frozen=True)
class Contrast:
    """Any learner, with unlabelled rows as examples of the commoner of a label's two values."""

    learner: Learner

    @property
    def name(self) -> str:
        return f"contrast {self.learner.name}"

    def cost(self, data: Dataset) -> float | None:
        return self.learner.cost(data) if data.space.layout.sizes == [2] else None

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        layout = data.space.layout
        state = int(layout.probabilities(data.space.marginals(data.proportions)).argmin())
        rare = {int(layout.label_columns[0]): state}
        if data.labelled_part is data or not (data.known[:, list(rare)] == state).any():
            return self.learner.fit(data, run)
        filled = data.once("contrast", lambda: PseudoNegatives(rows=2500)(data, rare)[0])
        return self.learner.fit(filled, replace(run, part=f"{run.part} contrast"))
