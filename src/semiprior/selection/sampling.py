"""Labels that are no random sample: noticing it, and finding the true shares."""

import warnings
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.features.kinds import Table
from semiprior.data.neighbours import spaced
from semiprior.errors import DataError
from semiprior.evidence.hints import Hints
from semiprior.evidence.proportions import FoundShares, Shares
from semiprior.learners.defaults import Wishes, default_learners
from semiprior.learners.methods import Choice
from semiprior.selection.budget import Plan
from semiprior.selection.cross_fit import cross_fit
from semiprior.selection.splits import Folds
from semiprior.selection.stacking import Stacking, combined
from semiprior.training.loop import outputs_of
from semiprior.training.run import Run

_DEPLETED = 1.3
_GIVE_SHARES = "Or give the true shares: `expect` in the rules, or `proportions` in Python."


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


@dataclass(frozen=True)
class ShareFinder:
    """The shares among the unlabelled rows, by EM on calibrated scores (Saerens et al., 2002).

    Attributes:
        doubt: The labelled rows' own shares count as so many rows for each class.
        resamples: The calibration is redone on so many bootstrap samples, for the standard error.
    """

    learners: tuple[str, ...] = ("linear", "kernel", "trees", "boosting", "words")
    steps: int = 200
    fewest_unlabelled: int = 30
    most_rows: int = 5000
    doubt: float = 0.5
    rounds: int = 60
    resamples: int = 12

    def __call__(self, data: Dataset, run: Run) -> tuple[Tensor, Tensor]:
        """π, and the standard error of each state's share."""
        blank = (~torch.isin(torch.arange(len(data)), data.labelled)).nonzero()[:, 0]
        if len(blank) < self.fewest_unlabelled:
            raise DataError(
                f"with labels picked by class, the unlabelled rows tell the true shares, and it "
                f"takes {self.fewest_unlabelled} of them. {_GIVE_SHARES}"
            )
        x = data.x if isinstance(data.x, Table) else Table.of(data.x.points(), None)
        origin = replace(data.origin, weight=None, times=None, sampling="random")
        part = replace(data, x=x, hints=Hints(), origin=origin).labelled_part
        if not (splits := Folds().splits(part, run)):
            raise DataError(
                f"too few rows are labelled to find the true shares. Label more. {_GIVE_SHARES}"
            )
        offered = default_learners(part, Wishes(Choice(weight=0), steps=self.steps))
        plan = Plan([each for each in offered if each.name in self.learners], splits)
        quiet = replace(run, checkpoint=type(run.checkpoint)())
        with run.progress.stage(0):
            trials = cross_fit(plan, part, quiet).given
        assert trials is not None
        weights = Stacking().weights(part, trials)
        rows, logits = spaced(blank, self.most_rows), []
        for at, fold in enumerate(trials.folds):
            features = x.for_models(rows[at :: len(splits)])
            models = ((weights[n], m) for n, m in fold.models.items() if n in weights)
            own = sum(weight * outputs_of(model, features) for weight, model in models)
            logits.append(own + weights["base rates"] * fold.base_logits)
        rows = torch.cat([rows[at :: len(splits)] for at in range(len(splits))])
        held_out, others = (
            (data.labelled[trials.rows], combined(trials, weights)),
            (rows, torch.cat(logits)),
        )
        count = len(trials.rows)
        draws = [torch.arange(count), *torch.randint(count, (self.resamples, count))]
        found = torch.stack(
            [self._shares(data, [each[at] for each in held_out], *others) for at in draws]
        )
        return found[0], data.space.layout.probabilities(data.space.marginals(found)).std(0)

    def _shares(
        self, data: Dataset, held_out: list[Tensor], rows: Tensor, logits: Tensor
    ) -> Tensor:
        space, (slope, bias) = data.space, _calibration(data, *held_out)
        shown = space.targets(data.belief(slope * held_out[1] + bias, held_out[0])).mean(0)
        logits, shares, shift = slope * logits + bias, shown, torch.zeros(space.width)
        doubt = self.doubt * space.layout.states / len(held_out[0])
        for _ in range(self.rounds):
            shift = space.damping * space.shift(shown, shares, 1e-6)
            present = space.targets(data.belief(logits + shift, rows)).mean(0)
            shares = present.lerp(shown, doubt / (1 + doubt))
        return shares


@torch.enable_grad()
def _calibration(data: Dataset, rows: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """A slope and a bias for the logits, with normal priors around 1 and 0."""
    change = torch.zeros(1 + logits.shape[1], requires_grad=True)
    search = torch.optim.LBFGS([change], max_iter=15, line_search_fn="strong_wolfe")
    labels = data.space.observed(data.known[rows])

    def loss() -> Tensor:
        search.zero_grad()
        belief = data.belief((1 + change[0]) * logits + change[1:], rows)
        total = (change.square().sum() / 2 - labels.log_prob(belief).sum()) / len(rows)
        total.backward()
        return total.detach()

    search.step(loss)
    return 1 + change[0].detach(), change[1:].detach()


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
