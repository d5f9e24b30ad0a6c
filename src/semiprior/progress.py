"""Progress on standard error: a bar on a terminal, a plain line anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self


class Progress:
    """Counts the steps of one task, which shows once it has run for `delay` seconds."""

    def __init__(
        self, title: str, total: int | None, *, show: bool = True, delay: float = 0.0
    ) -> None:
        self._title = title
        self._total = total
        self._done = 0.0
        self._stage = (0.0, float(total or 0))  # its start and its length
        self._due = time.monotonic() + delay if show else float("inf")
        self._cleanup = ExitStack()
        self._redraw = lambda: None

    def __enter__(self) -> Self:
        self.advance(0)
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def advance(self, steps: float = 1) -> None:
        self._done += steps
        if time.monotonic() >= self._due:
            self._due = float("inf")
            self._appear()
        self._redraw()

    @contextmanager
    def stage(self, share: float) -> Iterator[None]:
        """A part of the work that makes up this share of the stage around it."""
        outer, start = self._stage, self._done
        self._stage = (start, share * outer[1])
        try:
            yield
            self.reach(1)
        finally:
            self._stage = outer

    def reach(self, share: float) -> None:
        """Say that this share of the present stage is done."""
        start, length = self._stage
        self.advance(start + share * length - self._done)

    def retotal(self, total: int) -> None:
        self._total = total

    def _appear(self) -> None:
        if not sys.stderr.isatty():
            print(f"{self._title} ...", file=sys.stderr, flush=True)
            return
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            redirect_stdout=False,
            transient=True,
        )
        task = self._cleanup.enter_context(bar).add_task(self._title, total=self._total)
        self._redraw = lambda: bar.update(task, completed=self._done, total=self._total)
