"""`semiprior suggest`."""

from __future__ import annotations

import json
import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.options import with_options
from semiprior.cli.phrases import labels_in_words
from semiprior.cli.regression import is_regressor, numeric_entries
from semiprior.cli.using import UseOptions, copied_columns, is_tagger
from semiprior.errors import SemipriorError, counted, rounded, shortened
from semiprior.io.locations import Location, location_of
from semiprior.io.picture_folders import FILE, LABEL

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from semiprior.labelling.pool import Chooser
    from semiprior.report.suggestions import Suggestions

Entry = dict[str, Any]


def _columns(text: str) -> Any:
    return typer.Option(metavar="COL", help=text)


@dataclass(frozen=True)
class WithoutModel:
    """What has to be said of a table where no model knows it."""

    ignore: Annotated[list[str] | None, _columns("With no model: an id, or no feature.")] = None
    text: Annotated[list[str] | None, _columns("With no model: a column of prose.")] = None
    key: Annotated[str | None, _columns("With no model: the column that names a row.")] = None
    labels: Annotated[list[str] | None, _columns("With no model: a label for the sheet.")] = None
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With no model: the labels' rules.")
    ] = None


@dataclass(frozen=True)
class _Choice:
    """A table, and how to choose among its rows.

    Attributes:
        values: For each column to fill in, its values, or none if they are not known.
        others: The further columns that hold labels.
    """

    frame: pd.DataFrame
    values: dict[str, list]
    others: list[str]
    key: str | None
    prose: list[str]
    choose: Chooser


