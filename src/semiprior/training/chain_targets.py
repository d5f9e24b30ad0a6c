"""The recipe's targets for sequences, in which each place is a row and the padding is none."""

from typing import Any

import torch
from torch import Tensor

from semiprior.errors import DataError
from semiprior.features.graph import Graph
from semiprior.features.kinds import features_of
from semiprior.inference.chains import queries
from semiprior.inference.chains.checks import checked_sample, checked_tags
from semiprior.inference.chains.lattice import Lattice
from semiprior.inference.chains.posterior import ChainPosterior
from semiprior.inference.label_space import log_ratio
from semiprior.inference.proportions import TINY, shrunk_proportions
from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.priors.chain import Chain
from semiprior.priors.weighted import value_weights
from semiprior.training.recipe import MARGINAL_FLOOR, Recipe

# A step of alignment is halved until it gains this share of what its gradient promises.
_LEAST_GAIN, _HALVINGS = 1 / 3, 8


class ChainTargets:
    """Targets for sequences. Each step moves the scores, so only allowed ones get any weight."""

    def __init__(
        self,
        chain: Chain,
        known: Any,
        features: Any,
        recipe: Recipe,
        label_sample: Any,
        proportions: Any,
    ) -> None:
        if recipe.spreading:
            raise ValueError("`spreading` needs labels that can be listed, and sequences cannot.")
        self._tags, self._known, self._recipe = chain.tags, known, recipe
        self._features = None if features is None else torch.as_tensor(features).detach().cpu()
        self._sample = checked_sample([] if label_sample is None else label_sample, len(chain.tags))
        self._proportions: Tensor | None = None
        if proportions is not None:
            weights = value_weights(Column("tag", tuple(map(str, chain.tags))), proportions)
            self._proportions = weights / weights.sum()
        # Only a posterior brings the lengths, so the graph waits for the first.
        self._graph: tuple[Tensor, Graph] | None = None

    def __call__(self, posterior: ChainPosterior) -> ChainPosterior:
        lattice = self._conditioned(posterior)
        if self._features is not None and self._recipe.smoothing:
            lattice = self._smoothed(lattice, self._features)
        lattice = lattice.scaled(1 / self._recipe.temperature)
        if (proportions := self._proportions_for(lattice)) is not None:
            lattice = _aligned(lattice, proportions.to(lattice.emissions), self._recipe)
        return ChainPosterior(lattice, self._tags, posterior.batch_shape, posterior.dtype)

    def _conditioned(self, posterior: Any) -> Lattice:
        if not isinstance(posterior, ChainPosterior) or posterior.tags != self._tags:
            raise DataError("expected this chain's `posterior(emissions, lengths)`.")
        shape = (*posterior.batch_shape, *posterior.event_shape)
        known = checked_tags(self._known, posterior.lengths.cpu(), shape[-1], len(self._tags))
        if len(shape) != 2 or known.shape != shape:
            raise DataError(
                f"expected the posterior of all sequences, shaped {(*known.shape,)} as `known` is, "
                f"not {shape}."
            )
        lattice = posterior.given(known.clone()).lattice.precise()
        rests = queries.sums(lattice).rests
        for row in rests.isnan().nonzero()[:1]:
            raise DataError(f"sequence {int(row)} has a score that is NaN or +inf.")
        for row in rests.isneginf().nonzero()[:1]:
            raise DataError(f"no tags that the chain allows agree with row {int(row)} of `known`.")
        return lattice

    def _smoothed(self, lattice: Lattice, features: Tensor) -> Lattice:
        inside = lattice.inside().cpu()
        if features.dim() < 3 or features.shape[:2] != inside.shape:
            raise DataError(
                f"expected features for each place, shaped ({len(inside)}, {inside.shape[1]}, …), "
                f"not {(*features.shape,)}."
            )
        if inside.sum() < 2:
            return lattice
        if self._graph is None or not torch.equal(self._graph[0], inside):
            if not (points := features[inside].float()).isfinite().all():
                raise DataError("expected finite features at each place before the padding.")
            self._graph = inside, features_of(points, is_table=False).graph
        marginals = queries.sums(lattice, marginals=True).marginals.cpu()
        # The floor keeps out subnormal numbers, which are slow.
        own = marginals[inside].float().clamp(min=TINY)
        is_known, recipe = lattice.known.cpu()[inside] != UNKNOWN, self._recipe
        beliefs = self._graph[1].smoothed(own, recipe.smoothing, recipe.smoothing_steps, is_known)
        shifts = torch.zeros(marginals.shape)
        shifts[inside] = log_ratio(own, beliefs, MARGINAL_FLOOR)
        return lattice.shifted(shifts.to(lattice.emissions))

    def _proportions_for(self, lattice: Lattice) -> Tensor | None:
        """The tags' shares, without partly tagged sequences, where mostly the spans are marked."""
        if self._proportions is not None:
            return self._proportions
        inside, known = lattice.inside().cpu(), lattice.known.cpu()
        is_whole = ((known != UNKNOWN) | ~inside).all(1, keepdim=True)
        seen = torch.cat([known[inside & is_whole], self._sample])
        return shrunk_proportions(seen.bincount(minlength=len(self._tags))) if len(seen) else None


def _aligned(lattice: Lattice, proportions: Tensor, recipe: Recipe) -> Lattice:
    """Align the tags' shares: descend the convex A(l + δ) − ⟨δ, π⟩, for each place.

    δ has one number for each tag. A span's places all move together, so a full step can overshoot.
    """
    places = lattice.lengths.sum().clamp(min=1)

    def measured(moved: Lattice) -> tuple[Tensor, Tensor]:
        rests, shifts, marginals, _ = queries.sums(moved, marginals=True)
        return (rests.sum() + shifts.sum()) / places, marginals.sum((0, 1)) / places

    log_sum, shares = measured(lattice)
    for _ in range(recipe.alignment_steps if recipe.alignment else 0):
        goal = shares.clamp(proportions / (1 + recipe.slack), proportions * (1 + recipe.slack))
        goal = goal / goal.sum()
        shift = recipe.alignment * log_ratio(shares, goal, MARGINAL_FLOOR)
        for _ in range(_HALVINGS):
            moved = lattice.shifted(shift)
            new_log_sum, new_shares = measured(moved)
            if log_sum - new_log_sum + shift @ goal >= _LEAST_GAIN * (shift @ (goal - shares)):
                lattice, log_sum, shares = moved, new_log_sum, new_shares
                break
            shift = shift / 2
    return lattice
