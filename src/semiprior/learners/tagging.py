"""A linear-chain CRF, self-trained: a linear student learns its tags for all the sentences."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from semiprior.data.tagged.corpus import Corpus, padded
from semiprior.data.tagged.dataset import Sentences
from semiprior.data.tagged.features import WordFeatures
from semiprior.data.tagged.form import TagForm
from semiprior.models.tagging import TagModel, decoded
from semiprior.priors.chain import Chain
from semiprior.training.run import Run

# The precisions of normal priors on the CRF's weights, transitions and biases.
_DECAY, _TRANSITION_DECAY, _BIAS_DECAY = 0.03, 1.0, 0.1
# A tag's weights are a sum of its own, its letter's and its kind's. These are the deviations of the
# first two, as shares of the last's.
_OWN, _LETTER = 0.4, 0.5
_ITERATIONS = 35  # of L-BFGS, for 1,000 words or fewer; they grow with the fourth root
_RIDGE, _TEACHER_WEIGHT, _STUDENT_WEIGHT = 2.0, 0.7, 4.0
# The student's scores for a rare tag are low, and are divided by this power of its relative share.
_RARITY, _USUAL_SHARE, _LEAST_SHARE = 0.25, 0.05, 0.003


class Batch(NamedTuple):
    """Some sentences, their weights, and their words' features with a last column of ones."""

    corpus: Corpus
    weights: Tensor
    features: Tensor

    @property
    def weighted(self) -> Tensor:
        if (self.weights == 1).all():
            return self.features
        return self.features * self.weights.repeat_interleave(self.corpus.lengths).unsqueeze(1)


class Unlabelled(NamedTuple):
    """What the learner needs of the unlabelled sentences, with their features' Gram matrix."""

    features: WordFeatures
    batches: list[Batch]
    gram: Tensor


class SelfTrainedCrf:
    """The student is a ridge regression. Unlike the CRF it fits every word, so it leans on the
    features that agree with the rest across the whole corpus.
    """

    name = "CRF"

    def cost(self, data: Sentences) -> float:
        return 1.0

    def fit(self, data: Sentences, run: Run) -> TagModel:
        entry, chain = run.entry(self.name), Chain(data.form.tags, data.form.scheme.of_chain)
        if state := run.checkpoint.states.get(entry):
            features = WordFeatures.of(data.sentences(data.blank), data.centre)
            return TagModel.restored(features, chain, state)
        unlabelled, weights = _unlabelled(data), data.design.weights(data.labelled)
        batches = _batches(data.sentences(data.labelled), weights, unlabelled.features)
        teacher = _fit_crf(chain, batches, data.form)
        sums = torch.zeros_like(teacher)
        for batch in [*batches, *unlabelled.batches]:
            tags = decoded(chain, batch.features @ teacher, batch.corpus).tags
            sums += batch.weighted.T @ one_hot(tags, len(data.form.tags)).float()
        student = _student(unlabelled.gram + _gram(batches, len(teacher)), sums)
        both = _TEACHER_WEIGHT * teacher + _STUDENT_WEIGHT * student
        model = TagModel(unlabelled.features, both[:-1], both[-1], chain)
        run.checkpoint.keep(entry, model.state())
        return model


def _unlabelled(data: Sentences) -> Unlabelled:
    """Folds mostly have the same ones. They can fill a gigabyte, so only the latest are kept."""
    key = tuple(data.positions[data.blank].tolist())
    if key in data.shared:
        return data.shared[key]
    if key:
        data.shared.clear()
    corpus = data.sentences(data.blank)
    features = WordFeatures.of(corpus, data.centre)
    batches = _batches(corpus, torch.ones(len(corpus)), features)
    data.shared[key] = Unlabelled(features, batches, _gram(batches, features.width + 1))
    return data.shared[key]


def _fit_crf(chain: Chain, batches: list[Batch], form: TagForm) -> Tensor:
    """Fit the chain, and return the weights, (features, tags). Unknown tags are summed over."""
    sharing = _sharing(form)
    free = torch.zeros(len(form.tags), batches[0].features.shape[1] - 1, requires_grad=True)
    bias = torch.zeros(len(form.tags), 1, requires_grad=True)
    known = [padded(batch.corpus.known, batch.corpus.lengths) for batch in batches]
    words = sum(len(batch.features) for batch in batches)
    optimiser = torch.optim.LBFGS(
        [free, bias, *chain.parameters()],
        max_iter=round(_ITERATIONS * max(words / 1000, 1) ** 0.25),
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = _DECAY * free.square().sum() + _BIAS_DECAY * bias.square().sum()
        total = (total + _TRANSITION_DECAY * sum(p.square().sum() for p in chain.parameters())) / 2
        by_tag = torch.cat([sharing @ free, bias], 1)
        for (corpus, weights, features), tags in zip(batches, known, strict=True):
            emissions = padded((by_tag @ features.T).T, corpus.lengths)
            total = (
                total - (weights * chain.posterior(emissions, corpus.lengths).log_prob(tags)).sum()
            )
        total.backward()
        return total.detach()

    optimiser.step(loss)
    chain.requires_grad_(False)
    return torch.cat([sharing @ free, bias], 1).detach().T


def _sharing(form: TagForm) -> Tensor:
    """A root of the covariance that the sum of three parts gives the tags' weights."""
    parts = list(map(form.scheme.parts, form.tags))

    def covariance(ours: tuple[str, str | None], theirs: tuple[str, str | None]) -> float:
        if ours[1] is None or theirs[1] is None:
            return 0.0
        letters = 1 + (ours[0] == theirs[0]) if ours[0] else 0
        return (ours[1] == theirs[1]) + letters * _LETTER**2

    shared = torch.tensor([[covariance(ours, theirs) for theirs in parts] for ours in parts])
    return torch.linalg.cholesky(shared + _OWN**2 * torch.eye(len(parts)))


def _student(gram: Tensor, sums: Tensor) -> Tensor:
    penalty = torch.full((len(sums),), _RIDGE, dtype=torch.float64)
    penalty[-1] = 0
    root = torch.linalg.cholesky(gram + penalty.diag())
    shares = (sums[-1] / sums[-1].sum()).clamp(min=_LEAST_SHARE)
    return torch.cholesky_solve(sums.double(), root).float() / (shares / _USUAL_SHARE) ** _RARITY


def _batches(corpus: Corpus, weights: Tensor, features: WordFeatures) -> list[Batch]:
    parts = ((corpus.take(rows), weights[rows]) for rows in corpus.batches())
    return [Batch(part, own, pad(features(part), (0, 1), value=1.0)) for part, own in parts]


def _gram(batches: list[Batch], width: int) -> Tensor:
    total = torch.zeros(width, width, dtype=torch.float64)
    for batch in batches:
        total += batch.weighted.T @ batch.features
    return total
