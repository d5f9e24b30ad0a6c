"""Sequence tagging: a tag for each word of a sentence."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.data.design import SamplingDesign, mask_from, weights_from
from semiprior.data.intake import group_numbers
from semiprior.data.source import TableSource
from semiprior.data.tagged.cells import Sentence
from semiprior.data.tagged.corpus import Corpus, padded
from semiprior.data.tagged.dataset import Sentences
from semiprior.data.tagged.features import centre_of
from semiprior.data.tagged.form import TagForm, TagReader, as_column, read_tagged
from semiprior.data.tagged.vectors import WordEmbedder
from semiprior.decisions.metrics import Measured
from semiprior.decisions.spans import Matches, span_f1
from semiprior.errors import DataError
from semiprior.features.backbones import pinned
from semiprior.features.concealing import concealing
from semiprior.features.embeddings import Embedder
from semiprior.features.encoder import Encoder
from semiprior.features.patterns import connected, firsts_of, pairs_of
from semiprior.features.words import Bag
from semiprior.io.cells import folded
from semiprior.learners.tagging import SelfTrainedCrf
from semiprior.models.tagging import TagModel, decoded
from semiprior.selection.cross_validation import CrossValidation, fit_all
from semiprior.selection.nested import (
    FEWEST_SCORED,
    Candidates,
    Outcome,
    Selection,
    too_few_scored,
)
from semiprior.selection.out_of_fold import BASE
from semiprior.selection.plan import Plan
from semiprior.selection.splits import Split, by_group, rows_held_out
from semiprior.selection.verdict import Verdict
from semiprior.tasks.fitted_tagger import FittedTagger, Known, sentence_table, text_model_revision
from semiprior.tasks.monitoring import summarise
from semiprior.tasks.task import Task
from semiprior.training.distributed import checked_device
from semiprior.training.run import Run

# Each word's features are held in memory: 9 kB under the default text model.
MOST_LABELLED_WORDS, MOST_UNLABELLED_WORDS = 300_000, 100_000
# The factors on the scores among which temperature scaling chooses.
SCALES = [2 ** (step / 6) for step in range(-12, 4)]

_ENOUGH_WORDS = 5000  # once so many are held out, the other folds are not tried
_SUREST, _MOST_PREDICTED = 1e-4, 500
_LEARNER = SelfTrainedCrf()


class TaggedTable(NamedTuple):
    """A table's sentences and tags before any is embedded. Those at `used` are to be fitted."""

    form: TagForm
    sentences: list[Sentence]
    known: Known
    used: list[int]
    skipped: np.ndarray
    design: SamplingDesign
    groups: Tensor | None
    generator: torch.Generator

    @classmethod
    def of(
        cls, source: TableSource, reader: TagReader, seed: int, *, uses_unlabelled: bool
    ) -> Self:
        """It uses the labelled sentences, and as many of the others as there is room for."""
        texts = source.X[source.roles.text] if source.roles.text else source.X
        columns = as_column(texts, "X"), as_column(source.y, "y")
        form, sentences, known = read_tagged(*columns, reader)
        sizes, has_tags = [len(each.words) for each in sentences], np.array([*map(bool, known)])
        weight = weights_from(source.weight, has_tags)
        counts = np.ones(len(sizes), bool) if weight is None else weight.numpy() > 0
        used = np.flatnonzero(has_tags & counts).tolist()
        if (words := sum(sizes[row] for row in used)) > MOST_LABELLED_WORDS:
            raise DataError(
                f"the labelled sentences have {words:,} words, and a tagger takes "
                f"{MOST_LABELLED_WORDS:,}. Fit it to a sample of them."
            )
        generator, room = (
            torch.Generator().manual_seed(seed),
            MOST_UNLABELLED_WORDS * uses_unlabelled,
        )
        for row in torch.randperm(len(sizes), generator=generator).tolist():
            if counts[row] and not known[row] and 0 < sizes[row] <= room:
                used.append(row)
                room -= sizes[row]
        design = SamplingDesign(weight, suggested=mask_from(source.suggested, len(sizes)))
        skipped, groups = np.unique(reader.skipped or []), group_numbers(source.groups, len(sizes))
        return cls(form, sentences, known, sorted(used), skipped, design, groups, generator)


