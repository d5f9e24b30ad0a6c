"""What can be answered for a row: the values that the rules leave, as its labels are given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from semiprior.data.checking import checked_table
from semiprior.data.label_lists import LabelList
from semiprior.data.options import ReadOptions
from semiprior.data.source import TableSource
from semiprior.data.taxonomy import ENDED
from semiprior.errors import DataError, shortened
from semiprior.io.cells import MARKS_OF_UNKNOWN, are_yes_no, folded, text_of, truth
from semiprior.io.row_keys import plain_texts
from semiprior.io.titles import natural
from semiprior.logic.core.truth import NO, Assignments, obeyed
from semiprior.rules import Rules

Labels = dict[str, str]


class Option(NamedTuple):
    """Something to press: the labels that it gives, and the model's probability if it has one."""

    text: str
    labels: Labels
    probability: float | None = None


@dataclass(frozen=True)
class Choices:
    """The labels' values. Without rules any go together, and new ones can be typed.

    Attributes:
        values: For each label. Those of the `flags`, the yes/no labels, are no and then yes.
        given: The labels that the table has, as texts.
        known: Under rules, each row's inputs and labels.
    """

    values: dict[str, list[str]]
    flags: frozenset[str]
    given: pd.DataFrame
    listed: LabelList | None
    rules: Rules | None = None
    known: Assignments | None = None

    @classmethod
    def of(cls, source: TableSource, how: ReadOptions) -> "Choices":
        if rules := how.rules:
            rows = checked_table(source, how)
            spelt = rows.form.spellings
            values = {name: [text_of(x) or ENDED for x in spelt[name]] for name in rules.labels}
            flags = {each.name for each in rules.theory.declared if each.is_yes_no}
            states = {name: rows.known[:, rules.names.index(name)] for name in values}
            given = {name: np.array([*own, ""])[states[name]] for name, own in values.items()}
            parts = frozenset(flags.intersection(values)), pd.DataFrame(given), source.listed
            return cls(values, *parts, rules, rows.known)
        table = pd.DataFrame({name: plain_texts(cells) for name, cells in source.y.items()})
        values = {name: sorted({*cells} - {""}, key=natural) for name, cells in table.items()}
        for name, own in values.items():
            if source.listed or (len(values) > 1 and len(own) == 2 and are_yes_no(own)):
                values[name] = ["0", "1"] if source.listed else sorted(own, key=_is_yes)
        pairs = (name for name, own in values.items() if [*map(truth, own)] == [False, True])
        return cls(values, frozenset(pairs if len(values) > 1 else ()), table, source.listed)

    @property
    def titles(self) -> list[str]:
        """The columns that hold labels in a file."""
        return [self.listed.title] if self.listed else [*self.values]

    def cells(self, labels: Labels) -> Labels:
        """A whole answer under the `titles`."""
        if self.listed is None:
            return labels
        flags = pd.DataFrame([{name: int(_is_yes(text)) for name, text in labels.items()}])
        listed = LabelList(self.listed.title, self.listed.separator or "[]")
        return {listed.title: listed.joined(flags).iloc[0]}

    def takes_new(self, name: str) -> bool:
        return self.rules is None and name not in self.flags

    def learn(self, answers: Iterable[Labels]) -> None:
        """Offer the values that were typed in these answers, and no longer those undone."""
        every = [*answers]
        for name in filter(self.takes_new, self.values):
            typed = {each[name] for each in every if name in each}
            self.values[name] = sorted({*self.given[name].unique(), *typed} - {""}, key=natural)

    def spelt(self, name: str, text: str) -> str:
        """The value that a text stands for, or a new one where that may be."""
        if name not in self.values:
            raise DataError(f"no label is called `{shortened(name)}`.")
        text, own = " ".join(text_of(text).split()) or ENDED, self.values[name]
        if self.rules and text not in own:
            at = self.rules.theory.declared[self.rules.names.index(name)].position(text)
            text = text if at is None else own[at]
        if same := [each for each in own if folded(each) == folded(text)]:
            return text if text in same else same[0]
        if not self.takes_new(name) or text.casefold() in MARKS_OF_UNKNOWN:
            raise DataError(f"`{shortened(text)}` cannot be a value of `{name}`.")
        return text

    def narrowed(self, row: int, labels: Mapping[str, str]) -> tuple[Labels, list[Option]]:
        """The labels with all that follow from them, and the options for any that are left."""
        own = {name: text for name, text in self.given.iloc[row].items() if text}
        found = {name: self.spelt(name, text) for name, text in labels.items()} | own
        pairs = [(x, value) for x in self.values if x not in found for value in self.values[x]]
        allowed = self._allowed(row, found, [{name: value} for name, value in pairs])
        left: dict[str, list[str]] = {name: [] for name in self.values if name not in found}
        for (name, value), is_allowed in zip(pairs, allowed, strict=True):
            left[name] += [value] * bool(is_allowed)
        if self.rules:
            found |= {name: left.pop(name)[0] for name in [*left] if len(left[name]) == 1}
            if not all(left.values()) or not self._allowed(row, found, [{}])[0]:
                raise DataError("the rules allow no such labels for this row.")
        return found, self._options(row, found, left)

    def in_words(self, labels: Mapping[str, str]) -> str:
        """Of several yes/no labels, only those that apply."""
        if len(self.values) == 1:
            return "".join(labels.values())
        words = [
            name if name in self.flags else f"{name} = {text}"
            for name, text in labels.items()
            if name not in self.flags or _is_yes(text)
        ]
        return ", ".join(words) or "none"

    def _options(self, row: int, found: Labels, left: dict[str, list[str]]) -> list[Option]:
        flags = [name for name in left if name in self.flags and len(self.values) > 1]
        pairs = [
            {name: value}
            for name, own in left.items()
            for value in (own[1:] if name in flags else own)
        ]
        options = [Option(self.in_words(each), each) for each in pairs]
        rest = {name: self.values[name][0] for name in flags}
        if rest and len(flags) == len(left) and self._allowed(row, found, [rest])[0]:
            options.insert(0, Option("none of the others" if found else "none of these", rest))
        return options

    def _allowed(self, row: int, found: Labels, additions: Sequence[Labels]) -> np.ndarray:
        if self.rules is None or self.known is None or not additions:
            return np.ones(len(additions), bool)
        assignments = self.known[[row] * len(additions)]
        places = {name: at for at, name in enumerate(self.rules.names)}
        for name, text in found.items():
            assignments[:, places[name]] = self.values[name].index(text)
        for assignment, more in zip(assignments, additions, strict=True):
            for name, text in more.items():
                assignment[places[name]] = self.values[name].index(text)
        if self.rules.evaluator == "blocks" and len(found) < len(self.values):
            return obeyed(self.rules.theory, assignments) != NO  # a search for each is too slow
        return self.rules.allows(assignments)


def _is_yes(text: str) -> bool:
    return bool(truth(text))
