"""The base class of the estimators: seeding, fitting and saving."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from semiprior.data.label_checks import as_marks
from semiprior.data.options import ReadOptions
from semiprior.data.source import Roles, TableSource, open_table
from semiprior.errors import DataError
from semiprior.estimators import pipeline
from semiprior.estimators.predictor import ModelUser
from semiprior.features.arrays import as_frame
from semiprior.files import StrPath
from semiprior.io.locations import location_of
from semiprior.io.reading import TableFile
from semiprior.persist.checkpoint_file import CheckpointFile
from semiprior.persist.model_file import write_model
from semiprior.progress import Progress
from semiprior.tasks.task import Task
from semiprior.training.distributed import Processes, is_first_process
from semiprior.training.run import Run, seed_from

# They say where and how a model was fitted or is used, or are in the file under keys of their own.
_NOT_STORED = ("device", "verbose", "rules", "costs", "allow_drift", "teacher_url")


class Estimator(ModelUser, BaseEstimator):
    """Turns its arguments into a `Task`, and holds the model that the pipeline makes of it."""

    random_state: Any

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one file, whole or not at all. `semiprior.load` reads it."""
        self._check_fitted()
        if is_first_process():
            write_model(path, self.model_, self._plain_parameters())

    def _fit(self, task: Task, run: Run, file: CheckpointFile) -> Self:
        self.model_ = pipeline.fit(task, run, file, self._plain_parameters())
        return self

    def _new_run(self) -> Run:
        if (steps := getattr(self, "steps", None)) is not None and steps < 1:
            raise ValueError(f"`steps` must be at least 1, not {steps}.")
        processes = Processes(self.device)
        progress = Progress("Training", 1, show=self.verbose and is_first_process())
        return Run(processes.agreed(seed_from(self.random_state)), processes, progress=progress)

    def _plain_parameters(self) -> dict[str, Any]:
        """The arguments that a model file holds."""
        given = self.get_params(deep=False).items()
        plain = {k: v for k, v in given if isinstance(v, str | int | float | list | tuple)}
        return {name: value for name, value in plain.items() if name not in _NOT_STORED}

    def _check_fitted(self) -> None:
        check_is_fitted(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = True
        return tags


def as_names(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(map(str, columns or ()))


class TableEstimator(Estimator):
    """An estimator whose arguments say how to read a table's columns."""

    text: Any
    image: Any
    text_model: str
    image_model: str
    key: str | None
    ignore: Any
    read_as: Any
    unknown: Any

    def _opened(self, given: TableSource, how: ReadOptions, *, holds_all: bool) -> TableSource:
        """The rows that X is, or that it is the path of. The command line opens a file itself."""
        if isinstance(given.X, TableSource):
            return given.X
        if not isinstance(given.X, str | Path):
            return given.without_totals().with_all_labels(how)
        named: list[Any] = [
            [] if given.y is None else given.y,
            given.groups,
            given.time,
            given.weight,
        ]
        is_name = [each is None or isinstance(each, str) for each in named[1:]]
        if not all(is_name) or not all(isinstance(name, str) for name in named[0]):
            raise DataError(
                "where X is a path, `y`, `groups`, `time` and `sample_weight` are names of its "
                "columns. With rules, `y` can be left out."
            )
        y, group, time, weight = (
            as_names(each if isinstance(each, str | None) else [*each]) for each in named
        )
        roles = replace(self._roles, labels=y, group=group, time=time, row_weights=weight)
        file, tables = TableFile(location_of([given.X])), given.labels_from
        source = open_table(file, roles, how, holds_all=holds_all, labels_from=tables)
        suggested = source.suggested if given.suggested is None else given.suggested
        more = {"label_sample": given.label_sample, "proportions": given.proportions}
        return replace(source, suggested=suggested, **more)

    @property
    def _roles(self) -> Roles:
        ignore, text, image, key = map(as_names, (self.ignore, self.text, self.image, self.key))
        return Roles(ignore=[*dict.fromkeys(key + ignore)], text=text, image=image, key=key)

    def _roles_in(self, X: Any) -> Roles:
        is_frame = isinstance(X, pd.DataFrame)
        return self._roles.with_pictures(as_frame(X)) if is_frame else self._roles

    def _with_roles(self, how: ReadOptions, roles: Roles) -> ReadOptions:
        text, image = (
            ("text", roles.text, str(self.text_model)),
            ("image", roles.image, str(self.image_model)),
        )
        return replace(how, media=[text, image], ignored=roles.ignore)  # type: ignore[list-item]

    def _plain_parameters(self) -> dict[str, Any]:
        given = {"read_as": self.read_as and dict(self.read_as), "unknown": as_marks(self.unknown)}
        return super()._plain_parameters() | {k: v for k, v in given.items() if v is not None}
