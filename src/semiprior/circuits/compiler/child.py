"""Running the compiler in a child process, under a budget.

PySDD ignores Ctrl-C and ends its whole process when memory runs out, so it gets its own.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from semiprior.circuits.budget import Budget
from semiprior.circuits.compiler.jobs import Job
from semiprior.circuits.gates import Subcircuit
from semiprior.progress import Progress

_POLL_SECONDS = 0.02
_TRIES = 2


class Child:
    """A worker process that compiles jobs. One that passes the budget or keeps dying gives None.

    Attributes:
        has_died: Whether a process ended within the budget, so that a None may be bad luck.
    """

    def __init__(self, budget: Budget) -> None:
        self.has_died = False
        self._budget = budget
        self._folder = tempfile.TemporaryDirectory(prefix="semiprior-")
        self._io_thread = futures.ThreadPoolExecutor(1)
        self._process: psutil.Popen | None = None
        self._results: dict[Job, Subcircuit | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()
        self._io_thread.shutdown()
        self._folder.cleanup()

    def compile(self, job: Job, deadline: float, progress: Progress) -> Subcircuit | None:
        if job not in self._results:
            if time.monotonic() >= deadline:
                return None
            self._results[job] = self._run_with_retry(job, deadline, progress)
        return self._results[job]

    def _run_with_retry(self, job: Job, deadline: float, progress: Progress) -> Subcircuit | None:
        for _ in range(_TRIES):
            try:
                return self._run(job, deadline, progress)
            except (EOFError, pickle.UnpicklingError):
                self._stop()
                complaint = Path(self._folder.name, "errors").read_text(errors="replace")
                if "Traceback" in complaint and "MemoryError" not in complaint:
                    raise RuntimeError(f"the rule compiler failed:\n{complaint}") from None
                self.has_died = True
        return None

    def _run(self, job: Job, deadline: float, progress: Progress) -> Subcircuit | None:
        process = self._process or self._start()
        request = (job, self._budget.size, deadline - time.monotonic())
        answer = self._io_thread.submit(_ask, process, request)
        while not futures.wait([answer], _POLL_SECONDS).done:
            progress.advance(0)
            if time.monotonic() >= deadline or _megabytes(process) > self._budget.megabytes:
                self._stop()
                return None
        return answer.result()

    def _start(self) -> psutil.Popen:
        with Path(self._folder.name, "errors").open("wb") as errors:
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", self._folder.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
        return self._process

    def _stop(self) -> None:
        if self._process is not None:
            for member in _process_tree(self._process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            self._process.wait()
            # The I/O thread lets go of the pipes once their other end is gone.
            self._io_thread.submit(_close, self._process).result()
            self._process = None


def _ask(process: psutil.Popen, request: tuple[Job, int, float]) -> Subcircuit | None:
    with suppress(OSError):  # a dead process shows below, as the end of its answers
        pickle.dump(request, process.stdin)
        process.stdin.flush()
    return pickle.load(process.stdout)


def _close(process: psutil.Popen) -> None:
    process.stdout.close()
    with suppress(OSError):
        process.stdin.close()


def _process_tree(process: psutil.Popen) -> list[psutil.Process]:
    """On Windows, a virtual environment's Python is a launcher, whose child does the work."""
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def _megabytes(process: psutil.Popen) -> float:
    try:
        return sum(member.memory_info().rss for member in _process_tree(process)) / 2**20
    except psutil.NoSuchProcess:
        return 0
