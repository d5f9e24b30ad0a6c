"""The order of the rows to label, and what becomes of each answer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from semiprior.errors import DataError
from semiprior.io.row_keys import plain_texts
from semiprior.labelling.answers import Answer, AnswerFile
from semiprior.labelling.choices import Choices, Labels, Option
from semiprior.labelling.pool import RANDOM_SHARE, Pool
from semiprior.labelling.trainer import Status


@dataclass(frozen=True)
class Question:
    """A row, with the proposals that it came with. A refit changes neither."""

    row: int
    is_random: bool
    proposals: list[tuple[Labels, float]]


class Queue:
    """Every third row is random, and the others are those that the last model chose."""

    def __init__(self, pool: Pool, choices: Choices, file: AnswerFile) -> None:
        self.pool, self.choices, self.file, self.status = pool, choices, file, Status()
        self._shuffled = pool.shuffled(choices.given.eq("").any(axis=1).to_numpy())
        self._rows = dict(zip(pool.keys[self._shuffled], self._shuffled.tolist(), strict=True))
        self._question: Question | None = None

    def question(self) -> Question | None:
        """The row to answer now, or None if none is left."""
        answers = self.file.answers()
        done = {each.key for each in answers}
        if self._question is None or self.pool.keys[self._question.row] in done:
            self.choices.learn(each.labels for each in answers)
            self._question = self._next(done, sum(each.is_random for each in answers))
        return self._question

    def options(self, labels: Mapping[str, str]) -> tuple[Labels, list[Option]]:
        """These labels of the row with all that follow, and the options: the proposals first."""
        question = self.question()
        assert question is not None
        found, options = self.choices.narrowed(question.row, labels)
        proposed = []
        for whole, chance in question.proposals:
            with suppress(DataError):  # a value that has been undone
                whole = {name: self.choices.spelt(name, text) for name, text in whole.items()}
                if whole.items() >= found.items():
                    proposed.append(Option(self.choices.in_words(whole), whole, chance))
        others = [each for each in options if all(each.labels != x.labels for x in proposed)]
        return found, proposed + others

    def answer(self, key: str, labels: Mapping[str, str]) -> bool:
        """Write the labels down if they settle the row, and say whether they did."""
        question = self._asked(key)
        found, _ = self.choices.narrowed(question.row, labels)
        if is_whole := len(found) == len(self.choices.values):
            self._write(question, self.choices.cells({x: found[x] for x in self.choices.values}))
        return is_whole

    def skip(self, key: str) -> None:
        self._write(self._asked(key), {})

    def undo(self, key: str) -> None:
        """Take back the last answer, and ask for its row again."""
        if not (answers := self.file.answers()) or answers[-1].key != key:
            raise DataError("another tab has answered since, so nothing was undone.")
        self.file.remove_last()
        self.choices.learn(each.labels for each in self.file.answers())
        if (row := self._rows.get(key)) is not None:
            self._question = Question(row, answers[-1].is_random, self.status.queue.get(row, []))

    def _next(self, done: set[str], at_random: int) -> Question | None:
        keys, is_reserved = self.pool.keys, self.pool.is_reserved
        chosen = next((row for row in self.status.queue if keys[row] not in done), None)
        drawn = next((int(row) for row in self._shuffled if keys[row] not in done), None)
        is_due = drawn is not None and is_reserved[drawn] and at_random < RANDOM_SHARE * len(done)
        if chosen is not None and not is_due:
            return Question(chosen, False, self.status.queue[chosen])
        return None if drawn is None else Question(drawn, bool(is_reserved[drawn]), [])

    def _asked(self, key: str) -> Question:
        question = self.question()
        if question is None or self.pool.keys[question.row] != key:
            raise DataError("another tab has moved on from that row, so this answer was not taken.")
        return question

    def _write(self, question: Question, cells: Labels) -> None:
        row = self.pool.features.iloc[question.row]
        others = dict(zip(row.index, plain_texts(row), strict=True))
        self.file.append(Answer(self.pool.keys[question.row], cells, question.is_random), others)
