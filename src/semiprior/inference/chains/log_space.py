"""Forward-backward, Viterbi and sampling in log space and plain torch. The host never waits."""

import torch
from torch import Tensor

from semiprior.inference.chains.lattice import END, START, ChainSums, Lattice
from semiprior.logic.core.columns import UNKNOWN


def sums(lattice: Lattice, with_gradients: bool) -> ChainSums:
    """Forward-backward. Without gradients, the marginals and counts are empty."""
    scores, transitions = _scores(lattice)
    rests, shifts, alphas = _forward(scores, transitions, lattice.lengths)
    shifts = torch.where(lattice.inside(), shifts[:, : lattice.emissions.shape[1]], 0)
    if not with_gradients:
        return ChainSums(rests, shifts, scores[:, :0], scores[:, :0])
    return ChainSums(rests, shifts, *_backward(lattice, transitions, alphas))


@torch.no_grad()
def top(lattice: Lattice, count: int) -> Tensor:
    """List Viterbi: the best sequences, best first, shaped (count, rows, length)."""
    scores, transitions = _scores(lattice)
    rows, length, tags = scores.shape
    # For each tag, the scores of the best prefixes that end in it: (rows, tags, count).
    best = scores.new_full((rows, tags, count), -torch.inf)
    best[:, :, 0] = scores[:, 0] - _peak(scores[:, 0] + transitions[START]) + transitions[START]
    sources = []
    for at in range(1, length):
        extended = (best.unsqueeze(1) + transitions[:START].T.unsqueeze(2)).flatten(2)
        kept, source = extended.topk(count)
        goes_on = (at < lattice.lengths).view(-1, 1, 1)
        own = scores[:, at] - _peak(scores[:, at] + kept[:, :, 0])
        best = torch.where(goes_on, own.unsqueeze(2) + kept, best)
        sources.append(source.flatten(1))
    totals, state = (best + transitions[END].unsqueeze(1)).flatten(1).topk(count)
    states = [state]
    for at in range(length - 1, 0, -1):
        goes_on = (at < lattice.lengths).unsqueeze(1)
        state = torch.where(goes_on, sources[at - 1].gather(1, state), state)
        states.append(state)
    exists = totals.isfinite() & (totals[:, :1] < torch.inf) & (lattice.lengths <= length)[:, None]
    return _padded(torch.stack(states[::-1], 2).transpose(0, 1) // count, exists.T, lattice)


@torch.no_grad()
def sample(lattice: Lattice, count: int) -> Tensor:
    """Forward filtering, backward sampling: sequences shaped (count, rows, length)."""
    scores, transitions = _scores(lattice)
    rests, _, alphas = _forward(scores, transitions, lattice.lengths)
    drawn = [lattice.lengths.new_zeros(count, len(scores))]
    for at, alpha in reversed(list(enumerate(alphas))):
        is_last = (lattice.lengths == at + 1).unsqueeze(1)
        weights = alpha + torch.where(is_last, transitions[END], transitions[:START].T[drawn[-1]])
        noise = torch.rand_like(weights).clamp(min=torch.finfo(weights.dtype).tiny)
        drawn.append((weights - (-noise.log()).log()).argmax(-1))
    return _padded(torch.stack(drawn[:0:-1], 2), rests.isfinite(), lattice)


def _scores(lattice: Lattice) -> tuple[Tensor, Tensor]:
    """The scores, of at least one place, and the transitions."""
    precise = lattice.precise()
    scores = precise.scores()
    return torch.nn.functional.pad(scores, (0, 0, 0, int(not scores.shape[1]))), precise.transitions


def _forward(
    scores: Tensor, transitions: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Rests and shifts; and at each place, the log-weight of the prefixes that end in each tag."""
    alphas: list[Tensor] = []
    shifts, arrivals = [], transitions[START]
    for own in scores.unbind(1):
        if alphas:
            arrivals = _log_sum_exp(alphas[-1].unsqueeze(2) + transitions[:START])
        shifts.append(_peak(arrivals + own))
        alphas.append(own - shifts[-1] + arrivals)
    last = (lengths - 1).clamp(0, len(alphas) - 1).view(-1, 1, 1)
    rests = _log_sum_exp(
        torch.stack(alphas, 1).take_along_dim(last, 1).squeeze(1) + transitions[END]
    )
    rests = rests.masked_fill((lengths < 0) | (lengths > len(alphas)), -torch.inf)
    return rests.masked_fill(lengths == 0, 0), torch.cat(shifts, 1), alphas


def _backward(lattice: Lattice, transitions: Tensor, alphas: list[Tensor]) -> tuple[Tensor, Tensor]:
    marginals: list[Tensor] = []
    later = ends = torch.zeros_like(alphas[0])
    follows = transitions.new_zeros(len(ends), *transitions[:START].shape)
    for at, alpha in reversed(list(enumerate(alphas))):
        is_last = (lattice.lengths == at + 1).unsqueeze(1)
        last = torch.where(is_last, _softmax(alpha + transitions[END]), 0)
        pairs = _softmax(alpha.unsqueeze(2) + transitions[:START]) * later.unsqueeze(1)
        later, follows, ends = last + pairs.sum(2), follows + pairs, ends + last
        marginals.append(later)
    by_place = torch.stack(marginals[::-1], 1)[:, : lattice.emissions.shape[1]]
    by_place = torch.where(lattice.inside().unsqueeze(2), by_place, 0)
    counts = torch.cat([follows, later.unsqueeze(1), ends.unsqueeze(1)], 1)
    return by_place.to(lattice.emissions.dtype), counts


def _padded(sequences: Tensor, exists: Tensor, lattice: Lattice) -> Tensor:
    kept = lattice.inside() & exists.unsqueeze(-1)
    return torch.where(kept, sequences[..., : kept.shape[-1]], UNKNOWN)


# These three work along axis 1. Where all is −∞, torch's own would give NaN gradients.
def _peak(scores: Tensor) -> Tensor:
    peak = scores.detach().amax(1, keepdim=True)
    return peak.masked_fill(peak.isneginf(), 0)


def _log_sum_exp(scores: Tensor) -> Tensor:
    peak = _peak(scores)
    total = (scores - peak).exp().sum(1)
    is_empty = total == 0
    log_total = total.masked_fill(is_empty, 1).log() + peak.squeeze(1)
    return log_total.masked_fill(is_empty, -torch.inf)


def _softmax(scores: Tensor) -> Tensor:
    weights = (scores - _peak(scores)).exp()
    total = weights.sum(1, keepdim=True)
    return weights / total.masked_fill(total == 0, 1)
