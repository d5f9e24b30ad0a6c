"""The base class of the estimators: seeding, fitting and saving."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from semiprior.estimators import pipeline
from semiprior.estimators.predictor import ModelUser
from semiprior.files import StrPath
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
