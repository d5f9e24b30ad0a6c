"""A linear-chain CRF over the features of words."""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from semiprior.data.tagged.corpus import Corpus, padded, unpadded
from semiprior.data.tagged.features import WordFeatures
from semiprior.priors.chain import Chain

_TRANSITIONS = ("transitions", "start_transitions", "end_transitions")


class Decoded(NamedTuple):
    """The likeliest valid tags, (words,), and the probability of each sentence's, (sentences,)."""

    tags: Tensor
    confidence: Tensor


@dataclass(frozen=True, eq=False)
class TagModel:
    """A linear-chain CRF (Lafferty et al., 2001) with emissions features · `weights` + `bias`."""

    features: WordFeatures
    weights: Tensor
    bias: Tensor
    chain: Chain

    @classmethod
    def restored(cls, features: WordFeatures, chain: Chain, state: dict[str, Tensor]) -> "TagModel":
        """The model that had this `state`, on a new chain."""
        for name in _TRANSITIONS:
            getattr(chain.requires_grad_(False), name).copy_(state[name])
        return cls(features, state["weights"], state["bias"], chain)

    def state(self) -> dict[str, Tensor]:
        transitions = {name: getattr(self.chain, name) for name in _TRANSITIONS}
        return {"weights": self.weights, "bias": self.bias} | transitions

    def emissions(self, corpus: Corpus) -> Tensor:
        """Each word's score for each tag: (words, tags)."""
        emissions = torch.empty(len(corpus.words), len(self.bias))
        for rows in corpus.batches():
            features = self.features(corpus.take(rows))
            emissions[corpus.places(rows)] = torch.addmm(self.bias, features, self.weights)
        return emissions

    def scaled(self, factor: float) -> "TagModel":
        """The model at the temperature 1 / `factor`."""
        chain = copy.deepcopy(self.chain)
        for moves in chain.parameters():
            moves.mul_(factor)
        return TagModel(self.features, factor * self.weights, factor * self.bias, chain)


def decoded(chain: Chain, emissions: Tensor, corpus: Corpus) -> Decoded:
    """Viterbi decoding, given the corpus's known tags."""
    tags, confidence = torch.empty_like(corpus.known), torch.empty(len(corpus))
    for rows in corpus.batches():
        at, lengths = corpus.places(rows), corpus.lengths[rows]
        posterior = chain.posterior(padded(emissions[at], lengths), lengths)
        posterior = posterior.given(padded(corpus.known[at], lengths))
        mode = posterior.mode
        tags[at], confidence[rows] = unpadded(mode, lengths), posterior.log_prob(mode).exp()
    return Decoded(tags, confidence.clamp(max=1))
