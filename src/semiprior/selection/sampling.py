"""The true shares, for labels that are no random sample."""

import warnings
from dataclasses import replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.evidence.proportions import FoundShares, Shares
from semiprior.selection.share_finding import ShareFinder
from semiprior.training.run import Run

_DEPLETED = 1.3


def with_expected_shares(data: Dataset) -> Dataset:
    """Each `expect` of one label's values as known, since picked labels cannot correct it."""
    layout, by_label, left = data.space.layout, {}, []
    names = dict(zip(layout.first_states, data.rules.labels, strict=True))
    claims: dict[str, list[tuple[Tensor, float]]] = {}
    for each in data.hints.shares:
        if each.claim.tables.shape[:-1] == (1,):
            claims.setdefault(names[each.claim.spans[0].start], []).append(
                (each.claim.tables[0], each.share)
            )
        else:
            left.append(each)
    start = layout.probabilities(data.space.marginals(data.proportions)).split(layout.sizes)
    for name, shares in zip(data.rules.labels, start, strict=True):
        for holds, share in claims.get(name, []) * 20:  # iterative proportional fitting
            shares, present = shares + 1e-6, (shares + 1e-6) @ holds
            shares = shares * torch.where(
                holds > 0, share / present, (1 - share) / (shares.sum() - present)
            )
            by_label[name] = shares
    data = replace(data, hints=replace(data.hints, shares=tuple(left)))
    return data.with_evidence(Shares(by_label)) if by_label else data


def with_true_shares(data: Dataset, run: Run) -> tuple[Dataset, list[str]]:
    """For labels that were picked by class. Also gives what the verdict should say of that."""
    expected = with_expected_shares(data)
    told = {name for each in expected.evidence for name in getattr(each, "by_label", {})}
    is_whole = all(len(data.rules.values[name]) == 2 for name in told) and told == {
        *data.rules.labels
    }
    if data.proportions_sample_size or is_whole:
        return expected, [
            "The labels were picked by class, and all is corrected to the given shares."
        ]
    shares, errors = ShareFinder()(data, run)
    shares, errors = run.processes.agreed((shares, errors))
    data = with_expected_shares(data.with_evidence(FoundShares(shares, len(data.labelled))))
    states = data.space.layout.probabilities(data.space.marginals(data.proportions))
    spellings = data.form.spellings if data.form else data.rules.values
    titles = [f"{name} = {value}" for name in data.rules.labels for value in spellings[name]]
    rarest = int(states.argmin())
    found = (
        "The labels were picked by class, and all is corrected to the shares among the unlabelled "
        f"rows, such as {states[rarest]:.1%} ± {errors[rarest]:.1%} for `{titles[rarest]}`. The "
        "estimate takes those as exact."
    )
    labelled = int(data.space.layout.one_hot(data.known[data.labelled])[:, rarest].sum())
    return data, [found, *depletion(data, titles[rarest], float(states[rarest]), labelled)]


def depletion(data: Dataset, title: str, share: float, labelled: int) -> list[str]:
    """A sentence if labelling has taken many of a value's rows from among the unlabelled ones."""
    whole = (labelled + share * (len(data) - len(data.labelled))) / len(data)
    if whole < _DEPLETED * share:
        return []
    sentence = (
        f"Counting the labelled rows, {whole:.1%} of the table has `{title}`. If new rows are like "
        "the whole table, its probabilities are too low: give that share with `expect`."
    )
    warnings.warn(sentence[0].lower() + sentence[1:], stacklevel=6)
    return [sentence]
