"""A semi-supervised method: Eq. 7 on a dataset, as an objective for the training loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import numbered
from semiprior.inference.constant import sent
from semiprior.priors.prior import Prior
from semiprior.training.loop import Batches, Objective, OutputGradients
from semiprior.training.objective import Output, SemiSupervisedLoss
from semiprior.training.recipe import Recipe, targets_for


@dataclass(frozen=True)
class Method:
    """A prior or a recipe, its weight w_u, and what the model outputs.

    Attributes:
        start: Is given every row's logits, once the labels-only warm-up is over.
    """

    prior: Prior | Recipe | None = None
    weight: float = 0.0
    output: Output = "posterior"
    start: Callable[[Tensor], object] | None = None

    def objective(self, data: Dataset) -> Objective:
        unlabelled = data.unlabelled if self.weight and self.prior else data.unlabelled[:0]
        log_likelihood = self._log_likelihood(data)
        term = _RecipeTerm if isinstance(self.prior, Recipe) else _PriorTerm
        prior = term(self, data) if len(unlabelled) else None

        def loss(ours: Tensor, rows: Tensor, theirs: Tensor, at: Tensor, share: float) -> Tensor:
            total = -log_likelihood(ours, rows) / len(rows)
            if share and prior is not None:
                total = total - share * self.weight * prior(theirs, at).mean()
            return total

        weights = None if data.design.weight is None else data.design.weights(data.supervised)
        gradients = self._gradients(data, prior)
        objective = Objective(
            data.x.values, data.supervised, unlabelled, loss, weights=weights, gradients=gradients
        )
        if prior is None:
            return objective
        refresh = prior.refresh if term is _RecipeTerm or self.start else None
        return replace(objective, refresh=refresh, memory=prior)

    def _gradients(
        self, data: Dataset, prior: torch.nn.Module | None
    ) -> Callable[[Batches], list[OutputGradients]] | None:
        """The gradients in closed form, marginals minus targets, if every row has fixed targets."""
        if self.output != "posterior" or isinstance(prior, _PriorTerm):
            return None
        space, supervised = data.space, data.supervised
        aims, counts = torch.zeros(len(supervised), space.width), torch.zeros(len(supervised), 1)
        for each in data.evidence:
            if (covered := each.covers(supervised)).any():
                if (own := each.aims(space, supervised[covered])) is None:
                    return None
                aims[covered] += own
                counts[covered] += 1
        places = numbered(supervised, len(data))

        def gradients_at(inputs: Tensor, weights: Tensor, aimed: Tensor, logits: Tensor) -> Tensor:
            own = space.marginals(space.targets(space.belief(logits, inputs)))
            return own.mul_(sent(weights, own.device)).sub_(sent(aimed, own.device))

        def gradients(batches: Batches) -> list[OutputGradients]:
            at, others = places[batches.rows[: batches.labelled]], batches.rows[batches.labelled :]
            weights = counts[at] / len(at)
            aimed = aims.index_select(0, at.flatten()).unflatten(0, at.shape).div_(len(at))
            if len(others) and isinstance(prior, _RecipeTerm):
                theirs = torch.tensor(batches.shares).unsqueeze(1) * (self.weight / len(others))
                weights = torch.cat([weights, theirs.expand(len(others), -1, 1)])
                targets = prior.at(others.flatten()).unflatten(0, others.shape)
                device = targets.device
                aimed = torch.cat([sent(aimed, device), targets.mul_(sent(theirs, device))])
            by_step = (each.unbind(1) for each in (data.inputs[batches.rows], weights, aimed))
            return [partial(gradients_at, *each) for each in zip(*by_step, strict=True)]

        return gradients

    def _log_likelihood(self, data: Dataset) -> Callable[[Tensor, Tensor], Tensor]:
        """The log-likelihood of all the evidence on some rows, as a function of their logits."""
        independent = SemiSupervisedLoss(Prior(), data.rules, output="independent")

        def total(logits: Tensor, rows: Tensor) -> Tensor:
            belief, terms = data.belief(logits, rows), []
            for each in data.evidence:
                covered = each.covers(rows)
                if each.is_gold and self.output == "independent":
                    terms.append(independent.log_likelihood(logits, data.known[rows]))
                elif covered.all():
                    terms.append(each.log_likelihood(belief, rows))
                elif len(at := covered.nonzero()[:, 0]):
                    terms.append(each.log_likelihood(belief[at], rows[at]))
            return torch.cat(terms).sum()

        return total


class _PriorTerm(torch.nn.Module):
    """The log-prior of the unlabelled rows' logits."""

    def __init__(self, method: Method, data: Dataset) -> None:
        super().__init__()
        assert isinstance(method.prior, Prior)
        self.prior, self._start, self._known = method.prior, method.start, data.known

    def forward(self, logits: Tensor, at: Tensor) -> Tensor:
        return self.prior(logits, self._known[at])

    def refresh(self, logits: Tensor, is_first: bool) -> None:
        if self._start and is_first:
            self._start(logits)


class _RecipeTerm(torch.nn.Module):
    """The same under the recipe: minus the cross-entropy with each row's soft target."""

    def __init__(self, method: Method, data: Dataset) -> None:
        super().__init__()
        assert isinstance(method.prior, Recipe)
        graph = data.x.graph if method.prior.smoothing or method.prior.spreading else None
        self._data, self._make = data, targets_for(data, method.prior, graph)

    def forward(self, logits: Tensor, at: Tensor) -> Tensor:
        total = self._data.space.log_partition(self._data.belief(logits, at))
        return (logits * self.at(at)).sum(1) - total

    def at(self, rows: Tensor) -> Tensor:
        return self._targets.index_select(0, sent(rows, self._targets.device))

    def refresh(self, logits: Tensor, is_first: bool) -> None:
        self._targets = self._make(logits)
