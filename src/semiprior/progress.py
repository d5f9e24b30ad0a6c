"""Progress on standard error: a bar on a terminal, a plain line anywhere else."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

_SECONDS_BETWEEN_LINES = 15.0
# Before so much is done, the time that is left is not guessed.
_LEAST_TO_JUDGE_BY = 0.1


class Progress:
    """Counts the steps of one task, which shows once it has run for `delay` seconds."""

    def __init__(
        self, title: str, total: int | None, *, show: bool = True, delay: float = 0.0
    ) -> None:
        self._title = self._heading = title
        self._total = total
        self._done = 0.0
        self._stage = (0.0, float(total or 0))  # its start and its length
        self._start = self._last_line = time.monotonic()
        self._due = self._start + delay if show else float("inf")
        self._cleanup, self._turn = ExitStack(), threading.Lock()
        self._redraw = lambda: None

    def __enter__(self) -> Self:
        self.advance(0)
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def advance(self, steps: float = 1) -> None:
        with self._turn:
            self._done += steps
            if time.monotonic() >= self._due:
                self._due = float("inf")
                self._appear()
            self._redraw()

    def describe(self, stage: str) -> None:
        """Name what is being done now."""
        self._heading = f"{self._title}: {stage}"
        self.advance(0)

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

    def branch(self, share: float) -> "Branch":
        """A stage for work that runs concurrently with other work."""
        return Branch(self, share * self._stage[1])

    def reach(self, share: float) -> None:
        """Say that this share of the present stage is done."""
        start, length = self._stage
        self.advance(start + share * length - self._done)

    def share_left(self) -> float:
        """The share of the present stage that is still to do."""
        start, length = self._stage
        return 1 - (self._done - start) / length if length else 0.0

    def retotal(self, total: int) -> None:
        self._total = total

    def _time_left(self) -> str:
        share = self._done / self._total if self._total else 0.0
        if not _LEAST_TO_JUDGE_BY <= share < 1:
            return ""
        seconds = (time.monotonic() - self._start) * (1 - share) / share
        amount = f"{seconds + 0.5:.0f} s" if seconds < 100 else f"{seconds / 60:,.0f} min"
        return f"about {amount} left"

    def _appear(self) -> None:
        if not sys.stderr.isatty():
            print(f"{self._title} ...", file=sys.stderr, flush=True)
            self._redraw, self._last_line = self._print_now_and_then, time.monotonic()
            return
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[left]}"),
            console=console.Console(stderr=True),
            redirect_stdout=False,
            transient=True,
        )
        task = self._cleanup.enter_context(bar).add_task(self._heading, total=self._total, left="")
        self._redraw = lambda: bar.update(
            task,
            description=self._heading,
            completed=self._done,
            total=self._total,
            left=self._time_left(),
        )

    def _print_now_and_then(self) -> None:
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            line = ", ".join(filter(None, [self._heading, self._time_left()]))
            print(f"{line} ...", file=sys.stderr, flush=True)


class Branch(Progress):
    """Concurrent work, worth so many `steps` of the whole. Once stopped, its next step raises."""

    def __init__(self, whole: Progress, steps: float) -> None:
        super().__init__("", 1, show=False)
        self._whole, self._steps, self.is_stopped = whole, steps, False

    def advance(self, steps: float = 1) -> None:
        if self.is_stopped:
            raise InterruptedError
        self._done += steps
        self._whole.advance(steps * self._steps)
