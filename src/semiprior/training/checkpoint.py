"""The training states of a fit, kept so that it can be resumed. `persist/` has their file."""

import threading
import time
from collections.abc import Callable

from torch import Tensor

State = dict[str, Tensor]


class Checkpoint:
    """A state for each model, by its name. Without `write`, nothing is kept."""

    # Writes are at least so far apart, and so many times as far as the last one took.
    seconds, time_per_write = 3.0, 30

    def __init__(
        self,
        states: dict[str, State] | None = None,
        write: Callable[[dict[str, State]], None] | None = None,
    ) -> None:
        self.states, self._write = states or {}, write
        self._due = time.monotonic() + self.seconds
        self._lock = threading.Lock()

    @property
    def is_due(self) -> bool:
        return self._write is not None and time.monotonic() >= self._due

    def keep(self, name: str, state: State) -> None:
        """Remember the state, and write all of them if it is time to."""
        if self._write is None:
            return
        with self._lock:
            self.states[name] = state
            if self.is_due:
                start = time.monotonic()
                self._write(self.states)
                now = time.monotonic()
                self._due = now + max(self.seconds, self.time_per_write * (now - start))
