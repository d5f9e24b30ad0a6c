"""From descriptions to logits: each value's centre starts at its words, and moves to its rows."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from semiprior.data.dataset import Dataset
from semiprior.inference.listed import Listed
from semiprior.weak.shares import Aligner
from semiprior.weak.states import decided, held_states


@dataclass(frozen=True)
class Naming:
    """EM for a centre for each value, with the beliefs smoothed over the graph.

    Attributes:
        rounds: It takes one fewer with as many labelled rows as values, which start it nearer.
        name_rows: A description counts as so many labelled rows, if it is trusted in full.
        anchoring: The start's share in the score, which keeps a value from wandering off.
        whitening: What many descriptions share counts for less, the more so the smaller this is.
        temperature: Of cosines. `sharpness` multiplies the smoothed log-probabilities.
        full_trust: From this trust up, a description counts in full.
    """

    rounds: int = 4
    name_rows: float = 0.7
    anchoring: float = 0.4
    whitening: float = 3.0
    temperature: float = 0.06
    smoothing: float = 0.95
    smoothing_steps: int = 20
    sharpness: float = 2.0
    floor: float = 1e-4
    full_trust: float = 0.5
    relevance_per_cosine: float = 2.5
    most_relevance: float = 0.8

    def relevance(self, data: Dataset) -> float:
        """From 0 to `most_relevance`: how near the usual row is to some description."""
        if data.hints.descriptions is None or not len(data):
            return 0.0
        nearest = self._cosines(data).amax(1).mean()
        return float((self.relevance_per_cosine * nearest).clamp(0, self.most_relevance))

    def agreement(
        self, data: Dataset, proportions: Tensor, states: Tensor, weights: Tensor
    ) -> float:
        """Cohen's κ between the nearest description and other evidence's `states`."""
        layout, rows = data.space.layout, weights.nonzero()[:, 0]
        ours = decided(layout, self._thresholded(data, self._cosines(data), proportions)[rows])
        shares, states = weights[rows] / weights.sum(), states[rows]
        labels = len(layout.sizes)
        by_chance = (shares @ ours) @ (shares @ states)
        agreed = shares @ (ours * states).sum(1)
        return float(
            ((agreed - by_chance) / (labels - by_chance).clamp(min=self.floor)).clamp(0, 1)
        )

    def starts(self, data: Dataset, trust: float) -> Tensor:
        """A unit vector for each state, from its descriptions and its labelled rows."""
        shown = data.space.layout.one_hot(data.known[data.labelled]).float()
        by_labels = shown.T @ _rows(data)[data.labelled]
        return normalize(
            self.name_rows * min(trust / self.full_trust, 1) * self._names(data) + by_labels
        )

    def logits(self, data: Dataset, aligner: Aligner, trust: float) -> Tensor:
        layout, points, starts = data.space.layout, _rows(data), self.starts(data, trust)
        says, graph = _says(data), data.x.graph
        scores = own = self._thresholded(data, points @ starts.T, aligner.proportions, starts)
        is_shown = len(data.labelled) >= max(layout.sizes)
        for left in reversed(range(self.rounds - is_shown)):
            first = held_states(data, aligner(layout.logits(says / self.temperature * scores)))
            beliefs = graph.smoothed(first, self.smoothing, self.smoothing_steps, data.labelled)
            smooth = layout.logits(beliefs.clamp_(min=0).add_(self.floor).log_().mul_(says))
            if not left:
                break
            states = held_states(data, aligner(smooth.mul_(self.sharpness)))
            centres = states.T @ points / (states.sum(0).unsqueeze(1) + self.floor)
            lengths = centres.norm(dim=1)
            usual = layout.at_logits(lengths).mean().clamp(min=self.floor)
            nearness = torch.addmm(-lengths.square() / (2 * usual), points, centres.T / usual)
            scores = nearness.lerp_(own, self.anchoring)
        return smooth

    def _cosines(self, data: Dataset) -> Tensor:
        return data.once((self, "cosines"), lambda: _rows(data) @ self._names(data).T)

    def _names(self, data: Dataset) -> Tensor:
        return data.once((self, "names"), lambda: self._set_apart(data))

    def _set_apart(self, data: Dataset) -> Tensor:
        """Each label's descriptions, by what sets them apart from each other."""
        assert data.hints.descriptions is not None
        vectors = data.hints.descriptions.vectors.clone()
        for group in vectors.split(data.space.layout.sizes):
            if (is_described := group.any(1)).sum() > 1:
                centred = group[is_described] - group[is_described].mean(0)
                left, sizes, right = torch.linalg.svd(centred, full_matrices=False)
                floor = self.whitening * sizes.square().mean() + self.floor
                group[is_described] = left * (sizes * (sizes.square() + floor).rsqrt()) @ right
        return normalize(vectors)

    def _thresholded(
        self, data: Dataset, cosines: Tensor, proportions: Tensor, starts: Tensor | None = None
    ) -> Tensor:
        """The values with no description get their share of rows: those that suit others least."""
        layout = data.space.layout
        is_blank = ~(self._names(data) if starts is None else starts).any(1)
        if not is_blank.any():
            return cosines
        best = layout.per_label(
            lambda own: own.amax(-1, keepdim=True).expand_as(own), cosines.masked_fill(is_blank, -1)
        )
        places = (layout.totals(proportions * is_blank).clamp(max=1) * (len(cosines) - 1)).long()
        bars = best[:, is_blank].sort(0).values.gather(0, places[is_blank].unsqueeze(0))
        return torch.where(
            is_blank, torch.zeros(len(places)).masked_scatter(is_blank, bars), cosines
        )


def _says(data: Dataset) -> Tensor:
    """For each state. In a taxonomy the finest label settles the others, which add only noise."""
    space, sizes = data.space, torch.tensor(data.space.layout.sizes)
    says = torch.ones(len(sizes))
    if isinstance(space, Listed) and data.hints.descriptions is not None:
        is_finest = (
            torch.tensor([len(each.unique()) for each in space.labels(space.classes).T])
            == space.size
        )
        described = [
            each.any(1).float().mean() > 0.5
            for each in data.hints.descriptions.vectors.split(sizes.tolist())
        ]
        if (settles := is_finest & torch.stack(described)).any():
            says = settles.float()
    return says.repeat_interleave(sizes)


def _rows(data: Dataset) -> Tensor:
    assert data.hints.descriptions is not None
    columns = data.hints.descriptions.columns
    return data.once("directions of text", lambda: normalize(data.x.values[:, columns]))
