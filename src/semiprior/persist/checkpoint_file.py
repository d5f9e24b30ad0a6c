"""The checkpoint's file: the training states of an unfinished fit, under its fingerprint."""

import json
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from semiprior.data.read import TableReader
from semiprior.errors import ModelFileError, SemipriorError
from semiprior.files import StrPath
from semiprior.persist.migrations import checkpoints as migrations
from semiprior.tasks.task import Task
from semiprior.tensor_file import Format, checksum, read_tensors, write_tensors
from semiprior.training.checkpoint import Checkpoint, State
from semiprior.training.distributed import is_first_process
from semiprior.training.run import Run

FORMAT = Format("semiprior checkpoint", version=3, noun="checkpoint", cure="Fit without --resume.")

# The first three show in the rows themselves, and the last changes no other network.
_NOT_IN_FINGERPRINT = ("read_as", "unknown", "ignore", "student")


@dataclass(frozen=True)
class CheckpointFile:
    """Where a fit keeps its work, if anywhere, and whether it goes on from what is there."""

    path: StrPath | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        if self.resume and self.path is None:
            raise SemipriorError("to resume, give the `checkpoint` too.")

    @property
    def is_read(self) -> bool:
        return self.resume and self.path is not None and Path(self.path).exists()

    @property
    def reader(self) -> type[TableReader]:
        """What reads a table as the stored networks need it."""
        version = read_tensors(self.path, FORMAT).version if self.path and self.is_read else None
        return migrations.reader_for(version)

    def opened(self, task: Task, parameters: dict[str, Any], run: Run) -> Checkpoint:
        """The checkpoint of this task's fit, by an estimator with these arguments."""
        if self.path is None:
            return Checkpoint()
        fingerprint = _fingerprint(task, parameters, run.seed)
        is_read = run.processes.agreed(self.is_read)
        states = _states(self.path, fingerprint, task, run) if is_read else {}
        write = partial(_write, self.path, fingerprint) if is_first_process() else None
        return Checkpoint(states, write)


def _fingerprint(task: Task, parameters: dict[str, Any], seed: int) -> str:
    """A digest of the rows, the rules and the settings: another fit's states are of no use."""
    data = task.data
    given = migrations.as_fingerprinted(parameters)
    settings = {name: value for name, value in given.items() if name not in _NOT_IN_FINGERPRINT}
    tensors = data.tensors() | data.design.tensors()
    tensors |= {} if data.groups is None else {"groups": data.groups}
    return checksum(repr((json.dumps([seed, settings]), *task.texts)), tensors)


def _states(path: StrPath, fingerprint: str, task: Task, run: Run) -> dict[str, State]:
    version, description, tensors = read_tensors(path, FORMAT)
    if description["fingerprint"] != fingerprint:
        if not task.is_not_read_as_written or not migrations.may_have_other_rows(version):
            raise ModelFileError(
                f"{path}: this checkpoint is of a fit with another table, rules or options. "
                f"Give the same ones again. {FORMAT.cure[:-1]} to start afresh."
            )
        warnings.warn(
            f"{path}: its networks learnt from ids, copies or votes, or are of another fit, so "
            "they are trained afresh.",
            stacklevel=2,
        )
        return {}
    states: dict[str, State] = {}
    for key, tensor in tensors.items():
        name, part = key.split(":", 1)
        states.setdefault(name, {})[part] = tensor
    return migrations.migrated_states(version, states, task.data, run)


def _write(path: StrPath, fingerprint: str, states: dict[str, State]) -> None:
    tensors = {f"{name}:{key}": each for name in states for key, each in states[name].items()}
    write_tensors(path, FORMAT, {"fingerprint": fingerprint}, tensors, private=True)
