"""Moving the logits of all rows, so that they show about the shares that are expected."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import Claim, numbered
from semiprior.features.neighbours import spaced
from semiprior.inference.label_space import LabelSpace
from semiprior.inference.listed import Listed
from semiprior.weak.guessing import guessed_shares
from semiprior.weak.states import shown_states, states_of

_LEAST = 1e-3
_LEAST_SCORE = -70.0  # keeps out subnormal numbers, which are slow


@dataclass(frozen=True)
class Firmness:
    """How firmly shares are held. With a slack s, a push of 1 in log-odds leaves a miss of s.

    Attributes:
        expected_rows: An `expect` counts as so many labelled rows.
        guessed_rows: Likewise the shares that are guessed from the votes, with `evenness`.
        slack: That of an `expect`. Without one it is `loose_slack`, and half that once the labels
            show a value `halving_rows` times.
    """

    expected_rows: float = 200.0
    guessed_rows: float = 10.0
    evenness: float = 0.45
    slack: float = 0.03
    loose_slack: float = 0.35
    halving_rows: float = 3.0
    most_push: float = 8.0
    most_rows: int = 20_000
    evaluations: int = 15


class Aligner:
    """Posterior regularisation: each share pushes all rows by one learnt amount, its α.

    Attributes:
        proportions: The share of each state of each label, as far as it is known or guessed.
        base: The logits of a row of which nothing else is known.
        is_expected: For each state, whether an `expect` mentions its label.
    """

    _start: np.ndarray  # where the last search ended

    def __init__(self, firmness: Firmness, data: Dataset, named: float) -> None:
        """`named` is the say of the descriptions in `guessed_shares`."""
        layout, shown = data.space.layout, shown_states(data)
        self._firmness, self._data, self._layout = firmness, data, layout
        self._rows = spaced(torch.arange(len(data)), firmness.most_rows)
        shares = sorted(data.hints.shares, key=lambda each: not _is_plain(each.claim))
        claims = [each.claim for each in shares]
        # Each state has a share to keep to, and then each claim. The plain ones are masks.
        plain = map(self._mask, filter(_is_plain, claims))
        self._masks = torch.cat([torch.eye(layout.states), *plain])
        self._others = [claim for claim in claims if not _is_plain(claim)]
        self._is_quick = isinstance(data.space, Listed) and not self._others
        numbers = numbered(self._rows, len(data))
        self._sampled = [claim.renumbered(numbers) for claim in self._others]
        self.is_expected = torch.zeros(layout.states, dtype=torch.bool)
        for span in (span for claim in claims for span in claim.spans):
            self.is_expected[span] = True

        expected = torch.tensor([self._blended(*each, shown) for each in shares])
        seen = layout.totals(shown.sum(0)) + data.proportions_sample_size
        by_labels = layout.probabilities(data.space.marginals(data.proportions))
        guess = guessed_shares(data, firmness.evenness, named)
        guess = guess.lerp(by_labels, seen / (seen + firmness.guessed_rows)).clamp(min=_LEAST**2)
        # A guess gives way to the hard rules, and still more to what is expected.
        slack = firmness.loose_slack * firmness.guessed_rows / (seen + firmness.guessed_rows)
        self._aim(guess, expected, torch.where(self.is_expected, 1.0, slack), _LEAST)
        # Where the rows differ in nothing but their logits, one stands for all.
        rows, count = (self._rows[:1], 1) if self._is_quick else (self._rows, len(data))
        start = self._layout.logits(guess.log()).expand(count, -1)
        self.base = self(self(start))[rows].mean(0)
        states = states_of(data, self.base.expand(len(rows), -1), rows)
        self.proportions = states.mean(0).clamp(min=_LEAST**2)
        slack = firmness.loose_slack / (1 + seen * self.proportions / firmness.halving_rows)
        self._aim(self.proportions, expected, slack.clamp(min=firmness.slack), firmness.slack)

    @torch.enable_grad()
    def __call__(self, logits: Tensor) -> Tensor:
        """The logits of all rows, pushed."""
        from scipy.optimize import minimize  # slow to load

        data, rows, sample = self._data, self._rows, spaced(logits, self._firmness.most_rows)
        states = states_of(data, sample, rows) if self._others else sample
        shared = self._layout.logits(self._masks)
        own = [self._slopes(claim, states) for claim in self._sampled]
        # Each formula's chance is taken as linear in the marginals, around the present ones.
        at_zero = [*(self._masks @ self._layout.probabilities(torch.zeros(shared.shape[1])))]
        for claim, slopes in zip(self._sampled, own, strict=True):
            linear = (slopes * self._layout.at_logits(states)).sum(1)
            at_zero.append(claim.chance(states).mean() - linear.mean())
        wanted, spread = self._wanted - torch.stack(at_zero), self._wanted * (1 - self._wanted)

        def pushed(start: Tensor, pushes: Tensor, by_row: list[Tensor]) -> Tensor:
            moved = start + pushes[: len(shared)] @ shared
            return sum((a * b for a, b in zip(pushes[len(shared) :], by_row, strict=True)), moved)

        def mean_total(pushes: Tensor) -> Tensor:
            belief = data.belief(pushed(sample, pushes, own), rows)
            return data.space.log_partition(belief).double().mean()

        total = _mean_total_of_classes(data.space, sample, shared) if self._is_quick else mean_total

        def dual(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = torch.tensor(point, dtype=torch.float32, requires_grad=True)
            pushes = scaled / spread.sqrt()
            loss = total(pushes) - pushes @ wanted + self._slack @ scaled.square() / 2
            return loss.item(), torch.autograd.grad(loss, scaled)[0].double().numpy()

        reach = (self._firmness.most_push * spread.sqrt()).tolist()
        self._start = minimize(
            dual,
            self._start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-each, each) for each in reach],
            options={"maxfun": self._firmness.evaluations},
        ).x
        states = states_of(data, logits) if self._others else logits
        own = [self._slopes(claim, states) for claim in self._others]
        return pushed(logits, torch.tensor(self._start).float() / spread.sqrt(), own)

    def _aim(self, proportions: Tensor, expected: Tensor, slack: Tensor, firm: float) -> None:
        self._wanted = torch.cat([proportions, expected]).clamp(_LEAST, 1 - _LEAST)
        self._slack = torch.cat([slack, torch.full_like(expected, firm)])
        self._start = np.zeros(len(self._wanted))

    def _mask(self, claim: Claim) -> Tensor:
        mask = torch.zeros(1, self._layout.states)
        mask[:, claim.spans[0]] = claim.tables
        return mask

    def _slopes(self, claim: Claim, states: Tensor) -> Tensor:
        scores = torch.zeros_like(states)
        for span, chances in zip(claim.spans, claim.given_each(states), strict=True):
            scores[claim.rows, span] = chances
        return self._layout.logits(scores)

    def _blended(self, claim: Claim, share: float, shown: Tensor) -> float:
        """The expected share, in the light of the labelled rows."""
        rows, labelled = self._firmness.expected_rows, int(claim.is_settled(shown).sum())
        return (rows * share + float(claim.chance(shown).sum())) / (rows + labelled)


def _mean_total_of_classes(
    space: LabelSpace, logits: Tensor, shared: Tensor
) -> Callable[[Tensor], Tensor]:
    """The mean of A(l + pushes · shared). A push multiplies a class alike in every row."""
    from semiprior.weak.totals import mean_log_total  # slow to load

    scores, to_classes = space.scores(logits), shared @ space.marginals(torch.eye(space.size)).T
    tops = scores.amax(1, keepdim=True)
    weights, usual = scores.sub_(tops).clamp_(min=_LEAST_SCORE).exp_(), tops.double().mean()

    def mean_total(pushes: Tensor) -> Tensor:
        moves = pushes @ to_classes
        top = moves.detach().max()
        value, slopes = mean_log_total(weights.numpy(), (moves.detach() - top).exp().numpy())
        return usual + top + value + (moves - moves.detach()) @ torch.from_numpy(slopes)

    return mean_total


def _is_plain(claim: Claim) -> bool:
    """Whether it is about one label, and the same on every row."""
    return claim.tables.shape[:-1] == (1,)
