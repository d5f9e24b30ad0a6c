"""The trainer in a process of its own, so that a fit never keeps the page waiting."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pandas as pd

from semiprior.errors import SemipriorError
from semiprior.labelling.trainer import Status, Trainer

_SECONDS_TO_END = 5


class Background:
    """Refits whenever there are new answers, and saves when asked.

    Attributes:
        message: What became of the last request to save, or why the last refit failed.
    """

    def __init__(self, trainer: Trainer, out: Path, report: Path | None) -> None:
        self.out, self.report = out, report
        self.status, self.message, self.is_busy, self.is_saving = Status(), "", True, False
        self._trainer, self._wake = trainer, threading.Event()
        self._connection, self._theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("spawn")
        self._process = context.Process(target=_serve, args=(self._theirs,))

    def start(self, answers: Callable[[], pd.DataFrame]) -> None:
        self._process.start()
        self._theirs.close()
        self._wake.set()
        threading.Thread(target=self._run, args=(answers,), daemon=True).start()

    def stop(self) -> None:
        self._process.terminate()
        self._process.join(_SECONDS_TO_END)
        self._process.kill()

    def refit(self) -> None:
        self._wake.set()

    def save(self) -> None:
        """Save a model of all the answers so far, once it has been fitted."""
        self.is_saving = True
        self._wake.set()

    def _run(self, answers: Callable[[], pd.DataFrame]) -> None:
        try:
            self._connection.send(self._trainer)
            while self._wake.wait():
                self._wake.clear()
                self.is_busy = True
                self._round(self.is_saving, answers)
                self.is_busy = False
        except (EOFError, OSError):
            self.is_busy = self.is_saving = False
            self.message = "Fitting has stopped: see the terminal. Answers are still written down."

    def _round(self, saves: bool, answers: Callable[[], pd.DataFrame]) -> None:
        try:
            self.status = self._call("refit", answers())
            if saves:
                self._call("save", self.out, self.report)
                self.message = f"Saved {self.out}, from the first {self.status.answers:,} answers."
                self.is_saving = saves = False
            if not self._wake.is_set():
                self.status = self._call("fill_curve")
        except SemipriorError as error:
            self.message = f"{'Not saved' if saves else 'Not fitted'}: {error}"
        if saves:
            self.is_saving = False

    def _call(self, method: str, *arguments: Any) -> Any:
        self._connection.send((method, arguments))
        result, problem = self._connection.recv()
        if problem:
            raise SemipriorError(problem)
        return result


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that it cleans up
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError):
        trainer = connection.recv()
        while True:
            method, arguments = connection.recv()
            try:
                connection.send((getattr(trainer, method)(*arguments), ""))
            except (SemipriorError, OSError) as error:
                connection.send((None, str(error)))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
