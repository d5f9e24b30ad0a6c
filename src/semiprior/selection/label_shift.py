"""Known proportions, which the labelled rows may not show. They move the model and the score."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.evidence.proportions import EstimatedShares
from semiprior.features.neighbours import spaced
from semiprior.training.loop import outputs_of


@dataclass(frozen=True)
class LabelShift:
    """The settings of both.

    Attributes:
        doubt: Each class counts as seen so often besides, so one that is seldom seen moves little.
        tilt_variance: That of a normal prior on the logarithm of a class's weight.
        picked_variance: It is so many times as large where the labels were picked by class.
    """

    doubt: float = 5.0
    rounds: int = 8
    most_rows: int = 5000
    tilt_variance: float = 1.0
    picked_variance: float = 100.0
    tilt_steps: int = 50

    def shift(self, model: nn.Module, data: Dataset, rows: Tensor, wanted: Tensor) -> Tensor:
        """What to add to the logits of a model that was fitted to these rows.

        Rows with no label show how far its predictions are from the `wanted` proportions. As far
        as they are few, the labelled rows' own proportions have to stand in.
        """
        space, doubt = data.space, self.doubt / data.proportions_sample_size
        is_labelled = torch.isin(rows, data.labelled)
        labelled, blank = rows[is_labelled], rows[~is_labelled]
        shown = space.observed(data.known[labelled]).proportions()
        by_labels = space.damping * space.shift(shown, wanted, doubt)
        # A share that is told is the whole table's, out of which the labelled rows were picked.
        if data.design.sampling == "by-class" and not any(
            isinstance(each, EstimatedShares) for each in data.evidence
        ):
            blank = rows
        if not len(blank):
            return by_labels
        at, by_rows = spaced(blank, self.most_rows), torch.zeros(space.width)
        logits = outputs_of(model, data.x.for_models(at))
        for _ in range(self.rounds):
            present = space.targets(data.belief(logits + by_rows, at)).mean(0)
            by_rows += space.damping * space.shift(present, wanted, doubt)
        return by_labels.lerp(by_rows, min(1, len(blank) / len(labelled)))

    @torch.enable_grad()
    def row_weights(self, data: Dataset, rows: Tensor) -> Tensor:
        """The most even weights under which these wholly labelled rows show about π."""
        wanted = data.proportions.double()
        targets = data.pooled(data.proportions.repeat(len(rows), 1), rows, only_gold=True).double()
        tilt = torch.zeros_like(wanted, requires_grad=True)
        variance = self.tilt_variance * min(len(rows), data.proportions_sample_size)
        variance *= self.picked_variance if data.design.sampling == "by-class" else 1
        search = torch.optim.LBFGS([tilt], max_iter=self.tilt_steps, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            search.zero_grad()
            gap = (targets @ tilt).logsumexp(0) - tilt @ wanted
            total = gap + tilt.square().sum() / (2 * variance)
            total.backward()
            return total.detach()

        search.step(loss)
        return (targets @ tilt.detach()).softmax(0)
