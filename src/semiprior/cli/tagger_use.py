"""`semiprior predict` and `semiprior evaluate`, with a model of tags."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from semiprior.cli import options
from semiprior.cli.using import Using
from semiprior.errors import counted
from semiprior.io.formats import JSON_LINES, format_of, is_conll

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.tagger import SemiSupervisedTagger


def tagged_batches(
    using: Using, tagger: SemiSupervisedTagger, table: Path, out: Path, keep: Sequence[str]
) -> Iterator[pd.DataFrame]:
    """The rows of `out`. They hold the text, since tags and spans mean nothing without it."""
    import pandas as pd

    from semiprior.io.provenance import with_provenance
    from semiprior.io.reading import TableFile

    form = tagger.model_.form
    text, tags = form.text_name, form.tags_name
    for frame in TableFile(table, using.encoding, using.sheet).batches():
        frame = _as_fitted(tagger, frame, table)
        found = tagger.predictions(frame[text], frame.get(tags))
        kept = {*options.matching_columns(frame, keep, "--keep")} - {tags}
        if is_conll(out):
            between = frame[[name for name in frame.columns if name in kept - {text}]]
            result = pd.concat([found["words"], between, found["tags"]], axis=1)
        else:
            kept |= {text, *tagger.ignored_columns_}
            result = frame[[name for name in frame.columns if name in kept]].copy()
            result[tags] = pd.Series(form.cells(found), frame.index, object)
            result = options.beside(result, found[["confidence"]].round(6))
            if format_of(out)[0] not in (".json", *JSON_LINES):
                result = _with_lists_as_json(result)
        yield with_provenance(result, frame)


def evaluate_tagger(
    using: Using, tagger: SemiSupervisedTagger, table: Path, *, as_json: bool
) -> None:
    from semiprior.decisions.goals import WORDINGS
    from semiprior.io.provenance import require_columns
    from semiprior.io.reading import TableFile

    form = tagger.model_.form
    frame = _as_fitted(tagger, TableFile(table, using.encoding, using.sheet).read(), table)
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


def _as_fitted(tagger: SemiSupervisedTagger, frame: pd.DataFrame, table: Path) -> pd.DataFrame:
    from semiprior.io import conll
    from semiprior.io.provenance import require_columns
    from semiprior.io.titles import with_titles

    form = tagger.model_.form
    frame = with_titles(frame, [form.text_name, form.tags_name, *tagger.ignored_columns_])
    if is_conll(table):  # whose columns have no titles of their own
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
