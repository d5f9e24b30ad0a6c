"""Asking a teacher many questions, through the cache."""

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from semiprior.errors import SemipriorError, counted
from semiprior.features import embedding_cache
from semiprior.features.backbones import pinned, revision_of
from semiprior.features.embeddings import Embedder
from semiprior.files import StrPath
from semiprior.progress import Progress
from semiprior.teacher.local import local_model
from semiprior.teacher.questions import Question
from semiprior.teacher.server import RequestError, Server, public_address

ROWS = 400
_REQUESTS_AT_ONCE = 4
_MOST_FAILURES_IN_A_ROW = 8


@dataclass(frozen=True)
class Teacher:
    """A model by its name on the hub or its folder; or with `url`, by its name on that server.

    Attributes:
        rows: The most that it is asked about.
    """

    name: str
    url: str | None = None
    rows: int = ROWS
    device: str = "cpu"
    verbose: bool = False

    @classmethod
    def of(
        cls, name: StrPath | None, url: str | None, rows: int | None, where: Embedder
    ) -> "Teacher | None":
        """From the user's options."""
        if name is None and (url or rows):
            raise SemipriorError("--teacher-url and --teacher-rows need a model: give --teacher.")
        if rows is not None and rows < 1:
            raise SemipriorError(f"--teacher-rows must be at least 1, not {rows}.")
        return (
            None if name is None else cls(str(name), url, rows or ROWS, where.device, where.verbose)
        )

    def answers(self, questions: Sequence[Question]) -> list[np.ndarray]:
        """Each is cached as it comes, so that none is paid for twice."""
        identity = f"{self.name} at {public_address(self.url)}" if self.url else self._pinned()
        keys = embedding_cache.keys_for(identity, (ascii(each).encode() for each in questions))
        found = embedding_cache.fetch(keys)
        wanted = {key: each for key, each in zip(keys, questions, strict=True) if key not in found}
        if wanted:
            self._announce(len({each.row for each in wanted.values()}), len(wanted))
            with Progress("Asking the teacher", len(wanted), show=self.verbose) as progress:
                for answer in self._asked(identity, wanted):
                    found |= answer
                    progress.advance()
        return [found.get(key, each.no_answer) for key, each in zip(keys, questions, strict=True)]

    def _pinned(self) -> str:
        return pinned(
            self.name, revision_of(self.name, lambda: local_model(self.name, self.device))
        )

    def _announce(self, rows: int, questions: int) -> None:
        if self.url:
            what = f"{counted(rows, 'row')} to {public_address(self.url)}"
            print(f"Sending {what}, in {counted(questions, 'request')}.", file=sys.stderr)
        elif self.verbose:
            print(f"Asking {self.name} about {counted(rows, 'row')}, here.", file=sys.stderr)

    def _asked(
        self, identity: str, wanted: dict[bytes, Question]
    ) -> Iterator[dict[bytes, np.ndarray]]:
        model = Server(self.name, self.url) if self.url else local_model(identity, self.device)

        def ask(key: bytes) -> dict[bytes, np.ndarray]:
            embedding_cache.store(answer := {key: model.answer(wanted[key]).astype(np.float32)})
            return answer

        if not self.url:
            yield from map(ask, wanted)
            return
        with closing(_concurrently(ask, [*wanted])) as answers:
            yield from answers


def _concurrently(
    ask: Callable[[bytes], dict[bytes, np.ndarray]], keys: list[bytes]
) -> Generator[dict[bytes, np.ndarray], None, None]:
    """A request that fails even after its retries goes unanswered, unless all seem to."""
    pool, failures = ThreadPoolExecutor(_REQUESTS_AT_ONCE), 0
    try:
        for future in [pool.submit(ask, key) for key in keys]:
            try:
                answer, failures = future.result(), 0
            except RequestError as error:
                answer, failures = {}, failures + 1
                if failures == _MOST_FAILURES_IN_A_ROW:
                    kept = "The answers so far are kept, so fitting again goes on from here."
                    raise SemipriorError(f"the teacher fails: {error} {kept}") from None
            yield answer
    finally:
        pool.shutdown(cancel_futures=True)
