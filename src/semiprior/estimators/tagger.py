"""The tagger: a tag for each word, learnt from a few tagged sentences and many others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.data.label_tables import joined, judged_rows
from semiprior.data.source import TableSource
from semiprior.data.tagged.cells import Sentence
from semiprior.data.tagged.form import TagReader, as_column
from semiprior.decisions.spans import Matches, SpanScores
from semiprior.drift.result import Drift
from semiprior.errors import DataError, SemipriorError
from semiprior.estimators.base import Estimator
from semiprior.estimators.predictor import fitted
from semiprior.features.embeddings import located
from semiprior.features.text_models import SMALL_MODEL
from semiprior.files import StrPath
from semiprior.io.cells import text_of
from semiprior.io.provenance import table_name, with_provenance
from semiprior.persist.checkpoint_file import CheckpointFile
from semiprior.tasks.fitted_tagger import FittedTagger, Known, sentence_table
from semiprior.tasks.monitoring import drift_of, summary_of
from semiprior.tasks.tagging import TaggedTable, Tagging


class SemiSupervisedTagger(Estimator):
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

    model_: FittedTagger
    tags_ = fitted("form.tags")
    kinds_ = fitted("form.kinds")
    scheme_ = fitted("form.scheme.name")
    row_counts_ = fitted("row_counts")
    used_rows_ = fitted("used")
    skipped_rows_ = fitted("skipped")

    def __init__(
        self,
        method: str = "auto",
        *,
        text_model: StrPath = SMALL_MODEL,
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

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        suggested: Any = None,
        *,
        sample_weight: Any = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Fit to these sentences. The further arguments are `SemiSupervisedClassifier.fit`'s."""
        file, run = CheckpointFile(checkpoint, resume), self._new_run()
        is_source = isinstance(X, TableSource)
        source = X if is_source else TableSource(X, y, groups, sample_weight, suggested=suggested)
        table, ignored = self.sentences_to_fit(source, run.seed), [*source.roles.ignore]
        task = Tagging.of(table, located(str(self.text_model)), self._embedder, ignored)
        return self._fit(task, run, file)

    def predict(self, X: Any, known: Any = None) -> list[Any]:
        """Each sentence's tags or spans, as `y` had them. Tags in `known` are kept."""
        found = self.predictions(X, known)
        return self.model_.form.cells(found)

    def predictions(self, X: Any, known: Any = None) -> pd.DataFrame:
        """Each sentence's `words`, `tags` and `spans`, and the `confidence` that all are right."""
        self._check_fitted()
        form, texts = self.model_.form, as_column(X, "X")
        sentences = form.sentences(texts)
        words: list[Any] = [sentence.words for sentence in sentences]
        tags, confidence = self._model.tagged(words, self._known(sentences, known))
        spans = [
            [sentence.located(span) for span in form.scheme.spans(own)]
            for sentence, own in zip(sentences, tags, strict=True)
        ]
        columns = {"words": words, "tags": list(map(form.scheme.outward, tags)), "spans": spans}
        return pd.DataFrame(columns, texts.index, dtype=object).assign(confidence=confidence)

    def evaluate(self, X: Any, y: Any) -> SpanScores:
        """F1, precision and recall, in all and for each kind, of the sentences with every tag."""
        self._check_fitted()
        form, column = self.model_.form, as_column(y, "y")
        sentences = form.sentences(as_column(X, "X"))
        truth = form.whole(column, sentences, TagReader(self._reading().marks))
        if not truth:
            raise DataError(f"{table_name(column)}: no sentence has all its tags, to compare with.")
        tags, _ = self._model.tagged([sentences[row].words for row in truth], [None] * len(truth))
        return Matches.of(form.scheme, tags, list(truth.values())).scores()

    def score(self, X: Any, y: Any) -> float:
        """Span F1. Where each word is a span, that is the share of words tagged right."""
        return self.evaluate(X, y).f1

    def relocate(self, *, text_model: StrPath | None = None) -> Self:
        """Say where the text model is now. It must be the one that `fit` used."""
        if text_model:
            self.model_ = replace(self.model_, text_model=located(str(text_model)), revision="")
        return self

    def drift(self, X: Any) -> Drift:
        """Whether these sentences' words and lengths differ from those of training, and how."""
        batch = self.monitored(X)
        return drift_of(self._model, [batch])

    def monitored(self, X: Any) -> tuple[pd.DataFrame, Tensor]:
        """X as `drift` compares it: a table of its sentences, and their features."""
        self._check_fitted()
        summary_of(self.model_)
        form, texts = self.model_.form, as_column(X, "X")
        table = with_provenance(sentence_table(form, form.sentences(texts)), texts)
        return table, self.model_.encoder.encode(table, None, self._embedder)

    def with_labels(
        self, X: pd.DataFrame, known: pd.DataFrame, tables: Sequence[pd.DataFrame]
    ) -> pd.DataFrame:
        """X with the tags of `known` and of these tables."""
        name = self.model_.form.tags_name
        keys = [*X.columns.drop(name, errors="ignore")]
        items, judged = judged_rows(X, known.reindex(columns=[name]), tables, keys)
        return X.assign(**{name: joined(X, items, judged, are_votes=False).labels[name]})

    def words_and_tags(self, X: Any, y: Any) -> tuple[list[list[str]], Known]:
        """Each sentence's words, and its known tags as positions in `tags_`."""
        sentences = self.model_.form.sentences(as_column(X, "X"))
        return [sentence.words for sentence in sentences], self._known(sentences, y)

    def _known(self, sentences: list[Sentence], given: Any) -> Known:
        if given is None:
            return [None] * len(sentences)
        form, column, reader = self.model_.form, as_column(given, "`known`"), self._reading()
        return form.positions(column, form.written(column, sentences, reader), reader)

    @property
    def _model(self) -> FittedTagger:
        return replace(self.model_, embedder=self._embedder)

    def sentences_to_fit(self, source: TableSource, seed: int) -> TaggedTable:
        """The table as `fit` reads it, before anything is embedded."""
        if self.method not in ("auto", "supervised"):
            raise SemipriorError(f"a tagger's method is auto or supervised, not `{self.method}`.")
        return TaggedTable.of(source, self._reading(), seed, uses_unlabelled=self.method == "auto")

    def _reading(self) -> TagReader:
        marks = [] if self.unknown is None else np.atleast_1d(self.unknown).tolist()
        return TagReader(list(map(text_of, marks)), [] if self.skip_invalid else None)

    def _plain_parameters(self) -> dict[str, Any]:
        marks = list(self._reading().marks) or None
        return super()._plain_parameters() | {"text_model": str(self.text_model), "unknown": marks}
