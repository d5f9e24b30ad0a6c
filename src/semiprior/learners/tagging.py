"""A CRF from the labelled sentences, and then a linear student of what it says of all of them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from semiprior.data.tagged.corpus import Corpus, padded
from semiprior.data.tagged.features import WordFeatures
from semiprior.data.tagged.form import TagForm
from semiprior.models.tagging import TagModel, decoded
from semiprior.priors.chain import Chain


class Batch(NamedTuple):
    """Some sentences, and their words' features with a last column of ones."""

    corpus: Corpus
    features: Tensor


@dataclass(frozen=True)
class Unlabelled:
    """All that the learner needs of these sentences and that no label changes. There may be none.

    Attributes:
        products: The sum of each word's features times their transpose.
    """

    features: WordFeatures
    batches: list[Batch]
    products: Tensor

    @classmethod
    def of(cls, corpus: Corpus, centre: Tensor) -> "Unlabelled":
        features = WordFeatures.of(corpus, centre)
        batches = _batches(corpus, features)
        return cls(features, batches, _products(batches, features.width + 1))


@dataclass(frozen=True)
class SelfTrainedCrf:
    """The student is a ridge regression. Unlike the CRF it fits every word, so it leans on the
    features that agree with the rest across the whole corpus.

    Attributes:
        decay, move_decay, bias_decay: The precisions of normal priors on the CRF's parameters.
        own, letter: A tag's weights are a sum of its own, its letter's and its kind's. These are
            the spreads of the first two, as shares of the last's.
        iterations: Of L-BFGS, for 1,000 words or fewer; they grow with the fourth root.
        ridge: The student's penalty.
        teacher_say, student_say: Their weights in the emissions.
        rarity: The student gives a rare tag low scores. They are divided by this power of its
            share, over the `usual_share`, counting none as below the `least_share`.
    """

    decay: float = 0.03
    move_decay: float = 1.0
    bias_decay: float = 0.1
    own: float = 0.4
    letter: float = 0.5
    iterations: int = 35
    ridge: float = 2.0
    teacher_say: float = 0.7
    student_say: float = 4.0
    rarity: float = 0.25
    usual_share: float = 0.05
    least_share: float = 0.003

    def fit(self, labelled: Corpus, unlabelled: Unlabelled, form: TagForm) -> TagModel:
        batches = _batches(labelled, unlabelled.features)
        teacher, chain = self._crf(batches, form)
        sums = torch.zeros_like(teacher)
        for corpus, features in [*batches, *unlabelled.batches]:
            tags = decoded(chain, features @ teacher, corpus).tags
            sums += features.T @ one_hot(tags, len(form.tags)).float()
        products = unlabelled.products + _products(batches, len(teacher))
        weights = self.teacher_say * teacher + self.student_say * self._student(products, sums)
        return TagModel(unlabelled.features, weights[:-1], weights[-1], chain)

    def _crf(self, batches: list[Batch], form: TagForm) -> tuple[Tensor, Chain]:
        """The weights, (features, tags), with the bias last. Unknown tags are summed over."""
        chain, sharing = Chain(form.tags, form.scheme.of_chain), self._sharing(form)
        free = torch.zeros(len(form.tags), batches[0].features.shape[1] - 1, requires_grad=True)
        bias = torch.zeros(len(form.tags), 1, requires_grad=True)
        known = [padded(corpus.known, corpus.lengths) for corpus, _ in batches]
        words = sum(len(features) for _, features in batches)
        optimiser = torch.optim.LBFGS(
            [free, bias, *chain.parameters()],
            max_iter=round(self.iterations * max(words / 1000, 1) ** 0.25),
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def weights() -> Tensor:
            return torch.cat([sharing @ free, bias], 1)

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = self.decay * free.square().sum() + self.bias_decay * bias.square().sum()
            total = (
                total + self.move_decay * sum(p.square().sum() for p in chain.parameters())
            ) / 2
            by_tag = weights()
            for (corpus, features), tags in zip(batches, known, strict=True):
                emissions = padded((by_tag @ features.T).T, corpus.lengths)
                total = total - chain.posterior(emissions, corpus.lengths).log_prob(tags).sum()
            total.backward()
            return total.detach()

        optimiser.step(loss)
        return weights().detach().T, chain.requires_grad_(False)

    def _sharing(self, form: TagForm) -> Tensor:
        """A root of the covariance that the sum of three parts gives the tags' weights."""
        parts = list(map(form.scheme.parts, form.tags))

        def covariance(ours: tuple[str, str | None], theirs: tuple[str, str | None]) -> float:
            if ours[1] is None or theirs[1] is None:
                return 0.0
            letters = 1 + (ours[0] == theirs[0]) if ours[0] else 0
            return (ours[1] == theirs[1]) + letters * self.letter**2

        shared = torch.tensor([[covariance(ours, theirs) for theirs in parts] for ours in parts])
        return torch.linalg.cholesky(shared + self.own**2 * torch.eye(len(parts)))

    def _student(self, products: Tensor, sums: Tensor) -> Tensor:
        penalty = torch.full((len(sums),), self.ridge, dtype=torch.float64)
        penalty[-1] = 0
        root = torch.linalg.cholesky(products + penalty.diag())
        shares = (sums[-1] / sums[-1].sum()).clamp(min=self.least_share)
        weights = torch.cholesky_solve(sums.double(), root).float()
        return weights / (shares / self.usual_share) ** self.rarity


def _batches(corpus: Corpus, features: WordFeatures) -> list[Batch]:
    parts = map(corpus.take, corpus.batches())
    return [Batch(part, pad(features(part), (0, 1), value=1.0)) for part in parts]


def _products(batches: list[Batch], width: int) -> Tensor:
    total = torch.zeros(width, width, dtype=torch.float64)
    for _, features in batches:
        total += features.T @ features
    return total
