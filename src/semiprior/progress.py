"""Progress on standard error: a bar on a terminal, a plain line anywhere else."""

import sys
import time
from contextlib import ExitStack
from typing import Self


class Progress:
    """Counts the steps of one task, which shows once it has run for `delay` seconds."""

    def __init__(
        self, title: str, total: int | None, *, show: bool = True, delay: float = 0.0
    ) -> None:
        self._title = title
        self._total = total
        self._done = 0
        self._due = time.monotonic() + delay if show else float("inf")
        self._cleanup = ExitStack()
        self._redraw = lambda: None

    def __enter__(self) -> Self:
        self.advance(0)
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if time.monotonic() >= self._due:
            self._due = float("inf")
            self._appear()
        self._redraw()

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
