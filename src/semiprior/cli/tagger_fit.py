"""`semiprior fit --tags`."""

from __future__ import annotations

import shlex
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from semiprior.cli import options
from semiprior.cli.phrases import rows_in_words
from semiprior.cli.task import Options
from semiprior.errors import SemipriorError, counted, some_of
from semiprior.io.formats import is_conll

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.tagger import SemiSupervisedTagger

# Any other option is refused, so that a new one is not ignored in silence.
_TAKEN = {
    *("tags", "text", "ignore", "unknown", "group", "skip_invalid", "text_model", "seed"),
    *("device", "encoding", "sheet"),
}


def refuse_for_tags(given: dict[str, object]) -> None:
    """`given` says of each flag whether it was."""
    if flags := [flag for flag, is_given in given.items() if is_given]:
        raise SemipriorError(f"a model of tags takes no {', '.join(flags)}. Leave that out.")


def fit_tagger(chosen: Options, table: Path, out: Path, method: str) -> None:
    refuse_for_tags(
        {
            f"--{'no-' * (each.default is True)}{each.name.replace('_', '-')}": True
            for each in fields(chosen)
            if each.name not in _TAKEN and getattr(chosen, each.name) not in (each.default, [])
        }
    )
    if not chosen.text and not is_conll(table):
        raise SemipriorError("--tags needs the column of sentences too: give --text COL.")
    from semiprior.io import conll
    from semiprior.io.reading import TableFile
    from semiprior.io.suggested import recalled

    frame = TableFile(table, chosen.encoding, chosen.sheet).read()
    text = _one(frame, chosen.text or [conll.WORDS], "--text")
    tags = _one(frame, [chosen.tags or conll.TAGS], "--tags")
    group = _one(frame, [chosen.group], "--group") if chosen.group else None
    copied = {*options.matching_columns(frame, chosen.ignore or [], "--ignore"), group}
    if text == tags or not copied.isdisjoint([text, tags]):
        raise SemipriorError("--text and --tags each need a column that no other option names.")

    from semiprior.estimators.tagger import SemiSupervisedTagger
    from semiprior.training.distributed import is_first_process

    if not is_first_process():
        return
    model = SemiSupervisedTagger(
        method,
        unknown=chosen.unknown,
        skip_invalid=chosen.skip_invalid,
        random_state=chosen.seed,
        verbose=True,
        device=chosen.device,
    )
    model.text_model = chosen.text_model or model.text_model
    suggested = recalled(table, frame, frame[tags].notna().to_numpy())
    model.fit(frame[text], frame[tags], frame[group] if group else None, suggested)
    model.ignored_columns_ = [name for name in frame.columns if name in copied]
    model.save(out)
    _print_reading(model, [name for name in frame.columns if name not in {text, tags, *copied}])
    print(f"Wrote {shlex.quote(str(out))}.\n\n{model.verdict_}")


def _one(frame: pd.DataFrame, patterns: list[str], flag: str) -> str:
    names = options.matching_columns(frame, patterns, flag)
    if len(names) != 1:
        raise SemipriorError(
            f"for tagging, {flag} takes one column, not {some_of(names) or 'none'}."
        )
    return names[0]


def _print_reading(model: SemiSupervisedTagger, unread: list[str]) -> None:
    print(rows_in_words(model.row_counts_, "sentence"))
    if len(model.used_rows_) < sum(model.row_counts_):
        print(f"Training drew on {len(model.used_rows_):,} of them.")
    form = model.model_.form
    meaning = {
        "runs": "tags, of which like neighbours make one span",
        "words": "a tag for each word, which makes no spans",
    }.get(model.scheme_, "spans" if form.layout == "spans" else f"{model.scheme_} tags")
    kinds = f": {some_of(model.kinds_)}" if any(model.kinds_) else ""
    print(f"Read `{form.tags_name}` as {meaning}{kinds}.")
    if unread:
        print(f"A tagger reads no other column, so not {some_of(unread)}.")
    if len(model.skipped_rows_):
        print(
            f"Counted as unlabelled, for a slip: {counted(len(model.skipped_rows_), 'sentence')}."
        )
