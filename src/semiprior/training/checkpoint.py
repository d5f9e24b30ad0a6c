"""The networks trained so far, on disk, so that a fit can go on after a kill."""

import threading
import time
import warnings
from pathlib import Path

from torch import Tensor

from semiprior.errors import ModelFileError
from semiprior.files import StrPath
from semiprior.tensor_file import Format, read_tensors, write_tensors

FORMAT = Format("semiprior checkpoint", version=3, noun="checkpoint", cure="Fit without --resume.")

State = dict[str, Tensor]


def version_of(path: StrPath | None) -> int | None:
    return read_tensors(path, FORMAT).version if path and Path(path).exists() else None


class Checkpoint:
    """A state for each network, by its name. Without a path, nothing is kept.

    `fingerprint` stands for the rows and the settings: another fit's states are of no use.
    """

    # Writes are at least so far apart, and so many times as far as the last one took.
    seconds, time_per_write = 3.0, 30

    def __init__(self, path: Path | None = None, fingerprint: str = "", writes: bool = True):
        self._path, self._fingerprint = path, fingerprint
        self._writes = writes and path is not None
        self._due = time.monotonic() + self.seconds
        self._turn = threading.Lock()
        self.states: dict[str, State] = {}
        self.version = FORMAT.version  # of the file that was read

    def read(self, *, may_differ: bool = False) -> None:
        """`may_differ` if a fit of an older version would have taken other rows or columns."""
        assert self._path is not None
        self.version, description, tensors = read_tensors(self._path, FORMAT)
        if description["fingerprint"] != self._fingerprint and may_differ and self.version < 3:
            warnings.warn(
                f"{self._path}: its networks learnt from ids or copies, or are of another fit, so "
                "they are trained afresh.",
                stacklevel=2,
            )
            self.version = FORMAT.version
            return
        if description["fingerprint"] != self._fingerprint:
            raise ModelFileError(
                f"{self._path}: this checkpoint is of a fit with another table, rules or options. "
                f"Give the same ones again. {FORMAT.cure[:-1]} to start afresh."
            )
        for key, tensor in tensors.items():
            name, part = key.split(":", 1)
            self.states.setdefault(name, {})[part] = tensor

    @property
    def is_due(self) -> bool:
        return self._writes and time.monotonic() >= self._due

    def keep(self, name: str, state: State) -> None:
        """Remember the state, and write all of them if it is time to."""
        with self._turn:
            self._keep(name, state)

    def _keep(self, name: str, state: State) -> None:
        if self._writes:
            self.states[name] = state
        if self.is_due and self._path:
            start = time.monotonic()
            tensors = {
                f"{name}:{part}": tensor
                for name, state in self.states.items()
                for part, tensor in state.items()
            }
            description = {"fingerprint": self._fingerprint}
            write_tensors(self._path, FORMAT, description, tensors, private=True)
            now = time.monotonic()
            self._due = now + max(self.seconds, self.time_per_write * (now - start))