@dataclass
class Tagging(Task):
    """A self-trained CRF on a pretrained model's vectors.

    A sentence's outputs are its confidence at each of the `SCALES`, and then its padded tags.
    """

    data: Sentences
    table: TaggedTable
    text_model: str
    revision: str
    probe: Sequence[float]
    embedder: Embedder
    ignored: list[str]

    @classmethod
    def of(
        cls, table: TaggedTable, text_model: str, embedder: Embedder, ignored: list[str]
    ) -> Self:
        device, used = str(checked_device(embedder.device)), torch.tensor(table.used)
        revision = text_model_revision(text_model, device)
        words = [table.sentences[row].words for row in table.used]
        vectors, probe = WordEmbedder(pinned(text_model, revision), device, embedder.verbose)(words)
        corpus = Corpus.of(words, vectors, [table.known[row] for row in table.used])
        groups = _copies(words)
        if table.groups is not None:
            pairs = torch.cat([pairs_of(groups), pairs_of(table.groups[used])], 1)
            groups = connected(len(groups), pairs)
        every, design = torch.arange(len(corpus)), table.design.take(used)
        data = Sentences(corpus, every, table.form, centre_of(corpus), groups=groups, design=design)
        return cls(data, table, text_model, revision, probe, embedder, ignored)

    def plan(self, run: Run) -> Plan:
        data, rows = self.data, self.data.scorable
        assert data.groups is not None
        splits: list[Split] = []
        reason = "the labelled rows are all of one group"
        if len(rows) < FEWEST_SCORED:
            has_suggested = data.design.suggested is not None
            reason = too_few_scored(
                len(rows), "sentences with every tag", has_suggested=has_suggested
            )
        elif len(data.groups[rows].unique()) > 1:
            shuffled = rows[torch.randperm(len(rows), generator=self.table.generator)]
            for split in by_group(shuffled, data.groups):
                words = sum(int(data.corpus.lengths[each.held_out].sum()) for each in splits)
                if words < _ENOUGH_WORDS or rows_held_out(splits) < FEWEST_SCORED:
                    splits.append(split)
        return Plan([_LEARNER], splits, reason, predict=_outputs, baseline=WordLookup)

    def candidates(self, plan: Plan, validation: CrossValidation) -> Candidates:
        given, control = validation.given, validation.control
        evaluation = SpanEvaluation(self.data, given.rows, given.outputs[BASE])
        sides = given.outputs[_LEARNER.name], control.outputs[_LEARNER.name] if control else None
        return Candidates(
            given.rows, given.parts, *sides, evaluation, torch.arange(len(given.rows))
        )

    def refit(
        self, plan: Plan, validation: CrossValidation | None, outcome: Outcome, run: Run
    ) -> Selection:
        data, scale = self.data.labelled_part if outcome.is_control else self.data, 1.0
        if validation and outcome.held_out and outcome.held_out.graded:
            side = (outcome.is_control and validation.control) or validation.given
            scale = _best_scale(outcome.held_out.graded.evaluation, side.outputs[_LEARNER.name])
        (model,) = fit_all(
            plan.learners, data, replace(run, is_control=outcome.is_control)
        ).values()
        uses = bool(len(data.blank))
        verdict = replace(
            outcome.verdict,
            chosen={"self-trained CRF" if uses else "CRF": 1.0},
            uses_unlabelled=uses,
            metric=data.form.scheme.metric,
        )
        return Selection((model.scaled(scale), scale), verdict, outcome.held_out)

    def fitted(
        self, selection: Selection, plan: Plan, validation: CrossValidation | None, run: Run
    ) -> FittedTagger:
        (crf, scale), held_out, read = selection.model, selection.held_out, self.table
        if held_out:  # the report needs the confidence at that scale alone
            columns = [SCALES.index(scale), *range(len(SCALES), held_out.outputs.shape[1])]
            held_out = replace(held_out, outputs=held_out.outputs[:, columns])
        table = sentence_table(read.form, [read.sentences[row] for row in read.used])
        texts, _, words = (table[name] for name in table)
        distinct = firsts_of(_copies(words)).numpy()
        bag = Bag.of(texts.name, texts.iloc[distinct].tolist(), ())
        columns = table.iloc[:, :-1]
        encoder = Encoder.for_table(
            columns, "the tagger", has_own_network=True, ready={bag.name: bag}
        )
        partly, labelled = (
            sum(-1 in tags for tags in read.known if tags),
            sum(map(bool, read.known)),
        )
        model = FittedTagger(
            verdict=selection.verdict,
            held_out=held_out,
            ignored=self.ignored,
            form=read.form,
            model=crf,
            text_model=self.text_model,
            probe=self.probe,
            revision=self.revision,
            encoder=concealing(encoder, columns, distinct),
            embedder=replace(self.embedder, verbose=False),
            row_counts=(labelled - partly, partly, len(read.known) - labelled),
            used=np.array(read.used),
            skipped=read.skipped,
        )

        def encoded(rows: Tensor) -> Tensor:
            return encoder.encode(columns, rows.numpy(), self.embedder)

        summary = summarise(
            model, table, encoded, distinct, self.data.groups, run.seed, _MOST_PREDICTED
        )
        return replace(model, summary=summary)


