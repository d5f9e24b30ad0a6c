"""Estimating the class prior, and shifting all rows' logits so that they show about that prior."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import Claim, numbered
from semiprior.features.neighbours import spaced
from semiprior.inference.label_space import LabelSpace
from semiprior.inference.listed import Listed
from semiprior.weak.states import predicted_states, shown_states

_LEAST = 1e-3
_LEAST_SCORE = -70.0  # keeps out subnormal numbers, which are slow
# An `expect` counts as so many labelled rows, and a prior guessed from the votes as so many.
_EXPECTED_ROWS, _GUESSED_ROWS = 200.0, 10.0
_EVENNESS = 0.45  # the power of each value's votes in that guess, which tames a broad rule
# With a slack s, a multiplier of 1 in log-odds leaves a miss of s. An `expect` has the first.
_SLACK, _LOOSE_SLACK = 0.03, 0.35
_HALVING_ROWS = 3.0  # the loose slack is halved once the labels show a value so many times
_MOST_MULTIPLIER, _MOST_ROWS, _EVALUATIONS = 8.0, 20_000, 15


class PosteriorRegulariser:
    """Posterior regularisation (Ganchev et al., 2010): a Lagrange multiplier, α, for each share.

    Attributes:
        proportions: The share of each state of each label, as far as it is known or guessed.
        base: The logits of a row of which nothing else is known.
        is_expected: For each state, whether an `expect` mentions its label.
        seen: For each state, how many rows show its label.
    """

    _start: np.ndarray  # where the last search ended

    def __init__(self, data: Dataset, relevance: float) -> None:
        layout, labels = data.space.layout, shown_states(data)
        self._data, self._layout = data, layout
        self._rows = spaced(torch.arange(len(data)), _MOST_ROWS)
        shares = sorted(data.hints.shares, key=lambda each: not _is_plain(each.claim))
        claims = [each.claim for each in shares]
        # Each state has a share to keep to, and then each claim. The plain ones are masks.
        plain = map(self._mask, filter(_is_plain, claims))
        self._masks = torch.cat([torch.eye(layout.states), *plain])
        self._others = [claim for claim in claims if not _is_plain(claim)]
        self._is_listed = isinstance(data.space, Listed) and not self._others
        numbers = numbered(self._rows, len(data))
        self._sampled = [claim.renumbered(numbers) for claim in self._others]
        self.is_expected = torch.zeros(layout.states, dtype=torch.bool)
        for span in (span for claim in claims for span in claim.spans):
            self.is_expected[span] = True

        expected = torch.tensor([_blended(*each, labels) for each in shares])
        self.seen = seen = layout.totals(labels.sum(0)) + data.proportions_sample_size
        by_labels = layout.probabilities(data.space.marginals(data.proportions))
        guess = _guessed_prior(data, relevance)
        guess = guess.lerp(by_labels, seen / (seen + _GUESSED_ROWS)).clamp(min=_LEAST**2)
        # A guess gives way to the hard rules, and still more to what is expected.
        slack = _LOOSE_SLACK * _GUESSED_ROWS / (seen + _GUESSED_ROWS)
        self._set_targets(guess, expected, torch.where(self.is_expected, 1.0, slack), _LEAST)
        # Where the rows differ in nothing but their logits, one stands for all.
        rows, count = (self._rows[:1], 1) if self._is_listed else (self._rows, len(data))
        start = self._layout.logits(guess.log()).expand(count, -1)
        self.base = self(self(start))[rows].mean(0)
        states = predicted_states(data, self.base.expand(len(rows), -1), rows)
        self.proportions = states.mean(0).clamp(min=_LEAST**2)
        slack = _LOOSE_SLACK / (1 + seen * self.proportions / _HALVING_ROWS)
        self._set_targets(self.proportions, expected, slack.clamp(min=_SLACK), _SLACK)

    def as_expected(self, logits: Tensor) -> Tensor:
        """The logits of all rows, shifted to meet each `expect` and no other share."""
        return self(logits, only_expected=True) if self.is_expected.any() else logits

    @torch.enable_grad()
    def __call__(self, logits: Tensor, *, only_expected: bool = False) -> Tensor:
        """The logits of all rows, shifted by the multipliers that L-BFGS finds for the dual."""
        from scipy.optimize import minimize  # slow to load

        data, rows, sample = self._data, self._rows, spaced(logits, _MOST_ROWS)
        states = predicted_states(data, sample, rows) if self._others else sample
        shared = self._layout.logits(self._masks)
        own = [self._gradient(claim, states) for claim in self._sampled]
        # Each formula's chance is taken as linear in the marginals, around the present ones.
        at_zero = [*(self._masks @ self._layout.probabilities(torch.zeros(shared.shape[1])))]
        for claim, gradient in zip(self._sampled, own, strict=True):
            linear = (gradient * self._layout.at_logits(states)).sum(1)
            at_zero.append(claim.chance(states).mean() - linear.mean())
        wanted, spread = self._wanted - torch.stack(at_zero), self._wanted * (1 - self._wanted)

        def shifted(start: Tensor, alphas: Tensor, by_row: list[Tensor]) -> Tensor:
            moved = start + alphas[: len(shared)] @ shared
            return sum((a * b for a, b in zip(alphas[len(shared) :], by_row, strict=True)), moved)

        def mean_total(alphas: Tensor) -> Tensor:
            belief = data.belief(shifted(sample, alphas, own), rows)
            return data.space.log_partition(belief).double().mean()

        total = _mean_total_by_class(data.space, sample, shared) if self._is_listed else mean_total

        def dual(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = torch.tensor(point, dtype=torch.float32, requires_grad=True)
            alphas = scaled / spread.sqrt()
            loss = total(alphas) - alphas @ wanted + self._slack @ scaled.square() / 2
            return loss.item(), torch.autograd.grad(loss, scaled)[0].double().numpy()

        reach = (_MOST_MULTIPLIER * spread.sqrt()).tolist()
        if only_expected:
            reach[: self._layout.states] = [0.0] * self._layout.states
        self._start = minimize(
            dual,
            self._start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-each, each) for each in reach],
            options={"maxfun": _EVALUATIONS},
        ).x
        states = predicted_states(data, logits) if self._others else logits
        own = [self._gradient(claim, states) for claim in self._others]
        return shifted(logits, torch.tensor(self._start).float() / spread.sqrt(), own)

    def _set_targets(
        self, proportions: Tensor, expected: Tensor, slack: Tensor, tight: float
    ) -> None:
        self._wanted = torch.cat([proportions, expected]).clamp(_LEAST, 1 - _LEAST)
        self._slack = torch.cat([slack, torch.full_like(expected, tight)])
        self._start = np.zeros(len(self._wanted))

    def _mask(self, claim: Claim) -> Tensor:
        mask = torch.zeros(1, self._layout.states)
        mask[:, claim.spans[0]] = claim.tables
        return mask

    def _gradient(self, claim: Claim, states: Tensor) -> Tensor:
        scores = torch.zeros_like(states)
        for span, chances in zip(claim.spans, claim.given_each(states), strict=True):
            scores[claim.rows, span] = chances
        return self._layout.logits(scores)


def _blended(claim: Claim, share: float, labels: Tensor) -> float:
    """The expected share, in the light of the labelled rows."""
    hits, labelled = float(claim.chance(labels).sum()), int(claim.is_settled(labels).sum())
    return (_EXPECTED_ROWS * share + hits) / (_EXPECTED_ROWS + labelled)


def _guessed_prior(data: Dataset, relevance: float) -> Tensor:
    """Each state's share of the votes, evened out as far as descriptions have `relevance`."""
    layout, columns = data.space.layout, data.rules.theory.declared
    # Of several yes/no labels, a row seldom has many.
    flags = sum(column.is_yes_no for column in columns if column.is_label)
    even = layout.probabilities(torch.full((layout.width,), 1 / max(flags, 2)))

    by_row = torch.zeros(len(data), layout.states)
    for claim in data.hints.votes:
        for span, leads in zip(claim.spans, claim.leads(), strict=True):
            by_row[claim.rows, span] = by_row[claim.rows, span].maximum(leads[claim.cases])
    votes = by_row.sum(0)
    is_uncovered, cast = votes == 0, layout.totals(votes)
    # The values that no rule votes for share the rows that are left.
    rest = (len(data) - cast).clamp(min=1) / layout.totals(is_uncovered.float())
    by_votes = torch.where(is_uncovered, rest, votes) ** _EVENNESS
    guess = torch.where(cast > 0, by_votes ** (1 - relevance) * even**relevance, even)
    return guess / layout.totals(guess)


def _mean_total_by_class(
    space: LabelSpace, logits: Tensor, shared: Tensor
) -> Callable[[Tensor], Tensor]:
    """The mean of A(l + alphas · shared). A multiplier scales a class alike in every row."""
    from semiprior.weak.log_partition import mean_log_partition  # slow to load

    scores, to_classes = space.scores(logits), shared @ space.marginals(torch.eye(space.size)).T
    tops = scores.amax(1, keepdim=True)
    weights, usual = scores.sub_(tops).clamp_(min=_LEAST_SCORE).exp_(), tops.double().mean()

    def mean_total(alphas: Tensor) -> Tensor:
        moves = alphas @ to_classes
        top = moves.detach().max()
        value, gradient = mean_log_partition(weights.numpy(), (moves.detach() - top).exp().numpy())
        return usual + top + value + (moves - moves.detach()) @ torch.from_numpy(gradient)

    return mean_total


def _is_plain(claim: Claim) -> bool:
    """Whether it is about one label, and the same on every row."""
    return claim.tables.shape[:-1] == (1,)
