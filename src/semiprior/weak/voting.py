"""EM for the rows' labels and the rules' weights, with the features as one more voter."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import Claim
from semiprior.inference.proportions import TINY
from semiprior.models.votes import LabelMatrix, VoteModel
from semiprior.weak.clusters import ClusterCheck, agreement
from semiprior.weak.opinion import Basis, Discriminant, Opinion
from semiprior.weak.pooled import Pooled
from semiprior.weak.redundancy import Redundancy
from semiprior.weak.reliability import Credit, Reliability
from semiprior.weak.shares import Aligner
from semiprior.weak.states import decided, held_states, matching, shown_states, states_of


@dataclass(frozen=True)
class LabelModel:
    """The settings of the EM.

    Attributes:
        rounds: With the shares held. Then `free_rounds` look for clusters without them, each
            with `mixture_steps` of EM on the features' opinion.
        mostly_signs: Past this redundancy, the features leave out the columns that are ballots.
        doubt_of_causes: Where nothing can check the features' opinion, this part of it goes to π
            on the rows with a vote, so that it overrules none.
        sharpness: The features learn from the logits times this.
        broad: In that, a rule's rows together count as about so many, since they err together.
            A vote of `usual_weight` gives its row most of a weight of 1.
        silent_weight, gold_weight: Those of a row with no vote, and of a labelled one.
    """

    basis: Basis = Basis()
    credit: Credit = Credit()
    clusters: ClusterCheck = ClusterCheck()
    redundancy: Redundancy = Redundancy()
    rounds: int = 4
    free_rounds: int = 3
    mixture_steps: int = 8
    matching_steps: int = 8
    matching_floor: float = 1e-3
    mostly_signs: float = 0.5
    doubt_of_causes: float = 0.5
    ridge: float = 3.0
    least_variance: float = 0.02
    sharpness: float = 2.0
    broad: float = 20.0
    usual_weight: float = 1.5
    silent_weight: float = 0.1
    gold_weight: float = 3.0


class LabelModelFit:
    """The EM on one dataset."""

    def __init__(self, settings: LabelModel, data: Dataset, aligner: Aligner) -> None:
        self._settings, self._data, self._aligner = settings, data, aligner
        self._layout, self._tally = data.space.layout, LabelMatrix(data.hints.votes)
        votes, matrix, shown = data.hints.votes, self._tally, shown_states(data)
        base = matrix.chances(aligner.proportions.expand(len(data), -1))
        self._overlaps = matrix.overlaps(base, len(data))
        # A text, or a column of answers, is a sign of the label in any case.
        by_rule = zip(votes, data.hints.readings, strict=True)
        are_signs = [r.has_text or (r.are_ballots and len(c.tables) > 1) for c, r in by_rule]
        redundancy = settings.redundancy(data)
        self._worths = [1.0 if is_sign else redundancy for is_sign in are_signs]
        self._doubts = torch.zeros_like(shown)
        for claim in votes:
            for span in claim.spans:
                self._doubts[claim.rows, span] = settings.doubt_of_causes * (1 - max(self._worths))
        self._stated = torch.tensor([claim.rule.belief or torch.nan for claim in votes])
        self._is_gold = torch.cat([claim.is_settled(shown) for claim in votes])
        self._reliability = reliability = Reliability(settings.credit, matrix, base, len(data))
        self._evidence = reliability.log_likelihood(matrix.chances(shown), self._is_gold.float())
        # Where a share is expected, that corrects a rule which claims too many rows.
        is_open = torch.tensor([not aligner.is_expected[claim.spans[0]].any() for claim in votes])
        self._evidence += is_open.unsqueeze(1) * reliability.crowding

    def start(self) -> Pooled:
        """With the rules weighed by the labels alone."""
        pooled = self._weighed(Pooled(self._aligner.base.expand(len(self._data), -1)), 0.0)
        return replace(pooled, logits=self._voted(pooled, pooled.logits))

    def refined(self, pooled: Pooled, prior: Tensor, say: float) -> Pooled:
        """`prior` has the logits before any vote, and `say` is that of the features."""
        settings, data = self._settings, self._data
        pooled = replace(pooled, logits=self._voted(pooled, prior))
        ballots = data.hints.ballots if max(self._worths) > settings.mostly_signs else ()
        basis = settings.basis(data, ballots) if say else torch.empty(len(data), 0)
        for _ in range(settings.rounds):
            pooled = self._round(pooled, prior, basis, say)
        free = replace(pooled, is_clustered=True)
        for _ in range(settings.free_rounds):
            free = self._round(free, prior, basis, say)
            if not say or agreement(data, self._answers(free)) < settings.clusters.hopeless:
                return pooled
        answers = self._answers(pooled), self._answers(free)
        return free if settings.clusters.overrule(data, self._tally, *answers) else pooled

    def row_weights(self, pooled: Pooled) -> Tensor:
        """How much the votes say of each row, from 0 to 1."""
        assert pooled.trust is not None
        settings, matrix = self._settings, self._tally
        says = torch.tensor(pooled.trust.weights) / (
            1 + torch.tensor(matrix.sizes) / settings.broad
        )
        best = torch.zeros(len(self._data)).scatter_reduce(
            0, matrix.rows, says[matrix.rules], "amax"
        )
        return 1 - (-best / settings.usual_weight).exp()

    def _round(self, pooled: Pooled, prior: Tensor, basis: Tensor, say: float) -> Pooled:
        settings, data, layout = self._settings, self._data, self._layout
        states = held_states(data, settings.sharpness * pooled.logits)
        weights = self.row_weights(pooled).clamp(min=settings.silent_weight)
        weights[data.labelled] = settings.gold_weight
        opinion = Opinion(basis, states, weights, settings.ridge)
        scores = opinion.without_own_row()
        if pooled.is_clustered:
            for _ in range(settings.mixture_steps):
                read = Discriminant.of(
                    scores, states, torch.ones(len(data)), layout, settings.least_variance
                )
                shares = states.mean(0).clamp(min=1 / len(data)) / self._aligner.proportions
                logits = unvoted = prior + self._change(say * read(scores) + shares.log())
                states = held_states(data, self._voted(pooled, logits))
        else:
            read = Discriminant.of(scores, states, weights, layout, settings.least_variance)
            unvoted = self._aligner(logits := prior + self._change(say * read(scores)))

        def unlearnt(rows: Tensor) -> Tensor:
            return layout.logits(say * read.slopes * (opinion.without(rows) - scores[rows]))

        pooled = self._weighed(pooled, self._second_opinions(pooled, unvoted, unlearnt))
        logits = self._voted(pooled, logits)
        return replace(pooled, logits=logits if pooled.is_clustered else self._aligner(logits))

    def _change(self, log_ratios: Tensor) -> Tensor:
        """What to add to the base logits, to multiply each state's odds by these ratios."""
        settings, scores = self._settings, self._aligner.proportions.log() + log_ratios
        if self._doubts.any():
            states = self._layout.log_theta(self._layout.logits(scores)).exp()
            doubted = states.lerp(self._aligner.proportions, self._doubts)
            scores = doubted.clamp(min=torch.finfo(doubted.dtype).tiny).log()  # some underflow
        logits = matching(self._data, scores, settings.matching_steps, settings.matching_floor)
        return logits - self._aligner.base

    def _second_opinions(
        self, pooled: Pooled, unvoted: Tensor, unlearnt: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """The evidence on each rule from the other rules, and from the rows that it leaves alone.

        Features that had learnt from a keyword's rows would only repeat its rule. `unlearnt`
        gives the change of some rows' logits, had the features not learnt from them.
        """
        assert pooled.trust is not None
        data, matrix, credit = self._data, self._tally, self._settings.credit
        voted, chances, counts = self._voted(pooled, unvoted), [], []
        weights = matrix.with_copies(pooled.trust.of_votes(matrix), self._overlaps)
        parts = zip(
            matrix.votes,
            weights.split(matrix.sizes),
            data.hints.readings,
            self._worths,
            strict=True,
        )
        for claim, own, reading, worth in parts:
            rows, is_ballot = claim.rows, reading.are_ballots
            logits = voted[rows] if is_ballot or not len(rows) else voted[rows] + unlearnt(rows)
            chances.append((self._log_odds(claim, logits) - own).sigmoid().float())
            most = credit.opinions_of_ballots if is_ballot else credit.opinions
            counts.append(torch.full((len(rows),), worth / (1 + len(rows) / most)))
        is_open = ~self._is_gold
        return self._reliability.log_likelihood(torch.cat(chances), torch.cat(counts) * is_open)

    def _log_odds(self, claim: Claim, logits: Tensor) -> Tensor:
        """That it holds, from the logits of its own rows."""
        if not len(logits):
            return torch.empty(0)
        alone = replace(claim, rows=torch.arange(len(logits)))
        chances = alone.chance(states_of(self._data, logits, claim.rows))
        return chances.double().clamp(TINY, 1 - TINY).logit()

    def _weighed(self, pooled: Pooled, evidence: Tensor | float) -> Pooled:
        precisions, weights = self._reliability.estimate(self._evidence + evidence)
        weights = torch.where(self._stated.isnan(), weights, self._stated.logit().clamp(min=0))
        return replace(
            pooled, trust=VoteModel(weights.tolist(), self._overlaps), precisions=precisions
        )

    def _voted(self, pooled: Pooled, logits: Tensor) -> Tensor:
        assert pooled.trust is not None
        return logits + pooled.trust.logits(self._tally, self._layout, logits)

    def _answers(self, pooled: Pooled) -> Tensor:
        return decided(self._layout, held_states(self._data, pooled.logits))
