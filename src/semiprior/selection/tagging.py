"""A tagger and its verdict: the same learner, cross-fitted with the unlabelled rows and without."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from semiprior.data.tagged.corpus import Corpus
from semiprior.data.tagged.features import centre_of
from semiprior.data.tagged.form import TagForm
from semiprior.decisions.metrics import Measured
from semiprior.decisions.spans import Matches, span_f1
from semiprior.io.cells import folded
from semiprior.learners.tagging import SelfTrainedCrf, Unlabelled
from semiprior.models.tagging import TagModel, decoded
from semiprior.progress import Progress
from semiprior.selection.nested import NestedEvaluation
from semiprior.selection.splits import Folds
from semiprior.selection.verdict import Verdict, conclusion_of

_SCALES = [2 ** (step / 6) for step in range(-12, 4)]
_SUREST = 1e-4


@dataclass(frozen=True)
class TaggingTask:
    """`groups` has a number for each sentence. Those `suggested` teach, but are never scored."""

    corpus: Corpus
    form: TagForm
    groups: Tensor
    suggested: Tensor


class Trial(NamedTuple):
    """Of held-out sentences: their `Matches.counts`, and their confidence's loss at each scale."""

    counts: Tensor
    losses: Tensor


@dataclass(frozen=True)
class TaggingProcedure:
    """Once `enough_words` are held out, the other folds are not tried."""

    learner: SelfTrainedCrf = SelfTrainedCrf()
    folds: Folds = Folds()
    judge: NestedEvaluation = NestedEvaluation()
    enough_words: int = 5000

    def __call__(
        self, task: TaggingTask, generator: torch.Generator, progress: Progress
    ) -> tuple[TagModel, Verdict]:
        folds, fit = self._folds(task, generator), self._fitter(task, progress)
        sides = [False, True] if (task.corpus.known_counts == 0).any() else [False]
        progress.retotal(len(folds) * len(sides) + 1)
        verdict, scale = self._untested(task, uses_unlabelled=sides[-1]), 1.0
        if folds:
            out_of_fold = [
                _joined([_trial(fit(rows, s), task, rows) for rows in folds]) for s in sides
            ]
            verdict = self._verdict(task, folds, [trial.counts for trial in out_of_fold])
            scale = _SCALES[int(out_of_fold[verdict.uses_unlabelled].losses.sum(0).argmin())]
        model = fit(torch.arange(0), verdict.uses_unlabelled).scaled(scale)
        chosen = {"self-trained CRF" if verdict.uses_unlabelled else "CRF": 1.0}
        return model, replace(verdict, chosen=chosen, metric=task.form.scheme.metric)

    def _folds(self, task: TaggingTask, generator: torch.Generator) -> list[Tensor]:
        """The sentences that each fold scores."""
        rows = _scorable(task)
        if len(rows) < self.judge.fewest_rows or len(task.groups[rows].unique()) < 2:
            return []
        rows = rows[torch.randperm(len(rows), generator=generator)]
        numbers = self.folds.deal(task.groups[rows].tolist(), int(task.groups.max()) + 1)
        folds, words, count = [], 0, 0
        for number in numbers[task.groups[rows]].unique():
            if words < self.enough_words or count < self.judge.fewest_rows:
                folds.append(fold := rows[numbers[task.groups[rows]] == number])
                words, count = words + int(task.corpus.lengths[fold].sum()), count + len(fold)
        return folds

    def _fitter(self, task: TaggingTask, progress: Progress) -> Callable[[Tensor, bool], TagModel]:
        """Fits without these sentences and their groups, with the unlabelled ones or not."""
        corpus, centre = task.corpus, centre_of(task.corpus)
        has_tags = corpus.known_counts > 0

        @lru_cache(maxsize=1)
        def unlabelled(rows: tuple[int, ...]) -> Unlabelled:
            return Unlabelled.of(corpus.take(torch.tensor(rows, dtype=torch.long)), centre)

        def fit(held_out: Tensor, with_unlabelled: bool) -> TagModel:
            is_in = _is_training(task, held_out)
            others = unlabelled(tuple(_rows(is_in & ~has_tags & with_unlabelled).tolist()))
            model = self.learner.fit(corpus.take(_rows(is_in & has_tags)), others, task.form)
            progress.advance()
            return model

        return fit

    def _untested(self, task: TaggingTask, *, uses_unlabelled: bool) -> Verdict:
        count, reason = len(_scorable(task)), "the labelled rows are all of one group"
        if count < self.judge.fewest_rows:
            reason = f"it takes {self.judge.fewest_rows} sentences with every tag filled in"
            reason += f", and there are {count}"
            reason += " that `suggest` did not choose" if task.suggested.any() else ""
        return Verdict("untested", reason=reason, uses_unlabelled=uses_unlabelled)

    def _verdict(self, task: TaggingTask, folds: list[Tensor], counts: list[Tensor]) -> Verdict:
        """`counts` are those without the unlabelled rows, and then those with them, if any."""
        groups = task.groups[torch.cat(folds)]
        parts = torch.repeat_interleave(torch.tensor([len(fold) for fold in folds]))
        if len(folds) == 1:
            parts = groups.unique(return_inverse=True)[1] % 2
        control, given = counts[0], counts[-1]

        def gain(among: Tensor | slice) -> Measured:
            return span_f1(given[among], groups[among]) - span_f1(control[among], groups[among])

        # The choice to use the unlabelled rows is made again without each fold, and judged on it.
        chosen = given.clone()
        for part in parts.unique():
            if (parts != part).any() and self.judge.loses(gain(parts != part)):
                chosen[parts == part] = control[parts == part]
        estimate, without, lead = (
            span_f1(chosen, groups),
            span_f1(control, groups),
            gain(slice(None)),
        )
        looked_up = span_f1(torch.cat([_looked_up(task, fold) for fold in folds]), groups)
        verdict = Verdict("no unlabelled rows", None, without.value, without.error)
        if len(counts) > 1:
            scores = (span_f1(given, groups).value, without.value, lead.error)
            verdict = Verdict(conclusion_of(lead.value, lead.error), *scores)
        return replace(
            verdict,
            rows=len(groups),
            uses_unlabelled=len(counts) > 1 and not self.judge.loses(lead),
            estimate=estimate.value,
            estimate_error=estimate.error,
            commonest=looked_up.value,
            lead_error=(estimate - looked_up).error,
        )