@with_options
def suggest(
    using: UseOptions,
    told: WithoutModel,
    paths: Annotated[
        list[str],
        typer.Argument(metavar="[MODEL] TABLE...", help="With no model, it starts afresh."),
    ],
    query: options.Sql = None,
    count: Annotated[int, typer.Option(min=1, help="How many rows of each kind.")] = 20,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a sheet to fill in, such as a .xlsx.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """List the unlabelled rows most worth labelling, and the labels most likely to be wrong."""
    has_model = len(paths) > 1 and _is_model(Path(paths[0]))
    table = location_of(paths[has_model:], query)
    if out:
        options.check_output(out, table, Path(paths[0]), told.rules, *using.labels_from or ())
        if out.is_file():
            raise SemipriorError(
                f"{out}: it is there already, and may hold labels. Name a new file."
            )
    if has_model and any(vars(told).values()):
        raise SemipriorError(
            "a model knows its columns. Leave out --ignore, --text, --key, --labels and --rules."
        )
    model = using.model(Path(paths[0])) if has_model else None
    choice = _by_model(model, using.rows(model, table)) if model else _afresh(using, told, table)
    if out:
        _write_sheet(choice, count, out)
        return
    to_label, to_check = _entries(model, choice, count, told)
    if as_json:
        print(json.dumps({"label": to_label, "check": to_check}, indent=2, default=str))
    else:
        _print(choice, to_label, to_check if model and not is_tagger(model) else None)
    if to_label:
        advice = "so labelling them in the table would bias the verdict. Give --out for a sheet"
        print(
            f"These rows are no random sample, {advice} that `fit` can tell them by.",
            file=sys.stderr,
        )


def _is_model(path: Path) -> bool:
    """A safetensors file starts with the length of its JSON."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as stream:
        return stream.read(9)[4:] == b"\0\0\0\0{"


def _by_model(model: Any, frame: pd.DataFrame) -> _Choice:
    from semiprior.features.embeddings import Embedded
    from semiprior.features.words import Bag
    from semiprior.io.pictures import is_folder
    from semiprior.report.suggestions import suggest

    def choose(among: np.ndarray, count: int) -> np.ndarray:
        return suggest(model, frame.iloc[among], count)

    if is_tagger(model):
        form = model.model_.form
        return _Choice(frame, {form.tags_name: []}, [], None, [form.text_name], choose)
    prose = [each.name for each in model.features_ or [] if isinstance(each, Embedded | Bag)]
    prose = [name for name in prose if name in frame.columns.difference([FILE] * is_folder(frame))]
    if is_regressor(model):
        return _Choice(frame, {x: [] for x in model.model_.names}, [], model.key, prose, choose)
    values, others = dict(model.form_.spellings), [*model.encoder_.annotators]
    if listed := model.form_.listed:
        values, others = {listed.title: []}, [*others, *values]
    return _Choice(frame, values, others, model.key, prose, choose)


def _afresh(using: UseOptions, told: WithoutModel, table: Location) -> _Choice:
    from semiprior.data.label_columns import with_label_title
    from semiprior.features.backbones import IMAGE_MODEL
    from semiprior.io.pictures import is_folder
    from semiprior.io.provenance import require_columns
    from semiprior.io.reading import TableFile
    from semiprior.io.titles import with_titles
    from semiprior.io.wildcards import matching_columns
    from semiprior.report.suggestions import first_to_label
    from semiprior.rules import Rules

    if using.labels_from:
        raise SemipriorError("with labels at hand, fit a model to them, and give that first.")
    rules = Rules.load(told.rules) if told.rules else None
    names = [name.strip() for each in told.labels or ["label"] for name in each.split(",")]
    values: dict[str, list] = {name: [] for name in names}
    if rules and (linear := rules.linear):
        told = replace(told, text=[*(told.text or ()), *linear.texts])
        values, rules = {name: [] for name in linear.labels}, None
    if rules:
        values = {name: [*rules.values[name]] for name in rules.labels}
    others = [*rules.derived, *rules.knowledge.annotators] if rules else []
    frame = with_titles(TableFile(table, using.encoding, using.sheet).read(), [*values, *others])
    frame = with_label_title(frame, rules) if rules else frame
    require_columns(frame, [told.key] if told.key else [], "--key names")
    unused = [*matching_columns(frame, told.ignore or [], "--ignore"), *values, *others]
    unused += [LABEL] if is_folder(frame) else [*filter(None, [told.key])]
    features = frame.drop(columns=unused, errors="ignore").dropna(axis=1, how="all")
    texts = [*(told.text or ()), *(rules.knowledge.texts if rules else ())]
    prose = matching_columns(features, texts, "--text")

    def choose(among: np.ndarray, count: int) -> np.ndarray:
        return first_to_label(features.iloc[among], count, prose, using.image_model or IMAGE_MODEL)

    return _Choice(frame, values, others, told.key, prose, choose)


def _write_sheet(choice: _Choice, count: int, out: Path) -> None:
    from semiprior.io.writing import write_table
    from semiprior.labelling.pool import Pool

    features = choice.frame.drop(columns=[*choice.values, *choice.others], errors="ignore")
    given = choice.frame.reindex(columns=[*choice.values])
    if (sheet := Pool.of(features, choice.key).sheet(choice.choose, count, given)).empty:
        raise SemipriorError("no row lacks a label, so there is no sheet to write.")
    write_table(sheet, out, {name: own for name, own in choice.values.items() if own})
    print(
        f"Wrote {counted(len(sheet), 'row')} to {out}, {(sheet.picked == 'random').sum():,} of "
        f"them random. Fill in all of them, and give `fit` --labels-from {shlex.quote(str(out))}."
    )


def _entries(
    model: Any, choice: _Choice, count: int, told: WithoutModel
) -> tuple[list[Entry], list[Entry]]:
    """The rows to label, and those to check."""
    import numpy as np

    from semiprior.io.pictures import is_folder
    from semiprior.io.wildcards import matching_columns
    from semiprior.report.suggestions import worth_checking, worth_labelling

    frame, every = choice.frame, np.arange(len(choice.frame))
    if model is None:
        rows = choice.choose(every, count)
        named = [*filter(None, [told.key]), *(told.ignore or ()), *[FILE] * is_folder(frame)]
        ids = matching_columns(frame, named, "--ignore")
        pairs = zip(rows.tolist(), _records(frame[ids].iloc[rows]), strict=True)
        return [{"row": row + 1, "ids": own} for row, own in pairs], []
    if is_tagger(model):
        return _of_sentences(model, frame, choice.choose(every, count)), []
    if is_regressor(model):
        return numeric_entries(model, frame, count)
    to_label, to_check = (
        _of_rows(model, frame, each(model, frame, count))
        for each in (worth_labelling, worth_checking)
    )
    return to_label, to_check


def _print(choice: _Choice, to_label: list[Entry], to_check: list[Entry] | None) -> None:
    from semiprior.io.provenance import row_name

    def show(entry: Entry, finding: str) -> None:
        ids = f", {labels_in_words(entry['ids'])}" if entry["ids"] else ""
        print(f"  {row_name(choice.frame, entry['row'] - 1)}{ids}{finding}")
        for text in choice.frame[choice.prose].iloc[entry["row"] - 1].dropna():
            print(f"      {shortened(' '.join(filter(str.isprintable, str(text).split())), 200)}")

    print("Rows most worth labelling:" if to_label else "No row lacks a label.")
    for entry in to_label:
        has_guess = "probability" in entry
        show(
            entry,
            f": {entry['probability']:.0%} sure of {labels_in_words(entry['predicted'])}"
            if has_guess
            else "",
        )
    if to_check is None:
        return
    print("\nLabels most likely to be wrong:" if to_check else "\nFound no label to doubt.")
    for entry in to_check:
        given, predicted = entry["given"], entry["predicted"]
        if "probability" not in entry:
            expected = {name: rounded(predicted[name]) for name in given}
            words = (labels_in_words(each, every=True) for each in (given, expected))
            show(entry, ": {} is far from the expected {}".format(*words))
            continue
        others = [name for name in given if str(given[name]) != str(predicted.get(name))]
        has, likelier = (
            labels_in_words({x: each[x] for x in others}, every=True) for each in (given, predicted)
        )
        chance = f"{entry['probability']:.1%} likely" if entry["probability"] else "not valid"
        show(entry, f": {has} is {chance}; likelier is {likelier}")


def _of_sentences(tagger: Any, frame: pd.DataFrame, positions: np.ndarray) -> list[Entry]:
    form, rows = tagger.model_.form, frame.iloc[positions]
    found = tagger.predictions(rows[form.text_name], rows.get(form.tags_name))
    parts = _records(copied_columns(tagger, rows)), form.cells(found), found["confidence"].tolist()
    return [
        {"row": at + 1, "ids": ids, "predicted": {form.tags_name: tags}, "probability": chance}
        for at, ids, tags, chance in zip(positions.tolist(), *parts, strict=True)
    ]


def _of_rows(model: Any, frame: pd.DataFrame, found: Suggestions) -> list[Entry]:
    rows = frame.iloc[found.positions]
    parts = (
        copied_columns(model, rows),
        rows.reindex(columns=model.rules_.outputs),
        model.form_.frame(model.rules_, found.assignments),
    )
    figures = found.positions.tolist(), found.probabilities.tolist()
    return [
        {"row": at + 1, "ids": ids, "given": given, "predicted": predicted, "probability": chance}
        for at, chance, ids, given, predicted in zip(*figures, *map(_records, parts), strict=True)
    ]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [row.dropna().to_dict() for _, row in table.astype(object).iterrows()]
