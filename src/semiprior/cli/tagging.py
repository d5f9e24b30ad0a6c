"""What the commands do differently for a tagger."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from semiprior.cli import options
from semiprior.cli.phrases import rows_in_words
from semiprior.errors import SemipriorError, counted, some_of
from semiprior.io.formats import JSON_LINES, format_of, is_conll

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.data.source import TableSource
    from semiprior.estimators.tagger import SemiSupervisedTagger


def refuse_for_tags(given: dict[str, object]) -> None:
    """`given` says of each flag whether it was."""
    if flags := [flag for flag, is_given in given.items() if is_given]:
        raise SemipriorError(f"a model of tags takes no {', '.join(flags)}. Leave that out.")


def reading_of_tags(model: SemiSupervisedTagger, source: TableSource) -> Iterator[str]:
    """What `fit` says of the table."""
    yield rows_in_words(model.row_counts_, "sentence")
    if len(model.used_rows_) < sum(model.row_counts_):
        yield f"Training drew on {len(model.used_rows_):,} of them."
    form = model.model_.form
    meaning = {
        "runs": "tags, of which like neighbours make one span",
        "words": "a tag for each word, which makes no spans",
    }.get(model.scheme_, "spans" if form.layout == "spans" else f"{model.scheme_} tags")
    kinds = f": {some_of(model.kinds_)}" if any(model.kinds_) else ""
    yield f"Read `{form.tags_name}` as {meaning}{kinds}."
    if unread := [*source.X.columns.drop([form.text_name, *model.ignored_columns_])]:
        yield f"A tagger reads no other column, so not {some_of(unread)}."
    if skipped := len(model.skipped_rows_):
        yield f"Counted as unlabelled, for a slip: {counted(skipped, 'sentence')}."


@dataclass(frozen=True)
class TagOutput:
    """The rows that `predict` writes to `out`, with the text that tags and spans refer to."""

    out: Path
    keep: Sequence[str]

    def answer(
        self, tagger: SemiSupervisedTagger, frame: pd.DataFrame
    ) -> tuple[pd.DataFrame, None]:
        import pandas as pd

        from semiprior.io.provenance import with_provenance
        from semiprior.io.wildcards import matching_columns

        form = tagger.model_.form
        text, tags = form.text_name, form.tags_name
        found = tagger.predictions(frame[text], frame.get(tags))
        kept = {*matching_columns(frame, self.keep, "--keep")} - {tags}
        if is_conll(self.out):
            between = frame[[name for name in frame.columns if name in kept - {text}]]
            result = pd.concat([found["words"], between, found["tags"]], axis=1)
        else:
            kept |= {text, *tagger.ignored_columns_}
            result = frame[[name for name in frame.columns if name in kept]].copy()
            result[tags] = pd.Series(form.cells(found), frame.index, object)
            result = options.beside(result, found[["confidence"]].round(6))
            if format_of(self.out)[0] not in (".json", *JSON_LINES):
                result = _with_lists_as_json(result)
        return with_provenance(result, frame), None


def evaluate_tagger(tagger: SemiSupervisedTagger, frame: pd.DataFrame, *, as_json: bool) -> None:
    from semiprior.decisions.goals import WORDINGS
    from semiprior.io.provenance import require_columns

    form = tagger.model_.form
    require_columns(frame, [form.tags_name], "the model predicts and `evaluate` compares with")
    scores = tagger.evaluate(frame[form.text_name], frame[form.tags_name])
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    title, rows = WORDINGS[form.scheme.metric].title, counted(scores.rows, "sentence")
    print(f"{title[0].upper()}{title[1:]}: {scores.f1:.1%} ± {scores.standard_error:.1%} of {rows}")
    print(f"Precision {scores.precision:.1%}, recall {scores.recall:.1%}")
    print(f"Sentences with every tag right: {scores.accuracy:.1%}")
    width = max(map(len, scores.kinds), default=0)
    print(f"  {'':<{width}}      F1  precision  recall   count")
    for kind, own in scores.kinds.items():
        figures = f"{own.f1:8.1%}{own.precision:11.1%}{own.recall:8.1%}{own.spans:8,}"
        print(f"  {kind:<{width}}{figures}")


def sentences_as_fitted(tagger: SemiSupervisedTagger, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame under the titles that the tagger was fitted with."""
    from semiprior.io import conll
    from semiprior.io.provenance import require_columns, table_name
    from semiprior.io.titles import with_titles

    form = tagger.model_.form
    frame = with_titles(frame, [form.text_name, form.tags_name, *tagger.ignored_columns_])
    if is_conll(Path(table_name(frame))):  # whose columns have no titles of their own
        titles = {conll.WORDS: form.text_name, conll.TAGS: form.tags_name}
        frame = frame.rename(columns={old: new for old, new in titles.items() if new not in frame})
    require_columns(frame, [form.text_name], "holds the model's sentences")
    return frame


def _with_lists_as_json(frame: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    from semiprior.io.distinct import holds_lists
    from semiprior.io.writing import as_json

    def spelt(cells: pd.Series) -> pd.Series:
        texts = [as_json(cell) if isinstance(cell, list) else cell for cell in cells.tolist()]
        return pd.Series(texts, cells.index, object)

    return frame.assign(**{name: spelt(own) for name, own in frame.items() if holds_lists(own)})
