"""What the commands that use a fitted model share: their options, the model, and its rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.tagger_fit import refuse_for_tags
from semiprior.errors import ModelFileError

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.answering import Answering
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.estimators.tagger import SemiSupervisedTagger

Moved = Annotated[str | None, typer.Option(metavar="NAME", help="Where it is, if it has moved.")]


@dataclass(frozen=True)
class Using:
    unknown: options.Unknown = None
    text_model: Moved = None
    image_model: Moved = None
    encoding: options.Encoding = "utf-8"
    sheet: options.Sheet = None
    row_seconds: options.RowSeconds = None

    def model(self, path: Path) -> SemiSupervisedClassifier | SemiSupervisedTagger:
        from semiprior.estimators.loading import load

        return self.set_up(load(path), path)

    def set_up(self, model: Any, path: Path) -> Any:
        """The model that was read from `path`, with these options."""
        if model.kind == "tagger":
            refuse_for_tags({"--image-model": self.image_model, "--row-seconds": self.row_seconds})
            model.relocate(text_model=self.text_model)
        elif model.kind == "classifier":
            if self.row_seconds is not None:
                model.rules_.budget = replace(model.rules_.budget, row_seconds=self.row_seconds)
            model.relocate(text_model=self.text_model, image_model=self.image_model)
        else:
            raise ModelFileError(f"{path}: this is a {model.kind}. Open it with semiprior.load.")
        model.unknown = [*(model.unknown or []), *self.unknown] if self.unknown else model.unknown
        model.verbose = True
        return model

    def classifier(self, path: Path) -> SemiSupervisedClassifier:
        from semiprior.estimators.tagger import SemiSupervisedTagger

        if isinstance(model := self.model(path), SemiSupervisedTagger):
            raise ModelFileError(
                f"{path}: this is a model of tags, which only `predict` and `evaluate` take."
            )
        return model

    def rows(self, model: SemiSupervisedClassifier, table: Path) -> pd.DataFrame:
        """The whole table. Any part of it is read as the whole would be."""
        from semiprior.io.provenance import with_provenance
        from semiprior.io.reading import TableFile
        from semiprior.io.survey import Survey

        frame, survey = TableFile(table, self.encoding, self.sheet).read(), Survey()
        survey.see(frame)
        return as_fitted(model, with_provenance(frame, witnesses=survey.witnesses))

    def batches(self, model: Answering, table: Path) -> Iterator[pd.DataFrame]:
        from semiprior.io.reading import TableFile

        for frame in TableFile(table, self.encoding, self.sheet).batches():
            yield as_fitted(model, frame)


def as_fitted(model: Answering, frame: pd.DataFrame) -> pd.DataFrame:
    from semiprior.io.totals import without_totals

    others = [*model.encoder_.names, *model.ignored_columns_]
    return options.labelled_as(without_totals(frame), model.rules_, model.unknown, others)


def copied_columns(model: Answering, frame: pd.DataFrame, kept: Sequence[str] = ()) -> pd.DataFrame:
    """The columns that `fit` ignored, which tell the user which row is which, and those `kept`."""
    ignored = [name for name in model.ignored_columns_ if name in frame.columns]
    if not kept:
        return frame[ignored]
    named = {*ignored, *options.matching_columns(frame, kept, "--keep")} - {*model.rules_.outputs}
    return frame[[name for name in frame.columns if name in named]]
