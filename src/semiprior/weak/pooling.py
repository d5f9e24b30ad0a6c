"""From the hints to every row's logits: first the shares, then descriptions, then votes."""

from dataclasses import dataclass, replace

import torch

from semiprior.data.dataset import Dataset
from semiprior.weak.names import Naming
from semiprior.weak.pooled import Pooled
from semiprior.weak.shares import Aligner, Firmness
from semiprior.weak.states import decided, held_states, states_of
from semiprior.weak.voting import LabelModel, LabelModelFit


@dataclass(frozen=True)
class Pooling:
    """The settings of each step, and of how they meet.

    Attributes:
        witnesses: The trust in descriptions starts as sure as so many labelled rows would make it.
        ample: With this much trust in them, the features' own opinion adds nothing, and from
            there down it comes back quickly, by the power `yielding`.
        doubts: The part of each guess that goes to π, since EM ends too sure of itself: where
            the rows form clear clusters or only descriptions speak, and elsewhere.
    """

    firmness: Firmness = Firmness()
    naming: Naming = Naming()
    voting: LabelModel = LabelModel()
    witnesses: float = 5.0
    ample: float = 0.55
    yielding: float = 3.0
    doubts: tuple[float, float] = (0.02, 0.3)

    def __call__(self, data: Dataset) -> Pooled:
        relevance = self.naming.relevance(data)
        aligner = Aligner(self.firmness, data, relevance)
        prior = aligner.base.expand(len(data), -1)
        election = LabelModelFit(self.voting, data, aligner) if data.hints.votes else None
        pooled = election.start() if election else Pooled(prior)
        if data.hints.descriptions is not None:
            trust = self._trust_in_names(data, aligner, pooled, election, relevance)
            pooled = replace(pooled, in_names=trust)
        if not len(data.unlabelled) or not data.hints.are_on_rows:
            return pooled
        if data.hints.descriptions is not None:
            named = self.naming.logits(data, aligner, pooled.in_names)
            if election is None:
                return replace(pooled, logits=aligner(named))
            # Beside rules they are one more voter, which is right as often as it is trusted.
            say = min(pooled.in_names, self.naming.most_relevance)
            ratios = (states_of(data, named) / aligner.proportions).lerp(torch.ones(()), 1 - say)
            prior = prior + data.space.layout.logits(ratios.log())
        assert election is not None
        return election.refined(
            pooled, prior, 1 - min(pooled.in_names / self.ample, 1) ** self.yielding
        )

    def doubt(self, pooled: Pooled) -> float:
        is_firm = pooled.trust is None or pooled.is_clustered or pooled.in_names >= self.ample
        return self.doubts[not is_firm]

    def _trust_in_names(
        self,
        data: Dataset,
        aligner: Aligner,
        pooled: Pooled,
        election: LabelModelFit | None,
        relevance: float,
    ) -> float:
        """Votes may raise it, but may be wrong themselves. Only labels can bring it down."""
        states, proportions = held_states(data, pooled.logits), aligner.proportions
        trust = relevance if election else max(relevance, self.naming.full_trust)
        if election and (weights := election.row_weights(pooled)).any():
            voted = decided(data.space.layout, states)
            trust = max(trust, self.naming.agreement(data, proportions, voted, weights))
        if not (labelled := len(data.labelled)):
            return trust
        weights = torch.zeros(len(data)).index_fill(0, data.labelled, 1)
        by_labels = self.naming.agreement(data, proportions, states, weights)
        return (self.witnesses * trust + labelled * by_labels) / (self.witnesses + labelled)


POOLING = Pooling()
