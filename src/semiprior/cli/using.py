"""What the commands that use a fitted model share: their options, the model, and its rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.regression import is_regressor, numbers_as_fitted, refuse_for_numbers
from semiprior.cli.tagging import refuse_for_tags, sentences_as_fitted
from semiprior.errors import ModelFileError
from semiprior.io.locations import Location, location_of
from semiprior.io.picture_folders import FILE

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.classifier import SemiSupervisedClassifier

Moved = Annotated[str | None, typer.Option(metavar="NAME", help="Where it is, if it has moved.")]


@dataclass(frozen=True)
class UseOptions:
    """The options of the commands that use a fitted model."""

    unknown: options.Unknown = None
    labels_from: options.LabelsFrom = None
    text_model: Moved = None
    image_model: Moved = None
    encoding: options.Encoding = "utf-8"
    sheet: options.Sheet = None
    row_seconds: options.RowSeconds = None

    def model(self, path: Path) -> Any:
        from semiprior.estimators.loading import load

        return self.set_up(load(path), path)

    def set_up(self, model: Any, path: Path) -> Any:
        """The model that was read from `path`, with these options."""
        if (kind := model.model_.kind) == "tagger":
            refuse_for_tags({"--image-model": self.image_model, "--row-seconds": self.row_seconds})
            model.relocate(text_model=self.text_model)
        elif kind == "classifier":
            if self.row_seconds is not None:
                model.rules_.budget = replace(model.rules_.budget, row_seconds=self.row_seconds)
            model.relocate(text_model=self.text_model, image_model=self.image_model)
        else:
            refuse_for_numbers({"--row-seconds": self.row_seconds})
            model.relocate(text_model=self.text_model, image_model=self.image_model)
        model.unknown = [*(model.unknown or []), *self.unknown] if self.unknown else model.unknown
        model.verbose = True
        return model

    def classifier(self, path: Path) -> SemiSupervisedClassifier:
        if is_regressor(model := self.of_rows(path)):
            problem = "this is a model of numbers, and the command takes a classifier"
            raise ModelFileError(f"{path}: {problem}.")
        return model

    def of_rows(self, path: Path) -> Any:
        """A classifier or a regressor."""
        if is_tagger(model := self.model(path)):
            raise ModelFileError(
                f"{path}: this is a model of tags, and the command takes a classifier."
            )
        return model

    def rows(self, model: Any, table: Location) -> pd.DataFrame:
        """The whole table, with the labels of `--labels-from`."""
        frame = self.unjoined_rows(model, table)
        if not self._joins(model, frame):
            return frame
        return model.with_labels(frame, frame, self.label_tables())

    def unjoined_rows(self, model: Any, table: Location) -> pd.DataFrame:
        """The whole table. Any part of it is read as the whole would be."""
        from semiprior.io.provenance import with_provenance
        from semiprior.io.reading import TableFile
        from semiprior.io.survey import Survey

        frame, survey = TableFile(table, self.encoding, self.sheet).read(), Survey()
        survey.see(frame)
        return as_fitted(model, with_provenance(frame, witnesses=survey.witnesses))

    def label_tables(self) -> list[pd.DataFrame]:
        from semiprior.io.reading import TableFile

        paths = self.labels_from or ()
        return [TableFile(location_of([path]), self.encoding).read() for path in paths]

    def batches(self, model: Any, table: Location) -> Iterator[pd.DataFrame]:
        from semiprior.io.reading import TableFile

        for frame in TableFile(table, self.encoding, self.sheet).batches():
            if self._joins(model, frame):  # an item's judgements may lie in any batch
                yield self.rows(model, table)
                return
            yield as_fitted(model, frame)

    def _joins(self, model: Any, frame: pd.DataFrame) -> bool:
        has_classes = model.model_.kind == "classifier"
        return bool(self.labels_from) or (has_classes and model.has_judgements(frame))


def is_tagger(model: Any) -> bool:
    return bool(model.model_.kind == "tagger")


def as_fitted(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame under the titles that the model was fitted with."""
    from semiprior.data.label_columns import labelled_as
    from semiprior.io.totals import without_totals

    if is_tagger(model):
        return sentences_as_fitted(model, frame)
    if is_regressor(model):
        return numbers_as_fitted(model, frame)
    others = [*model.encoder_.names, *model.ignored_columns_]
    return labelled_as(
        model.form_.unlisted(without_totals(frame)), model.rules_, model.unknown, others
    )


def copied_columns(model: Any, frame: pd.DataFrame, kept: Sequence[str] = ()) -> pd.DataFrame:
    """The columns that `fit` ignored, which tell the user which row is which, and those `kept`."""
    from semiprior.io.pictures import is_folder
    from semiprior.io.wildcards import matching_columns

    names = dict.fromkeys([FILE] * is_folder(frame) + [*model.ignored_columns_])
    ignored = [name for name in names if name in frame.columns]
    if not kept:
        return frame[ignored]
    labels = model.model_.names if is_regressor(model) else model.rules_.outputs
    named = {*ignored, *matching_columns(frame, kept, "--keep")} - {*labels}
    return frame[[name for name in frame.columns if name in named]]