def _rows(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]


def _scorable(task: TaggingTask) -> Tensor:
    return _rows((task.corpus.known_counts == task.corpus.lengths) & ~task.suggested)


def _is_training(task: TaggingTask, held_out: Tensor) -> Tensor:
    return ~torch.isin(task.groups, task.groups[held_out])


def _trial(model: TagModel, task: TaggingTask, rows: Tensor) -> Trial:
    truth = task.corpus.take(rows)
    hidden = replace(truth, known=torch.full_like(truth.known, -1))
    emissions = model.emissions(hidden)
    counts = _counts(decoded(model.chain, emissions, hidden).tags, truth, task.form)
    is_right = (counts == counts[:, :1]).all(1, keepdim=True)
    sure = [decoded(model.scaled(s).chain, s * emissions, hidden).confidence for s in _SCALES]
    confidence = torch.stack(sure, 1).clamp(_SUREST, 1 - _SUREST)
    return Trial(counts, -torch.where(is_right, confidence, 1 - confidence).log())


def _joined(out_of_fold: list[Trial]) -> Trial:
    return Trial(*map(torch.cat, zip(*out_of_fold, strict=True)))


def _looked_up(task: TaggingTask, rows: Tensor) -> Tensor:
    """The counts of giving each word its commonest tag, and a new word the commonest of all."""
    training, truth = task.corpus.take(_rows(_is_training(task, rows))), task.corpus.take(rows)
    seen: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for word, tag in zip(training.words, training.known.tolist(), strict=True):
        if tag >= 0:
            seen[folded(word)][tag] += 1
    commonest = {word: tags.most_common(1)[0][0] for word, tags in seen.items()}
    usual = int(training.known[training.known >= 0].mode().values)
    tags = torch.tensor([commonest.get(folded(word), usual) for word in truth.words])
    return _counts(tags, truth, task.form)


def _counts(tags: Tensor, truth: Corpus, form: TagForm) -> Tensor:
    ours, true = (
        [[form.tags[tag] for tag in sentence] for sentence in truth.by_sentence(each)]
        for each in (tags, truth.known)
    )
    return Matches.of(form.scheme, ours, true).counts
