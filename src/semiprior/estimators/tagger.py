"""A tag for each word, learnt from a few tagged sentences and many others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from semiprior.data.design import mask_from
from semiprior.data.intake import group_numbers
from semiprior.data.tagged.corpus import Corpus
from semiprior.data.tagged.form import TagReader, as_column, read_tagged
from semiprior.data.tagged.vectors import Tokens, WordEmbedder, word_backbone
from semiprior.decisions.spans import Matches, SpanScores
from semiprior.errors import DataError, ModelFileError, SemipriorError
from semiprior.estimators.base import fitted
from semiprior.estimators.model_file import FORMAT
from semiprior.estimators.tagger_file import FittedTagger
from semiprior.features.backbones import TEXT_MODEL, pinned, revision_of
from semiprior.features.embeddings import located, probes_differ
from semiprior.features.patterns import connected, pairs_of
from semiprior.files import StrPath
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.cells import text_of
from semiprior.io.provenance import table_name
from semiprior.models.tagging import decoded
from semiprior.progress import Progress
from semiprior.selection.tagging import TaggingProcedure, TaggingTask
from semiprior.tensor_file import Description, write_tensors
from semiprior.training.distributed import checked_device, is_first_process

# Each word's features are held in memory: 9 kB under the default text model.
MOST_LABELLED_WORDS, MOST_UNLABELLED_WORDS = 300_000, 100_000
_WORDS_AT_ONCE = 50_000

Known = Sequence[list[int] | None]


class SemiSupervisedTagger(BaseEstimator):
    """Finds spans in sentences, or tags their words, by a CRF on a pretrained model's vectors.

    X has a text, or a list of words, for each sentence. y has its tags, as a list or as one text
    such as `O B-place`; or its spans, such as `[(3, 7, "place")]`; or None, if it is unlabelled.

    Args:
        method: `auto` learns from the unlabelled sentences too, unless they clearly hurt.
            `supervised` never reads them.
        text_model: A sentence-transformers model, or its folder.
        unknown: Marks that mean no label, for a sentence or a word, beside `?` and `_`.
        skip_invalid: Count a sentence whose tags have a slip as unlabelled, and do not refuse it.
        device: Where the text model runs.

    Attributes:
        verdict_: The span F1 to expect, and what the unlabelled sentences added.
        tags_, kinds_, scheme_: The tags, the kinds of span, and how the first spell the second.
        row_counts_: How many sentences were labelled, partly labelled and unlabelled.
        used_rows_, skipped_rows_: The positions of those learnt from, and of those with a slip.
    """

    kind = "tagger"

    verdict_ = fitted("model_.verdict")
    tags_ = fitted("model_.form.tags")
    kinds_ = fitted("model_.form.kinds")
    scheme_ = fitted("model_.form.scheme.name")

    def __init__(
        self,
        method: str = "auto",
        *,
        text_model: StrPath = TEXT_MODEL,
        unknown: Any = None,
        skip_invalid: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.method = method
        self.text_model = text_model
        self.unknown = unknown
        self.skip_invalid = skip_invalid
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    @torch_defaults()
    def fit(self, X: Any, y: Any, groups: Any = None, suggested: Any = None) -> Self:
        """Sentences of one group are held out together, and `suggested` ones never."""
        if self.method not in ("auto", "supervised"):
            raise SemipriorError(f"a tagger's method is auto or supervised, not `{self.method}`.")
        texts, reading = as_column(X, "X"), self._reading()
        form, sentences, known = read_tagged(texts, as_column(y, "y"), reading)
        words = [sentence.words for sentence in sentences]
        numbers, chosen = group_numbers(groups, len(words)), mask_from(suggested, len(words))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        generator = torch.Generator().manual_seed(seed)
        rows = self._rows_to_use(words, known, generator)
        name = located(str(self.text_model))
        revision = self._revision(name)
        corpus, probe = self._corpus(WordEmbedder(pinned(name, revision)), words, known, rows)
        task = TaggingTask(
            corpus,
            form,
            _with_copies([words[at] for at in rows], None if numbers is None else numbers[rows]),
            torch.zeros(len(rows), dtype=torch.bool) if chosen is None else chosen[rows],
        )
        with Progress("Training", 1, show=self.verbose) as progress:
            model, verdict = TaggingProcedure()(task, generator, progress)
        self.model_ = FittedTagger(form, model, verdict, name, probe, revision)
        partly, labelled = sum(-1 in tags for tags in known if tags), sum(map(bool, known))
        self.row_counts_ = (labelled - partly, partly, len(words) - labelled)
        self.used_rows_, self.skipped_rows_ = np.array(rows), np.unique(reading.skipped or [])
        self.ignored_columns_: list[str] = []
        return self

    def predict(self, X: Any, known: Any = None) -> list[Any]:
        """Each sentence's tags or spans, as `y` had them. Tags in `known` are kept."""
        found = self.predictions(X, known)
        return self.model_.form.cells(found)

    @torch_defaults()
    def predictions(self, X: Any, known: Any = None) -> pd.DataFrame:
        """Each sentence's `words`, `tags` and `spans`, and the `confidence` that all are right."""
        check_is_fitted(self, "model_")
        form, texts = self.model_.form, as_column(X, "X")
        sentences = form.sentences(texts)
        words: list[Any] = [sentence.words for sentence in sentences]
        given: Known = [None] * len(words)
        if known is not None:
            column, reading = as_column(known, "`known`"), self._reading()
            given = form.positions(column, form.written(column, sentences, reading), reading)
        tags, confidence = self._decoded(words, given)
        spans = [
            [sentence.located(span) for span in form.scheme.spans(own)]
            for sentence, own in zip(sentences, tags, strict=True)
        ]
        columns = {"words": words, "tags": list(map(form.scheme.outward, tags)), "spans": spans}
        return pd.DataFrame(columns, texts.index, dtype=object).assign(confidence=confidence)

    @torch_defaults()
    def evaluate(self, X: Any, y: Any) -> SpanScores:
        """F1, precision and recall, in all and for each kind, of the sentences with every tag."""
        check_is_fitted(self, "model_")
        form, column = self.model_.form, as_column(y, "y")
        sentences = form.sentences(as_column(X, "X"))
        truth = form.whole(column, sentences, TagReader(self._reading().marks))
        if not truth:
            raise DataError(f"{table_name(column)}: no sentence has all its tags, to compare with.")
        tags, _ = self._decoded([sentences[row].words for row in truth], [None] * len(truth))
        return Matches.of(form.scheme, tags, list(truth.values())).scores()

    def score(self, X: Any, y: Any) -> float:
        """Span F1. Where each word is a span, that is the share of words tagged right."""
        return self.evaluate(X, y).f1

    def relocate(self, *, text_model: StrPath | None = None) -> Self:
        """Say where the text model is now. It must be the one that `fit` used."""
        if text_model:
            self.model_ = replace(self.model_, text_model=located(str(text_model)), revision="")
        return self

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one file, whole or not at all. `semiprior.load` reads it."""
        check_is_fitted(self, "model_")
        description, tensors = self.model_.describe()
        parameters = {
            "method": self.method,
            "text_model": str(self.text_model),
            "unknown": list(self._reading().marks) or None,
            "skip_invalid": self.skip_invalid,
            "random_state": self.random_state if isinstance(self.random_state, int) else None,
        }
        own = {"kind": self.kind, "parameters": parameters, "ignored": self.ignored_columns_}
        if is_first_process():
            write_tensors(path, FORMAT, own | description, tensors)

    @classmethod
    def restore(
        cls, description: Description, tensors: dict[str, Tensor], network: nn.Module | None
    ) -> Self:
        if network is not None:
            raise ModelFileError("this is a tagger, which takes no `network`.")
        tagger = cls(**description["parameters"])
        tagger.model_ = FittedTagger.restore(description, tensors)
        tagger.ignored_columns_ = description["ignored"]
        return tagger

    def _revision(self, name: str) -> str:
        return revision_of(name, lambda: word_backbone(name, str(checked_device(self.device))))

    def _reading(self) -> TagReader:
        marks = [] if self.unknown is None else np.atleast_1d(self.unknown).tolist()
        return TagReader(list(map(text_of, marks)), [] if self.skip_invalid else None)

    def _rows_to_use(
        self, words: Sequence[Tokens], known: Known, generator: torch.Generator
    ) -> list[int]:
        """The labelled sentences, and as many of the others as there is room for."""
        labelled = [row for row, tags in enumerate(known) if tags]
        if (count := sum(len(words[row]) for row in labelled)) > MOST_LABELLED_WORDS:
            raise DataError(
                f"the labelled sentences have {count:,} words, and a tagger takes "
                f"{MOST_LABELLED_WORDS:,}. Fit it to a sample of them."
            )
        others, room = [], MOST_UNLABELLED_WORDS if self.method == "auto" else 0
        for row in torch.randperm(len(words), generator=generator).tolist():
            if not known[row] and 0 < len(words[row]) <= room:
                others.append(row)
                room -= len(words[row])
        return sorted(labelled + others)

    def _corpus(
        self, embedder: WordEmbedder, words: Sequence[Tokens], known: Known, rows: list[int]
    ) -> tuple[Corpus, list[float]]:
        ours = [words[row] for row in rows]
        device = str(checked_device(self.device))
        vectors, probe = replace(embedder, device=device, verbose=self.verbose)(ours)
        return Corpus.of(ours, vectors, [known[row] for row in rows]), probe

    def _decoded(self, words: Sequence[Tokens], known: Known) -> tuple[list[list[str]], np.ndarray]:
        """A sentence with no word has no confidence."""
        name, model = self.model_.text_model, self.model_.model
        source = pinned(name, self.model_.revision or self._revision(name))
        tags: list[list[str]] = [[] for _ in words]
        confidence, lengths = np.full(len(words), np.nan), np.array([len(each) for each in words])
        parts = np.cumsum(lengths) // _WORDS_AT_ONCE
        for part in np.unique(parts[lengths > 0]):
            rows = np.flatnonzero((parts == part) & (lengths > 0)).tolist()
            corpus, probe = self._corpus(WordEmbedder(source, keeps=False), words, known, rows)
            is_as_wide = corpus.vectors.shape[1:] == model.features.centre.shape
            if not is_as_wide or probes_differ(self.model_.probe, probe):
                raise SemipriorError(
                    f"`{name}` is not the text model that the tagger was fitted with. Name that "
                    "one with --text-model, or fit again."
                )
            found = decoded(model.chain, model.emissions(corpus), corpus)
            confidence[rows] = found.confidence.numpy()
            for row, own in zip(rows, corpus.by_sentence(found.tags), strict=True):
                tags[row] = [self.tags_[tag] for tag in own]
        return tags, confidence


def _with_copies(sentences: list[list[str]], groups: torch.Tensor | None) -> torch.Tensor:
    """A number for each sentence. Those of a group share one, and so do equal ones."""
    copies = torch.from_numpy(pd.factorize(pd.Series(map(tuple, sentences)))[0])
    if groups is None:
        return copies
    return connected(len(copies), torch.cat([pairs_of(copies), pairs_of(groups)], 1))