class WordLookup:
    """Tagging's baseline: each word's commonest tag, and for a new word the commonest of all."""

    def __init__(self, data: Sentences) -> None:
        training = data.sentences(data.labelled)
        seen: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for word, tag in zip(training.words, training.known.tolist(), strict=True):
            if tag >= 0:
                seen[folded(word)][tag] += 1
        self._tags = {word: tags.most_common(1)[0][0] for word, tags in seen.items()}
        self._usual = int(training.known[training.known >= 0].mode().values)

    def outputs(self, data: Sentences, rows: Tensor, learnt: list[Tensor]) -> dict[str, Tensor]:
        corpus = data.sentences(rows)
        tags = torch.tensor([self._tags.get(folded(word), self._usual) for word in corpus.words])
        return {BASE: _packed(torch.zeros(len(rows), len(SCALES)), tags, corpus, data)}


@dataclass(frozen=True)
class SpanEvaluation:
    """Span F1 on held-out sentences. Its answers are `Matches.counts`."""

    data: Sentences
    rows: Tensor
    looked_up: Tensor

    def matches(self, tags: Tensor) -> Matches:
        """The spans of these padded tags, beside the true ones."""
        truth, form = self.data.sentences(self.rows), self.data.form
        ours, true = (
            [[form.tags[tag] for tag in sentence if tag >= 0] for sentence in each]
            for each in (tags.long().tolist(), truth.by_sentence(truth.known))
        )
        return Matches.of(form.scheme, ours, true)

    def answers(self, outputs: Tensor) -> Tensor:
        return self.matches(outputs[:, len(SCALES) :]).counts

    def score(self, answers: Tensor, among: Tensor | None = None) -> Measured:
        assert self.data.groups is not None
        weight = self.data.design.weights(self.rows) * (1 if among is None else among)
        return span_f1(answers, self.data.groups[self.rows], weight)

    def baseline(self) -> tuple[Tensor, str]:
        return self.answers(self.looked_up), ""

    def detailed(self, verdict: Verdict, answers: Tensor) -> Verdict:
        return verdict


def _copies(sentences: Sequence[Sequence[str]]) -> Tensor:
    """A number for each sentence. Equal ones share it."""
    return torch.from_numpy(pd.factorize(pd.Series(map(tuple, sentences)))[0])


def _outputs(model: TagModel, data: Sentences, rows: Tensor) -> Tensor:
    truth = data.sentences(rows)
    hidden = replace(truth, known=torch.full_like(truth.known, -1))
    emissions = model.emissions(hidden)
    found = [decoded(model.scaled(scale).chain, scale * emissions, hidden) for scale in SCALES]
    confidence = torch.stack([each.confidence for each in found], 1)
    return _packed(confidence, found[SCALES.index(1)].tags, hidden, data)


def _packed(confidence: Tensor, tags: Tensor, corpus: Corpus, data: Sentences) -> Tensor:
    spare = int(data.corpus.lengths[data.scorable].max() - corpus.lengths.max())
    return torch.cat([confidence, pad(padded(tags, corpus.lengths), (0, spare), value=-1)], 1)


def _best_scale(evaluation: SpanEvaluation, outputs: Tensor) -> float:
    """Temperature scaling, by the log-loss of the confidence that a whole sentence is right."""
    counts, confidence = evaluation.answers(outputs), outputs[:, : len(SCALES)]
    is_right, confidence = (
        (counts == counts[:, :1]).all(1, True),
        confidence.clamp(_SUREST, 1 - _SUREST),
    )
    losses = -torch.where(is_right, confidence, 1 - confidence).log()
    return SCALES[int((evaluation.data.design.weights(evaluation.rows) @ losses).argmin())]
